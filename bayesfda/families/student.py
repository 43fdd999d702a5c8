"""Heavy-tailed noise, for outcomes with gross errors."""

from typing import Any

import numpy as np
from scipy import special

from bayesfda.arrays import Array
from bayesfda.families.base import Family


class StudentT(Family):
    """(y − η)/sd ~ Student-t(ν): Gaussian noise whose precision in each row is Gamma(ν/2, ν/2)."""

    name, conjugate, shape_name = "student_t", False, "nu"

    def log_density(self, y: Array, predictor: Array, sd: Any, shape: Any) -> Array:
        constant = special.gammaln((shape + 1) / 2) - special.gammaln(shape / 2) - np.log(np.pi * shape) / 2
        return constant - np.log(sd) - (shape + 1) / 2 * np.log1p(((y - predictor) / sd) ** 2 / shape)

    def cdf(self, y: Array, predictor: Array, sd: Any, shape: Any) -> Array:
        return special.stdtr(shape, (y - predictor) / sd)

    def draw(self, predictor: Array, sd: Any, shape: Any, rng: np.random.Generator) -> Array:
        return predictor + sd * rng.standard_t(shape, predictor.shape)

    def in_pymc(self, pm: Any, predictor: Any, sd: Any, shape: Any) -> tuple[Any, dict[str, Any]]:
        return pm.StudentT, {"nu": shape, "mu": predictor, "sigma": sd}

    def shape_prior(self) -> tuple[Array, Array, str]:
        log_nu = np.linspace(0, 6, 301)
        return log_nu, 2 * log_nu - np.exp(log_nu) / 10, "Gamma(2, 0.1), above 1"

    def working(self, y: Array, predictor: Array, sd: Any, shape: Any, doubt: Any = 0.0) -> tuple[Array, Array]:
        return y, (shape + 1) / (shape + ((y - predictor) ** 2 + doubt) / sd**2)

    def augment(
        self,
        y: Array,
        predictor: Array,
        weights: Array,
        shares: Array,
        sigma: float,
        shape: float,
        rng: np.random.Generator,
    ) -> tuple[Array, Array]:
        return y, weights * rng.chisquare((shape + 1) * shares) / (shape + weights * ((y - predictor) / sigma) ** 2)
