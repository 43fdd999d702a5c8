"""A term is a block of features with a prior. Users list `Term`s, and fitting turns each into a `LearnedTerm`."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator

from bayesfda.arrays import Array, Matrix
from bayesfda.inputs.equation import Summand
from bayesfda.inputs.table import Table
from bayesfda.messages import listing
from bayesfda.models.base import Model, Prior
from bayesfda.models.smoothing import Smoothing
from bayesfda.models.term_data import TermData

type Values = Any  # one term's numbers for some rows; indexing them picks rows


class Context(NamedTuple):
    """The estimator's options for its terms, and the columns that terms have claimed by name."""

    model: Model | None
    grid: Any
    quadrature: str
    claimed: tuple[str, ...] = ()


class Labels(NamedTuple):
    """What ArviZ and PyMC call a term's effect, its dimension, and each place along that."""

    variable: str
    dimension: str
    places: Sequence[Any] | Array


@dataclass(frozen=True)
class LearnedTerm(ABC):
    """What fitting learned about one term. A new one gives its `size`, `read` and `prior`."""

    adjusts: ClassVar[bool] = False  # it is unpenalized, and is taken out before any components are chosen
    takes_smoothing: ClassVar[bool] = False  # a numeric `smoothing` fixes its λ
    has_levels: ClassVar[bool] = False  # its effects are drawn from a population, one for each of its `level_codes`
    is_error: ClassVar[bool] = False  # its effects are part of the noise, so no prediction uses those of training
    is_of_one_level: ClassVar[bool] = False  # it is one of several, each for the rows of one level of a column
    sort_rank: ClassVar[int] = 1  # terms are sorted by this and then by `order`, and never as they were listed

    name: str
    columns: slice = field(default_factory=lambda: slice(0), kw_only=True)  # its part of θ, which the design sets

    @property
    @abstractmethod
    def size(self) -> int:
        """The number of its features."""

    @abstractmethod
    def read(self, table: Table) -> Values:
        """Unless `write_features` is overridden, the features themselves, of shape (rows, size)."""

    @abstractmethod
    def prior(self, data: TermData, smoothing: Smoothing) -> Prior:
        """On its coefficients β."""

    @property
    def order(self) -> tuple[str, int]:
        """The name of the `Term` that it came from, and its place among those that did."""
        return self.name, 0

    @property
    def description(self) -> str:
        """What messages call its model."""
        return f"the term {self.name!r}"

    def summary(self) -> str:
        """A line about how it reads its columns, if the summary needs one."""
        return ""

    def checked_read(self, table: Table) -> Values:
        """Features that a term gives directly are checked here, once for all such terms."""
        values = self.read(table)
        if type(self).write_features is not LearnedTerm.write_features:
            return values
        features = np.asarray(values, dtype=float)
        if features.shape != (len(table), self.size):
            raise ValueError(
                f"The term {self.name!r} gave features of shape {features.shape}, not {len(table), self.size}."
            )
        if (bad := ~np.isfinite(features).all(axis=1)).any():
            raise ValueError(f"The term {self.name!r} is missing or infinite in rows {listing(table.index[bad])}.")
        return features

    def read_training(self, table: Table) -> Values:
        """Of some of the training rows, which a term that `is_error` tells from new ones."""
        return self.checked_read(table)

    def write_features(self, values: Values, out: Array) -> None:
        """Into zeros of shape (rows, size)."""
        out[:] = values

    def predictor(self, values: Values, beta: Array) -> Array:
        """features · β."""
        return values @ beta

    def offset(self, values: Values) -> Array | float:
        """What it adds to each row's η whatever β is."""
        return 0.0

    def signature(self, values: Values) -> Array:
        """A matrix whose rows are equal where the features and the offset are."""
        return values

    @property
    def grouping(self) -> str:
        """If it has levels, their name, which an intercept and a slope share."""
        return self.name

    @property
    def n_eliminable(self) -> int:
        """How many levels it has that could be solved one by one."""
        return 0

    def as_eliminated(self) -> Self:
        """The same term, with any such levels solved that way."""
        return self

    def level_codes(self, values: Values) -> Array:
        """If it has levels, a number for each row's. Rows that share one are held out together."""
        return np.arange(len(values))

    def is_new_level(self, values: Values) -> Array:
        """Which rows have a level that training lacked, and so an effect from the population."""
        return np.zeros(len(values), dtype=bool)

    def loadings(self, values: Values) -> Array:
        """If it has levels, what each row multiplies its level's effect by."""
        return np.ones(len(values))

    def times_squared_loading(self, number: float) -> str:
        """As a formula."""
        return repr(number)

    @property
    def has_uncertain_inputs(self) -> bool:
        """Whether it has an `input_variance`."""
        return False

    def input_variance(self, values: Values, drawn_beta: Callable[[], Array]) -> Array | float:
        """What each row's part of η gains in variance because its inputs are uncertain."""
        return 0.0

    def kept(self, values: Values) -> Values:
        """A copy of what later questions need of the training rows, beside their features."""
        return None

    def labels(self, is_only_curve: bool) -> Labels:
        places = [f"{self.name}[{index}]" for index in range(self.size)]
        return Labels(suffixed("effect", self.name), suffixed("feature", self.name), places)

    def effect(self, beta: Any) -> Any:
        """The values that `labels` names, for β along the last axis. It serves NumPy and PyMC alike."""
        return beta

    def equation(self, beta: Array, table: Table | None) -> Summand:
        """Its part of η, in terms of the columns of this table or else those of training."""
        raise ValueError(f"There is no equation, since the features of the term {self.name!r} are code of its own.")

    def resampling(self) -> Self:
        """The same term, but one that takes its curve on any grid."""
        return self

    def error_rows(self) -> Matrix:
        """Functions of β whose squared errors sum to the term's integrated squared error."""
        return sparse.eye_array(self.size, format="csr")

    @property
    def text_columns(self) -> tuple[str, ...]:
        """The columns of a file that hold its levels, and so must be read as they were written."""
        return ()

    def used_columns(self) -> Array:
        """The places of the training columns that it takes without claiming them by name."""
        return np.empty(0, dtype=int)


class Learned(NamedTuple):
    term: LearnedTerm
    values: Values  # of the training rows


class Term(BaseEstimator, ABC):
    """A term of the model, as users list it. A new one stores its options, among them a `column`, and gives `learn`."""

    column: str

    @property
    def term_name(self) -> str:
        """What results call it, and the `name` of what `learn` returns. No two terms may share one."""
        return self.column

    @property
    def claimed_columns(self) -> tuple[str, ...]:
        """Those that it takes by name, which no curve may then take."""
        return (self.column,)

    @property
    def clustering_column(self) -> str | None:
        """The column, if any, whose levels are held out whole and may mark replicates."""
        return None

    @property
    def accepts_nan(self) -> bool:
        return False

    @abstractmethod
    def learn(self, table: Table, context: Context) -> LearnedTerm:
        """From the training rows. `table.column(name)` gives one of their columns as a Series."""

    def resampling(self) -> Self:
        """The same options, but with `Resample()` among the steps of any curve."""
        return self

    def learn_and_read(self, table: Table, context: Context) -> Learned:
        term = self.learn(table, context)
        return Learned(term, term.checked_read(table))


def suffixed(base: str, name: str) -> str:
    """A variable's name, which netCDF can store."""
    return f"{base}_{name.replace('/', '_')}"
