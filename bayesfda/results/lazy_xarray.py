"""xarray's names, imported when one is first used: fitting, loading and predicting need none of them.

A module that annotates with them must postpone its annotations.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from xarray import DataArray, Dataset, DataTree, concat

__all__ = ["DataArray", "DataTree", "Dataset", "concat"]


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(name)
    return getattr(import_module("xarray"), name)
