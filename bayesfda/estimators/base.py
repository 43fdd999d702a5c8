"""What the estimators share: they store the options, fit, and predict."""

from __future__ import annotations

import secrets
from collections.abc import Callable, Sequence
from copy import copy, deepcopy
from dataclasses import replace
from numbers import Integral
from os import PathLike
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from bayesfda.answers.estimator import FittedEstimator
from bayesfda.answers.updating import updated
from bayesfda.arrays import Array
from bayesfda.families import Family
from bayesfda.fitting.learning import learn
from bayesfda.fitting.new_data import NewData
from bayesfda.fitting.record import Fit
from bayesfda.fitting.rows import Given, trials_behind
from bayesfda.fitting.solving import Settings
from bayesfda.inputs.outcome import amounts_of, rows_with_outcomes
from bayesfda.inputs.table import Table
from bayesfda.models.base import Model
from bayesfda.models.smoothing import Smoothing
from bayesfda.results import lazy_xarray as xr
from bayesfda.results import prediction
from bayesfda.terms.base import Context, Term
from bayesfda.terms.learning import as_terms, with_resampling


class _Scorable(NamedTuple):
    outcome: Array
    expected: Array
    weights: Array | None


class FunctionalEstimator(FittedEstimator):
    """What the regressor and the classifier share."""

    model: Model | None
    terms: Sequence[Term | str] | None
    grid: Any
    quadrature: str
    smoothing: str | float
    priors: dict[str, Any] | None
    engine: str
    draws: int
    random_state: Any
    weighting: str = "auto"

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        terms = self.terms if isinstance(self.terms, list | tuple) else ()
        tags.input_tags.allow_nan = any(isinstance(term, Term) and term.accepts_nan for term in terms)
        return tags

    def predict_interval(
        self,
        X: Any,
        prob: float = 0.95,
        kind: str = "outcome",
        *,
        exposure: Any = None,
        trials: Any = None,
        sample_weight: Any = None,
    ) -> pd.DataFrame:
        """`mean`, `lower` and `upper` on X's index, for a new `"outcome"` or for its `"mean"`.

        The interval is equal-tailed. Without `sample_weight`, a new row has the noise of a typical training row.
        """
        exposure = self._exposure(exposure, trials)
        return prediction.intervals(self._fitted, Table.of(X), prob, kind, exposure, sample_weight)

    def predict_draws(
        self, X: Any, *, exposure: Any = None, trials: Any = None, sample_weight: Any = None
    ) -> xr.DataArray:
        """Outcomes drawn from the posterior predictive, over (chain, draw, obs)."""
        return prediction.predictive_draws(self._new(X, self._exposure(exposure, trials), sample_weight))

    def prior_predictive(
        self,
        X: Any,
        *,
        intercept: float | None = None,
        noise_sd: float | None = None,
        exposure: Any = None,
        trials: Any = None,
    ) -> xr.DataArray:
        """Outcomes drawn from the prior, over (chain, draw, obs).

        What has a flat prior cannot be drawn, so it is held fixed. The scale is the SD of y, which each draw divides
        between the terms and the noise; or else σ, if `noise_sd` is given. The linear predictor of the average
        training row is `intercept` (by default as fitted), and other flat coefficients are zero. Where `priors` gives
        σ or the intercept a prior, it is drawn from that unless a value is given here.
        """
        self._fitted.original("prior_predictive()")
        return prediction.prior_draws(self._new(X, self._exposure(exposure, trials)), intercept, noise_sd)

    def update(self, X: Any, y: Any, sample_weight: Any = None, *, replicates: Any = None) -> Self:
        """A new estimator, for the instrument or season that these reference samples come from. This one is unchanged.

        It needs three samples, and no training data. They show a bias, a slope, a change in ω and the new noise, each
        as far as the evidence goes, and the intervals allow for how little a few samples can show. `sample_weight`
        gives precisions, and `replicates` is as in `fit`.
        """
        fit = updated(self._fitted, Given(Table.of(X), y, sample_weight, None, replicates))
        estimator = copy(self)
        estimator.__dict__ |= deepcopy({"model": self.model, "terms": self.terms})  # set_params can reach into these
        estimator._fit = fit
        return estimator

    def plot(
        self,
        term: str | None = None,
        prob: float = 0.95,
        ax: Any = None,
        *,
        resolution: float | None = None,
        simultaneous: bool = False,
    ) -> Any:
        """Draw ω(t) with its pointwise band and its regions, as `bayesfda.plot_coefficient` does. Returns the axes."""
        from bayesfda.presentation import plots

        return plots.plot_coefficient(self, term, prob, ax, resolution=resolution, simultaneous=simultaneous)

    def with_resampling(self) -> Self:
        """A copy that takes tables on any grid that covers its own, as if it had been fitted with `Resample()`."""
        fit = self._fitted
        resampling = copy(self)
        resampling.terms = with_resampling(self.terms)
        resampling._fit = replace(fit, design=fit.design.resampling(), memory={})
        return resampling

    def save(self, path: str | PathLike[str], *, groups: Any = None) -> None:
        """Write the fit as netCDF, without the training curves. `bayesfda.load` opens it.

        The file holds the default held-out scores, and those under `groups`: a column's name or labels, as in `loo`,
        or a dict that names several. An existing file is replaced only once the new one is complete.
        """
        from bayesfda.export.saved import files, values  # a program that only fits is spared HDF5

        fit = self._fitted
        if not type(self).__module__.startswith("bayesfda."):
            raise values.not_savable(self)
        model = files.SavedModel(
            kind=self.__sklearn_tags__().estimator_type,
            options=self.get_params(deep=False),
            n_columns=self.n_features_in_,
            column_names=getattr(self, "feature_names_in_", None),
            fit=fit,
        )
        files.write(model, path, groups)

    def _new(self, X: Any, exposure: Any = None, sample_weight: Any = None) -> NewData:
        table = Table.of(X)
        prediction.check_size(self._fitted, len(table))
        return NewData.read(self._fitted, table, exposure, sample_weight)

    def _scorable(self, X: Any, y: Any, sample_weight: Any, exposure: Any = None) -> _Scorable:
        """The rows that have an outcome, as in `fit`."""
        table = Table.of(X)
        family = self._fitted.family
        outcome = family.encode(y, table)
        known = rows_with_outcomes(np.isnan(outcome), table)
        weights = None if sample_weight is None else amounts_of(sample_weight, known, table, "sample_weight", True)
        exposure = None if exposure is None else amounts_of(exposure, known, table, family.exposure_name)
        table = table if len(known) == len(table) else table.take(known)
        trials_behind(outcome[known], exposure, table, family)
        return _Scorable(outcome[known], NewData.map_rows(prediction.means, self._fitted, table, exposure), weights)

    def _learn(self, given: Given, family: Family, weighting: str, check: Callable[[Fit], None] | None = None) -> Self:
        """`check` may refuse a fit that shows its input to be at fault."""
        table = given.table
        if given.y is None:
            raise ValueError(f"{type(self).__name__} requires y to be passed, but the target y is None.")
        terms = as_terms(self.terms)
        smoothing = Smoothing.parse(self.smoothing)
        seed = _seed(self.random_state)
        settings = Settings(family, smoothing, self.priors, self.engine, self.draws, seed, weighting)
        fit = learn(given, terms, Context(self.model, self.grid, self.quadrature), settings)
        if check:
            check(fit)
        self._fit = fit
        self.n_features_in_ = table.width
        self.__dict__.pop("feature_names_in_", None)
        if table.labels is not None and table.labels.inferred_type == "string":
            self.feature_names_in_ = table.labels.to_numpy(object)
        return self


def _seed(random_state: Any) -> int:
    if random_state is None:
        return secrets.randbits(31)
    if isinstance(random_state, Integral) and int(random_state) >= 0:
        return int(random_state)
    return int(np.random.default_rng(random_state).integers(2**31))
