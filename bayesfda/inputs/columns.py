"""Which columns of a table form a curve, and finding them again in new data."""

from collections.abc import Collection, Hashable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from bayesfda.arrays import Array
from bayesfda.inputs.labels import label_families, parse_label, same_unit, written_unit
from bayesfda.inputs.misfits import refuse_damaged_labels, strays
from bayesfda.inputs.rounding import match_positions
from bayesfda.inputs.table import Table
from bayesfda.messages import listing, warn
from bayesfda.options import Option

type Selector = str | Sequence[Hashable] | None

RIVAL_SHARE = 1 / 3  # a second family of labels this large is a second curve, not a few lab values


class LabelFamily(NamedTuple):
    """Columns whose labels differ only in their number."""

    columns: Array
    positions: Array
    prefix: str

    def only(self, kept: Array) -> "LabelFamily":
        return LabelFamily(self.columns[kept], self.positions[kept], self.prefix)


@dataclass(frozen=True)
class Columns:
    """The columns that formed a curve in training."""

    indices: Array
    table_width: int
    positions: Array | None  # read from the labels
    prefix: str
    names: tuple[Hashable, ...] | None  # set where columns are known by name alone
    by_prefix: bool
    unit: str = ""  # of the labels, as the user wrote it
    axis: str = ""  # a DataArray's name for t
    labels: pd.Index | None = None  # as the table had them

    @classmethod
    def select(cls, table: Table, selector: Selector, taken: Collection[Hashable] = ()) -> Self:
        """Choose by prefix, by list, or else the grid-labelled columns. Those `taken` belong to other terms."""
        family = None
        if isinstance(selector, str):
            family = _prefixed(table, selector, taken)
            refuse_damaged_labels(table, family.columns, family.positions, taken)
            indices = family.columns
        elif selector is not None:
            indices = _listed(table, selector)
            found = _families(None if table.labels is None else table.labels[indices])
            family = found[0] if found and len(found[0].columns) == len(indices) else None
        elif family := _main_family(table, taken):
            family = _without_strays(table, family)
            refuse_damaged_labels(table, family.columns, family.positions, taken)
            indices = family.columns
            if table.width - len(taken) - len(indices) >= max(10, 0.9 * len(indices)):
                warn(
                    f"Only {len(indices)} of X's {table.width} columns form the curve: "
                    f"{listing(table.names(indices))}. Confirm or change that with {Option.CURVE_COLUMNS}."
                )
        else:
            indices = np.arange(table.width) if table.labels is None else np.flatnonzero(~table.labels.isin(taken))
        if len(indices) == 0:
            raise ValueError("No column of X is left to form the curve.")
        by_name = table.labels is not None and not isinstance(selector, str) and (selector is not None or not family)
        return cls(
            indices,
            table.width,
            family.positions if family else None,
            family.prefix if family else "",
            tuple(table.names(indices)) if by_name else None,
            isinstance(selector, str),
            _unit(table, indices) if family else "",
            table.axis,
            None if table.labels is None else table.labels[indices],
        )

    @property
    def written(self) -> list[Hashable]:
        """What the training table called them. A file of format 1 kept only what the labels meant."""
        if self.labels is not None:
            return self.labels.tolist()
        if self.names is not None:
            return list(self.names)
        if self.positions is None:
            return self.indices.tolist()
        return [f"{self.prefix}{t:.12g}" if self.prefix else t for t in self.positions.tolist()]

    def find(
        self, table: Table, taken: Collection[Hashable] = (), any_grid: bool = False
    ) -> tuple[Array, Array | None]:
        """The curve's columns in new data, with their positions unless they already stand in the training order."""
        if table.index.name == self.axis and table.axis not in ("", self.axis):
            raise ValueError(
                f"The model was fitted on curves along {self.axis!r}, which is X's first dimension. "
                f"Put it last with X.transpose(..., {self.axis!r})."
            )
        self._refuse_other_unit(table.unit)
        labels = table.labels
        if labels is not None and not (isinstance(labels, pd.RangeIndex) and labels.start == 0 and labels.step == 1):
            if self.names is not None:
                return self._by_name(table, self.names, taken, any_grid)
            family = _prefixed(table, self.prefix, taken) if self.by_prefix else _main_family(table, taken, self.prefix)
            if family and self.prefix and family.prefix not in ("", self.prefix):
                raise ValueError(f"The model was fitted on columns {self.prefix!r}…, but X has {family.prefix!r}….")
            if family:
                family = self._as_in_training(table, family, taken)
                return family.columns, family.positions
            if self.positions is not None:
                raise ValueError(f"X has no grid-labelled columns; the model's grid is {listing(self.positions)}.")
        if table.width == self.table_width:
            return self.indices, None
        if table.width == len(self.indices) and not self.by_prefix and not taken:
            return np.arange(table.width), None
        raise ValueError(
            f"X has {table.width} features, but bayesfda is expecting {self.table_width} features as input: "
            "one row a curve, on the grid of the fit."
        )

    def _by_name(
        self, table: Table, names: tuple[Hashable, ...], taken: Collection[Hashable], any_grid: bool
    ) -> tuple[Array, Array | None]:
        """Names that give t also find the columns whose labels give the same t, or any t if the curve is resampled."""
        assert table.labels is not None
        if self.positions is None or (table.labels.get_indexer_for(list(names)) >= 0).all():
            return _listed(table, names), None
        families = [each for each in _free_families(table, taken) if each.prefix == self.prefix]
        if not families:
            return _listed(table, names), None
        family = families[0]
        self._refuse_other_unit(_unit(table, family.columns))
        found = match_positions(self.positions, family.positions)
        if (found >= 0).all():
            return family.columns[found], None
        if any_grid:
            return family.columns, family.positions
        lacking = listing(name for name, place in zip(names, found, strict=True) if place < 0)
        raise ValueError(f"X lacks the curve's columns {lacking}. To take other grids, use {Option.RESAMPLE}.")

    def _as_in_training(self, table: Table, family: LabelFamily, taken: Collection[Hashable]) -> LabelFamily:
        """Check the labels of new data, and pass over strays if the rest is the grid of the fit."""
        self._refuse_other_unit(_unit(table, family.columns))
        if self.positions is None or np.array_equal(family.positions, self.positions):
            return family
        found = match_positions(self.positions, family.positions)
        if (found < 0).any():
            refuse_damaged_labels(table, family.columns, family.positions, taken)
            return family
        is_known = np.isin(np.arange(len(family.columns)), found)
        return family.only(is_known | ~strays(family.positions))

    def _refuse_other_unit(self, unit: str) -> None:
        if self.unit and unit and not same_unit(self.unit, unit):
            raise ValueError(f"The model was fitted on a grid in {self.unit!r}, but X's is in {unit!r}.")


def _without_strays(table: Table, family: LabelFamily) -> LabelFamily:
    """A data frame may hold lab values under a label such as 2024. Every column of a DataArray is a point."""
    if not isinstance(table.data, pd.DataFrame) or not (stray := strays(family.positions)).any():
        return family
    rest = family.only(~stray)
    warn(
        f"Left {listing(table.names(family.columns[stray]))} out of the curve, as no part of the grid from "
        f"{rest.positions.min():g} to {rest.positions.max():g}. To choose the columns, use {Option.CURVE_COLUMNS}."
    )
    return rest


def _unit(table: Table, columns: Array) -> str:
    return written_unit(table.names(columns[:1])[0]) or table.unit


def _families(labels: pd.Index | None) -> list[LabelFamily]:
    if labels is None:
        return []
    if labels.dtype.kind in "iuf" and not labels.hasnans:
        return [LabelFamily(np.arange(len(labels)), labels.to_numpy(float), "")]
    return _parsed_families(tuple(labels.tolist()))


@lru_cache(maxsize=8)
def _parsed_families(labels: tuple[Hashable, ...]) -> list[LabelFamily]:
    return [
        LabelFamily(np.array(list(family)), np.array(list(family.values())), parsed.prefix)
        for family in label_families(labels)
        if (parsed := parse_label(labels[next(iter(family))]))
    ]


def _free_families(table: Table, taken: Collection[Hashable]) -> list[LabelFamily]:
    families = _families(table.labels)
    if not taken or table.labels is None:
        return families
    free = ~table.labels.isin(taken)
    return [family.only(free[family.columns]) for family in families if free[family.columns].any()]


def _main_family(table: Table, taken: Collection[Hashable], prefer: str = "") -> LabelFamily | None:
    families = [family for family in _free_families(table, taken) if len(family.columns) >= min(2, table.width)]
    families = [family for family in families if prefer and family.prefix == prefer] or families
    if len(families) > 1 and len(families[1].columns) >= RIVAL_SHARE * len(families[0].columns):
        first, second = (listing(table.names(family.columns), 2) for family in families[:2])
        raise ValueError(
            f"X seems to hold more than one curve: {first}; and {second}. Say which with {Option.CURVE_PREFIXES}."
        )
    return families[0] if families else None


def _prefixed(table: Table, prefix: str, taken: Collection[Hashable]) -> LabelFamily:
    families = _free_families(table, taken)
    wanted = prefix.strip().lower()
    for family in families:
        if family.prefix == wanted:
            return family
    for family in families:
        if family.prefix.rstrip("_.") == wanted.rstrip("-"):
            return family
    known = f" Its prefixes are {listing(family.prefix for family in families)}." if families else ""
    raise ValueError(f"X has no columns labelled {prefix!r} followed by a grid position.{known}")


def _listed(table: Table, wanted: Sequence[Hashable]) -> Array:
    labels = pd.RangeIndex(table.width) if table.labels is None else table.labels
    indices, absent = labels.get_indexer_non_unique(list(wanted))
    if len(absent):
        raise ValueError(f"X lacks the curve's columns {listing(list(wanted)[i] for i in absent)}.")
    if len(indices) > len(set(wanted)):
        names = labels[indices]
        raise ValueError(f"The curve has repeated columns: {listing(names[names.duplicated()].unique())}.")
    return indices
