"""Which rows are held out together: a group, a distinct curve, or a fold of them."""

import hashlib
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from bayesfda.arrays import Array
from bayesfda.fitting.record import Fit
from bayesfda.inputs import partitions
from bayesfda.inputs.frames import evaluated
from bayesfda.inputs.partitions import assign_folds
from bayesfda.inputs.row_labels import same_labels
from bayesfda.messages import counted, listing, warn
from bayesfda.models.sample import Sample
from bayesfda.options import Option

FOLDS = 10


@dataclass(frozen=True)
class Units:
    """Which rows are held out together."""

    codes: Array
    noun: str
    folded: bool = False

    @property
    def key(self) -> str:
        """Equal for equal units."""
        digest = hashlib.sha256(self.codes.astype("<i8").tobytes()).hexdigest()
        return f"{digest} {self.noun} {self.folded}"

    def in_folds(self, outcome: Array) -> "Units":
        return self if self.folded else Units(assign_folds(self.codes, FOLDS, outcome), self.noun, True)

    def __str__(self) -> str:
        if self.folded:
            return f"{self.codes.max() + 1} folds, each {self.noun} kept whole"
        return f"one {self.noun} at a time ({self.codes.max() + 1:,} in all)"


def units_of(fit: Fit, groups: Any = None) -> Units:
    """`groups` is a column's name or labels. By default: the `Group` term, or else each sample or distinct curve."""
    observed = fit.observed
    if groups is None:
        return Units(observed.units, observed.group or observed.noun)
    fit.original(str(Option.GROUPS))
    noun = groups if isinstance(groups, str) else str(getattr(groups, "name", None) or "group")
    if isinstance(groups, str) and groups in default_columns(fit):
        return Units(observed.units, noun)
    codes = pd.factorize(_labels(fit, evaluated(groups)))[0]
    if (codes < 0).any():
        raise ValueError(f"groups is missing in rows {listing(observed.index[codes < 0])}.")
    if codes.max() == 0:
        raise ValueError("groups has one level, so nothing is left to fit when it is held out.")
    if observed.replicates:
        _warn_if_parted(observed.replicates.codes, codes)
    if any(term.is_error and term.name == observed.group for term in fit.design.terms):
        _warn_if_curves_parted(observed.units, codes)
    return Units(codes, noun)


def level_noise_of(fit: Fit, units: Units, sample: Sample) -> Array:
    """What each row's variance gains, in units of σ², where the units are a group's levels and so are new."""
    total = np.zeros(len(sample))
    for term in fit.design.with_levels:
        if term.grouping == units.noun:
            prior_sds = np.zeros(fit.design.size)
            prior_sds[term.columns] = np.sqrt(fit.level_noise[term.name])
            total += np.asarray(sample.features @ prior_sds) ** 2  # a row has only one of these columns
    return total


def _warn_if_parted(replicates: Array, units: Array) -> None:
    """A few may be two samples with one outcome, which the curves could not tell apart."""
    if _are_mostly_parted(replicates, units):
        warn("groups parts the scans of a sample. Its outcome is on both sides of a split, so the scores are too good.")


def _warn_if_curves_parted(curves: Array, units: Array) -> None:
    if _are_mostly_parted(curves, units):
        warn(
            "groups parts the rows that share a curve. Their shared error is on both sides of a split, "
            "so the scores are too good for new curves."
        )


def _are_mostly_parted(codes: Array, units: Array) -> bool:
    repeated = np.bincount(codes)[codes] > 1
    return bool(partitions.split_by(codes, units)[repeated].mean() > 0.5)


def default_columns(fit: Fit) -> tuple[str, ...]:
    """The names by which `groups` can ask for the default units."""
    observed = fit.observed
    if observed.group:
        return (observed.group,)
    absorbed = observed.replicates.absorbed_groups if observed.replicates else ()
    return absorbed if len(absorbed) == 1 else ()


def _labels(fit: Fit, groups: Any) -> Any:
    observed = fit.observed
    if isinstance(groups, str):
        if groups in fit.findings.groupings:
            return fit.findings.groupings[groups]
        if fit.training is None:
            raise ValueError(
                f"Holding out by the column {groups!r} needs the training data, which a saved model does not carry. "
                f"Fit it again, and save it with save(path, groups={groups!r})."
            )
        columns = fit.training.other_columns
        if columns is None or groups not in columns:
            raise ValueError(f"X had no column {groups!r} outside its curves. Pass the labels themselves as groups.")
        return columns[groups]
    unlabelled = observed.given_index.equals(pd.RangeIndex(len(observed.given_index)))
    if isinstance(groups, pd.Series) and not same_labels(groups.index, observed.given_index):
        absent = observed.index.difference(groups.index)
        if groups.index.is_unique and not len(absent):
            return groups.loc[observed.index]
        if not unlabelled:
            fault = f"lacks rows {listing(absent)}" if len(absent) else "has repeated labels"
            raise ValueError(f"groups is aligned by index, and its index {fault}. For positions, pass an array.")
    labels = np.asarray(groups)
    if labels.shape not in ((len(observed.given_index),), (len(observed.index),)):
        raise ValueError(f"groups has shape {labels.shape}, but X had {counted(len(observed.given_index), 'row')}.")
    return labels if len(labels) == len(observed.index) else labels[observed.kept]
