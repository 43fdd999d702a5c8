"""The scikit-learn classifier for two classes."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import ClassifierMixin

from bayesfda.arrays import Array
from bayesfda.estimators.base import FunctionalEstimator
from bayesfda.families import Bernoulli
from bayesfda.fitting.new_data import NewData
from bayesfda.inputs.outcome import amounts_per_row, per_row
from bayesfda.inputs.table import Table
from bayesfda.messages import listing
from bayesfda.models.base import Model
from bayesfda.results import prediction
from bayesfda.terms.base import Term


class FunctionalClassifier(ClassifierMixin, FunctionalEstimator):
    """Bayesian logistic regression on curves: logit P(y = classes_[1]) = α + ∫ X(t) ω(t) dt.

    The options are those of `FunctionalRegressor`, without `family`. Wherever a result holds outcomes, as draws and
    `validate` do, `classes_[1]` is 1 and the other class is 0.
    """

    def __init__(
        self,
        model: Model | None = None,
        *,
        terms: Sequence[Term | str] | None = None,
        grid: Any = None,
        quadrature: str = "trapezoid",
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
        self.smoothing = smoothing
        self.priors = priors
        self.engine = engine
        self.draws = draws
        self.random_state = random_state

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags

    @property
    def classes_(self) -> Array:
        """The two labels, sorted."""
        family = self._fitted.family
        assert isinstance(family, Bernoulli)
        return family.classes

    def fit(self, X: Any, y: Any, sample_weight: Any = None, *, replicates: Any = None) -> Self:
        """Fit to any two labels. A row of weight 2 counts twice. Rows with no label are left out, with a warning.

        `replicates` is as for `FunctionalRegressor`.
        """
        table = Table.of(X)
        if y is None:
            return self._learn(table, y, sample_weight, None, replicates, Bernoulli())
        labels = per_row(y, table, "y")
        family = Bernoulli(_classes(labels))
        outcome = pd.Series(labels, table.index, name=getattr(y, "name", None))
        if sample_weight is not None:
            weighed = amounts_per_row(sample_weight, table, "sample_weight", zero_allowed=True) > 0
            if outcome[weighed].nunique() == 1:
                raise ValueError("A classifier needs two classes, but sample_weight is zero for all of one class.")
        return self._learn(table, outcome, sample_weight, None, replicates, family)

    def predict_proba(self, X: Any) -> Array:
        """The posterior mean probability of each of `classes_`, of shape (rows, 2)."""
        chance = NewData.map_rows(prediction.means, self._fitted, Table.of(X))
        return np.column_stack([1 - chance, chance])

    def predict(self, X: Any) -> Array:
        """The more probable class."""
        chances = self.predict_proba(X)
        return self.classes_[chances.argmax(axis=1)]

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The share of rows given their own class. Rows with no label are left out, with a warning."""
        rows = self._scorable(X, y, sample_weight)
        return float(np.average((rows.expected > 0.5) == rows.outcome, weights=rows.weights))

    def predict_interval(self, X: Any, prob: float = 0.95, kind: str = "mean") -> pd.DataFrame:  # type: ignore[override]
        """An interval on the probability of `classes_[1]`. `kind="outcome"` bounds the 0 or 1 itself."""
        return super().predict_interval(X, prob, kind)


def _classes(labels: Array) -> Array:
    try:
        classes = np.unique(labels[pd.notna(labels)])
    except TypeError:
        raise ValueError(f"Unknown label type: y mixes kinds of label, such as {listing(pd.unique(labels))}.") from None
    if classes.dtype.kind == "f" and np.isinf(classes).any():
        raise ValueError("y holds infinity, which is not a class.")
    if len(classes) < 2:
        raise ValueError(f"A classifier needs two classes, but y has {'one class' if len(classes) else 'no label'}.")
    if len(classes) > 2:
        continuous = classes.dtype.kind == "f" and (classes % 1).any()
        advice = " Unknown label type: for a continuous outcome, use FunctionalRegressor." if continuous else ""
        raise ValueError(f"Only binary classification is supported. y has the classes {listing(classes)}.{advice}")
    return classes
