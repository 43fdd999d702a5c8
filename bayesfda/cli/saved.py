"""Saved models, and what they take from a table."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import pandas as pd

from bayesfda.cli import specs, tables
from bayesfda.cli.commands import Reading
from bayesfda.cli.sources import Reader
from bayesfda.estimators.saving import load


@dataclass(frozen=True)
class Saved:
    path: Path
    estimator: Any

    @classmethod
    def load(cls, path: Path, resample: bool) -> Self:
        estimator = load(path)
        return cls(path, estimator.with_resampling() if resample else estimator)

    @property
    def target(self) -> str:
        return self.estimator._fitted.observed.name

    @property
    def claimed(self) -> tuple[str, ...]:
        """The columns that its terms take by name."""
        return self.estimator._fitted.design.claimed

    def predictors(self, table: pd.DataFrame, targets: Sequence[str] = ()) -> pd.DataFrame:
        """Without its target and those others, since one that is labelled by a number could enter a curve."""
        labels = [label for target in {self.target, *targets} for label in (target, specs.value(target))]
        return table.drop(columns=[label for label in labels if label in table and label not in self.claimed])

    def outcome(self, table: pd.DataFrame, name: str | None = None) -> pd.Series:
        return tables.outcome(table, name or self.target, is_class=hasattr(self.estimator, "classes_"))


def reader_for(models: Sequence[Saved], options: Reading, labelling: Sequence[str] = ()) -> Reader:
    """`labelling` are further columns that hold levels."""
    terms = [term for model in models for term in model.estimator._fitted.design.terms]
    claimed = [name for model in models for name in model.claimed]
    with_levels = [name for term in terms for name in term.text_columns]
    return Reader(options, [*claimed, *labelling], [*with_levels, *labelling])
