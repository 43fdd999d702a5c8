"""How messages name the options: as Python spells them, unless another interface has given its own spellings."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from enum import Enum


class Option(Enum):
    """For use in an f-string."""

    IMPUTE = 'terms=[Curve(missing="impute")]'
    ABSENT = 'terms=[Curve(missing="absent")]'
    CURVE_PREFIXES = "terms=[Curve(prefix), ...]"
    CURVE_COLUMNS = "terms=[Curve(columns)]"
    RANGES = "ranges="
    ID = "`id`"
    SHEET = "sheet="
    ORIENTATION = "orientation="
    HEADER = "header="
    DECIMAL = "decimal="
    ENCODING = "encoding="
    CHANNEL = "channel="
    RESAMPLE = "the fit's with_resampling()"
    GROUPS = "groups="
    EXPOSURE = "exposure="
    REPLICATES = "replicates="
    NO_REPLICATES = "replicates=False"
    SMOOTHING = "smoothing="
    SURVEY = "weighting='survey'"
    FREQUENCY = "weighting='frequency'"
    ORDER = "pd.Categorical(y, categories, ordered=True)"
    RIDGE = "Ridge()"
    AUTO = "engine='auto'"
    EXACT = "engine='exact'"
    LAPLACE = "engine='laplace'"
    PYMC = 'engine="pymc"'

    def __str__(self) -> str:
        spellings = _spellings.get()
        return self.value if spellings is None else spellings[self]


_spellings: ContextVar[Mapping[Option, str] | None] = ContextVar("spellings", default=None)


@contextmanager
def spelt_as(spellings: Mapping[Option, str]) -> Iterator[None]:
    token = _spellings.set(spellings)
    try:
        yield
    finally:
        _spellings.reset(token)
