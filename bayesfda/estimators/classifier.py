"""The scikit-learn classifier."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import ClassifierMixin

from bayesfda.arrays import Array
from bayesfda.assessment.scored import Scored
from bayesfda.assessment.validation import ClassValidation, asks_for_test_set, held_out_rows
from bayesfda.estimators.by_class import ByClass
from bayesfda.families import Bernoulli, Family, Ordinal
from bayesfda.families.categorical import Categorical
from bayesfda.fitting.class_order import has_order, in_order, refuse_scrambled_codes
from bayesfda.fitting.classes import probabilities
from bayesfda.fitting.new_data import NewData
from bayesfda.fitting.rows import Given
from bayesfda.fitting.weighting import AUTO, SURVEY, balance_classes
from bayesfda.inference.exact.classes.probabilities import ClassProbabilities
from bayesfda.inputs.outcome import amounts_of, per_row, rows_with_outcomes
from bayesfda.inputs.row_labels import observation_coords
from bayesfda.inputs.table import Table
from bayesfda.messages import listing
from bayesfda.models.base import Model
from bayesfda.models.smoothing import Smoothing
from bayesfda.results import lazy_xarray as xr
from bayesfda.results import ordinal, prediction
from bayesfda.terms.base import Term

METHODS = ("auto", "logistic", "discriminant", "ordinal")
LEAST_ROWS_A_GRADE = 4  # on average, for fractions such as 7.5 to be the grades of a scale and not measurements


class FunctionalClassifier(ClassifierMixin, ByClass):
    """Classify curves, with probabilities.

    Args:
        method: `"logistic"` is Bayesian logistic regression for two classes, logit P(y = classes_[1]) = α + ∫Xω.
            `"discriminant"` is penalized discriminant analysis for any number, in closed form.
            `"auto"` is the first for two classes and the second for more. `"ordinal"` is proportional odds for
            ordered classes: numbers, an ordered `pd.Categorical`, or any labels with an `order`.
        order: The ordinal method's classes, from the lowest to the highest. Unlike a Categorical's order, it survives
            tools that recode y, such as `cross_val_predict`.

    The other options are those of `FunctionalRegressor`, without `family`. Wherever a result holds outcomes as numbers,
    as draws do, a class is its place in `order_`.
    """

    def __init__(
        self,
        model: Model | None = None,
        *,
        method: str = "auto",
        order: Sequence[Any] | None = None,
        terms: Sequence[Term | str] | None = None,
        grid: Any = None,
        quadrature: str = "auto",
        weighting: str = "auto",
        smoothing: str | float = "bayes",
        priors: dict[str, Any] | None = None,
        engine: str = "auto",
        draws: int = 4000,
        random_state: Any = None,
    ) -> None:
        self.model = model
        self.method = method
        self.order = order
        self.terms = terms
        self.grid = grid
        self.quadrature = quadrature
        self.weighting = weighting
        self.smoothing = smoothing
        self.priors = priors
        self.engine = engine
        self.draws = draws
        self.random_state = random_state

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = self.method != "logistic"
        return tags

    def fit(self, X: Any, y: Any, sample_weight: Any = None, *, replicates: Any = None) -> Self:
        """Fit to labels of any one type. Rows with no label are left out, with a warning.

        `sample_weight` and `replicates` are as for `FunctionalRegressor`. Fractional weights that balance the classes
        are read as a survey's, since as counts they would make the bands too narrow.
        """
        table = Table.of(X)
        if y is None:
            return self._learn(Given(table, y, sample_weight, None, replicates), Bernoulli(), self.weighting)
        labels = per_row(y, table, "y")
        classes = _classes(labels, self.method)
        family = self._family(classes, y)
        weighting = self.weighting
        if sample_weight is not None:
            known = np.flatnonzero(pd.notna(labels))
            weights = amounts_of(sample_weight, known, table, "sample_weight", zero_allowed=True)
            _refuse_weightless_classes(classes, labels[known], weights)
            if weighting == AUTO and not isinstance(family, Categorical) and balance_classes(weights, labels[known]):
                weighting = SURVEY
        outcome = pd.Series(labels, table.index, name=getattr(y, "name", None))
        is_guessed = isinstance(family, Ordinal) and self.order is None and not has_order(y)
        check = refuse_scrambled_codes if is_guessed else None
        return self._learn(Given(table, outcome, sample_weight, None, replicates), family, weighting, check)

    def predict_proba(self, X: Any) -> Array:
        """The probability of each of `classes_`, of shape (rows, classes)."""
        if self._is_discriminant:
            return NewData.map_rows(probabilities, self._fitted, Table.of(X))
        if self._is_ordinal:
            return NewData.map_rows(ordinal.probabilities, self._fitted, Table.of(X))[:, np.argsort(self.order_)]
        chance = NewData.map_rows(prediction.means, self._fitted, Table.of(X))
        return np.column_stack([1 - chance, chance])

    def predict(self, X: Any) -> Array:
        """The most probable class."""
        chances = self.predict_proba(X)
        return self.classes_[chances.argmax(axis=1)]

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The share of rows given their own class. Rows with no label are left out, with a warning."""
        table = Table.of(X)
        places = self._fitted.family.encode(y, table)
        known = rows_with_outcomes(np.isnan(places), table)
        weights = None if sample_weight is None else amounts_of(sample_weight, known, table, "sample_weight", True)
        chances = self.predict_proba(X if len(known) == len(table) else table.take(known).data)
        predicted = np.argsort(self.order_)[chances.argmax(axis=1)]
        return float(np.average(predicted == places[known], weights=weights))

    def validate(self, X: Any = None, y: Any = None, groups: Any = None) -> ClassValidation:  # type: ignore[override]
        """Accuracy, AUC, log loss, the Brier score and the confusion matrix: on X and y, or held out as in `loo`."""
        if not asks_for_test_set(X, y, groups):
            return ClassValidation.of(held_out_rows(self._fitted, groups), self.order_)
        return ClassValidation.of(Scored.of_test_set(self._fitted, X, y), self.order_)

    def predict_interval(self, X: Any, prob: float = 0.95, kind: str = "mean") -> pd.DataFrame:  # type: ignore[override]
        """An interval on the probability of `classes_[1]`; or for an ordinal fit on each class's, in columns by class.

        `kind="outcome"` bounds the class's place itself.
        """
        if self._is_ordinal and kind == "mean":
            return ordinal.class_intervals(self._fitted, Table.of(X), prob)
        if self._is_discriminant:
            raise ValueError("A discriminant has no intervals: its uncertainty is in predict_proba's probabilities.")
        return super().predict_interval(X, prob, kind)

    def predict_draws(self, X: Any) -> xr.DataArray:  # type: ignore[override]
        """Classes drawn from the predictive distribution, as places in `order_`, over (chain, draw, obs)."""
        if not self._is_discriminant:
            return super().predict_draws(X)
        new = self._new(X)
        settings = self._fitted.settings
        drawn = ClassProbabilities(probabilities(new)).draws(settings.draws, settings.rng(stream=1))
        coords = observation_coords(new.index)
        return xr.DataArray(prediction.by_chain(drawn), dims=("chain", "draw", "obs"), coords=coords, name="y")

    @property
    def cutpoints_(self) -> pd.DataFrame:
        """Of an ordinal fit: the η at which each class or a higher one has even odds, with 95% intervals."""
        if not self._is_ordinal:
            raise AttributeError('Only a fit by method="ordinal" has cutpoints_.')
        return ordinal.cutpoints(self._fitted)

    @property
    def _is_ordinal(self) -> bool:
        return isinstance(self._fitted.family, Ordinal)

    def _family(self, classes: Array, y: Any) -> Family:
        if self.method not in METHODS:
            raise ValueError(f"method must be one of {listing(METHODS)}, not {self.method!r}.")
        if self.method == "ordinal":
            return Ordinal.of(in_order(classes, y, self.order))
        if self.order is not None:
            raise ValueError(f'order does not apply to the method {self.method!r}: it needs method="ordinal".')
        if self.method == "discriminant" or (self.method == "auto" and len(classes) > 2):
            self._refuse_what_a_discriminant_lacks()
            return Categorical(classes)
        if len(classes) > 2:
            raise ValueError(
                f"Only binary classification is supported by the logistic method. y has the classes "
                f"{listing(classes)}, so use the discriminant method, or the ordinal one."
            )
        return Bernoulli(classes)

    def _refuse_what_a_discriminant_lacks(self) -> None:
        if self.weighting == SURVEY:
            raise ValueError(
                "Survey weights do not apply to a discriminant. The logistic and ordinal methods take them."
            )
        if self.priors:
            raise ValueError("priors does not apply to a discriminant, which has a closed form.")
        if self.engine in ("pymc", "laplace"):
            raise ValueError(f"The engine {self.engine!r} does not apply to a discriminant, which has a closed form.")
        if criterion := Smoothing.parse(self.smoothing).criterion:
            raise ValueError(
                f"The criterion {criterion!r} does not apply to a discriminant, whose λ is given or follows the "
                "joint evidence of its classes."
            )


def _classes(labels: Array, method: str) -> Array:
    try:
        classes = np.unique(labels[pd.notna(labels)])
    except TypeError:
        raise ValueError(f"Unknown label type: y mixes kinds of label, such as {listing(pd.unique(labels))}.") from None
    if classes.dtype.kind == "f" and np.isinf(classes).any():
        raise ValueError("y holds infinity, which is not a class.")
    if len(classes) < 2:
        raise ValueError(f"A classifier needs two classes, but y has {'one class' if len(classes) else 'no label'}.")
    is_a_scale = method == "ordinal" and len(labels) >= LEAST_ROWS_A_GRADE * len(classes)
    if (
        len(classes) > 2
        and not is_a_scale
        and any(isinstance(label, float | np.floating) and label % 1 for label in classes)
    ):
        raise ValueError(
            f"Unknown label type: y is continuous, with the values {listing(classes)}. "
            "Use FunctionalRegressor, or give the classes as text."
        )
    return classes


def _refuse_weightless_classes(classes: Array, labels: Array, weights: Array) -> None:
    weighed = set(labels[weights > 0])
    if weighed and (weightless := [label for label in classes if label not in weighed]):
        raise ValueError(f"sample_weight is zero for all of the class {listing(weightless)}. Leave those rows out.")
