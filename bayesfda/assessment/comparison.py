"""Compare models by their held-out scores, on the same rows and the same folds."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from arviz_stats import compare

from bayesfda.arrays import Array
from bayesfda.assessment import elpd
from bayesfda.assessment.held_out import HeldOut, held_out
from bayesfda.assessment.scored import TEST_SET, Scored
from bayesfda.assessment.units import Units, default_columns, units_of
from bayesfda.fitting.record import Fit
from bayesfda.inputs import partitions
from bayesfda.inputs.row_labels import same_labels
from bayesfda.options import Option

HOPELESS = -12.0  # a log density this far below the best counts as no worse in stacking, whose optimizer would stall


def cross_validated(fits: Mapping[str, Fit], groups: Any) -> pd.DataFrame:
    _check_comparable(fits)
    units = _shared_units(list(fits.values()), groups)
    results = _held_out_alike(list(fits.values()), units)
    scored = {name: elpd.from_held_out(fit, result) for (name, fit), result in zip(fits.items(), results, strict=True)}
    samples = [fit.observed.replicates.codes for fit in fits.values() if fit.observed.replicates]
    clusters = partitions.joined(units.codes, *samples)
    return _table(fits, scored, "loo_rmse", str(results[0].units), clusters)


def on_test_set(fits: Mapping[str, Fit], X: Any, y: Any, exposure: Any = None) -> pd.DataFrame:
    _check_kinds(fits)
    rows = {name: Scored.of_test_set(fit, X, y, exposure) for name, fit in fits.items()}
    scored = {name: elpd.from_scored(each.fit, each) for name, each in rows.items()}
    return _table(fits, scored, "test_rmse", TEST_SET, partitions.joined(*(each.samples for each in rows.values())))


def on_shared_units(fits: Sequence[Fit], groups: Any) -> list[HeldOut]:
    return _held_out_alike(fits, _shared_units(fits, groups))


def _held_out_alike(fits: Sequence[Fit], units: Units) -> list[HeldOut]:
    """If any model falls back to folds, all use those folds."""
    for fit in fits:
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


def _table(
    fits: Mapping[str, Fit], scored: Mapping[str, elpd.Elpd], rmse_column: str, held_out: str, clusters: Array
) -> pd.DataFrame:
    """The rows of one sample or subject are not independent, so differences are judged on the `clusters`' sums."""
    # Only differences matter, and a row that is hopeless under every model would underflow the stacking weights.
    sums = {name: xr.DataArray(np.bincount(clusters, each.elpd_i), dims="obs") for name, each in scored.items()}
    best = np.max(list(sums.values()), axis=0)
    shifted = {name: replace(each, elpd_i=sums[name] - best, n_data_points=len(best)) for name, each in scored.items()}
    table = compare(shifted, method="pseudo-BMA", round_to="none")
    floored = {name: replace(each, elpd_i=each.elpd_i.clip(min=HOPELESS)) for name, each in shifted.items()}
    with warnings.catch_warnings(action="ignore"):  # the first call has given them
        table["weight"] = compare(floored, method="stacking", round_to="none")["weight"]
    table[rmse_column] = pd.Series({name: each.rmse for name, each in scored.items()})
    if all(each.accuracy is not None for each in scored.values()):
        table["accuracy"] = pd.Series({name: each.accuracy for name, each in scored.items()})
    if all(each.concordance is not None for each in scored.values()):
        table["concordance"] = pd.Series({name: each.concordance for name, each in scored.items()})
        del table[rmse_column]
    table["edf"] = pd.Series({name: fit.posterior.edf for name, fit in fits.items()})
    table["held_out"] = held_out
    return table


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
