"""Several validations in one table: of several targets, and of several sets of rows."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import pandas as pd

from bayesfda.assessment.validation import Validation
from bayesfda.presentation.scores import TEST_NAMES, AnyValidation, key_figures


class Entry(NamedTuple):
    target: str
    set: str
    validation: AnyValidation

    @property
    def tests(self) -> pd.DataFrame | None:
        return self.validation.tests if isinstance(self.validation, Validation) else None


def summary_table(entries: Sequence[Entry]) -> pd.DataFrame:
    """Every figure in full, under the names that `validate` gives them."""
    return pd.DataFrame(map(_in_full, entries))


def overview(entries: Sequence[Entry]) -> pd.DataFrame:
    """The figures that fit on a screen, as text."""
    return pd.DataFrame(map(_in_brief, entries)).fillna("")


def residual_table(entries: Sequence[Entry]) -> pd.DataFrame:
    """Each row's prediction, led by its set and its id."""
    rows = pd.concat({entry.set: entry.validation.predictions for entry in entries})
    id_name = entries[0].validation.predictions.index.name or "id"
    return rows.rename_axis(["set", id_name]).reset_index(allow_duplicates=True)


def _in_full(entry: Entry) -> dict[str, Any]:
    validation = entry.validation
    row: dict[str, Any] = {"target": entry.target, "set": entry.set, "held_out": validation.held_out}
    row["n_rows"] = len(validation.predictions)
    if isinstance(validation, Validation):
        row["n_samples"] = validation.n_samples
    row |= validation.figures.to_dict()
    if (tests := entry.tests) is not None:
        for name, test in tests.drop(columns="value").iterrows():
            row |= test.add_prefix(f"{name}_").to_dict()
    return row


def _in_brief(entry: Entry) -> dict[str, str]:
    figures = key_figures(entry.validation)
    titles = {"SECV": "SEP", "95% coverage": "Coverage"}
    row = {"target": entry.target, "set": entry.set, "rows": f"{len(entry.validation.predictions):,}"}
    row |= {titles.get(name, name): text for name, text in figures.items() if name not in ("SEC", "Repeatability")}
    if (tests := entry.tests) is not None:
        failed = tests.index[~tests["passed"].fillna(True)]
        row["failed"] = ", ".join(TEST_NAMES[name] for name in failed) or "none"
    return row
