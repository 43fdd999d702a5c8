"""The windows that regions are chosen from.

A posterior on a few components takes the rest of ω to be exactly zero, and so is sure of signs that the data cannot
tell. So is one whose λ was given, and is far from what the data support. The windows of such a fit count only as far as
the default prior, on the same data, is sure of them too.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from bayesfda.arrays import Array
from bayesfda.fitting.record import Fit
from bayesfda.fitting.unconfined import confined_curves, is_confined, unconfined
from bayesfda.results.scan import Scan, scan
from bayesfda.terms.curve import LearnedCurve

MOST_RISK = 0.25  # a less sure window is not worth keeping


class Candidates(NamedTuple):
    windows: Scan
    omega: Array  # the mean that their heights come from, in order of t


def own_candidates(fit: Fit, curve: LearnedCurve) -> Candidates:
    omega = curve.basis.to_omega @ fit.posterior.mean[curve.columns]
    return Candidates(scan(fit, curve), omega[np.argsort(curve.basis.grid.points)])


def confirmed_candidates(fit: Fit, curve: LearnedCurve) -> Candidates | None:
    """For a confined curve: the default prior's windows whose sign the fit shares, at the greater risk."""
    if not (fit.training and is_confined(fit, curve)):
        return fit.findings.confirmed.get(curve.name)
    return fit.remembered(f"confirmed {curve.name}", lambda: _confirmed(fit, curve))


def confirmed_by_curve(fit: Fit) -> dict[str, Candidates]:
    """What must be kept for when the training data are gone."""
    found = {curve.name: confirmed_candidates(fit, curve) for curve in confined_curves(fit)}
    return {name: each for name, each in found.items() if each}


def unconfirmed_notice(fit: Fit) -> str | None:
    """Files of format 1 kept nothing to confirm a region by."""
    if fit.training or all(curve.name in fit.findings.confirmed for curve in confined_curves(fit)):
        return None
    return "This model's file is too old for the default prior to confirm its regions, which may be false. Refit it."


def _confirmed(fit: Fit, curve: LearnedCurve) -> Candidates:
    own = scan(fit, curve)
    default, omega = own_candidates(unconfined(fit), curve)
    risk = np.maximum(own.risk, default.risk)
    return Candidates(replace(default, risk=risk).take((own.sign == default.sign) & (risk <= MOST_RISK)), omega)
