"""When two sets of labels name the same points, although they were written to different precision."""

import numpy as np

from bayesfda.arrays import Array

SAME_POINT = 1e-2  # of the finest spacing: labels this close agree, however they were written
COARSEST_ROUNDING = 1 / 3  # of a typical step: a label further off could as well be its neighbour's
LEAST_SHIFT = 0.03  # of a typical step
MOST_DECIMALS = 12


def same_grid(one: Array, other: Array) -> bool:
    """Whether these are the same points in the same order, but for rounding."""
    return len(one) == len(other) and np.array_equal(match_positions(one, other), np.arange(len(one)))


def match_positions(wanted: Array, found: Array) -> Array:
    """For each wanted position, its index in `found`, or −1.

    Rounding moves each label by at most half of its last digit, some up and some down. Labels that all lie to one
    side are a shifted grid, so 900.4, 902.4, … do not match 900, 902, ….
    """
    order = np.argsort(found)
    nearest = order[np.searchsorted((found[order][1:] + found[order][:-1]) / 2, wanted)]
    errors = found[nearest] - wanted
    steps = np.diff(np.sort(wanted))
    agrees = np.abs(errors) <= (SAME_POINT * steps.min() if len(steps) else 0)
    if not agrees.all() and min(len(wanted), len(found)) > 1:
        last_digits = np.maximum(_last_digits(wanted), _last_digits(found[nearest]))
        step = min(np.median(steps), np.median(np.diff(found[order])))
        rounded = agrees | (np.abs(errors) <= np.minimum(0.5001 * last_digits, COARSEST_ROUNDING * step))
        is_one_to_one = len(np.unique(nearest[rounded])) == rounded.sum()
        if rounded.mean() > 1 / 2 and is_one_to_one and not _is_shift(errors[rounded], step):
            agrees = rounded
    return np.where(agrees, nearest, -1)


def _is_shift(errors: Array, step: float) -> bool:
    return bool(abs(errors.mean()) > max(errors.std(), LEAST_SHIFT * step))


def _last_digits(labels: Array) -> Array:
    """The worth of each label's last digit, whether all have as many decimals or as many significant digits."""
    decimals = np.full(len(labels), MOST_DECIMALS)
    for count in reversed(range(MOST_DECIMALS)):
        decimals[np.isclose(labels, labels.round(count), rtol=1e-13, atol=0)] = count
    whole_digits = np.floor(np.log10(np.maximum(np.abs(labels), 10.0**-MOST_DECIMALS))) + 1
    significant = (whole_digits + decimals).max()
    return 10.0 ** -np.minimum(decimals.max(), significant - whole_digits)
