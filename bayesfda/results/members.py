"""What an ensemble chose."""

import numpy as np
import pandas as pd

from bayesfda.fitting.record import Fit
from bayesfda.inference.flexible.member import Member

LINEAR = "linear"


def members(fit: Fit) -> pd.DataFrame:
    ensemble = fit.solution.ensemble
    if not ensemble:
        raise AttributeError("members_ is only for the model Flexible().")
    outcome = fit.family.predictor_label.format("y")
    table = pd.DataFrame([_described(member, outcome) for member in ensemble.members])
    table.insert(0, "weight", ensemble.blend.weights)
    return table.sort_values("weight", ascending=False, kind="stable", ignore_index=True)


def nonlinear_share(fit: Fit) -> float:
    """Of the variance of the anchors' predictions, what the average slope does not account for."""
    ensemble = fit.solution.ensemble
    assert ensemble
    others = ensemble.anchor_others
    anchors = ensemble.members[0].features.anchors
    predicted = ensemble.expected_at(others, anchors)
    remainder = predicted - anchors @ ensemble.mean[ensemble.columns]
    remainder -= others @ np.linalg.lstsq(others, remainder)[0]
    return float(min(remainder.var() / max(predicted.var(), 1e-300), 1))


def _described(member: Member, outcome: str) -> dict[str, str | float]:
    recipe = member.features.recipe
    return {
        "view": recipe.view.name,
        "metric": recipe.name,
        "kernel": recipe.kernel.name if recipe.kernel else LINEAR,
        "outcome": f"√{outcome}" if member.is_root else outcome,
        "edf": member.edf,
    }
