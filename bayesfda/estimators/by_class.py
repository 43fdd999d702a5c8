"""The answers that a discriminant gives class by class, and those that it cannot give."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone

from bayesfda.answers import discriminant_summary
from bayesfda.answers.summary import Summary
from bayesfda.arrays import Array
from bayesfda.estimators.base import FunctionalEstimator
from bayesfda.estimators.regressor import FunctionalRegressor
from bayesfda.export import discriminant_tree
from bayesfda.families.categorical import Categorical
from bayesfda.fitting.classes import function_of, has_several_functions
from bayesfda.messages import listing
from bayesfda.results import lazy_xarray as xr


class ByClass(FunctionalEstimator):
    """With two classes, ω is that of `classes_[1]` under either method. With more, each answer gains a `class`."""

    @property
    def classes_(self) -> Array:
        """The labels, sorted, as scikit-learn's scorers expect."""
        return np.sort(self.order_)

    @property
    def order_(self) -> Array:
        """The labels from the lowest to the highest, for an ordinal fit. For any other, `classes_`."""
        return self._fitted.family.classes  # type: ignore[attr-defined]

    def discriminant(self, label: Hashable) -> FunctionalRegressor:
        """One class's function: the fitted regression of its indicator, for any call or plot that takes one ω."""
        if not self._is_discriminant:
            raise ValueError('Only a fit by method="discriminant" has a function for each class.')
        labels = list(self.classes_)
        if label not in labels:
            raise ValueError(f"The classes are {listing(labels, 20)}, not {label!r}.")
        own = ("method", "order")
        options = {name: value for name, value in clone(self).get_params(deep=False).items() if name not in own}
        regressor = FunctionalRegressor(**options)
        regressor.__dict__ |= {name: value for name, value in vars(self).items() if name.endswith("_in_")}
        regressor._fit = function_of(self._fitted, labels.index(label))
        return regressor

    @property
    def coef_(self) -> Array | dict[str, Array]:
        """The coefficient of each of the curve's columns, in a row for each of more than two classes."""
        if not self._has_several_functions:
            return super().coef_
        coefs = list(self._of_each(lambda function: function.coef_).values())
        if isinstance(coefs[0], dict):
            return {name: np.array([each[name] for each in coefs]) for name in coefs[0]}
        return np.array(coefs)

    @property
    def intercept_(self) -> float | Array:  # type: ignore[override]
        """α, for each of more than two classes."""
        if not self._has_several_functions:
            return super().intercept_
        return np.array(list(self._of_each(lambda function: function.intercept_).values()))

    @property
    def noise_sd_(self) -> float:
        """NaN, since classes have no σ."""
        return np.nan if self._is_discriminant else super().noise_sd_

    @property
    def fixed_effects_(self) -> pd.DataFrame:
        """The intercept and the covariates' effects, with 95% intervals."""
        if not self._has_several_functions:
            return super().fixed_effects_
        return _stacked(self._of_each(lambda function: function.fixed_effects_))

    @property
    def group_effects_(self) -> pd.DataFrame:
        """Each level's random intercept, with its 95% interval."""
        if not self._has_several_functions:
            return super().group_effects_
        return _stacked(self._of_each(lambda function: function.group_effects_))

    @property
    def variance_components_(self) -> pd.DataFrame:
        """σ/√λ and λ for each penalty, with 95% intervals."""
        if not self._has_several_functions:
            return super().variance_components_
        return _stacked(self._of_each(lambda function: function.variance_components_))

    def summary(self) -> Summary:
        """The model, its priors, the engine and the estimates: a string that notebooks show as HTML."""
        if not self._is_discriminant:
            return super().summary()
        return discriminant_summary.summarize(self._fitted, self.classes_)

    def coefficient(self, term: str | None = None, prob: float = 0.95, resolution: float | None = None) -> xr.Dataset:
        """ω and its bands as for a regression: over t, or over (class, t) for more than two classes."""
        if not self._has_several_functions:
            return super().coefficient(term, prob, resolution)
        return self._over_classes(lambda function: function.coefficient(term, prob, resolution))

    def contrast(
        self, level: Any, baseline: Any, term: str | None = None, prob: float = 0.95, resolution: float | None = None
    ) -> xr.Dataset:
        """For a `Curve(by=…)`, the ω of `level` less that of `baseline`, with the bands of `coefficient`."""
        if not self._has_several_functions:
            return super().contrast(level, baseline, term, prob, resolution)
        return self._over_classes(lambda function: function.contrast(level, baseline, term, prob, resolution))

    def smooth(self, term: str | None = None, at: Any = None, prob: float = 0.95) -> xr.Dataset:
        """A `Smooth` and its band, at the values `at` or over its training range."""
        if not self._has_several_functions:
            return super().smooth(term, at, prob)
        return self._over_classes(lambda function: function.smooth(term, at, prob))

    def frequentist(self, term: str | None = None) -> xr.Dataset:
        """The classical `estimate` of ω and its sampling `se`."""
        self._refuse_for_a_discriminant("frequentist()")
        return super().frequentist(term)

    def effect(self, start: float, stop: float, term: str | None = None, prob: float = 0.95) -> Any:
        """∫ω from `start` to `stop`, in a row for each of more than two classes."""
        if not self._has_several_functions:
            return super().effect(start, stop, term, prob)
        effects = _stacked(self._of_each(lambda function: function.effect(start, stop, term, prob)))
        return effects.unstack(sort=False) if isinstance(effects, pd.Series) else effects

    def regions(self, term: str | None = None, prob: float = 0.95) -> pd.DataFrame:
        """Where the effect lies. For more than two classes a column `class` leads, and `prob` holds for each class."""
        if not self._has_several_functions:
            return super().regions(term, prob)
        regions = _stacked(self._of_each(lambda function: function.regions(term, prob)))
        return regions.reset_index("class").reset_index(drop=True)

    def plot(self, term: str | None = None, prob: float = 0.95, ax: Any = None, **options: Any) -> Any:
        """Draw ω(t) as for a regression. More than two classes have axes each, class by class, in an array."""
        if not self._has_several_functions:
            return super().plot(term, prob, ax, **options)
        from bayesfda.presentation.plots.canvas import new_axes

        count = len(self.classes_) * len(self._fitted.design.plotted(term))
        axes = new_axes(count) if ax is None else np.ravel(ax)
        if len(axes) != count:
            raise ValueError(f"There are {count} functions to draw on {len(axes)} axes. Give one each.")
        for label, own in zip(self.classes_, np.split(axes, len(self.classes_)), strict=True):
            self.discriminant(label).plot(term, prob, own, **options)
        return axes

    def to_arviz(self) -> xr.DataTree:
        """The posterior and the observed data, drawn now. A logistic fit has every group that a regression has."""
        if not self._is_discriminant:
            return super().to_arviz()
        return discriminant_tree.to_tree(self._fitted, self.classes_)

    def criteria(self, term: str | None = None) -> pd.DataFrame:
        """Over λ: `edf`, the criteria `REML`, `GCV`, `MISE` and `LOO`, and the `posterior` density of log λ."""
        self._refuse_for_a_discriminant("criteria()")
        return super().criteria(term)

    def shrinkage(self, term: str | None = None) -> xr.Dataset:
        """Each direction's singular value and shrinkage factor, and ω's `path` over λ."""
        self._refuse_for_a_discriminant("shrinkage()")
        return super().shrinkage(term)

    def relevance(self, term: str | None = None, groups: Any = None) -> pd.Series:
        """Whether a curve `matters`, by the `probability` that it has an effect; and its held-out `elpd_gain`."""
        self._refuse_for_a_discriminant("relevance()")
        return super().relevance(term, groups)

    def prior_predictive(self, X: Any, **options: Any) -> xr.DataArray:
        """Outcomes drawn from the prior, over (chain, draw, obs)."""
        self._refuse_for_a_discriminant("prior_predictive()")
        return super().prior_predictive(X, **options)

    def to_pymc(self, rung: str | Mapping[str, str] | None = None) -> Any:
        """The model as a `pm.Model` with named dimensions, to read, extend and sample."""
        self._refuse_for_a_discriminant("to_pymc()")
        return super().to_pymc(rung)

    @property
    def _is_discriminant(self) -> bool:
        return isinstance(self._fitted.family, Categorical)

    @property
    def _has_several_functions(self) -> bool:
        return has_several_functions(self._fitted)

    def _over_classes(self, answer: Callable[[FunctionalRegressor], xr.Dataset]) -> xr.Dataset:
        return xr.concat(list(self._of_each(answer).values()), xr.DataArray(self.classes_, dims="class", name="class"))

    def _of_each(self, ask: Callable[[FunctionalRegressor], Any]) -> dict[Any, Any]:
        return {label: ask(self.discriminant(label)) for label in self.classes_}

    def _refuse_for_a_discriminant(self, call: str) -> None:
        if self._is_discriminant:
            raise ValueError(
                f"{call} is about one regression, and a discriminant has one for each class. "
                f"Ask a class's own, as fit.discriminant({listing(self.classes_[-1:])}).{call}."
            )


def _stacked(answers: Mapping[Any, Any]) -> Any:
    return pd.concat(answers, names=["class"])
