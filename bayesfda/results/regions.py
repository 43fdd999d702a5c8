"""Where on a curve the effect lies: windows over which the sign of ∫ω is known.

A window's risk is the probability that its sign is wrong. The regions' risks sum to at most 1 − prob, so with
probability at least prob every sign is right.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd

from bayesfda.arrays import Array
from bayesfda.fitting.record import Fit
from bayesfda.inference.intervals import tails
from bayesfda.results.candidates import confirmed_candidates, own_candidates
from bayesfda.results.omega import Omega, effects
from bayesfda.results.scan import Scan
from bayesfda.results.windows import Windows
from bayesfda.terms.curve import LearnedCurve

COLUMNS = {
    "start": float,
    "stop": float,
    "sign": int,
    "effect": float,
    "lower": float,
    "upper": float,
    "probability": float,
}
MOST_SPENT = 0.5  # of the remaining risk, by one window: some is left for the next, and its interval excludes zero
SHOULDER = 0.6  # a region ends about where ω falls to this share of its peak
FAINT = 0.5  # of the height of the tallest sure window
FAINT_Z = 4.0  # smoothing leaves faint ripples beside a true peak, and overrates them, so these need more evidence
FEW_SPLINES = 30  # fewer cannot follow a peak without ripples, which more data only make surer


class Region(NamedTuple):
    """Points are counted in order of t."""

    first: int
    last: int
    sign: int
    turn: int  # when it was chosen
    risk: float  # as the search estimated it


def regions(fit: Fit, term: str | None, prob: float) -> pd.DataFrame:
    curve = fit.curve(term)
    tails(prob)  # refuses a bad prob before the search
    columns = fit.remembered(f"regions {curve.name} {prob}", lambda: _found(fit, curve, prob))
    return pd.DataFrame(columns, copy=True)


def regions_by_term(fit: Fit, prob: float = 0.95) -> pd.DataFrame:
    """Every curve's regions, led by a column `term`. The guarantee holds for each curve by itself."""
    tables = [regions(fit, curve.name, prob).assign(term=curve.name) for curve in fit.design.curves]
    return (pd.concat(tables, ignore_index=True) if tables else pd.DataFrame()).reindex(columns=["term", *COLUMNS])


def _found(fit: Fit, curve: LearnedCurve, prob: float) -> dict[str, Array]:
    confirmed = confirmed_candidates(fit, curve)
    windows, omega = confirmed or own_candidates(fit, curve)
    most_risk = MOST_SPENT * (1 - prob) if confirmed else _most_risk(fit, curve, prob)
    sure = windows.take((windows.risk <= most_risk) & (windows.sign != 0))
    is_coarse = curve.basis.size < min(FEW_SPLINES, len(curve.basis.grid))
    chosen = _chosen(sure, omega, budget=1 - prob, faint_z=np.inf if is_coarse else FAINT_Z)
    if not chosen:
        return {name: np.empty(0, kind) for name, kind in COLUMNS.items()}
    merged = _merged(chosen, np.sort(curve.basis.grid.segments))
    least_risks = np.array([region.risk if confirmed else 0.0 for region in merged])
    return _described(fit, curve, merged, least_risks, prob)


def _most_risk(fit: Fit, curve: LearnedCurve, prob: float) -> float:
    """A prior whose scale follows the evidence allows for the search, but any other could find regions in noise.

    k free directions make about k(k + 1)/2 distinct windows, each with two signs, and these share the risk.
    """
    k: float = fit.prior_of(curve).flat.shape[1]
    if not (fit.settings.smoothing.is_integrated or fit.settings.smoothing.criterion == "reml"):
        k = max(k, min(fit.posterior.edf - len(fit.design.effects), curve.basis.size))
    return (1 - prob) * (1 / (k * (k + 1)) if k > 1 else MOST_SPENT)


def _chosen(sure: Scan, omega: Array, budget: float, faint_z: float) -> list[Region]:
    """Peak by peak: take the tallest window, and then the one around it that best fits the peak's shoulders."""
    faint_height = FAINT * sure.height.max(initial=0)
    chosen: list[Region] = []
    while (seeds := (sure.height >= faint_height) | (sure.z >= faint_z)).any():
        seed = int(np.argmax(np.where(seeds, sure.height, 0)))
        sign = sure.sign[seed]
        peak = np.max(sign * omega[sure.first[seed] : sure.last[seed] + 1])
        excess = (sure.height - SHOULDER * peak) * sure.length
        best = int(np.argmax(np.where(sure.overlapping(seed) & (sure.sign == sign), excess, -np.inf)))
        chosen.append(Region(sure.first[best], sure.last[best], sign, turn=len(chosen), risk=sure.risk[best]))
        budget -= sure.risk[best]
        sure = sure.take(~sure.overlapping(best) & (sure.risk <= MOST_SPENT * budget))
    return chosen


def _merged(chosen: list[Region], segments: Array) -> list[Region]:
    """Neighbours of one sign become one region. The result is in the order of choice."""
    leftmost, *rest = sorted(chosen)
    merged = [leftmost]
    for region in rest:
        previous = merged[-1]
        touches = previous.last + 1 == region.first and segments[previous.last] == segments[region.first]
        if touches and previous.sign == region.sign:
            turn = min(previous.turn, region.turn)
            merged[-1] = previous._replace(last=region.last, turn=turn, risk=previous.risk + region.risk)
        else:
            merged.append(region)
    return sorted(merged, key=lambda region: region.turn)


def _described(
    fit: Fit, curve: LearnedCurve, chosen: list[Region], least_risks: Array, prob: float
) -> dict[str, Array]:
    """The search estimated each risk from draws. Here the posterior's own risks are held to the budget.

    Those of a confined posterior are too small, and are raised to the default prior's `least_risks`.
    """
    points = np.sort(curve.basis.grid.points)
    start = points[[region.first for region in chosen]]
    stop = points[[region.last for region in chosen]]
    sign = np.array([region.sign for region in chosen])
    integrals = effects(fit, Omega(curve), Windows.between(curve.basis, curve.quadrature, start, stop), prob)
    probability = np.where(sign > 0, integrals["prob_positive"], 1 - integrals["prob_positive"])
    probability = probability.clip(0, 1 - least_risks)
    columns = [start, stop, sign, integrals["mean"], integrals["lower"], integrals["upper"], probability]
    kept = _affordable(1 - probability, budget=1 - prob)
    kept.sort(key=lambda index: start[index])
    return {name: values[kept] for name, values in zip(COLUMNS, columns, strict=True)}


def _affordable(risks: Array, budget: float) -> list[int]:
    """In turn, each that the rest of the budget can pay for."""
    most_risk = MOST_SPENT * budget
    kept = []
    for index, risk in enumerate(risks):
        if risk <= min(budget, most_risk):
            kept.append(index)
            budget -= risk
    return kept
