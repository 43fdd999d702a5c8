"""The questions that a fitted estimator answers. Each is a line that hands its `Fit` to the module that knows."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError

from bayesfda.answers import ensemble, summary, update_summary
from bayesfda.arrays import Array
from bayesfda.assessment import held_out, outliers, validation
from bayesfda.assessment.scored import Scored
from bayesfda.assessment.units import units_of
from bayesfda.export import arviz_tree, ensemble_tree, update_tree
from bayesfda.fitting.record import Fit
from bayesfda.fitting.rows import exposure_or_trials
from bayesfda.inputs.table import Table
from bayesfda.messages import warn
from bayesfda.results import effects, equation, frequentist, levels, members, omega, regions, smoothing, smooths
from bayesfda.results import lazy_xarray as xr
from bayesfda.results.candidates import unconfirmed_notice

if TYPE_CHECKING:
    from bayesfda.assessment.elpd import Elpd


class FittedEstimator(BaseEstimator):
    """Wherever there is a `term`, it names a curve, and may be left out if there is only one.

    For a `Curve(by="arm")`, answers gain a dimension, a column or rows for "arm". A `term` such as "cca[b]" names the
    ω of one level.
    """

    _fit: Fit

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_fit")

    def _repr_mimebundle_(self, **options: Any) -> dict[str, str]:
        """A notebook shows a fit's summary."""
        if not self.__sklearn_is_fitted__():
            return super()._repr_mimebundle_(**options)
        return {"text/plain": repr(self), "text/html": self.summary()._repr_html_()}

    @property
    def _fitted(self) -> Fit:
        if not self.__sklearn_is_fitted__():
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet. Call fit(X, y) first.")
        return self._fit

    def _exposure(self, exposure: Any, trials: Any) -> Any:
        return exposure_or_trials(self._fitted.family, exposure, trials)

    @property
    def coef_(self) -> Array | dict[str, Array]:
        """The coefficient of each point after preprocessing; for several curves, a dict. See also `equation`."""
        fit = self._fitted.linear("coef_")
        coefs = {term.name: term.basis.coef(fit.posterior.mean[term.columns].copy()) for term in fit.design.curves}
        return next(iter(coefs.values())) if len(coefs) == 1 else coefs

    @property
    def intercept_(self) -> float:
        """α. For one plain curve, `X @ coef_ + intercept_` is the linear predictor."""
        return float(self._fitted.linear("intercept_").posterior.mean[0])

    @property
    def lambda_(self) -> float | pd.Series:
        """The chosen λ or its posterior median; NaN where a model has no single λ; a Series for several penalties."""
        return smoothing.lambdas(self._fitted)

    @property
    def edf_(self) -> float:
        """The effective degrees of freedom, with the intercept."""
        return self._fitted.posterior.edf

    @property
    def noise_sd_(self) -> float:
        """σ, for a row of weight 1. NaN for counts and classes."""
        return self._fitted.noise_sd

    @property
    def fixed_effects_(self) -> pd.DataFrame:
        """The intercept and the covariates' effects, with 95% intervals."""
        return effects.fixed_effects(self._fitted)

    @property
    def members_(self) -> pd.DataFrame:
        """The members of `Flexible`, heaviest first: `weight`, `view`, `metric`, `kernel`, `outcome` and `edf`."""
        return members.members(self._fitted)

    @property
    def group_effects_(self) -> pd.DataFrame:
        """Each level's random intercept, with its 95% interval."""
        return effects.group_effects(self._fitted)

    @property
    def variance_components_(self) -> pd.DataFrame:
        """σ/√λ and λ for each penalty, and the residual σ, with 95% intervals."""
        return smoothing.variance_components(self._fitted)

    @property
    def row_weights_(self) -> pd.Series:
        """How far the Student-t family, or an update, trusts each outcome: about 1, or near 0 for a gross error."""
        fit = self._fitted
        if fit.update:
            return pd.Series(1.0 - (fit.update.gross | fit.update.odd), fit.observed.index, name="weight")
        return effects.row_weights(fit)

    @property
    def changes_(self) -> pd.DataFrame:
        """What `update` found, with 95% intervals: the old model's `bias` and `slope`, and the `noise_ratio`."""
        return update_summary.changes(self._fitted)

    def summary(self) -> summary.Summary:
        """The model, its priors, the engine and the estimates: a string that notebooks show as HTML."""
        fit = self._fitted
        if fit.update:
            return update_summary.summarize(fit)
        return ensemble.summarize(fit) if fit.solution.ensemble else summary.summarize(fit)

    def coefficient(self, term: str | None = None, prob: float = 0.95, resolution: float | None = None) -> xr.Dataset:
        """ω over t: `mean`, `sd`, the pointwise band `lower` to `upper`, and `simultaneous_lower` to `_upper`.

        With a `resolution`, these describe ω averaged over that width of t around each point, which the data determine
        far better. The average stops at the grid's ends and at cut-outs.
        """
        fit = self._fitted
        return levels.with_dimension(fit, term, lambda name: omega.coefficient(fit, name, prob, resolution))

    def equation(self, X: Any = None) -> pd.Series:
        """The `intercept`, then a b for each raw column: intercept + Σ b·x is the prediction. ω itself is no such b.

        Quadrature weights, ranges and linear steps are folded in. If a step or the link is not linear, it warns, and
        `attrs` says what to `apply_first`, with which `constants`, and what to `apply_after`.

        Args:
            X: A table whose columns the equation is for, such as another instrument's. By default, those of training.
        """
        if X is None and hasattr(self, "feature_names_in_"):
            X = pd.DataFrame(0.0, [0], self.feature_names_in_)
        return equation.equation(self._fitted, None if X is None else Table.of(X))

    def contrast(
        self, level: Any, baseline: Any, term: str | None = None, prob: float = 0.95, resolution: float | None = None
    ) -> xr.Dataset:
        """For a `Curve(by=…)`, the ω of `level` less that of `baseline`, with the bands of `coefficient`."""
        return omega.contrast(self._fitted, level, baseline, term, prob, resolution)

    def effect(
        self, start: float, stop: float, term: str | None = None, prob: float = 0.95
    ) -> pd.Series | pd.DataFrame:
        """∫ω from `start` to `stop`: the change in the predictor when a curve rises by 1 over that region."""
        return levels.as_rows(self._fitted, term, lambda name: omega.effect(self._fitted, start, stop, name, prob))

    def regions(self, term: str | None = None, prob: float = 0.95) -> pd.DataFrame:
        """Where the effect lies: with probability `prob`, ∫ω from `start` to `stop` has its `sign` in every row.

        `effect`, `lower` and `upper` describe that integral, and `probability` is that of the row's own sign.
        A model on components, or with a given λ, has regions only where the default prior is sure of them too.
        """
        dispersion = self._fitted.dispersion
        if dispersion and dispersion.excessive:
            warn(dispersion.warning)
        if notice := unconfirmed_notice(self._fitted):
            warn(notice)
        return levels.with_column(self._fitted, term, lambda name: regions.regions(self._fitted, name, prob))

    def smooth(self, term: str | None = None, at: Any = None, prob: float = 0.95) -> xr.Dataset:
        """A `Smooth` over its column: `mean`, `sd`, and the pointwise band `lower` to `upper`.

        `at` gives the values. By default they run evenly over the training range, or over one period.
        """
        return smooths.smooth(self._fitted, term, at, prob)

    def frequentist(self, term: str | None = None) -> xr.Dataset:
        """The classical `estimate` of ω and its sampling `se`; at the REML λ if the fit integrated λ out.

        Under survey weights the `se` is design-based.
        """
        fit = self._fitted.original("frequentist()")
        return levels.with_dimension(fit, term, lambda name: frequentist.frequentist(fit, name))

    def criteria(self, term: str | None = None) -> pd.DataFrame:
        """Over λ: `edf`, the criteria `REML`, `GCV`, `MISE` and `LOO`, and the `posterior` density of log λ."""
        return smoothing.criteria(self._fitted.original("criteria()").linear("criteria()"), term)

    def shrinkage(self, term: str | None = None) -> xr.Dataset:
        """The `singular_value` d and shrinkage `factor` d²/(d² + λ) of each direction, and ω's `path` over λ."""
        return smoothing.shrinkage(self._fitted.original("shrinkage()").linear("shrinkage()"), term)

    def loo(self, groups: Any = None) -> Elpd:
        """Held-out scores for `az.compare`. Any choice that looked at y is made again without the held-out rows.

        `groups` is a column's name or labels. By default a `Group` is held out at a time, or else a distinct curve.
        """
        from bayesfda.assessment import elpd  # ArviZ is slow to import

        return elpd.from_held_out(self._fitted, held_out.held_out(self._fitted, units_of(self._fitted, groups)))

    def validate(
        self,
        X: Any = None,
        y: Any = None,
        groups: Any = None,
        *,
        exposure: Any = None,
        trials: Any = None,
        replicates: Any = None,
    ) -> validation.Validation:
        """RMSE, bias, SEP, slope, RPD, coverage and each row's prediction: on X and y, or else held out as in `loo`.

        A test set also gets the `tests` of bias, slope and SEP. `replicates` is as in `fit`, for its rows.
        """
        exposure = self._exposure(exposure, trials)
        if not validation.asks_for_test_set(X, y, groups, replicates if exposure is None else exposure):
            return validation.Validation.of(validation.held_out_rows(self._fitted, groups))
        return validation.Validation.of(Scored.of_test_set(self._fitted, X, y, exposure, replicates))

    def relevance(self, term: str | None = None, groups: Any = None) -> pd.Series | pd.DataFrame:
        """Whether a curve `matters`, by the `probability` that it has an effect; and its held-out `elpd_gain`."""
        from bayesfda.assessment import relevance

        return levels.as_rows(self._fitted, term, lambda name: relevance.relevance(self._fitted, name, groups))

    def outliers(self, X: Any, term: str | None = None) -> pd.DataFrame:
        """Each row's `leverage` and `spectral_residual`, and whether it lies `outside` the calibration set.

        With several curves and no `term`, each figure is the largest over the curves.
        """
        return outliers.outliers(self._fitted, Table.of(X), term)

    def to_arviz(self) -> xr.DataTree:
        """The posterior, log prior, log likelihood, posterior predictive and observed data, drawn now."""
        fit = self._fitted
        if fit.update:
            return update_tree.to_tree(fit)
        return ensemble_tree.to_tree(fit) if fit.solution.ensemble else arviz_tree.to_tree(fit)

    def to_pymc(self, rung: str | Mapping[str, str] | None = None) -> Any:
        """The model as a `pm.Model` with named dimensions, to read, extend and sample.

        `Averaged` is given at one rung, since NUTS cannot move between them: the most probable, or the one that
        `rung` names (by curve, if there are several).
        """
        fit = self._fitted.original("to_pymc()").linear("to_pymc()")
        from bayesfda.export import pymc_model  # PyMC is slow to import

        return pymc_model.build(fit, rung)


def compare(fits: Mapping[str, FittedEstimator], groups: Any = None, test: Sequence[Any] | None = None) -> pd.DataFrame:
    """Rank fits by held-out log density: `az.compare`'s table, with `loo_rmse` (or `test_rmse`) and `edf`.

    Args:
        fits: Fitted estimators by name, all on the same rows and outcome.
        groups: What to hold out together, as in `loo`. By default, a `Group` of any fit, or else distinct curves.
        test: `(X, y)`, `(X, y, exposure)` or `(X, y, trials)`, to score on these rows instead of cross-validating.
    """
    from bayesfda.assessment import comparison

    if test is None:
        return comparison.cross_validated(records_of(fits), groups)
    if groups is not None:
        raise ValueError("groups does not apply to a test set.")
    if not isinstance(test, tuple | list) or len(test) not in (2, 3):
        raise ValueError("test must be (X, y), or (X, y, exposure) for counts.")
    return comparison.on_test_set(records_of(fits), *test)


def compare_coefficients(
    fits: Mapping[str, FittedEstimator], term: str | None = None, prob: float = 0.95
) -> xr.Dataset:
    """Each fit's `coefficient()` and `frequentist()`, over (model, t)."""
    return frequentist.side_by_side(records_of(fits), term, prob)


def records_of(fits: Mapping[str, FittedEstimator]) -> dict[str, Fit]:
    if not isinstance(fits, Mapping) or not fits or not all(isinstance(fit, FittedEstimator) for fit in fits.values()):
        raise TypeError("Give a dict of fitted estimators by name, such as {'ridge': a, 'fpls': b}.")
    return {name: fit._fitted for name, fit in fits.items()}
