"""The summary of an ensemble: which views it chose, and how much nonlinearity."""

from collections.abc import Iterator

import pandas as pd

from bayesfda.answers.summary import Summary, model_facts, notes, region_table
from bayesfda.fitting.record import Fit
from bayesfda.inference.flexible.ensemble import Ensemble
from bayesfda.messages import counted
from bayesfda.results import effects, members, smoothing
from bayesfda.results.regions import regions_by_term

SHOWN_MEMBERS = 6
SCALES = {1.0: "{y}", 0.5: "√{y}, so they widen as y grows", 0.0: "log {y}, so they widen in proportion to y"}


def summarize(fit: Fit) -> Summary:
    ensemble = fit.solution.ensemble
    assert ensemble
    chosen = members.members(fit)
    regions = regions_by_term(fit)
    components = smoothing.variance_components(fit).dropna(how="all").dropna(axis=1, how="all")
    tables = {
        "Heaviest members": chosen.head(SHOWN_MEMBERS).set_axis(range(1, 1 + min(len(chosen), SHOWN_MEMBERS))),
        "Regions of the average slope, all of whose signs are right with probability 95%": region_table(regions),
        "Effects, with 95% intervals": effects.fixed_effects(fit),
        "Variance components, with 95% intervals": components,
    }
    facts = [*model_facts(fit), *_choices(fit, ensemble, chosen)]
    if regions.empty:
        facts.append(("Regions", "none: no stretch of the average slope has a sure sign"))
    facts += [("Note", note) for note in notes(fit)]
    return Summary.of(facts, {title: table.rename_axis(None) for title, table in tables.items() if not table.empty})


def _choices(fit: Fit, ensemble: Ensemble, chosen: pd.DataFrame) -> Iterator[tuple[str, str]]:
    n_anchors = len(ensemble.anchor_others)
    inducing = f", on {n_anchors:,} inducing curves" if n_anchors < fit.solution.form.n_rows else ""
    yield "Engine", f"exact: {counted(len(chosen), 'member')}{inducing}, weighed by evidence and leave-one-out errors"
    yield "Views", _shares(chosen, "view")
    yield "Kernels", _shares(chosen, "kernel")
    share = members.nonlinear_share(fit)
    yield "Nonlinearity", f"{share:.1%} of the variance of its predictions lies beyond the average slope"
    yield "Fitted to", _shares(chosen, "outcome")
    scale = SCALES[ensemble.spread.transform.power].format(y=fit.family.predictor_label.format("y"))
    yield "Intervals", f"fitted to its leave-one-out errors in {scale}"
    yield "Estimates", f"edf = {ensemble.edf:.4g}, σ = {fit.noise_sd:.4g}"


def _shares(chosen: pd.DataFrame, column: str) -> str:
    totals = chosen.groupby(column)["weight"].sum().sort_values(ascending=False)
    return ", ".join(f"{name} {weight:.0%}" for name, weight in totals.items())
