"""The summary of an updated fit: what had changed, and how well the new model predicts."""

from collections.abc import Iterator

import pandas as pd

from bayesfda.answers.summary import Summary, model_facts, region_table
from bayesfda.answers.updating import set_aside
from bayesfda.assessment.held_out import held_out
from bayesfda.assessment.units import units_of
from bayesfda.fitting.record import Fit
from bayesfda.fitting.update.posterior import Update, UpdatedEnsemble
from bayesfda.messages import counted
from bayesfda.results import effects
from bayesfda.results.regions import regions_by_term


def changes(fit: Fit) -> pd.DataFrame:
    if fit.update is None:
        raise AttributeError("changes_ is only for a model that update() returned.")
    index = pd.Index(["bias", "slope", "noise_ratio"], name="change")
    return pd.DataFrame(fit.update.changes, index, ["mean", "lower", "upper"], copy=True)


def summarize(fit: Fit) -> Summary:
    update = fit.update
    assert update
    scale = fit.family.predictor_label.format(fit.observed.name)
    of_what = " of the average slope" if fit.solution.ensemble else ""
    tables = {
        f"Changes found in {scale}, with 95% intervals (bias is the old prediction less the new)": changes(fit),
        f"Regions{of_what}, all of whose signs are right with probability 95%": region_table(regions_by_term(fit)),
        "Effects, with 95% intervals": effects.fixed_effects(fit),
    }
    facts = [("Updated", _history(update)), *model_facts(fit), *_estimates(fit, update)]
    facts += [("Note", note) for note in set_aside(fit)]
    if update.only_bias:
        facts.append(("Note", "The reference values span too little of the old range to show more than a bias."))
    return Summary.of(facts, {title: table.rename_axis(None) for title, table in tables.items() if not table.empty})


def _history(update: Update) -> str:
    trained, *earlier, last = update.history
    since = f", and already updated from {' and then '.join(map(str, earlier))}" if earlier else ""
    return f"from {counted(last, 'reference sample')}. The model was fitted to {trained:,}{since}."


def _estimates(fit: Fit, update: Update) -> Iterator[tuple[str, str]]:
    result = held_out(fit, units_of(fit))
    errors = (result.scores.mean - fit.observed.outcome)[~update.gross & ~update.odd]
    yield "RMSE", f"{update.old_rmse:.4g} before, and {(errors**2).mean() ** 0.5:.4g} after, holding out {result.units}"
    yield "No change", f"has probability {update.unchanged:.2f}"
    if isinstance(update.posterior, UpdatedEnsemble):
        yield "Ensemble", f"its predictions have the coefficient {update.posterior.share:.2f}; the rest is linear"
    yield "Estimates", f"σ = {fit.noise_sd:.4g}"
