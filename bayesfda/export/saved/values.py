"""Options and labels as JSON, and back.

JSON's scalars and lists stand for themselves. Anything else is an object with one key, its tag: `{"date": [parts]}`
for a value, and `{"pspline": {options}}` for a model, step, term or family.
"""

from collections.abc import Callable
from dataclasses import dataclass, fields
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from bayesfda import families
from bayesfda.arrays import Array
from bayesfda.families.categorical import Categorical
from bayesfda.inputs import preprocessing
from bayesfda.inputs.row_labels import LABEL_BUILDERS, arrow_dtype_parts, index_parts, label_parts
from bayesfda.models.averaged import Averaged
from bayesfda.models.classical import Flat, PSpline, Ridge, Spline
from bayesfda.models.components import FPCR, FPLS, PCR, PLS
from bayesfda.models.flexible.model import Flexible
from bayesfda.models.sparse import Sparse
from bayesfda.results import lazy_xarray as xr
from bayesfda.terms.curve import Curve
from bayesfda.terms.group import Group
from bayesfda.terms.offset import Offset
from bayesfda.terms.smooth import Smooth

OPTION_CLASSES: dict[str, type] = {
    "averaged": Averaged,
    "flat": Flat,
    "ridge": Ridge,
    "spline": Spline,
    "pspline": PSpline,
    "pcr": PCR,
    "pls": PLS,
    "fpcr": FPCR,
    "fpls": FPLS,
    "sparse": Sparse,
    "flexible": Flexible,
    "snv": preprocessing.SNV,
    "msc": preprocessing.MSC,
    "savitzky_golay": preprocessing.SavitzkyGolay,
    "absorbance": preprocessing.Absorbance,
    "baseline": preprocessing.Baseline,
    "detrend": preprocessing.Detrend,
    "emsc": preprocessing.EMSC,
    "normalize": preprocessing.Normalize,
    "resample": preprocessing.Resample,
    "curve": Curve,
    "group": Group,
    "offset": Offset,
    "smooth": Smooth,
    "gaussian": families.Gaussian,
    "lognormal": families.LogNormal,
    "student_t": families.StudentT,
    "bernoulli": families.Bernoulli,
    "categorical": Categorical,
    "poisson": families.Poisson,
    "negative_binomial": families.NegativeBinomial,
    "binomial": families.Binomial,
    "gamma": families.Gamma,
    "beta": families.Beta,
    "ordinal": families.Ordinal,
    "proportional_hazards": families.ProportionalHazards,
}


@dataclass(frozen=True)
class Tagged:
    """A value that is already taken apart."""

    tag: str
    content: list[Any] | dict[str, Any]


def to_json(value: Any) -> Any:
    if isinstance(value, np.generic):
        value = float(value) if isinstance(value, np.floating) else value.item()
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, list):
        return [to_json(item) for item in value]
    tagged = _taken_apart(value)
    if isinstance(tagged.content, dict):
        return {tagged.tag: options_to_json(tagged.content)}
    return {tagged.tag: to_json(tagged.content)}


def from_json(stored: Any) -> Any:
    if isinstance(stored, list):
        return [from_json(item) for item in stored]
    if not isinstance(stored, dict):
        return stored
    ((tag, content),) = stored.items()
    if isinstance(content, dict):
        return OPTION_CLASSES[tag](**options_from_json(content))
    return VALUE_BUILDERS[tag](*from_json(content))


def options_to_json(options: dict[str, Any]) -> dict[str, Any]:
    return {name: to_json(value) for name, value in options.items()}


def options_from_json(stored: dict[str, Any]) -> dict[str, Any]:
    return {name: from_json(value) for name, value in stored.items()}


def tag_of(value: Any, classes: dict[str, type]) -> str:
    """A subclass has code of its own, which a file cannot hold."""
    for tag, cls in classes.items():
        if type(value) is cls:
            return tag
    raise not_savable(value)


def not_savable(value: Any) -> TypeError:
    return TypeError(f"Cannot save {type(value).__name__!r}: a file holds only data and bayesfda's own classes.")


def priors_as_text(priors: dict[str, Any] | None) -> dict[str, str] | None:
    """A PyMC distribution is code. The posterior has all that it needs of them, and a refit refuses text."""
    return priors and {name: each if isinstance(each, str) else _formula(each) for name, each in priors.items()}


def _formula(distribution: Any) -> str:
    from bayesfda.inference.hierarchy.distributions import described  # it imports PyMC

    return described(distribution)


def _taken_apart(value: Any) -> Tagged:
    if isinstance(value, Tagged):
        return value
    if parts := _value_parts(value):
        return Tagged(parts[0], list(parts[1:]))
    tag = tag_of(value, OPTION_CLASSES)
    if isinstance(value, families.Family):
        return Tagged(tag, {each.name: getattr(value, each.name) for each in fields(value)})
    return Tagged(tag, value.get_params(deep=False))


def _value_parts(value: Any) -> tuple[Any, ...] | None:
    """The tag of a builder, and the arguments from which it makes the value again."""
    match value:
        case tuple():
            return "tuple", *value
        case dict():
            return "dict", *map(list, value.items())
        case slice() | range():
            return "slice" if isinstance(value, slice) else "range", value.start, value.stop, value.step
        case np.ndarray():
            items = value.astype(np.int64) if value.dtype.kind in "mM" else value
            return "array", value.dtype.str, list(value.shape), items.ravel().tolist()
        case sparse.sparray():
            by_row = value.tocsr()
            return "sparse matrix", value.format, value.shape, by_row.data, by_row.indices, by_row.indptr
        case pd.Index():
            return index_parts(value)
        case pd.ArrowDtype():
            return arrow_dtype_parts(value)
        case pd.Series():
            return "series", value.to_numpy(), value.index, value.name
        case pd.DataFrame():
            return "frame", value.to_numpy(), value.index, value.columns
        case xr.DataArray():
            return _value_parts(value.to_series())
    return label_parts(value)


def sparse_matrix(layout: str, shape: tuple[int, int], *arrays: Array) -> sparse.sparray:
    """From the values, indices and starts of the layout "csr" or "csc"."""
    matrix = {"csr": sparse.csr_array, "csc": sparse.csc_array}[layout](arrays, shape)
    matrix.check_format()  # compiled code trusts the indices
    return matrix


VALUE_BUILDERS: dict[str, Callable[..., Any]] = LABEL_BUILDERS | {
    "tuple": lambda *items: items,
    "dict": lambda *pairs: dict(pairs),
    "slice": slice,
    "range": range,
    "array": lambda dtype, shape, items: np.fromiter(items, dtype).reshape(shape),
    "sparse matrix": lambda layout, shape, *arrays: sparse_matrix("csr", shape, *arrays).asformat(layout),
    "series": lambda values, index, name: pd.Series(values, index, name=name),
    "frame": pd.DataFrame,
}
