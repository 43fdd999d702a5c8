"""The scikit-learn estimators: they store the options, fit, and predict."""

import secrets
from collections.abc import Sequence
from copy import copy
from numbers import Integral
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
import xarray as xr
from sklearn.base import RegressorMixin

from bayesfda.arrays import Array
from bayesfda.assessment.scored import amounts_of, rows_with_outcomes
from bayesfda.families import FAMILIES, Family
from bayesfda.inputs.table import Table
from bayesfda.inputs.terms import Curve, Group, term_name
from bayesfda.learning import learn
from bayesfda.messages import listing
from bayesfda.models.averaged import Averaged
from bayesfda.models.base import Model
from bayesfda.queries import Queries
from bayesfda.results import prediction
from bayesfda.results.new_data import NewData
from bayesfda.solving import Settings


class _Scorable(NamedTuple):
    outcome: Array
    expected: Array
    weights: Array | None


class FunctionalEstimator(Queries):
    """What the regressor and the classifier share."""

    model: Model | None
    terms: Sequence[Curve | Group | str] | None
    grid: Any
    quadrature: str
    smoothing: str | float
    priors: dict[str, Any] | None
    engine: str
    draws: int
    random_state: Any

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        terms = self.terms if isinstance(self.terms, list | tuple) else ()
        tags.input_tags.allow_nan = any(isinstance(term, Curve) and term.missing == "impute" for term in terms)
        return tags

    def predict_interval(
        self, X: Any, prob: float = 0.95, kind: str = "outcome", *, exposure: Any = None, sample_weight: Any = None
    ) -> pd.DataFrame:
        """`mean`, `lower` and `upper` on X's index, for a new `"outcome"` or for its `"mean"`.

        The interval is equal-tailed. Without `sample_weight`, a new row has the noise of a typical training row.
        """
        return prediction.intervals(self._fitted, Table.of(X), prob, kind, exposure, sample_weight)

    def predict_draws(self, X: Any, *, exposure: Any = None, sample_weight: Any = None) -> xr.DataArray:
        """Outcomes drawn from the posterior predictive, over (chain, draw, obs)."""
        return prediction.predictive_draws(self._new(X, exposure, sample_weight))

    def prior_predictive(
        self, X: Any, *, intercept: float | None = None, noise_sd: float | None = None, exposure: Any = None
    ) -> xr.DataArray:
        """Outcomes drawn from the prior, over (chain, draw, obs).

        What has a flat prior cannot be drawn, so it is held fixed. The scale is the SD of y, which each draw divides
        between the terms and the noise; or else σ, if `noise_sd` is given. The linear predictor of the average
        training row is `intercept` (by default as fitted), and other flat coefficients are zero. Where `priors` gives
        σ or the intercept a prior, it is drawn from that unless a value is given here.
        """
        return prediction.prior_draws(self._new(X, exposure), intercept, noise_sd)

    def _new(self, X: Any, exposure: Any = None, sample_weight: Any = None) -> NewData:
        table = Table.of(X)
        prediction.check_size(self._fitted, len(table))
        return NewData.read(self._fitted, table, exposure, sample_weight)

    def _scorable(self, X: Any, y: Any, sample_weight: Any, exposure: Any = None) -> "_Scorable":
        """The rows that have an outcome, as in `fit`."""
        table = Table.of(X)
        outcome = self._fitted.family.encode(y, table)
        known = rows_with_outcomes(np.isnan(outcome), table)
        weights = None if sample_weight is None else amounts_of(sample_weight, known, table, "sample_weight", True)
        exposure = None if exposure is None else amounts_of(exposure, known, table, "exposure")
        table = table if len(known) == len(table) else table.take(known)
        return _Scorable(outcome[known], NewData.answer(prediction.means, self._fitted, table, exposure), weights)

    def _learn(self, table: Table, y: Any, sample_weight: Any, exposure: Any, replicates: Any, family: Family) -> Self:
        if y is None:
            raise ValueError(f"{type(self).__name__} requires y to be passed, but the target y is None.")
        terms = [Curve()] if self.terms is None else self.terms
        if not isinstance(terms, list | tuple) or not terms:
            raise ValueError(f"terms must be a list such as [Curve(), 'age', Group('subject')], not {terms!r}.")
        settings = Settings(family, self.smoothing, self.priors, self.engine, self.draws, _seed(self.random_state))
        options = {"terms": terms, "models": self._models(terms), "grid": self.grid, "quadrature": self.quadrature}
        self._fit = learn(table, y, sample_weight, exposure, replicates, settings=settings, **options)
        self.n_features_in_ = table.width
        self.__dict__.pop("feature_names_in_", None)
        if table.labels is not None and table.labels.inferred_type == "string":
            self.feature_names_in_ = table.labels.to_numpy(object)
        return self

    def _models(self, terms: Sequence[Curve | Group | str]) -> dict[str, Model]:
        """A copy of each curve's model, so that later changes to the options leave the fit alone."""
        curves = [term for term in terms if isinstance(term, Curve)]
        if self.model is not None and all(curve.model is not None for curve in curves):
            raise ValueError(f"model={self.model!r} does not apply: no Curve is left without a model of its own.")
        models = {}
        for curve in curves:
            model = next((each for each in (curve.model, self.model) if each is not None), Averaged())
            if not isinstance(model, Model):
                raise TypeError(f"model must be a model object, such as PSpline() with its brackets, not {model!r}.")
            models[term_name(curve)] = copy(model)
        return models


class FunctionalRegressor(RegressorMixin, FunctionalEstimator):
    """Bayesian regression of a number on curves: y = α + ∫ X(t) ω(t) dt + ε.

    Args:
        model: The prior on ω, for every curve that names none. By default, `Averaged()`.
        terms: `Curve`s, covariates' column names and `Group`s. By default there is one curve: the grid-labelled
            columns of a DataFrame, or else every column.
        grid: The t of each column, where the labels do not give it.
        quadrature: `"trapezoid"` makes ω a density in t. `"sum"` is the plain Xω, under which ω equals `coef_`.
        family: `"gaussian"`, `"lognormal"`, `"student_t"`, `"poisson"` or `"negative_binomial"`.
        smoothing: `"bayes"` integrates λ out. `"reml"`, `"gcv"`, `"mise"` and `"loo"` choose it. A number gives it.
        priors: PyMC distributions by parameter name, such as `{"sigma": pm.HalfNormal.dist(1)}`.
        engine: `"auto"` is exact where the model is conjugate and samples otherwise; or `"exact"`, or `"pymc"`.
        draws: How many draws to make, in total over four chains.
        random_state: Seeds the draws. The exact engine's estimates and intervals do not depend on it.
    """

    def __init__(
        self,
        model: Model | None = None,
        *,
        terms: Sequence[Curve | Group | str] | None = None,
        grid: Any = None,
        quadrature: str = "trapezoid",
        family: str = "gaussian",
        smoothing: str | float = "bayes",
        priors: dict[str, Any] | None = None,
        engine: str = "auto",
        draws: int = 4000,
        random_state: Any = None,
    ) -> None:
        self.model = model
        self.terms = terms
        self.grid = grid
        self.quadrature = quadrature
        self.family = family
        self.smoothing = smoothing
        self.priors = priors
        self.engine = engine
        self.draws = draws
        self.random_state = random_state

    def fit(self, X: Any, y: Any, sample_weight: Any = None, *, exposure: Any = None, replicates: Any = None) -> Self:
        """Fit to one outcome. Weights are precisions. Rows with no outcome are left out, with a warning.

        `replicates` says which rows are scans of one sample: labels, a column's name, or `False` for none. By default
        they are found from ids, `Group`s and the curves.
        """
        if not isinstance(self.family, str) or self.family not in FAMILIES:
            raise ValueError(f"family must be one of {listing(FAMILIES)}, not {self.family!r}.")
        return self._learn(Table.of(X), y, sample_weight, exposure, replicates, FAMILIES[self.family])

    def predict(self, X: Any, *, exposure: Any = None) -> Array:
        """The expected outcome of each row. For counts it is the posterior mean."""
        return NewData.answer(prediction.means, self._fitted, Table.of(X), exposure)

    def score(self, X: Any, y: Any, sample_weight: Any = None, *, exposure: Any = None) -> float:
        """R². Rows with no outcome are left out, with a warning."""
        from sklearn.metrics import r2_score

        rows = self._scorable(X, y, sample_weight, exposure)
        return float(r2_score(rows.outcome, rows.expected, sample_weight=rows.weights))


def _seed(random_state: Any) -> int:
    if random_state is None:
        return secrets.randbits(31)
    if isinstance(random_state, Integral) and int(random_state) >= 0:
        return int(random_state)
    return int(np.random.default_rng(random_state).integers(2**31))
