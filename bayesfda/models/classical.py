"""Least squares, ridge and splines, each as the prior that it implies."""

from typing import Any

import numpy as np

from bayesfda.inputs.grid import Grid
from bayesfda.linalg import diagonal
from bayesfda.models.base import Basis, Model, Prior
from bayesfda.models.smoothing import Smoothing
from bayesfda.models.splines import spline_basis
from bayesfda.models.term_data import TermData
from bayesfda.options import Option


class Flat(Model):
    """Least squares, min ‖y − α − Xw‖²: a flat prior on w.

    The posterior is improper unless the curves have full column rank, so spectra usually need `Ridge` instead.
    """

    def prior(self, basis: Basis, data: TermData, smoothing: Smoothing) -> Prior:
        _check_room(self, basis, data)
        return Prior("flat on the coefficient of every point", np.eye(basis.size))


class Ridge(Model):
    """Ridge regression, min ‖y − α − Xw‖² + λ‖w‖²: the prior w ~ N(0, σ²/λ · I).

    Args:
        standardize: Penalize the coefficients of columns scaled by their 1/n standard deviation.
    """

    def __init__(self, standardize: bool = True) -> None:
        self.standardize = standardize

    def prior(self, basis: Basis, data: TermData, smoothing: Smoothing) -> Prior:
        if self.standardize not in (True, False):
            raise ValueError(f"standardize must be True or False, not {self.standardize!r}.")
        if smoothing.strength == 0:
            _check_room(self, basis, data)
        spread = data.spread() if self.standardize else np.ones(basis.size)
        # The data say nothing about a constant column, so it gets a typical column's prior and a wide band.
        if not spread.all():
            spread[spread == 0] = np.median(spread[spread > 0]) if spread.any() else 1
        description = f"N(0, σ²/λ) on the coefficient of every {'standardized ' if self.standardize else ''}point"
        return Prior.gaussian(description, diagonal(1 / spread))


class Spline(Model):
    """Least squares on a spline, min ‖y − α − XBβ‖²: ω = Bβ with a flat prior on β.

    Args:
        n_basis: The number of cubic B-splines in B.
    """

    def __init__(self, n_basis: int = 10) -> None:
        self.n_basis = n_basis

    def basis(self, grid: Grid) -> Basis:
        return spline_basis(grid, self.n_basis)

    def prior(self, basis: Basis, data: TermData, smoothing: Smoothing) -> Prior:
        _, sizes, directions = np.linalg.svd(basis.to_omega, full_matrices=False)
        visible = directions[sizes > 1e-8 * sizes[0]].T  # splines inside a cut-out region touch no point
        return Prior(f"flat on {basis.size} B-spline coefficients", visible)


class PSpline(Model):
    """A penalized spline, min ‖y − α − XBβ‖² + λβᵀPᵀPβ: ω = Bβ with prior precision λPᵀP/σ² on β.

    Args:
        n_basis: The number of cubic B-splines in B.
        order: The order of the differences or the derivative. Polynomials of lower degree are not penalized.
        penalty: `"difference"` of neighbouring β, the integrated squared `"derivative"` of ω, or the matrix PᵀP.
        periodic: Join the ends, as for days of the year. The period is the grid's span plus one step.
    """

    def __init__(self, n_basis: int = 40, order: int = 2, penalty: Any = "difference", periodic: bool = False) -> None:
        self.n_basis = n_basis
        self.order = order
        self.penalty = penalty
        self.periodic = periodic

    def basis(self, grid: Grid) -> Basis:
        return spline_basis(grid, self.n_basis, self.order, self.penalty, self.periodic)

    def prior(self, basis: Basis, data: TermData, smoothing: Smoothing) -> Prior:
        assert basis.roughness is not None
        description = f"precision λPᵀP/σ² on {basis.size} B-spline coefficients, flat on P's null space"
        return Prior.penalized(description, basis.roughness)


def _check_room(model: Model, basis: Basis, data: TermData) -> None:
    if basis.size >= data.dof:
        raise ValueError(
            f"The posterior of {model!r} is improper: {data.sample.n_observations} distinct rows cannot determine "
            f"{basis.size} unpenalized coefficients (rank(X) < p). Use {Option.RIDGE} with λ > 0, or the default model."
        )
