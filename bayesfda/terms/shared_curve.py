"""The error of rows that share one curve, as a random intercept for each distinct curve."""

from dataclasses import dataclass, replace
from hashlib import blake2b
from typing import Self

import numpy as np
import pandas as pd

from bayesfda.arrays import Array
from bayesfda.inputs.equation import Summand
from bayesfda.inputs.table import Table
from bayesfda.terms.curve import LearnedCurve
from bayesfda.terms.group import LearnedGroup

SHARED = "shared_"  # before the curve's name


@dataclass(frozen=True)
class LearnedSharedCurve(LearnedGroup):
    """Its levels are the training curves, numbered as they first appear.

    It is error, and predicts nothing: a row that is predicted has a new level, even if its curve is a training curve.
    Otherwise that curve's outcomes would come back as its prediction, and flatter any split of the rows.
    """

    is_error = True

    curve: LearnedCurve
    fingerprints: tuple[int, ...] = ()  # of the levels' values; only fitting needs them

    @classmethod
    def of(cls, curve: LearnedCurve, table: Table) -> Self:
        fingerprints = pd.unique(_fingerprints(curve, table)).tolist()
        return cls(SHARED + curve.reader.name, tuple(range(len(fingerprints))), curve, tuple(fingerprints))

    def read(self, table: Table) -> Array:
        return len(self.levels) + pd.factorize(_fingerprints(self.curve, table))[0]

    def read_training(self, table: Table) -> Array:
        return pd.Index(self.fingerprints).get_indexer(pd.Index(_fingerprints(self.curve, table)))

    def equation(self, beta: Array, table: Table | None) -> Summand:
        return Summand({}, beta[-1])

    def resampling(self) -> Self:
        return replace(self, curve=self.curve.resampling())

    def summary(self) -> str:
        return (
            f"rows with different outcomes share {len(self.levels):,} distinct curves, so each curve has a random "
            "intercept. The error that its rows share is then no evidence for ω, and they are held out together."
        )

    @property
    def text_columns(self) -> tuple[str, ...]:
        return ()


def _fingerprints(curve: LearnedCurve, table: Table) -> Array:
    """Of the values as observed, since the last digits of preprocessing may depend on the other rows."""
    observed = curve.reader.read(table, curve.claimed).observed
    canonical = np.ascontiguousarray(np.where(np.isnan(observed), np.inf, observed + 0.0), "<f8")  # −0.0 is 0.0
    return np.frombuffer(b"".join(blake2b(row.data, digest_size=8).digest() for row in canonical), "<i8")
