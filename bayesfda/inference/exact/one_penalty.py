"""Integrate over one penalty's rungs and log λ by the trapezoid rule, on a grid as fine as the posterior is narrow."""

from math import ceil, log, sqrt

import numpy as np

from bayesfda.arrays import Array, normalized
from bayesfda.inference.exact.parts import Parts
from bayesfda.inference.form.canonical import Canonical
from bayesfda.inference.form.mixed_form import Penalty

DEPTH = 22.0  # parts this far below the best in log density are left out


def integrate(penalty: Penalty, refinement: int = 1) -> Parts:
    """The posterior over rungs and λ. A `refinement` gives the finer grid that draws and quantiles of λ need."""
    log_weights = np.log([rung.weight for rung in penalty.prior.rungs])
    canonicals = [block.canonical for block in penalty.blocks]
    peaks = np.array([canonical.scan.log_posterior.max() for canonical in canonicals])
    floor = np.max(log_weights + peaks) - DEPTH
    rungs = []
    nodes = []
    masses = []
    for index, (canonical, log_weight) in enumerate(zip(canonicals, log_weights, strict=True)):
        log_lambda, step = _nodes(canonical, floor - log_weight, refinement)
        if len(log_lambda):
            rungs.append(np.full(len(log_lambda), index))
            nodes.append(log_lambda)
            masses.append(canonical.log_posterior(log_lambda) + (log_weight + log(step)))
    mass = np.concatenate(masses)
    parts = Parts(np.concatenate(rungs)[:, None], np.concatenate(nodes)[:, None], normalized(mass))
    return parts.take(mass > mass.max() - DEPTH)


def _nodes(canonical: Canonical, floor: float, refinement: int) -> tuple[Array, float]:
    """Nodes wherever the log posterior may exceed `floor`, and their step.

    The posterior SD of log λ is at least √(2/edf), and the rule's relative error is exp(−2π² SD²/step²).
    """
    log_lambda, density = canonical.scan
    edf = canonical.edf(log_lambda[density.argmax()])
    above = np.flatnonzero(density > floor - edf / 16)  # the most that a peak can hide between unit steps
    if not len(above):
        return np.empty(0), 1.0
    per_unit = refinement * max(2, ceil(sqrt(edf / 2) / 1.2))
    first = max(above[0] - 1, 0)
    last = min(above[-1] + 1, len(density) - 1)
    return log_lambda[first] + np.arange((last - first) * per_unit + 1) / per_unit, 1 / per_unit
