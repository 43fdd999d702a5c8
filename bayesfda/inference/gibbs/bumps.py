"""The inner loops of the sparse sampler, compiled by Numba: move one bump or two, with all coefficients collapsed.

The regression is held as an orthonormal basis of its columns, each of which is stacked above its prior's row. Without
one bump, let S_j be the squared length of atom j outside that basis, and C_j its product with the residual. Then

    log p(y | the bump holds atom j with variance v) = ½ v C_j² / (1 + v S_j) − ½ log(1 + v S_j) + const
"""

from functools import partial

import numba
import numpy as np

from bayesfda.arrays import Array
from bayesfda.inference.gibbs.jit import kept_on_disk

SCALE_STEPS = 3  # Metropolis steps on a bump's scale, before and again after its atom is drawn
UNIFORMS = 3 + 4 * SCALE_STEPS
PAIR_UNIFORMS = 5
JUMP = 24.0  # the width of a long jump of a log scale
NEGLIGIBLE = 60.0  # in log probability

# Numba's cache notices edits to this file alone, so all that decides the compiled code is written here.
compiled = kept_on_disk(
    partial(numba.njit, nogil=True, fastmath={"reassoc", "contract", "nsz", "arcp"}, error_model="numpy")
)


@compiled
def move_bumps(
    atoms: Array,
    root_weights: Array,
    chances: Array,
    basis: Array,
    outcome: Array,
    lengths: Array,
    products: Array,
    held: Array,
    log_scales: Array,
    log_lambda: float,
    floor: float,
    bumps: Array,
    uniform: Array,
) -> None:
    """Update `held` and `log_scales` in place, at each of `bumps` in turn.

    Args:
        atoms: Of shape (atoms, rows), unweighted.
        basis: Orthonormal rows. Its last columns are the priors' rows of the bumps.
        outcome: Stacked as the basis is, in units of σ.
        lengths: S for the whole basis. It is overwritten, as are `basis` and `products`, which is C.
        log_scales: log(local²/λ) of each bump, whose precision is its reciprocal plus `floor`.
        uniform: For each step, UNIFORMS uniform numbers.
    """
    count, size = atoms.shape
    added = np.zeros(basis.shape[1])
    pair = np.empty((2, size))
    weights = np.empty((2, count))
    for step in range(len(bumps)):
        bump = bumps[step]
        row = basis.shape[1] - len(held) + bump
        # Only this bump's column touches its prior's row, so that row points to the direction that is its alone.
        mix = basis[:, row].copy()
        mix /= np.sqrt(np.dot(mix, mix))
        removed = np.dot(mix, basis)
        for i in range(size):  # one pass over the atoms serves the last step's addition and this step's removal
            pair[0, i] = added[i] * root_weights[i]
            pair[1, i] = removed[i] * root_weights[i]
        images = _times(pair, atoms)
        taken = images[0]
        freed = images[1]
        gained = np.dot(added, outcome)
        lost = np.dot(removed, outcome)
        for j in range(count):
            lengths[j] = max(lengths[j] + freed[j] ** 2 - taken[j] ** 2, 0.0)
            products[j] += freed[j] * lost - taken[j] * gained

        atom = held[bump]
        random = uniform[step]
        scale = _rescaled(log_scales[bump], log_lambda, floor, lengths[atom], products[atom], random[3::2])
        # A long jump of the scale, over all atoms at once, lets an idle bump take up any atom that is wanted.
        tried = scale + JUMP * (random[0] - 0.5)
        at_scale = _over_atoms(1 / (np.exp(-scale) + floor), lengths, products, chances, weights[0])
        at_tried = _over_atoms(1 / (np.exp(-tried) + floor), lengths, products, chances, weights[1])
        log_ratio = (at_tried + _horseshoe(tried + log_lambda)) - (at_scale + _horseshoe(scale + log_lambda))
        side = int(np.log(random[1]) < log_ratio)
        scale = tried if side else scale
        atom = _chosen(weights[side], random[2])
        scale = _rescaled(scale, log_lambda, floor, lengths[atom], products[atom], random[4::2])
        held[bump] = atom
        log_scales[bump] = scale

        added[:] = 0.0
        for i in range(size):
            added[i] = atoms[atom, i] * root_weights[i]
        for _ in range(2):  # orthogonalizing twice keeps full precision
            along = np.dot(np.dot(basis, added), basis)
            back = np.dot(removed, added)
            for i in range(len(added)):
                added[i] += back * removed[i] - along[i]
        added[row] = np.sqrt(np.exp(-scale) + floor)
        added /= np.sqrt(np.dot(added, added))
        for k in range(len(mix)):
            for i in range(len(added)):
                basis[k, i] += mix[k] * (added[i] - removed[i])


@compiled
def _times(pair: Array, atoms: Array) -> Array:
    """pair @ atoms.T. For so few rows, BLAS would spend most of its time on copying the atoms."""
    images = np.empty((2, len(atoms)))
    for j in range(len(atoms)):
        first = second = 0.0
        for i in range(atoms.shape[1]):
            first += pair[0, i] * atoms[j, i]
            second += pair[1, i] * atoms[j, i]
        images[0, j] = first
        images[1, j] = second
    return images


@compiled
def move_pairs(
    products: Array, chances: Array, held: Array, log_scales: Array, log_lambda: float, floor: float, uniform: Array
) -> None:
    """Update `held` and `log_scales` in place, two bumps at a time. These bumps stay among a few neighbouring atoms.

    Args:
        products: The cross-products of those atoms and, last, the outcome, outside the basis of all other columns.
        uniform: For each step, PAIR_UNIFORMS uniform numbers.
    """
    count = len(chances)
    weights = np.empty((2, count, count))
    densities = np.empty(2)
    for random in uniform:
        first = int(random[0] * len(held))
        second = (first + 1 + int(random[1] * (len(held) - 1))) % len(held)
        rest = products.copy()
        for bump in range(len(held)):
            if bump not in (first, second):
                _absorb(rest, held[bump], np.exp(-log_scales[bump]) + floor)
        # Both scales jump together, since the heights of a pair that cancel are large and alike.
        jump = JUMP * (random[2] - 0.5)
        for side in range(2):  # without the jump, and with it
            one = log_scales[first] + side * jump
            other = log_scales[second] + side * jump
            evidence = _over_pairs(np.exp(-one) + floor, np.exp(-other) + floor, rest, chances, weights[side])
            densities[side] = evidence + _horseshoe(one + log_lambda) + _horseshoe(other + log_lambda)
        side = int(np.log(random[3]) < densities[1] - densities[0])
        log_scales[first] += side * jump
        log_scales[second] += side * jump
        held[first], held[second] = divmod(_chosen(weights[side].ravel(), random[4]), count)


@compiled
def _absorb(products: Array, atom: int, precision: float) -> None:
    """Take a bump that holds this atom into the basis."""
    along = products[atom] / np.sqrt(max(products[atom, atom], 0.0) + precision)
    for i in range(len(along)):
        for j in range(len(along)):
            products[i, j] -= along[i] * along[j]


@compiled
def _over_pairs(precision: float, other_precision: float, products: Array, chances: Array, weights: Array) -> float:
    """As `_over_atoms`, for two bumps. The second's S and C are what the first leaves of them."""
    count = len(chances)
    lengths = np.diag(products)
    exponents = np.empty((count, count))
    for i in range(count):
        share = 1 / (max(lengths[i], 0.0) + precision)
        product = products[count, i]
        of_first = chances[i] * np.sqrt(share * precision * other_precision)
        for j in range(count):
            other_share = 1 / (max(lengths[j] - share * products[i, j] ** 2, 0.0) + other_precision)
            other_product = products[count, j] - share * products[i, j] * product
            exponents[i, j] = (share * product**2 + other_share * other_product**2) / 2
            weights[i, j] = of_first * chances[j] * np.sqrt(other_share)
    return _log_total(exponents.ravel(), weights.ravel())


@compiled
def _rescaled(scale: float, log_lambda: float, floor: float, length: float, product: float, uniform: Array) -> float:
    """Metropolis steps on the scale of a bump that keeps its atom."""
    current = -np.inf
    for step in range(-1, SCALE_STEPS):
        tried = scale if step < 0 else scale + 10 * (uniform[2 * step] - 0.5)
        variance = 1 / (np.exp(-tried) + floor)
        spread = 1 + variance * length
        density = (variance * product**2 / spread - np.log(spread)) / 2 + _horseshoe(tried + log_lambda)
        if step < 0 or np.log(uniform[2 * step + 1]) < density - current:
            scale = tried
            current = density
    return scale


@compiled
def _horseshoe(log_square: float) -> float:
    """The log density of the log of a half-Cauchy variable's square."""
    return -np.log(np.cosh(log_square / 2))


@compiled
def _over_atoms(variance: float, lengths: Array, products: Array, chances: Array, weights: Array) -> float:
    """The log evidence summed over the atoms. `weights` is filled with their probabilities, up to a factor."""
    exponents = np.empty(len(weights))
    for j in range(len(weights)):
        share = 1 / (1 + variance * lengths[j])
        exponents[j] = variance * products[j] ** 2 * share / 2
        weights[j] = chances[j] * np.sqrt(share)
    return _log_total(exponents, weights)


@compiled
def _log_total(exponents: Array, weights: Array) -> float:
    """log Σ weight · e^exponent. `weights` is overwritten with those terms, up to a factor."""
    best = 0.0
    for j in range(len(weights)):
        best = exponents[j] if exponents[j] > best else best
    total = 0.0
    for j in range(len(weights)):
        # e^x as (e^(x/256))^256, by a series: unlike a call to exp, it compiles to vector instructions.
        x = max(exponents[j] - best, -NEGLIGIBLE) / 256
        power = 1 + x * (1 + x * (1 / 2 + x * (1 / 6 + x * (1 / 24 + x * (1 / 120 + x / 720)))))
        for _ in range(8):
            power *= power
        weights[j] *= power
        total += weights[j]
    return best + np.log(total)


@compiled
def _chosen(weights: Array, uniform: float) -> int:
    left = uniform * weights.sum()
    for j in range(len(weights)):
        left -= weights[j]
        if left < 0:
            return j
    return len(weights) - 1
