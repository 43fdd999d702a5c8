"""B-spline bases and their roughness penalties."""

from typing import Any

import numpy as np
from scipy import sparse

from bayesfda.arrays import Array
from bayesfda.inputs.grid import Grid
from bayesfda.models.base import Basis, check_count

CUBIC = 3
SPLINES_A_POINT = 0.4  # the most for a differenced layer: differences of raw points fit the instrument's noise


def spline_basis(
    grid: Grid, n_basis: int, order: int = 2, penalty: Any = "difference", periodic: bool = False
) -> Basis:
    """Cubic B-splines on equally spaced knots, with P. A basis shrinks to fit a short grid, and its penalty with it.

    A periodic curve returns to its first point one mean step after its last.
    """
    kind = penalty if isinstance(penalty, str) else "matrix"
    if kind not in ("difference", "derivative") and isinstance(penalty, str):
        raise ValueError(f"penalty must be 'difference', 'derivative' or a matrix, not {penalty!r}.")
    size = check_count("n_basis", n_basis, least=CUBIC + 1)
    order = check_count("order", order, least=0, most=CUBIC if kind == "derivative" else size - 1)
    if kind != "matrix":
        size = min(size, len(grid))
        order = order if order < size else 0  # too few splines to difference: shrink them all
    elif order != 2:
        raise ValueError("order does not apply when the penalty is given as a matrix.")
    degree = min(CUBIC, size - 1)

    span = _period(grid) if periodic else grid.span
    knots = even_knots(size + degree * periodic, degree)
    if kind == "derivative" and not periodic:
        knots = knots.clip(0, 1)
    shapes = wrapped(evaluate(unit_positions(grid, periodic), knots, degree).toarray(), size)
    if kind == "matrix":
        roughness = _matrix_root(penalty, size)
    elif kind == "derivative":
        roughness = wrapped(_derivative_root(knots, degree, order), size) * span ** (0.5 - order)
    else:
        roughness = wrapped(np.diff(np.eye(size + order * periodic), order, axis=0), size)
    return Basis(grid, quadrature_weights(grid, periodic), shapes, roughness)


def spline_atoms(grid: Grid, size: int, differences: int = 0, periodic: bool = False) -> tuple[sparse.csc_array, Array]:
    """Shapes of ω whose squares sum to 1 on average, and their centres on [0, 1]. The finest are single points."""
    positions = unit_positions(grid, periodic)
    if size >= len(grid):
        shapes = sparse.diags_array(quadrature_weights(grid, periodic) ** -0.5, format="csc")
        centres = positions
    else:
        knots = even_knots(size + CUBIC * periodic)
        shapes = evaluate(positions, knots).tocsc()
        centres = knots[2:-2]
        if periodic:
            shapes = sparse.csc_array(wrapped(shapes.toarray(), size))
            centres = centres[:size]
    for _ in range(differences):
        if periodic:
            shapes = shapes[:, np.r_[1:size, 0]] - shapes
            centres = centres + 0.5 / size
        else:
            shapes = shapes[:, 1:] - shapes[:, :-1]
            centres = (centres[1:] + centres[:-1]) / 2
    return shapes / np.sqrt(shapes.data @ shapes.data / len(grid)), centres


def unit_positions(grid: Grid, periodic: bool) -> Array:
    """The points on [0, 1], which is the span or else one period."""
    return grid.unit * (grid.span / _period(grid)) if periodic else grid.unit


def quadrature_weights(grid: Grid, periodic: bool) -> Array:
    """An unbroken periodic curve has no ends to weigh less."""
    return grid.cells if periodic and grid.segments.max() == 0 else grid.weights


def _period(grid: Grid) -> float:
    return grid.span * len(grid) / max(len(grid) - 1, 1)


def even_knots(size: int, degree: int = CUBIC) -> Array:
    """Equally spaced knots that run past both ends of [0, 1]."""
    return np.arange(-degree, size + 1) / (size - degree)


def evaluate(points: Array, knots: Array, degree: int = CUBIC) -> sparse.csr_array:
    from scipy.interpolate import BSpline

    return BSpline.design_matrix(points, knots, degree, extrapolate=True)


def _derivative_root(knots: Array, degree: int, order: int) -> Array:
    """P with ‖Pβ‖² = ∫₀¹ (dᵒʳᵈᵉʳω)². Four Gauss–Legendre points between knots integrate it exactly."""
    from scipy.interpolate import BSpline

    size = len(knots) - degree - 1
    intervals = size - degree
    outer, inner = np.sqrt(3 / 7 + np.array([2, -2]) / 7 * np.sqrt(6 / 5))
    nodes = np.array([-outer, -inner, inner, outer])
    weights = (18 + np.array([-1, 1, 1, -1]) * np.sqrt(30)) / 36
    points = (np.arange(intervals)[:, None] + (1 + nodes) / 2).ravel() / intervals
    values = BSpline.construct_fast(knots, np.eye(size), degree)(points, nu=order)
    return values * np.sqrt(np.tile(weights, intervals) / (2 * intervals))[:, None]


def _matrix_root(penalty: Any, size: int) -> Array:
    matrix = np.asarray(penalty.toarray() if sparse.issparse(penalty) else penalty, dtype=float)
    if matrix.shape != (size, size):
        raise ValueError(f"With n_basis={size} the penalty must be a {size} × {size} matrix, not shape {matrix.shape}.")
    scale = np.abs(matrix).max()
    if not 0 < scale < np.inf or np.abs(matrix - matrix.T).max() > 1e-8 * scale:
        raise ValueError("The penalty matrix must be finite, symmetric and not all zero.")
    values, vectors = np.linalg.eigh(matrix)
    if values[0] < -1e-8 * values[-1]:
        raise ValueError(f"The penalty matrix must be positive semi-definite, but has eigenvalue {values[0]:.3g}.")
    kept = values > max(1e-13 * values[-1], -10 * values[0])  # a negative eigenvalue shows how it was rounded
    return (vectors[:, kept] * np.sqrt(values[kept])).T


def wrapped(columns: Array, size: int) -> Array:
    """Add the columns past `size` onto the first ones, which closes a periodic basis."""
    wrapped = columns[:, :size].copy()
    wrapped[:, : columns.shape[1] - size] += columns[:, size:]
    return wrapped
