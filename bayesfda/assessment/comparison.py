"""Compare models by their held-out scores, on the same rows and the same folds."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from bayesfda.arrays import Array
from bayesfda.assessment.concordance import concordance_of
from bayesfda.assessment.held_out import HeldOut, held_out
from bayesfda.assessment.in_sample import fitted_density
from bayesfda.assessment.scored import TEST_SET, Scored
from bayesfda.assessment.units import Units, default_columns, units_of
from bayesfda.fitting.record import Fit
from bayesfda.inputs import partitions
from bayesfda.inputs.row_labels import same_labels
from bayesfda.options import Option

HOPELESS = -12.0  # a log density this far below the best counts as no worse in stacking, whose optimizer would stall


@dataclass(frozen=True)
class Contest:
    """Several models' scores of the same rows."""

    scored: Mapping[str, Scored]
    clusters: Array  # the rows of one sample or subject are not independent, so differences are judged on their sums

    @classmethod
    def cross_validated(cls, fits: Mapping[str, Fit], groups: Any) -> Self:
        _check_comparable(fits)
        units = _shared_units(list(fits.values()), groups)
        results = dict(zip(fits, _held_out_alike(list(fits.values()), units), strict=True))
        scored = {name: Scored.of_training(fit, results[name]) for name, fit in fits.items()}
        return cls(scored, partitions.joined(units.codes, *(each.samples for each in scored.values())))

    @classmethod
    def on_test_set(cls, fits: Mapping[str, Fit], X: Any, y: Any, exposure: Any = None) -> Self:
        _check_kinds(fits)
        scored = {name: Scored.of_test_set(fit, X, y, exposure) for name, fit in fits.items()}
        return cls(scored, partitions.joined(*(each.samples for each in scored.values())))

    def standings(self) -> pd.DataFrame:
        """The columns of `table` that are shown to people. They need no ArviZ, which is slow to import."""
        sums = self._sums()
        elpd = sums.sum().sort_values(ascending=False)
        shortfalls = sums.sub(sums[elpd.index[0]], axis=0)
        table = elpd.to_frame("elpd")
        table["elpd_diff"] = shortfalls.sum()
        table["dse"] = np.sqrt(len(sums)) * shortfalls.std(ddof=0)
        return table.join(self._figures())

    def table(self) -> pd.DataFrame:
        """ArviZ's table, and then our own figures."""
        import xarray as xr
        from arviz_stats import compare

        from bayesfda.assessment.elpd import from_scored

        # Only differences matter, and a row that is hopeless under every model would underflow the stacking weights.
        sums = self._sums()
        shortfalls = sums.sub(sums.max(axis=1), axis=0)
        shifted = {}
        for name, each in self.scored.items():
            fitted = np.nan if each.held_out == TEST_SET else fitted_density(each.fit)
            pointwise = xr.DataArray(shortfalls[name].to_numpy(), dims="obs")
            shifted[name] = replace(from_scored(each.fit, each, fitted), elpd_i=pointwise, n_data_points=len(sums))
        table = compare(shifted, method="pseudo-BMA", round_to="none")
        floored = {name: replace(each, elpd_i=each.elpd_i.clip(min=HOPELESS)) for name, each in shifted.items()}
        with warnings.catch_warnings(action="ignore"):  # the first call has given them
            table["weight"] = compare(floored, method="stacking", round_to="none")["weight"]
        return table.join(self._figures())

    def _sums(self) -> pd.DataFrame:
        """The log density of each cluster under each model."""
        return pd.DataFrame({name: np.bincount(self.clusters, each.log_density) for name, each in self.scored.items()})

    def _figures(self) -> pd.DataFrame:
        """Those that every model has."""
        by_model = pd.DataFrame(map(_figures_of, self.scored.values()), list(self.scored))
        return by_model.drop(columns="accuracy") if by_model["accuracy"].isna().any() else by_model


def _figures_of(scored: Scored) -> dict[str, Any]:
    error = {"test_rmse" if scored.held_out == TEST_SET else "loo_rmse": scored.rmse}
    if scored.fit.family.censored:
        error = {"concordance": concordance_of(scored)}
    return error | {"accuracy": scored.accuracy, "edf": scored.fit.posterior.edf, "held_out": scored.held_out}


def cross_validated(fits: Mapping[str, Fit], groups: Any) -> pd.DataFrame:
    return Contest.cross_validated(fits, groups).table()


def on_test_set(fits: Mapping[str, Fit], X: Any, y: Any, exposure: Any = None) -> pd.DataFrame:
    return Contest.on_test_set(fits, X, y, exposure).table()


def on_shared_units(fits: Sequence[Fit], groups: Any) -> list[HeldOut]:
    return _held_out_alike(fits, _shared_units(fits, groups))


def _held_out_alike(fits: Sequence[Fit], units: Units) -> list[HeldOut]:
    """If any model falls back to folds, all use those folds. An ensemble does, so it is asked first."""
    for fit in sorted(fits, key=lambda fit: fit.solution.ensemble is None):
        units = held_out(fit, units).units
    return [held_out(fit, units) for fit in fits]


def _shared_units(fits: Sequence[Fit], groups: Any) -> Units:
    if groups is None:
        return _joined([units_of(fit) for fit in [fit for fit in fits if fit.observed.group] or fits])
    return units_of(next((fit for fit in fits if _has_column(fit, groups)), fits[0]), groups)


def _has_column(fit: Fit, name: Any) -> bool:
    columns = fit.training.other_columns if fit.training else fit.findings.groupings
    return isinstance(name, str) and (name in default_columns(fit) or (columns is not None and name in columns))


def _joined(alternatives: Sequence[Units]) -> Units:
    """Rows that any of the alternatives keeps together stay together."""
    codes = partitions.joined(*(each.codes for each in alternatives))
    if partitions.count(codes) == 1:
        raise ValueError(
            f"The fits' groups cross, so no rows can be held out from all of them. Choose with {Option.GROUPS}."
        )
    for each in alternatives:
        if partitions.count(each.codes) == partitions.count(codes):
            return each
    return Units(codes, " and ".join(dict.fromkeys(each.noun for each in alternatives)))


def _check_kinds(fits: Mapping[str, Fit]) -> None:
    if len({fit.family.censored for fit in fits.values()}) > 1:
        raise ValueError("A survival model can be compared only with other survival models.")
    if len({fit.family.integer_valued for fit in fits.values()}) > 1:
        families = ", ".join(f"{name!r} is {fit.family.name}" for name, fit in fits.items())
        raise ValueError(f"Probabilities of counts or classes cannot be compared with densities: {families}.")


def _same_outcomes(one: Fit, other: Fit) -> bool:
    """An ordinal fit may number the same classes in another order."""
    return np.array_equal(one.observed.outcome, other.observed.outcome) or np.array_equal(
        _as_given(one), _as_given(other)
    )


def _as_given(fit: Fit) -> Array:
    classes = getattr(fit.family, "classes", None)
    return fit.observed.outcome if classes is None else classes[fit.observed.outcome.astype(int)]


def _check_comparable(fits: Mapping[str, Fit]) -> None:
    _check_kinds(fits)
    (first_name, first), *others = ((name, fit.observed) for name, fit in fits.items())
    for name, other in others:
        labelled = not any(isinstance(each.given_index, pd.RangeIndex) for each in (first, other))
        if len(other.outcome) != len(first.outcome) or (labelled and not same_labels(other.index, first.index)):
            raise ValueError(f"{first_name!r} and {name!r} were fitted on different rows, or in a different order.")
        if not _same_outcomes(fits[first_name], fits[name]):
            raise ValueError(
                f"{first_name!r} and {name!r} were fitted to different outcomes or rows, or in another order."
            )
        if not np.array_equal(np.asarray(other.frequencies), np.asarray(first.frequencies)):
            raise ValueError(f"{first_name!r} and {name!r} count their rows differently: their sample_weight differs.")
