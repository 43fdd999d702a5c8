"""From the shared options and a table to fitted estimators."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

import bayesfda as bf
from bayesfda.cli import specs, tables
from bayesfda.cli.commands import Study
from bayesfda.cli.labelled import Labelled
from bayesfda.families import FAMILIES
from bayesfda.inputs.columns import Columns
from bayesfda.inputs.table import Table
from bayesfda.messages import listing
from bayesfda.terms.learning import as_terms

BINARY = "binary"
OF_CLASSES = (BINARY, "classes")
SURVIVAL = "survival"


@dataclass(frozen=True)
class Problem:
    """One target, with everything but the choice of model."""

    options: Study
    X: pd.DataFrame
    y: Any  # a Series, or for survival a `FollowUp`
    weights: Any
    exposure: Any  # or a binomial's trials
    hold_out: pd.Series | None
    replicates: pd.Series | bool | None
    test: Labelled | None

    @property
    def curves_have_models(self) -> bool:
        """Whether each --curve names its own, which leaves nothing for another model to apply to."""
        return all("=" in spec for spec in self.options.curves or [""])

    @property
    def groups(self) -> pd.Series | str | None:
        """What to hold out together. A `Group` goes by its name, so that its scores are computed once."""
        return self.options.hold_out if self.options.hold_out in (self.options.groups or ()) else self.hold_out

    def fit(self, model: str | None, smoothing: str, chain: Sequence[str] = ()) -> Any:
        """The steps of `chain` follow those of --preprocess."""
        options = self.options
        if model is not None and self.curves_have_models:
            raise ValueError(f"The model {model!r} has no curve to apply to. Take =MODEL off a --curve.")
        curves = [self._curve(spec, chain) for spec in options.curves or [""]]
        shared = {
            "terms": [*curves, *_other_terms(options)],
            "quadrature": options.quadrature,
            "weighting": options.weighting,
            "smoothing": specs.value(smoothing),
            "engine": options.engine,
            "draws": options.draws,
            "random_state": options.seed,
        }
        prior = None if model is None else specs.model(model)
        if options.family in FAMILIES:
            regressor = bf.FunctionalRegressor(prior, family=options.family, **shared)
            amounts = {"trials" if options.trials else "exposure": self.exposure}
            return regressor.fit(self.X, self.y, self.weights, **amounts, replicates=self.replicates)
        tables.refuse_exposure_of_classes(self.exposure)
        if options.family == SURVIVAL:
            survival = bf.FunctionalSurvival(prior, **shared)
            return survival.fit(self.X, self.y, sample_weight=self.weights, replicates=self.replicates)
        if options.family == BINARY and self.y.nunique() > 2:
            raise ValueError(f"{self.y.name!r} has {self.y.nunique()} classes, so use --family classes.")
        classifier = bf.FunctionalClassifier(prior, method=options.method, **shared)
        return classifier.fit(self.X, self.y, self.weights, replicates=self.replicates)

    def _curve(self, spec: str, chain: Sequence[str]) -> Any:
        """From `PREFIX` or `FIRST:LAST`, with an optional `=MODEL`. An empty one is the grid-labelled columns."""
        options = self.options
        chosen, _, model = spec.partition("=")
        taken = term_columns(options)
        selector = self._between(chosen, taken) if ":" in chosen else chosen or None
        columns = Columns.select(Table.of(self.X), selector, taken)
        if selector is None and (columns.positions is None or len(columns.indices) < tables.LEAST_POINTS):
            raise ValueError(
                "The labels show no grid, such as 900 or wl900, to tell the curve from lab values. "
                f"Name its columns with --curve FIRST:LAST, from {listing(self.X.columns)}."
            )
        ends = None if options.grid is None else specs.interval(options.grid, "--grid")
        return bf.Curve(
            selector,
            specs.model(model) if model else None,
            name=chosen if ":" in chosen and len(options.curves or ()) > 1 else None,
            grid=None if ends is None else np.linspace(ends[0], ends[1], len(columns.indices)),
            ranges=[specs.interval(each, "--range") for each in options.ranges] if options.ranges else None,
            preprocess=[specs.step(each) for each in (*(options.steps or ()), *chain)],
            by=options.by,
            missing=_missing(options),
            noisy=options.noisy,
        )

    def _between(self, spec: str, taken: list[str]) -> list[Hashable]:
        first, last = sorted(self.X.columns.get_loc(tables.label(self.X, name)) for name in spec.split(":", 1))
        return [name for name in self.X.columns[first : last + 1] if name not in taken]


def _other_terms(options: Study) -> list[Any]:
    """All but the curves."""
    return [
        *(options.covariates or ()),
        *map(specs.smooth, options.smooths or ()),
        *_groups(options),
        *map(bf.Offset, options.offsets or ()),
    ]


def _groups(options: Study) -> list[Any]:
    if not options.groups:
        if options.slope is not None:
            raise ValueError("--slope gives each level of a group a slope, so it needs --group.")
        return []
    first, *others = options.groups
    return [bf.Group(first, slope=options.slope), *map(bf.Group, others)]


def term_columns(options: Study) -> list[str]:
    """Those that terms take by name. Several terms may take one, as a trend and a season do."""
    terms = as_terms([bf.Curve(by=options.by), *_other_terms(options)])
    return list(dict.fromkeys(column for term in terms for column in term.claimed_columns))


def _missing(options: Study) -> str:
    if options.impute and options.absent:
        raise ValueError("Give --impute or --absent, not both: an empty point was either not measured or is not there.")
    if options.absent:
        return "absent"
    return "impute" if options.impute else "raise"
