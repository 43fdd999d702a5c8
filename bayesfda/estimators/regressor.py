"""The scikit-learn regressor."""

from collections.abc import Sequence
from typing import Any, Self

from sklearn.base import RegressorMixin

from bayesfda.arrays import Array
from bayesfda.estimators.base import FunctionalEstimator
from bayesfda.families import Family, as_family
from bayesfda.fitting.new_data import NewData
from bayesfda.fitting.rows import Given, exposure_or_trials
from bayesfda.inputs.table import Table
from bayesfda.models.base import Model
from bayesfda.results import prediction
from bayesfda.terms.base import Term


class FunctionalRegressor(RegressorMixin, FunctionalEstimator):
    """Bayesian regression of a number on curves: y = α + ∫ X(t) ω(t) dt + ε.

    Args:
        model: The prior on ω, for every curve that names none. By default, `Averaged()`.
        terms: `Curve`s, covariates' column names and `Group`s. By default there is one curve: the grid-labelled
            columns of a DataFrame, or else every column.
        grid: The t of each column, where the labels do not give it.
        quadrature: `"trapezoid"` makes ω a density in t. `"sum"` is the plain Xω, under which ω equals `coef_`.
            `"auto"` sums columns that are labelled as lags, or as consecutive days, weeks, months or years.
        family: `"gaussian"`, `"lognormal"`, `"student_t"`, `"poisson"`, `"negative_binomial"`, `"binomial"`,
            `"gamma"`, `"beta"` or a `Family`.
        weighting: What `sample_weight` means. `"survey"` estimates the population's model, with design-based
            intervals. `"frequency"` counts identical rows. `"auto"` takes precisions where the family has a σ,
            and otherwise counts, unless the weights plainly are not.
        smoothing: `"bayes"` integrates λ out. `"reml"`, `"gcv"`, `"mise"` and `"loo"` choose it. A number gives it.
        priors: PyMC distributions by parameter name, such as `{"sigma": pm.HalfNormal.dist(1)}`.
        engine: `"auto"` is exact where the model is conjugate and samples otherwise. `"exact"` and `"pymc"` insist
            on one of those. `"laplace"` replaces the sampler by a quick approximation, and checks it.
        draws: How many draws to make, in total over four chains.
        random_state: Seeds the draws. The exact engine's estimates and intervals do not depend on it.
    """

    def __init__(
        self,
        model: Model | None = None,
        *,
        terms: Sequence[Term | str] | None = None,
        grid: Any = None,
        quadrature: str = "auto",
        family: str | Family = "gaussian",
        weighting: str = "auto",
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
        self.weighting = weighting
        self.smoothing = smoothing
        self.priors = priors
        self.engine = engine
        self.draws = draws
        self.random_state = random_state

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        exposure: Any = None,
        trials: Any = None,
        replicates: Any = None,
    ) -> Self:
        """Fit to one outcome. Rows with no outcome are left out, with a warning.

        `weighting` says what the weights mean. `exposure` multiplies a count's mean, and `trials` is the number that
        a binomial's successes are out of.

        `replicates` says which rows are scans of one sample: labels, a column's name, or `False` for none. By default
        they are found from ids, `Group`s and the curves.
        """
        family = as_family(self.family)
        exposure = exposure_or_trials(family, exposure, trials)
        return self._learn(Given(Table.of(X), y, sample_weight, exposure, replicates), family, self.weighting)

    def predict(self, X: Any, *, exposure: Any = None, trials: Any = None) -> Array:
        """The expected outcome of each row. Without `trials`, a binomial's is the probability of a success."""
        return NewData.map_rows(prediction.means, self._fitted, Table.of(X), self._exposure(exposure, trials))

    def score(self, X: Any, y: Any, sample_weight: Any = None, *, exposure: Any = None, trials: Any = None) -> float:
        """R². Rows with no outcome are left out, with a warning."""
        from sklearn.metrics import r2_score

        rows = self._scorable(X, y, sample_weight, self._exposure(exposure, trials))
        return float(r2_score(rows.outcome, rows.expected, sample_weight=rows.weights))
