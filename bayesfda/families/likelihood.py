"""What an engine needs of the outcomes. Nothing here assumes that the rows are independent."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any, ClassVar, NamedTuple

import numpy as np

from bayesfda.arrays import Array

FIRST_VALUE = 4.0  # of a parameter

type Parameters = Mapping[str, Any]  # "sigma" and the likelihood's own, by name; each broadcasts against η


class Outcomes(NamedTuple):
    """One entry a training row."""

    values: Any
    weights: Any
    shares: Any  # the power on each row's likelihood: 1/r for each of r replicates, times any survey weight
    trials: Any = None  # of a binomial outcome

    def take(self, rows: Array | slice) -> "Outcomes":
        return Outcomes(*(None if each is None else each[rows] for each in self))


class FirstGuess(NamedTuple):
    """From the outcomes alone."""

    predictor: Array
    parameters: dict[str, float]  # the likelihood's own


class WorkingResponse(NamedTuple):
    """The outcomes of a Gaussian likelihood that stands in for another, and the factor on each row's weight."""

    outcome: Array
    factor: Array


class Augmented(NamedTuple):
    """Latent outcomes and their precisions, in units of 1/σ²."""

    outcome: Array
    weights: Array


class Parameter(NamedTuple):
    """A positive parameter of a likelihood's own. Cutpoints would be given as the gaps between them.

    Its prior is a table of the density of its log. By default that is N(0, 2.5²).
    """

    name: str
    symbol: str = ""
    log_values: Array = np.linspace(-12, 12, 241)
    log_density: Array = -0.5 * (np.linspace(-12, 12, 241) / 2.5) ** 2
    description: str = "LogNormal(0, 2.5)"


def side_by_side(parameters: Parameters, names: Sequence[str]) -> Array:
    """These parameters along a last axis. Indexing that by one entry a row gives what broadcasts against η."""
    columns = np.broadcast_arrays(*(np.atleast_1d(parameters[name]) for name in names))
    return np.concatenate(columns, axis=-1) if names else np.empty(0)


@dataclass(frozen=True, eq=False, repr=False)
class Likelihood(ABC):
    """Two are equal if their class and their options are, and can then share compiled code."""

    name: ClassVar[str]
    has_sigma: ClassVar[bool] = False  # a noise SD in the units of η, which scales the priors; without one, σ is 1
    conjugate: ClassVar[bool] = False  # it is N(η, σ²/weight), so there is a closed form
    scale_mixture: ClassVar[bool] = False  # it is that, given a latent weight for each row
    log_concave: ClassVar[bool] = False  # in η, so that its own curvature can be trusted however small
    orthogonal: ClassVar[bool] = False  # its parameters are uncorrelated with η in the posterior

    @property
    def parameters(self) -> tuple[Parameter, ...]:
        return ()

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Likelihood) or type(other) is not type(self):
            return False
        ours = self._options()
        theirs = other._options()
        return ours.keys() == theirs.keys() and all(np.array_equal(ours[name], theirs[name]) for name in ours)

    def _options(self) -> dict[str, Any]:
        """Those that the likelihood may depend on."""
        labels = {each.name for each in fields(self) if not each.compare}
        return {name: value for name, value in vars(self).items() if name not in labels}

    def __hash__(self) -> int:
        return hash(type(self))

    def __repr__(self) -> str:
        options = ", ".join(f"{name}={value!r}" for name, value in vars(self).items())
        return f"{type(self).__name__}({options})"

    @property
    def parameter_names(self) -> list[str]:
        return ["sigma"] * self.has_sigma + [parameter.name for parameter in self.parameters]

    @abstractmethod
    def log_likelihood(self, outcomes: Outcomes, predictor: Array, parameters: Parameters) -> Any:
        """Of all the rows, which run along the last axis."""

    @abstractmethod
    def log_likelihood_in_pymc(self, pm: Any, outcomes: Outcomes, predictor: Any, parameters: Parameters) -> Any:
        """The same as a PyTensor graph."""

    @abstractmethod
    def rough_predictor(self, y: Array) -> Array:
        """A guess at η from y alone."""

    def first_guess(self, outcomes: Outcomes) -> FirstGuess:
        """Where fitting starts. Its η is also the outcome that components are chosen with."""
        return FirstGuess(self.rough_predictor(outcomes.values), {each.name: FIRST_VALUE for each in self.parameters})

    @abstractmethod
    def working(
        self, outcomes: Outcomes, predictor: Array, parameters: Parameters, predictor_variance: Any = 0.0
    ) -> WorkingResponse:
        """The Gaussian likelihood that is like this one near η."""

    def augment(
        self, outcomes: Outcomes, predictor: Array, parameters: Parameters, rng: np.random.Generator
    ) -> Augmented:
        """Draw latent variables, given which the likelihood of η is Gaussian times e^`remainder`."""
        raise ValueError(f"Sparse() cannot be sampled with the {self.name} family, which has no Gaussian latent form.")

    def remainder(self, outcomes: Outcomes, predictor: Array, parameters: Parameters) -> float:
        return 0.0
