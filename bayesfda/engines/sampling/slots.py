"""The inner loop of the sparse sampler, compiled by Numba: move one slot at a time, with all coefficients collapsed.

The regression is held as an orthonormal basis of its columns, each of which is stacked above its prior's row. Without
one slot, let S_j be the squared length of atom j outside that basis, and C_j its product with the residual. Then

    log p(y | the slot holds atom j with variance v) = ½ v C_j² / (1 + v S_j) − ½ log(1 + v S_j) + const
"""

import numpy as np

from bayesfda.arrays import Array
from bayesfda.engines.sampling.jit import compiled

SCALE_STEPS = 4  # Metropolis steps on a slot's scale, before and again after its atom is drawn
NEGLIGIBLE = 25.0  # in log probability


@compiled
def move_slots(
    atoms: Array,
    root_weights: Array,
    log_chances: Array,
    basis: Array,
    outcome: Array,
    lengths: Array,
    products: Array,
    held: Array,
    log_scales: Array,
    log_lambda: float,
    floor: float,
    slots: Array,
    uniform: Array,
) -> None:
    """Update `held` and `log_scales` in place, at each of `slots` in turn.

    Args:
        atoms: Of shape (rows, atoms), unweighted.
        basis: Orthonormal rows. Its last columns are the priors' rows of the slots.
        outcome: Stacked as the basis is, in units of σ.
        lengths: S for the whole basis. It is overwritten, as are `basis` and `products`, which is C.
        log_scales: log(local²/λ) of each slot, whose precision is its reciprocal plus `floor`.
        uniform: For each step, 1 + 4 · SCALE_STEPS uniform numbers.
    """
    size, count = atoms.shape
    added, freed, chances = np.zeros(basis.shape[1]), np.zeros(count), np.empty(count)
    taken = np.zeros(count)
    for step in range(len(slots)):
        slot = slots[step]
        row = basis.shape[1] - len(held) + slot
        # Only this slot's column touches its prior's row, so that row points to the direction that is its alone.
        mix = basis[:, row].copy()
        mix /= np.sqrt(np.dot(mix, mix))
        removed = np.dot(mix, basis)
        taken[:], freed[:] = 0.0, 0.0
        for i in range(size):  # one pass over the atoms serves the last step's addition and this step's removal
            first, second, values = added[i] * root_weights[i], removed[i] * root_weights[i], atoms[i]
            for j in range(count):
                taken[j] += first * values[j]
                freed[j] += second * values[j]
        gained, lost = np.dot(added, outcome), np.dot(removed, outcome)
        for j in range(count):
            lengths[j] = max(lengths[j] + freed[j] ** 2 - taken[j] ** 2, 0.0)
            products[j] += freed[j] * lost - taken[j] * gained

        atom, random = held[slot], uniform[step]
        scale = _rescaled(log_scales[slot], log_lambda, floor, lengths[atom], products[atom], random[1::2])
        atom = _chosen(1 / (np.exp(-scale) + floor), lengths, products, log_chances, chances, random[0])
        scale = _rescaled(scale, log_lambda, floor, lengths[atom], products[atom], random[2::2])
        held[slot], log_scales[slot] = atom, scale

        added[:] = 0.0
        for i in range(size):
            added[i] = atoms[i, atom] * root_weights[i]
        for _ in range(2):  # orthogonalizing twice keeps full precision
            along, back = np.dot(np.dot(basis, added), basis), np.dot(removed, added)
            for i in range(len(added)):
                added[i] += back * removed[i] - along[i]
        added[row] = np.sqrt(np.exp(-scale) + floor)
        added /= np.sqrt(np.dot(added, added))
        for k in range(len(mix)):
            for i in range(len(added)):
                basis[k, i] += mix[k] * (added[i] - removed[i])


@compiled
def _rescaled(scale: float, log_lambda: float, floor: float, length: float, product: float, uniform: Array) -> float:
    """The log of a half-Cauchy variable's square, x, has density ∝ 1/cosh(x/2)."""
    current = -np.inf
    for step in range(-1, SCALE_STEPS):
        tried = scale if step < 0 else scale + 14 * (uniform[2 * step] - 0.5)
        variance = 1 / (np.exp(-tried) + floor)
        spread = 1 + variance * length
        density = (variance * product**2 / spread - np.log(spread)) / 2 - np.log(np.cosh((tried + log_lambda) / 2))
        if step < 0 or np.log(uniform[2 * step + 1]) < density - current:
            scale, current = tried, density
    return scale


@compiled
def _chosen(variance: float, lengths: Array, products: Array, log_chances: Array, work: Array, uniform: float) -> int:
    best, total = -np.inf, 0.0
    for j in range(len(work)):
        work[j] = variance * products[j] ** 2 / (1 + variance * lengths[j]) / 2 + log_chances[j]
    for j in range(len(work)):
        best = max(best, work[j])
    for j in range(len(work)):
        if work[j] > best - NEGLIGIBLE:
            total += np.exp(work[j] - best) / np.sqrt(1 + variance * lengths[j])
        work[j] = total
    for j in range(len(work)):
        if work[j] > uniform * total:
            return j
    return len(work) - 1
