"""The summary of a discriminant."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from bayesfda.answers.summary import Summary, model_facts, notes, region_table
from bayesfda.arrays import Array
from bayesfda.fitting.classes import function_of
from bayesfda.fitting.record import Fit
from bayesfda.inference.exact.classes.discriminant import Discriminant
from bayesfda.inputs import partitions
from bayesfda.messages import counted, listing
from bayesfda.results.effects import fixed_effects
from bayesfda.results.regions import regions_by_term

DOUBTFUL = 0.99  # a trust below this is remarked on


def summarize(fit: Fit, classes: Array) -> Summary:
    places = range(len(classes)) if len(classes) > 2 else [1]
    functions = {str(classes[place]): function_of(fit, place) for place in places}
    regions = pd.concat({label: region_table(regions_by_term(each)) for label, each in functions.items()})
    effects = pd.concat({label: fixed_effects(each).iloc[1:] for label, each in functions.items()})
    tables = {
        "Classes": pd.DataFrame({"rows": np.bincount(fit.observed.outcome.astype(int))}, list(map(str, classes))),
        "Regions: in each class, all signs are right with probability 95%": regions,
        "Effects on each class's score, with 95% intervals": effects,
    }
    facts = [*model_facts(fit), *_method(fit)]
    if fit.design.curves and regions.empty:
        facts.append(("Regions", "none: no stretch of any class's ω has a sure sign"))
    facts += [("Note", note) for note in (*_class_notes(fit, classes), *notes(fit))]
    return Summary.of(facts, {title: table for title, table in tables.items() if not table.empty})


def _method(fit: Fit) -> Iterator[tuple[str, str]]:
    posterior = fit.posterior
    assert isinstance(posterior, Discriminant)
    yield "Method", "discriminant: a regression on each class's indicator, and Student-t densities of held-out scores"
    for term, prior in zip(fit.design.terms, fit.solution.priors, strict=True):
        if prior.description:
            yield f"Prior on {term.name}", prior.description
    for index, penalty in enumerate(posterior.form.penalties):
        if len(penalty.blocks) > 1:
            best = penalty.prior.rungs[posterior.rung_weights(index).argmax()]
            yield f"Best rung of {penalty.name}", best.name
    if posterior.form.penalties:
        estimated = "integrated out" if len(posterior.parts) > 1 else "at its most probable value"
        yield "λ", f"shared by the classes, and {'given' if fit.settings.smoothing.is_given else estimated}"
    yield "Engine", f"exact: a mixture of {counted(len(posterior.parts), 'part')}"
    yield "Estimates", f"edf = {posterior.edf:.4g} for each class"


def _class_notes(fit: Fit, classes: Array) -> Iterator[str]:
    assert isinstance(fit.posterior, Discriminant)
    trust = fit.posterior.densities.trust
    if trust < DOUBTFUL:
        yield (
            f"The curves tell the classes apart with probability {trust:.2f} only, "
            "so predictions are drawn toward the classes' shares."
        )
    places = fit.observed.outcome.astype(int)
    lone = np.unique(places[~partitions.split_by(places, fit.observed.units)])
    if len(lone):
        yield (
            f"There is one {fit.observed.group or fit.observed.noun} of {listing(classes[lone])}. "
            "Such a class can be predicted, but held-out scores always count it as missed."
        )
