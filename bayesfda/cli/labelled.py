"""Rows with their lab values."""

from dataclasses import dataclass
from typing import Any

import pandas as pd

from bayesfda.inputs.follow_up import FollowUp


@dataclass(frozen=True)
class Labelled:
    """Rows with the lab values of one target."""

    X: pd.DataFrame
    y: Any  # a Series, or for survival a `FollowUp`
    exposure: Any = None  # or a binomial's trials
    replicates: pd.Series | bool | None = None

    @property
    def values(self) -> pd.Series:
        return self.y.times if isinstance(self.y, FollowUp) else self.y
