"""Measurements that are read as text, because a word such as "<0.1" stands among them."""

from collections.abc import Collection

import numpy as np
import pandas as pd

from bayesfda.arrays import Array
from bayesfda.io.tables.ids import NAMES_IDS

_MOST_NUMBERED_LEVELS = 8


def words_in(column: pd.Series) -> pd.Series:
    return column[pd.to_numeric(column, errors="coerce").isna() & column.notna()]


def are_measured(numbers: Array, n_words: int) -> bool:
    """Whether the numbers among some words are measurements, unlike the doses in 1, 2, 5 and "control"."""
    numbers = numbers[np.isfinite(numbers)]
    return 0 < n_words <= len(numbers) and len(np.unique(numbers)) > _MOST_NUMBERED_LEVELS


def has_stray_words(column: pd.Series) -> bool:
    return are_measured(pd.to_numeric(column, errors="coerce").to_numpy(float), len(words_in(column)))


def numbers_again(kept: pd.DataFrame, whole: pd.DataFrame, as_text: Collection[str]) -> pd.DataFrame:
    """Measurements that were text only for a word in a row that has gone, such as "<0.1" or a signature."""
    texts = [label for label in kept.select_dtypes(exclude="number") if not NAMES_IDS.fullmatch(str(label))]
    had_words = [label for label in texts if label not in as_text and label in whole and has_stray_words(whole[label])]
    freed = [label for label in had_words if words_in(kept[label]).empty]
    return kept.astype(dict.fromkeys(freed, float)) if freed else kept
