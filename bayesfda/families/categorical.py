"""One of several unordered classes."""

from dataclasses import dataclass, field
from typing import Any, NoReturn

import numpy as np
import pandas as pd

from bayesfda.arrays import Array
from bayesfda.families.base import Family
from bayesfda.families.discrete import class_codes
from bayesfda.families.likelihood import Parameters
from bayesfda.inputs.table import Table


@dataclass(frozen=True)
class Categorical(Family):
    """The outcome of a discriminant analysis: a class's place among `classes`. Each class has its own predictor."""

    name = "categorical"
    link = "identity"
    has_sigma = False
    integer_valued = True
    classes: Array = field(default_factory=lambda: np.arange(2), compare=False)

    def in_scipy(self, predictor: Array, parameters: Parameters) -> NoReturn:
        raise ValueError("A discriminant has no distribution of the class given one linear predictor.")

    def in_pymc(self, pm: Any, predictor: Any, parameters: Parameters) -> NoReturn:
        self.in_scipy(predictor, parameters)

    def encode(self, y: Any, table: Table) -> Array:
        return class_codes(self.classes, y, table)

    def check(self, outcome: Array, index: pd.Index) -> None:
        """`encode` gives nothing but the classes' places."""

    def outcome_remark(self) -> str:
        return f"{len(self.classes)} classes"

    @property
    def predictor_label(self) -> str:
        return "score"
