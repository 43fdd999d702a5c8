"""A user's distribution as a `Density`, for all that cannot call PyMC. NUTS takes only guesses and bounds from it."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.special import logsumexp

from bayesfda.arrays import Array
from bayesfda.inference.hierarchy import distributions
from bayesfda.inference.hierarchy.density import Density
from bayesfda.inference.hierarchy.toolkit import change_dist_size, pm, pt, pytensor

DRAWS = 1000
PARAMETER_DRAWS = 400
LARGEST_LOG = 100.0  # the square of a larger value would come near overflow
NEGLIGIBLE = -1e12  # a log density
TOLERANCE = 1e-4  # of the interpolated log density, near its peak
RESOLUTION = 1e-10  # of a cliff's place, relative to the distribution's scale
MOST_NODES = 20_000
MOST_OUTSIDE = 0.05  # the share of a positive parameter's prior that may be cut off at zero

type LogDensity = Callable[[Array], Array]


def tabulated(name: str, distribution: Any, low: float, high: float, by_log: bool, of_log: bool = False) -> Density:
    """Finely where it has its mass, and from `low` to `high`, where data might pull it.

    The nodes are logs if the distribution is to be tabulated `by_log`, or is itself `of_log`.
    """
    are_logs = by_log or of_log
    distributions.check(name, distribution)
    text = distributions.described(distribution)
    with np.errstate(all="ignore"):
        of_value = _log_density(distribution)
        point_masses = _point_masses(name, distribution, of_value)
        drawn = _draws(distribution)
        outside = (drawn < 0) | ((drawn == 0) & (0 in point_masses))
        if by_log and outside.sum() > MOST_OUTSIDE * len(drawn):
            raise ValueError(f"priors[{name!r}] must be a distribution of positive values, which {text} is not.")
        drawn = drawn[~np.isin(drawn, list(point_masses))]
        if by_log:
            drawn = np.log(drawn)
            point_masses = {np.log(value): mass for value, mass in point_masses.items() if value > 0}
        drawn = drawn[np.abs(drawn) < (LARGEST_LOG if are_logs else np.inf)]
        if len(np.unique(drawn)) < 0.98 * len(drawn):
            raise ValueError(f"priors[{name!r}], {text}, has a point mass. Only an outermost pm.Censored may give one.")

        def log_density(nodes: Array) -> Array:
            values = of_value(np.exp(nodes)) + nodes if by_log else of_value(nodes)
            return np.where(np.isfinite(values) & (values > NEGLIGIBLE), values, -np.inf)

        scale = min(np.ptp(drawn), high - low) if len(drawn) > 1 else high - low
        nodes = np.setdiff1d(_first_nodes(drawn, low, high, are_logs), list(point_masses))
        density = _refined(Density(nodes, log_density(nodes), text, own=True), log_density, scale)
    inside = np.flatnonzero(np.isfinite(density.log_density))
    if len(inside) < 3:
        raise ValueError(f"priors[{name!r}], {text}, has no density at any usable value.")
    density = _only(density, slice(inside[0], inside[-1] + 1))
    for value, log_mass in point_masses.items():
        density = _with_point_mass(density, value, log_mass, 100 * RESOLUTION * max(scale, abs(value)))
    return replace(density, nested=bool(distributions.random_parameters(distribution)))


def _log_density(distribution: Any) -> LogDensity:
    """Averaged over draws of any random parameters."""
    value = pt.dscalar()
    values = pt.dcol()
    replacements = {value: values}
    if parameters := distributions.random_parameters(distribution):
        drawn = pm.draw(parameters, PARAMETER_DRAWS, random_seed=0, mode="FAST_COMPILE")
        replacements |= {each: pt.constant(draws) for each, draws in zip(parameters, drawn, strict=True)}
    graph = pytensor.graph.vectorize_graph(distributions.log_density(distribution, value), replacements)
    evaluate = pm.compile([values], graph, mode="FAST_COMPILE", on_unused_input="ignore")

    def averaged(at: Array) -> Array:
        by_draw = evaluate(at[:, None])
        return logsumexp(by_draw, axis=1) - np.log(by_draw.shape[1])

    return averaged


def _point_masses(name: str, distribution: Any, log_density: LogDensity) -> dict[float, float]:
    """The log mass at each bound of a censored distribution."""
    if not distributions.is_censored(distribution):
        return {}
    if distributions.random_parameters(distribution):
        raise ValueError(f"priors[{name!r}] is censored, so its parameters and bounds must be numbers.")
    censoring = distributions.censoring(distribution)
    bounds = np.array([bound.eval(mode="FAST_COMPILE") for bound in (censoring.lower, censoring.upper)], dtype=float)
    masses = zip(bounds.tolist(), log_density(bounds).tolist(), strict=True)
    return {bound: log_mass for bound, log_mass in masses if np.isfinite(bound) and log_mass > NEGLIGIBLE}


def _draws(distribution: Any) -> Array:
    try:
        return pm.draw(change_dist_size(distribution, DRAWS), random_seed=0, mode="FAST_COMPILE")
    except NotImplementedError:  # an improper distribution
        return np.empty(0)


def _first_nodes(drawn: Array, low: float, high: float, are_logs: bool) -> Array:
    """Even over the reach, ever sparser far beyond it, and among the draws, which find any narrow part."""
    far = (low + high) / 2 + (high - low) * np.sinh(np.linspace(-12, 12, 96))
    nodes = np.unique(np.concatenate([np.linspace(low, high, 1001), far, drawn]))
    if are_logs:
        return np.union1d(nodes[np.abs(nodes) < LARGEST_LOG], np.linspace(-LARGEST_LOG, LARGEST_LOG, 400))
    return nodes


def _refined(density: Density, log_density: LogDensity, scale: float) -> Density:
    """Halve each step until a straight line serves, or until it has found the place of a cliff."""
    lefts = density.nodes[:-1]
    rights = density.nodes[1:]
    peak = density.log_density.max()
    while len(lefts) and len(density.nodes) < MOST_NODES:
        middles = (lefts + rights) / 2
        values = log_density(middles)
        crooked = np.abs(values - density(middles)) > TOLERANCE * (1 + np.abs(peak - values))
        at_edge = np.isfinite(density(lefts)) != np.isfinite(density(rights))
        halved = (crooked | at_edge) & (rights - lefts > RESOLUTION * np.maximum(scale, np.abs(middles)))
        density = _with_nodes(density, middles[halved], values[halved])
        lefts = np.concatenate([lefts[halved], middles[halved]])
        rights = np.concatenate([middles[halved], rights[halved]])
    return density


def _with_point_mass(density: Density, bound: float, log_mass: float, width: float) -> Density:
    """It takes the last sliver of the support."""
    inward = 1 if bound < np.median(density.nodes) else -1
    rest = _only(density, inward * (density.nodes - bound) > 1.002 * width)
    height = log_mass - np.log(width)
    steps = np.array([-0.001, 0, 1, 1.001])
    return _with_nodes(rest, bound + inward * width * steps, np.array([-np.inf, height, height, -np.inf]))


def _with_nodes(density: Density, nodes: Array, log_density: Array) -> Density:
    nodes, order = np.unique(np.concatenate([density.nodes, nodes]), return_index=True)
    return replace(density, nodes=nodes, log_density=np.concatenate([density.log_density, log_density])[order])


def _only(density: Density, kept: slice | Array) -> Density:
    return replace(density, nodes=density.nodes[kept], log_density=density.log_density[kept])
