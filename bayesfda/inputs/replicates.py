"""Which rows are scans of one sample: as given, or as ids, a `Group` or the curves themselves show."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from pandas.api.types import is_string_dtype

from bayesfda.arrays import Array
from bayesfda.inputs import likeness, partitions
from bayesfda.inputs.grid import Grid
from bayesfda.inputs.labels import ID_NAME
from bayesfda.inputs.outcome import per_row
from bayesfda.inputs.scan_names import samples_of_scans
from bayesfda.inputs.table import Table
from bayesfda.messages import listing
from bayesfda.options import Option

LEAST_IDS = 5  # fewer distinct labels name sites or classes, and not samples
NEARLY_NONE = 0.1  # of the pairs of differing outcomes that chance would give: room for a few mistyped values
IDS_SEEN = 500
MOST_NUMBERED = 6  # scans of one sample
FAR_MORE = 5  # times the ties that chance would give


@dataclass(frozen=True)
class Replicates:
    """A code for each row, shared by the scans of one sample, and how they were found."""

    codes: Array
    sources: tuple[str, ...] = ()
    absorbed_groups: tuple[str, ...] = ()  # `Group`s whose levels are the samples, and so have no effect of their own

    @classmethod
    def none(cls, size: int) -> Self:
        return cls(np.arange(size))

    @property
    def n_samples(self) -> int:
        return partitions.count(self.codes)

    def with_more(self, codes: Array, source: str) -> Self:
        """Also these. A source that adds nothing is not named."""
        merged = partitions.joined(self.codes, codes)
        if partitions.count(merged) == self.n_samples:
            return self
        return type(self)(merged, (*self.sources, source), self.absorbed_groups)


class Ids(NamedTuple):
    codes: Array
    source: str
    may_count_rows: bool


def given_labels(replicates: Any, table: Table) -> Array | None:
    """The codes that the `replicates` argument gives to every row of X, or None where they are to be found."""
    if replicates is None:
        return None
    if replicates is False:
        return np.arange(len(table))
    if np.ndim(replicates) == 0 and not isinstance(replicates, str):
        raise ValueError(f"replicates must be None, False, a column's name or one label a row, not {replicates!r}.")
    if isinstance(replicates, str):
        replicates = _named_labels(replicates, table)
    codes = _codes(per_row(replicates, table, "replicates"))
    if (codes < 0).any():
        raise ValueError(f"replicates is missing in rows {listing(table.index[codes < 0])}.")
    return codes


def from_groups(table: Table, groups: Sequence[str], outcome: Array, given: Array | None, integers: bool) -> Replicates:
    """The given replicates or those that `Group`s show, and the groups that could not be told from the noise."""
    found = Replicates.none(len(table))
    absorbed = []
    if given is not None:
        found = found.with_more(given, "replicates=")
    for name in dict.fromkeys(groups):
        levels = _codes(table.column(name))
        if (levels < 0).any() or partitions.count(levels) in (1, len(table)):
            continue  # reading the term refuses these
        ties = _Ties.within(levels, comparable(outcome))
        constant = ties.n_differing == 0 or (not integers and ties.are_the_rule)
        if given is None:
            if constant or ties.exceed_chance:
                found = found.with_more(ties.codes, f"Group({name!r})")
        elif not partitions.split_by(levels, given).any():
            constant = True
        elif constant and partitions.split_by(ties.codes, given).any():
            raise ValueError(
                f"y is constant within the levels of Group({name!r}), so their rows are replicates, which "
                f"{Option.REPLICATES} denies. Leave out one of the two."
            )
        if constant:
            absorbed.append(name)
    return Replicates(found.codes, found.sources, tuple(absorbed))


def repeated_ids(table: Table, unused: Sequence[str]) -> Ids | None:
    """The row labels, or else an unused column with a name such as "sample", if any id occurs twice.

    Failing that, those ids less their last numbers, if these could count scans.
    """
    candidates: list[tuple[Any, str]] = [(table.index, "the row labels")]
    if isinstance(table.data, pd.DataFrame):
        names = [name for name in unused if ID_NAME.fullmatch(name) and unused.count(name) == 1]
        candidates += [(table.column(name), column_source(name)) for name in sorted(names, key=_least_like_an_id)]
    for labels, source in candidates:
        if not labels.is_unique and (codes := _repeated(labels)) is not None:
            return Ids(codes, source, _counts_rows(labels))
    for labels, source in candidates:
        if _number_scans(labels) and (codes := _repeated(samples_of_scans(labels))) is not None:
            return Ids(codes, source, may_count_rows=True)
    return None


def column_source(name: str) -> str:
    return f"the column {name!r}"


def _repeated(labels: pd.Index | pd.Series) -> Array | None:
    """A code for each label, and for each row without one. None if too few differ, or all do."""
    codes = _codes(labels)
    known = codes >= 0
    if not LEAST_IDS <= partitions.count(codes) < known.sum():
        return None
    return pd.factorize(np.where(known, codes, len(codes) + np.arange(len(codes))))[0]


def _number_scans(labels: pd.Index | pd.Series) -> bool:
    """Whether the first ids come a few to a name, as C7_1 and C7_2 do. Many to a name are a batch's samples."""
    if not is_string_dtype(labels) or labels.hasnans:
        return False
    names = samples_of_scans(labels.sort_values()[:IDS_SEEN])
    sizes = np.bincount(pd.factorize(names)[0])
    return bool(np.sum(sizes > 1) >= LEAST_IDS and np.median(sizes[sizes > 1]) <= MOST_NUMBERED)


def comparable(outcome: Array) -> Array:
    """The outcomes in single precision, through which a copy may have gone, unless that is too coarse for them."""
    spread = outcome.std()
    if np.abs(outcome).max() > min(1e4 * spread, 1e30) or spread < 1e-30:
        return outcome
    return outcome.astype(np.float32).astype(float)


def by_ids(found: Replicates, ids: Ids, outcome: Array, has_groups: bool) -> Replicates:
    """Rows with one id and one outcome, unless they are repeated measures whose rounded outcomes tie by chance.

    Scans may also have lab values of their own, far closer to each other than to those of other samples.
    """
    ties = _Ties.within(ids.codes, outcome)
    if ties.are_the_rule:
        return found.with_more(ties.codes, ids.source)
    sizes = np.bincount(ids.codes)
    within = np.sum((outcome - (np.bincount(ids.codes, outcome) / sizes)[ids.codes]) ** 2) / np.sum(sizes - 1)
    if not has_groups and within < NEARLY_NONE * outcome.var() and np.sum(sizes > 1) >= LEAST_IDS:
        return found.with_more(ids.codes, ids.source)
    return found.with_more(ties.codes, ids.source) if ties.exceed_chance else found


def by_curves(
    found: Replicates, sketches: Array, outcome: Array, grids: Sequence[Grid], records: Array, searched: Array
) -> Replicates:
    """Those of the `searched` rows whose curves are alike. `records` are shared by exact copies, which show nothing."""
    known = partitions.joined(found.codes, records)
    leaders = partitions.first_rows(known)
    compared = searched[leaders]
    rows = leaders[compared]
    alike = likeness.alike(sketches[rows], outcome[rows], grids)
    if not len(rows) or partitions.count(alike) == len(rows):
        return found
    codes = len(leaders) + np.arange(len(leaders))
    codes[compared] = alike
    has_partner = (np.bincount(codes)[codes] > 1)[known]
    codes = np.where(has_partner, codes[known], len(codes) + np.arange(len(known)))
    return found.with_more(pd.factorize(codes)[0], "their equal outcomes and close curves")


def _counts_rows(index: pd.Index | pd.Series) -> bool:
    """Whether it climbs a few times over, as the row numbers of stacked tables do."""
    if index.name is not None or index.dtype.kind not in "iu":
        return False
    steps = np.diff(index.to_numpy().astype(float))
    return bool(steps.all() and np.mean(steps < 0) < 1 / LEAST_IDS)


class _Ties(NamedTuple):
    """Counts of the pairs of rows that share a label."""

    codes: Array  # shared by rows with one label and one outcome
    n_tied: int
    n_differing: int
    n_adjacent: int  # their outcomes differ by one step, which is as likely as a tie where rounding makes the ties
    chance: float  # that two rows with different labels tie

    @classmethod
    def within(cls, labels: Array, outcome: Array) -> Self:
        levels = np.unique(outcome, return_inverse=True)[1]
        codes = partitions.crossed(labels, levels)
        n_pairs = partitions.pairs_within(labels)
        n_tied = partitions.pairs_within(codes)
        cells, sizes = np.unique(labels * (partitions.count(levels) + 1) + levels, return_counts=True)
        n_adjacent = int(sizes[:-1] * sizes[1:] @ (np.diff(cells) == 1))
        n_other_pairs = len(labels) * (len(labels) - 1) // 2 - n_pairs
        chance = (partitions.pairs_within(levels) - n_tied) / n_other_pairs
        return cls(codes, n_tied, n_pairs - n_tied, n_adjacent, chance)

    @property
    def are_the_rule(self) -> bool:
        return self.n_differing <= NEARLY_NONE * (1 - self.chance) * (self.n_tied + self.n_differing)

    @property
    def exceed_chance(self) -> bool:
        return self.n_tied > FAR_MORE * max(self.n_adjacent, self.chance * (self.n_tied + self.n_differing))


def _named_labels(name: Hashable, table: Table) -> Any:
    in_columns = table.labels is not None and name in table.labels
    if name in table.index.names and not in_columns:
        return table.index.get_level_values(name)
    return table.column(name)


def _codes(labels: Any) -> Array:
    """From 0, and −1 for a label that is missing or empty."""
    labels = pd.Series(labels.to_flat_index() if isinstance(labels, pd.Index) else labels)
    return pd.factorize(labels.mask(labels.isin([""])))[0]


def _least_like_an_id(name: str) -> tuple[bool, str]:
    return not name.lower().endswith("id"), name
