"""Which group, if any, is solved level by level. Every other needs a dense column a level, and so has a limit."""

from dataclasses import replace

import numpy as np

from bayesfda.arrays import Array
from bayesfda.fitting.record import Fit
from bayesfda.fitting.solving import Settings
from bayesfda.fitting.weighting import SURVEY
from bayesfda.inference.form.mixed_form import MixedForm
from bayesfda.inference.laplace.approximation import WorkingFit
from bayesfda.inputs import partitions
from bayesfda.inputs.levels import MOST_LEVELS
from bayesfda.models.flexible.model import Flexible
from bayesfda.models.sparse import Sparse
from bayesfda.options import Option
from bayesfda.terms.base import LearnedTerm
from bayesfda.terms.design import Design, TermValues

MOST_DENSE = 200  # levels; up to about here the dense algebra is as quick
MOST_CROSSING = 0.01  # of the rows may be scans of a sample that lies in several levels


def with_elimination(design: Design, values: TermValues, samples: Array, settings: Settings, is_lazy: bool) -> Design:
    """With the group that has the most levels eliminated, if it is large and the fit allows it."""
    groups = [term for term in design.with_levels if term.n_eliminable > MOST_DENSE]
    if not groups:
        return design
    largest = max(groups, key=lambda term: term.n_eliminable)
    obstacle = "a Dask array" if is_lazy else _obstacle(design, settings)
    if not obstacle and partitions.split_by(samples, largest.level_codes(values[largest])).mean() > MOST_CROSSING:
        obstacle = "replicates that cross its levels"
    chosen = {term.name for term in groups if term.grouping == largest.grouping and not obstacle}
    for term in groups:
        if term.name not in chosen:
            _refuse_too_many_levels(term, obstacle or f"the larger group {largest.grouping!r} beside it")
    terms = [term.as_eliminated() if term.name in chosen else term for term in design.terms]
    return Design.of(terms, design.claimed, design.unused)


def as_dense(fit: Fit, purpose: str) -> Fit:
    """The same fit, whose training features and mixed form have a column for each level."""
    if not fit.design.eliminated:
        return fit
    training = fit.data(purpose)
    sample = replace(training.sample, features=np.asarray(training.sample.features))
    solution = fit.solution
    form = MixedForm.build(fit.design, solution.priors, solution.working(sample))
    solution = replace(solution, least_squares=WorkingFit(replace(solution.gaussian, form=form)))
    return replace(fit, solution=solution, training=replace(training, sample=sample), memory={})


def _obstacle(design: Design, settings: Settings) -> str | None:
    present = {
        f"the {settings.family.name} family": not settings.family.conjugate,
        f"{Option.PYMC}": settings.engine == "pymc",
        "priors=": settings.priors,
        "survey weights": settings.weighting == SURVEY,
        "Sparse()": any(isinstance(curve.model, Sparse) for curve in design.curves),
        "Flexible()": any(isinstance(curve.model, Flexible) for curve in design.curves),
        f"{Option.SMOOTHING}{settings.smoothing!r}": settings.smoothing.criterion not in (None, "reml"),
    }
    return next((name for name, found in present.items() if found), None)


def _refuse_too_many_levels(term: LearnedTerm, obstacle: str) -> None:
    count = term.n_eliminable
    if count <= MOST_LEVELS:
        return
    limit = f"With {obstacle} the limit is {MOST_LEVELS:,}: only the exact engine takes more, for one group."
    if term.is_error:
        raise ValueError(
            f"Rows with different outcomes share {count:,} distinct curves, and each needs a random intercept. "
            f"{limit} If the rows' errors are independent, give {Option.NO_REPLICATES}."
        )
    raise ValueError(f"Group({term.grouping!r}) has {count:,} levels. {limit}")
