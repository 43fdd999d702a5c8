"""A family: the distribution of each row's outcome, given its linear predictor η."""

from abc import abstractmethod
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from bayesfda.arrays import Array
from bayesfda.families.likelihood import Likelihood, Outcomes, Parameters, WorkingResponse
from bayesfda.families.links import LINKS
from bayesfda.inputs.outcome import numbers_per_row
from bayesfda.inputs.table import Table
from bayesfda.messages import listing

NORMAL_IQR = 1.349


class Family(Likelihood):
    """A new family gives its `name` and `link`, and its distribution as SciPy and as PyMC have it.

    The rest follows from those, and may be overridden for speed. Where a method takes the parameters of rows,
    `"sigma"` is each row's own noise SD, and `"trials"` its number of trials.

    Attributes:
        name: What summaries call it.
        link: `"identity"`, `"log"` or `"logit"`, of the distribution's mean.
        parameters: Its own, beside any σ.
        has_sigma: Whether it has a noise SD in the units of η. If not, effects are bounded as for counts.
        integer_valued: Whether outcomes are whole numbers from 0.
        takes_exposure: Whether `exposure=` multiplies the mean.
        takes_trials: Whether each outcome is out of a number of `trials=`.
        censored: Whether a negative outcome is a time that was outlived.
        checks_dispersion: Whether the mean sets the variance, so that a fit should look for more.
    """

    link: ClassVar[str]
    integer_valued: ClassVar[bool] = False
    takes_exposure: ClassVar[bool] = False
    takes_trials: ClassVar[bool] = False
    censored: ClassVar[bool] = False
    checks_dispersion: ClassVar[bool] = False

    @property
    def frequency_weights(self) -> bool:
        """Whether a row of weight 2 counts twice. If not, it has half the noise variance."""
        return not self.has_sigma

    @property
    def exposure_name(self) -> str:
        """Trials are a binomial's exposure, and reach a fit by the same route."""
        return "trials" if self.takes_trials else "exposure"

    @abstractmethod
    def in_scipy(self, predictor: Array, parameters: Parameters) -> Any:
        """A frozen distribution from `scipy.stats`."""

    @abstractmethod
    def in_pymc(self, pm: Any, predictor: Any, parameters: Parameters) -> Any:
        """The same, made with `.dist()`. If there is a `transform`, this one is of the outcome before it."""

    # The outcomes as users have them.

    def encode(self, y: Any, table: Table) -> Array:
        """The outcome of each row as a number, or NaN where it is missing."""
        return numbers_per_row(y, table, "y")

    @property
    def support(self) -> tuple[float, float]:
        """The ends of the outcome's range, on the scale on which it is modelled."""
        lowest, highest = self.in_scipy(np.zeros(1), dict.fromkeys(self.parameter_names, 1.0)).support()
        return lowest.item(), highest.item()

    def check(self, outcome: Array, index: pd.Index) -> None:
        """Refuse outcomes outside the support."""
        lowest, highest = self.support
        outside = (outcome <= lowest) | (outcome >= highest)
        if self.integer_valued:
            outside = (outcome < lowest) | (outcome > highest) | (outcome != np.round(outcome))
        if outside.any():
            raise ValueError(f"The {self.name} family cannot have the outcomes of rows {listing(index[outside])}.")

    def transform(self, outcome: Array) -> Array:
        """To the scale on which it is modelled."""
        return outcome

    def restore(self, modelled: Array) -> Array:
        return modelled

    def log_jacobian(self, outcome: Array) -> Array:
        return np.zeros(len(outcome))

    def outcome_remark(self) -> str:
        """What the summary should say of how the outcome is coded."""
        return ""

    @property
    def predictor_label(self) -> str:
        """What η is, with {} for the outcome's name."""
        return LINKS[self.link].label

    @property
    def is_linear(self) -> bool:
        """Whether η is the mean on the modelling scale, so that it can be averaged before it is transformed."""
        return self.link == "identity"

    # Each row's distribution.

    def expected(self, predictor: Array, noise_variance: Array | float) -> Array:
        """E[y | η], on the users' scale and for one trial."""
        return LINKS[self.link].mean(predictor)

    def mean(self, predictor: Array, parameters: Parameters) -> Array:
        """Of each row's distribution."""
        return predictor if self.is_linear else self.expected(predictor, 0.0)

    def spread(self, predictor: Array, parameters: Parameters) -> Array:
        """The SD, or a scale where there may be none."""
        distribution = self.in_scipy(predictor, parameters)
        sd = distribution.std()
        return sd if np.isfinite(sd).all() else (distribution.ppf(0.75) - distribution.ppf(0.25)) / NORMAL_IQR

    def log_density(self, y: Array, predictor: Array, parameters: Parameters) -> Array:
        distribution = self.in_scipy(predictor, parameters)
        return distribution.logpmf(y) if self.integer_valued else distribution.logpdf(y)

    def cdf(self, y: Array, predictor: Array, parameters: Parameters) -> Array:
        return self.in_scipy(predictor, parameters).cdf(y)

    def draw(self, predictor: Array, parameters: Parameters, rng: np.random.Generator) -> Array:
        return self.in_scipy(predictor, parameters).rvs(predictor.shape, random_state=rng).astype(float)

    def of_rows(self, draws: Parameters, noise: Array, trials: Array | None = None) -> Parameters:
        """Draws of the parameters, to broadcast against (draws, rows). `noise` is each row's variance over σ²."""
        parameters = {name: values[:, None] for name, values in draws.items()}
        if self.has_sigma:
            shared = (noise == noise[:1]).all()  # spares a logarithm for every draw of every row
            parameters["sigma"] = parameters["sigma"] * np.sqrt(noise[:1] if shared else noise)
        return parameters if trials is None else parameters | {"trials": trials}

    # The likelihood of independent rows.

    def powers(self, outcomes: Outcomes) -> Any:
        """Of each row's density in the likelihood."""
        return outcomes.shares * outcomes.weights if self.frequency_weights else outcomes.shares

    def weighted(self, outcomes: Outcomes, parameters: Parameters) -> Parameters:
        """With each training row's own noise SD, or its trials."""
        if self.takes_trials:
            return {**parameters, "trials": outcomes.trials}
        if self.frequency_weights:
            return parameters
        return {**parameters, "sigma": parameters["sigma"] / outcomes.weights**0.5}

    def log_likelihood(self, outcomes: Outcomes, predictor: Array, parameters: Parameters) -> Any:
        densities = self.log_density(outcomes.values, predictor, self.weighted(outcomes, parameters))
        return densities @ self.powers(outcomes)

    def log_likelihood_in_pymc(self, pm: Any, outcomes: Outcomes, predictor: Any, parameters: Parameters) -> Any:
        distribution = self.in_pymc(pm, predictor, self.weighted(outcomes, parameters))
        return (pm.logp(distribution, self.restore(outcomes.values)) * self.powers(outcomes)).sum()

    def rough_predictor(self, y: Array) -> Array:
        return y if self.is_linear else LINKS[self.link].predictor((y + y.mean()) / 2)

    def working(
        self, outcomes: Outcomes, predictor: Array, parameters: Parameters, predictor_variance: Any = 0.0
    ) -> WorkingResponse:
        """Fisher scoring: z = η + (y − μ)/μ′, with the weight μ′²/var(y)."""
        link = LINKS[self.link]
        slope = np.maximum(link.slope(predictor), 1e-100)
        factor = (slope * parameters.get("sigma", 1.0) / self.spread(predictor, parameters)) ** 2
        return WorkingResponse(predictor + (outcomes.values - link.mean(predictor)) / slope, factor)
