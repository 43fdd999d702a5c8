"""Ordered classes, under proportional odds."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from scipy import special

from bayesfda.arrays import Array
from bayesfda.families.base import Family
from bayesfda.families.discrete import class_codes, logistic_working, softplus
from bayesfda.families.likelihood import FirstGuess, Outcomes, Parameter, Parameters, WorkingResponse, side_by_side
from bayesfda.inputs.table import Table
from bayesfda.messages import listing

FAR = 1e6  # stands in for the infinite ends of the first and the last class


class _Classes(NamedTuple):
    """Each row's distribution, with the methods of SciPy's. Its class is where η plus logistic noise falls."""

    predictor: Array
    edges: Array  # the cutpoints, between −FAR and FAR; draws may lead

    @property
    def cutpoints(self) -> list[Array]:
        return [self.edges[..., place, None] for place in range(1, self.edges.shape[-1] - 1)]

    def logpmf(self, y: Array) -> Array:
        codes = y.astype(int).clip(0, len(self.cutpoints))
        log_widths = np.log(-np.expm1(-np.diff(self.edges)))
        beyond = softplus(self.edges[..., codes] - self.predictor) + softplus(
            self.predictor - self.edges[..., codes + 1]
        )
        return log_widths[..., codes] - beyond

    def cdf(self, y: Array) -> Array:
        return special.expit(self.edges[..., y.astype(int).clip(-1, len(self.cutpoints)) + 1] - self.predictor)

    def mean(self) -> Array:
        return np.sum([special.expit(self.predictor - cutpoint) for cutpoint in self.cutpoints], axis=0)

    def rvs(self, shape: tuple[int, ...], random_state: np.random.Generator) -> Array:
        latent = self.predictor + random_state.logistic(size=shape)
        return np.sum([latent > cutpoint for cutpoint in self.cutpoints], axis=0)


@dataclass(frozen=True, eq=False)
class Ordinal(Family):
    """P(y ≥ k) = 1/(1 + e^(cₖ − η)). The middle cutpoint is 0, and the gaps between them are the parameters."""

    name = "ordinal"
    link = "logit"
    integer_valued = True
    log_concave = True

    n_classes: int
    classes: Array = field(compare=False)  # the labels of 0, 1, …

    @classmethod
    def of(cls, classes: Array) -> Self:
        return cls(len(classes), classes)

    @property
    def parameters(self) -> tuple[Parameter, ...]:
        return tuple(Parameter(f"gap_{code}") for code in range(1, self.n_classes - 1))

    @property
    def middle(self) -> int:
        """The class that begins at the cutpoint 0."""
        return self.n_classes // 2

    def edges(self, xp: Any, gaps: Any) -> Any:
        """Where each class begins, and where the last one ends. `xp` is NumPy or PyMC's `math`."""
        places = np.arange(self.n_classes + 1)
        inner = np.arange(1, self.n_classes - 1)[:, None]
        signs = (inner < places) - 1.0 * (inner < self.middle)
        return xp.dot(gaps, signs) + FAR * ((places == self.n_classes) - 1.0 * (places == 0))

    def in_scipy(self, predictor: Array, parameters: Parameters) -> _Classes:
        return _Classes(predictor, self.edges(np, side_by_side(parameters, self.parameter_names)))

    def _edges_in_pymc(self, pm: Any, parameters: Parameters) -> Any:
        gaps = [parameters[name] for name in self.parameter_names]
        return self.edges(pm.math, pm.math.stack(gaps) if gaps else np.empty(0))

    def in_pymc(self, pm: Any, predictor: Any, parameters: Parameters) -> Any:
        return pm.OrderedLogistic.dist(predictor, self._edges_in_pymc(pm, parameters)[1:-1])

    def log_likelihood_in_pymc(self, pm: Any, outcomes: Outcomes, predictor: Any, parameters: Parameters) -> Any:
        """PyMC's own distribution would find every class's probability for every row."""
        edges = self._edges_in_pymc(pm, parameters)
        codes = outcomes.values.astype("int64")
        log_widths = pm.math.log1mexp(edges[:-1] - edges[1:])
        beyond = pm.math.log1pexp(edges[codes] - predictor) + pm.math.log1pexp(predictor - edges[codes + 1])
        return ((log_widths[codes] - beyond) * self.powers(outcomes)).sum()

    def encode(self, y: Any, table: Table) -> Array:
        return class_codes(self.classes, y, table)

    def check(self, outcome: Array, index: pd.Index) -> None:
        """`encode` gives nothing but the classes' places."""

    def outcome_remark(self) -> str:
        return f"the log odds of {listing(self.classes[self.middle :])} against {listing(self.classes[: self.middle])}"

    def mean(self, predictor: Array, parameters: Parameters) -> Array:
        return self.in_scipy(predictor, parameters).mean()

    def first_guess(self, outcomes: Outcomes) -> FirstGuess:
        """From the classes' shares. A row's η goes with the middle of its class's share."""
        codes = outcomes.values.astype(int)
        powers = self.powers(outcomes)
        counts = np.bincount(codes, powers / powers.mean(), self.n_classes) + 0.5
        shares = counts / counts.sum()
        cutpoints = special.logit(shares.cumsum()[:-1])
        places = special.logit(shares.cumsum() - shares / 2)
        gaps = dict(zip(self.parameter_names, np.diff(cutpoints), strict=True))
        return FirstGuess(places[codes] - cutpoints[self.middle - 1], gaps)

    def working(
        self, outcomes: Outcomes, predictor: Array, parameters: Parameters, predictor_variance: Any = 0.0
    ) -> WorkingResponse:
        """A row is a success at the start of its class, and a failure at its end."""
        edges = self.in_scipy(predictor, parameters).edges
        codes = outcomes.values.astype(int)
        factor = np.zeros(len(codes))
        slope = np.zeros(len(codes))
        for success, edge in (1.0, edges[codes]), (0.0, edges[codes + 1]):
            at_edge = logistic_working(np.array(success), predictor - edge, predictor_variance)
            factor += at_edge.factor
            slope += at_edge.factor * (at_edge.outcome - (predictor - edge))
        return WorkingResponse(predictor + slope / factor, factor)
