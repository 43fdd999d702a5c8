"""Saved models, and what they take from a table."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, Self

import pandas as pd

from bayesfda.cli import specs, tables
from bayesfda.cli.commands import Reading
from bayesfda.cli.sources import Reader
from bayesfda.estimators.saving import load
from bayesfda.messages import listing


@dataclass(frozen=True)
class Saved:
    path: Path
    estimator: Any

    @classmethod
    def load(cls, path: Path, resample: bool) -> Self:
        if path.is_dir():
            raise ValueError(f"{str(path)!r} is a folder. Give the model first, as in {str(path / 'model.nc')!r}.")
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


class Arguments(NamedTuple):
    models: dict[str, Saved]
    files: list[Path]

    @classmethod
    def parted(cls, paths: Sequence[Path], resample: bool) -> Self:
        """The first is a model, and any other that ends in .nc. They go by their targets, or else by their paths."""
        first, *others = paths
        files = [path for path in others if path.suffix.lower() != ".nc"]
        if not files:
            raise ValueError("Give the curves to predict, or to update with, after the model, as in: model.nc new.csv")
        saved = [first, *(path for path in others if path.suffix.lower() == ".nc")]
        if repeated := [str(path) for kind in (saved, files) for path, count in Counter(kind).items() if count > 1]:
            raise ValueError(f"{listing(repeated)} is given more than once.")
        models = [Saved.load(path, resample) for path in saved]
        by_target = {model.target: model for model in models}
        by_path = {str(model.path.with_suffix("")): model for model in models}
        return cls(by_target if len(by_target) == len(models) else by_path, files)


def reader_for(models: Sequence[Saved], options: Reading, labelling: Sequence[str] = ()) -> Reader:
    """`labelling` are further columns that hold levels."""
    terms = [term for model in models for term in model.estimator._fitted.design.terms]
    claimed = [name for model in models for name in model.claimed]
    with_levels = [name for term in terms for name in term.text_columns]
    return Reader(options, [*claimed, *labelling], [*with_levels, *labelling])
