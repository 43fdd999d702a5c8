"""A `FactorModel` whose factors are the principal components of the training curves, once their gaps are filled."""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from bayesfda.arrays import Array
from bayesfda.inputs.factor_model import FactorModel
from bayesfda.inputs.tuning import Split, climb, n_tuning_curves, shortest_reach, spaced

FOLDS = 5
ROUNDS = 3


class Tuning(NamedTuple):
    """Each as its log₂."""

    rate: float
    reach: float
    noise: float
    n_factors: float
    factor_weight: float


START = Tuning(rate=-2, reach=-2, noise=-12, n_factors=5, factor_weight=0)
LOWEST = Tuning(rate=-34, reach=-16, noise=-34, n_factors=-1, factor_weight=-6)
HIGHEST = Tuning(rate=20, reach=2, noise=6, n_factors=5, factor_weight=2)


@dataclass(frozen=True)
class Recipe:
    """All of the model that does not come from the filled curves."""

    t: Array
    scale: Array
    settings: Array
    noisy: bool

    def model(self, shapes: Array) -> FactorModel:
        rate, reach, noise, rank, weight = (2**self.settings).tolist()
        factors = shapes[1:][: int(rank)] * weight**0.5
        evenly = np.mean(self.scale**2) / self.scale**2  # the error of measurement is the same at every point
        white = noise * (evenly if self.noisy else np.ones(len(self.t)))
        return FactorModel(self.t, shapes[0], factors, self.scale, rate, reach, white, self.noisy)

    def tuned(self, stride: float, shapes: Array, held_out: Array) -> Self:
        def deviance(settings: Array) -> float:
            return replace(self, settings=settings).model(shapes).deviance(held_out)

        lowest = np.array(LOWEST._replace(reach=shortest_reach(self.t, self.noisy)))
        # With a factor for every point, none of the variation would be left to be noise.
        highest = (
            HIGHEST._replace(n_factors=min(HIGHEST.n_factors, np.log2(len(self.t) / 3))) if self.noisy else HIGHEST
        )
        return replace(self, settings=climb(deviance, self.settings, stride, lowest, np.array(highest)))

    def cross_filled(self, filled: Array, curves: Array) -> Array:
        """Refill each curve from factors fitted without it, since with it they would hand back its old filling."""
        filled = filled.copy()
        folds = np.arange(len(curves)) % FOLDS
        for fold in np.unique(folds[np.isnan(curves).any(axis=1) | self.noisy]) if len(curves) > 1 else ():
            filled[folds == fold] = self.model(_shapes(filled[folds != fold])).complete(curves[folds == fold])
        return filled


class Principal(NamedTuple):
    of_kept: FactorModel  # which the held-out curves can test
    of_all: FactorModel


def principal_models(curves: Array, filled: Array, t: Array, size: float, split: Split, noisy: bool) -> Principal:
    """Fill the gaps and refit the factors in turn, from a first rough filling."""
    filled = filled.copy()
    (kept, held) = split
    # From below, noise is never found: the Markov process takes its place first.
    start = START._replace(rate=-4, noise=0) if noisy else START
    recipe = Recipe(t, np.full(len(t), size), np.array(start, dtype=float), noisy)
    n_tuning = n_tuning_curves(curves)
    for remaining in reversed(range(ROUNDS if np.isnan(curves).mean() > 0.01 else 2)):
        shapes = _shapes(filled[kept])
        sample = spaced(curves[held], n_tuning // 2 if remaining else n_tuning)
        recipe = recipe.tuned(2 if remaining else 0.5, shapes, sample)
        model = recipe.model(shapes)
        if remaining:
            filled[kept] = recipe.cross_filled(filled[kept], curves[kept])
            recipe = replace(recipe, scale=size * _error_profile(model, curves[held]))
    filled[held] = model.complete(curves[held])
    return Principal(model, recipe.model(_shapes(recipe.cross_filled(filled, curves))))


def _shapes(filled: Array) -> Array:
    """The mean curve, and below it the leading principal components, each scaled by its standard deviation."""
    (n, p) = filled.shape
    mean = filled.mean(axis=0)
    centred = (filled - mean) / np.sqrt(max(n - 1, 1))
    variances, axes = np.linalg.eigh(centred @ centred.T if n < p else centred.T @ centred)
    leading = np.argsort(-variances)[: int(2**HIGHEST.n_factors)]
    factors = axes.T[leading] @ centred if n < p else (axes * np.sqrt(variances.clip(0))).T[leading]
    return np.vstack([mean, factors])


def _error_profile(model: FactorModel, curves: Array) -> Array:
    """How the size of the error at a hidden point varies along t, relative to its root mean square."""
    p = len(model.t)
    errors = np.full(curves.shape, np.nan)
    for hidden in np.arange(p) % 3 == np.arange(3)[:, None]:
        errors[:, hidden] = (model.complete(np.where(hidden, np.nan, curves)) - curves)[:, hidden]
    squares = np.nansum(errors**2, axis=0)
    counts = np.isfinite(errors).sum(axis=0)
    overall = max(squares.sum() / counts.sum(), (1e-7 * model.scale.max()) ** 2)
    half = int(np.clip(30 / counts.mean(), 1, p))  # neighbours pool their errors
    window = np.bartlett(2 * half + 3)[1:-1]
    squares, counts = (np.convolve(total, window)[half:-half] for total in (squares, counts))
    return np.sqrt((squares / overall + 1) / (counts + 1))
