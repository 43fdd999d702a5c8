"""Whether a curve matters: a test of its effect, and what it adds to held-out predictions."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from bayesfda.assessment import association
from bayesfda.assessment.comparison import on_shared_units
from bayesfda.assessment.scored import Scored
from bayesfda.assessment.units import units_of
from bayesfda.fitting.record import Fit
from bayesfda.fitting.solving import Settings, solve
from bayesfda.inference.hierarchy.hyperpriors import lambda_prior_name
from bayesfda.inputs import partitions
from bayesfda.terms.curve import LearnedCurve

STANDARD_ERRORS = 2.0  # a gain is clear beyond this many standard errors,
LEAST_GAIN = 2.0  # and this much log density, since the standard error of a tiny gain cannot be trusted


def relevance(fit: Fit, term: str | None, groups: Any) -> pd.Series:
    curve = fit.curve(term)
    reduced = without(fit, curve)
    tested = effect_of(fit, curve, reduced)

    full, lacking = on_shared_units([fit, reduced], groups)
    by_row = Scored.of_training(fit, full).log_density - Scored.of_training(reduced, lacking).log_density
    gains = np.bincount(units_of(fit, groups).codes, by_row)  # the rows of one unit are not independent
    se = float(np.sqrt(len(gains) * gains.var(ddof=1)))
    figures = {
        "matters": tested.is_clear,
        "probability": tested.probability,
        "p_value": tested.p_value,
        "elpd_gain": float(gains.sum()),
        "se": se,
        "threshold": max(STANDARD_ERRORS * se, LEAST_GAIN),
        "held_out": str(full.units),
    }
    return pd.Series(figures, name=curve.name)


def without(fit: Fit, curve: LearnedCurve) -> Fit:
    """The same model and data, less one curve."""
    training = fit.data("relevance()")
    design = fit.design.without(curve)
    kept = np.delete(np.arange(fit.design.size), curve.columns)
    sample = replace(training.sample, features=training.sample.features[:, kept])
    settings = _without_prior_of(fit, curve.name)
    solution = solve(design, sample, settings)
    training = replace(training, sample=sample)
    return replace(fit, design=design, settings=settings, solution=solution, training=training, memory={})


def effect_of(fit: Fit, curve: LearnedCurve, reduced: Fit) -> association.Association:
    sample = fit.data("relevance()").sample
    solution = reduced.solution
    working = solution.working(reduced.data("relevance()").sample)
    rows = partitions.first_rows(sample.merged().places)
    features = sample.features[:, curve.columns]
    left = association.residuals(
        solution.form, reduced.plug_in, working, features[rows] if len(rows) < len(sample) else features
    )
    return association.weigh(left, association.shapes_of(curve, sample, fit.design.fixed), solution.form.known_scale)


def _without_prior_of(fit: Fit, term: str) -> Settings:
    """The settings, less any prior on λ that only this term uses."""
    given = fit.settings.priors or {}
    entries = {each.name: lambda_prior_name(given, each) for each in fit.solution.form.penalties}
    own = entries.pop(term, None)
    kept = {name: prior for name, prior in given.items() if name != own or name in entries.values()}
    return replace(fit.settings, priors=kept)
