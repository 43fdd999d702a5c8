"""Inner loops are compiled once, and the result is kept on disk."""

from collections.abc import Callable
from typing import Any


def kept_on_disk(compiler: Callable[..., Any]) -> Callable[[Callable[..., Any]], Any]:
    """Numba refuses `cache=True` where it has no folder to write in. The function is then compiled in each process."""

    def decorate(function: Callable[..., Any]) -> Any:
        try:
            return compiler(cache=True)(function)
        except RuntimeError:
            return compiler(cache=False)(function)

    return decorate
