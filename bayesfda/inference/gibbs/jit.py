"""How inner loops are compiled: once, with the result kept on disk, and free to run in several threads."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numba


def kept_on_disk(compiler: Callable[..., Any]) -> Callable[[Callable[..., Any]], Any]:
    """Numba refuses `cache=True` where it has no folder to write in. The function is then compiled in each process."""

    def decorate(function: Callable[..., Any]) -> Any:
        try:
            return compiler(cache=True)(function)
        except RuntimeError:
            return compiler(cache=False)(function)

    return decorate


compiled = kept_on_disk(
    partial(numba.njit, nogil=True, fastmath={"reassoc", "contract", "nsz", "arcp"}, error_model="numpy")
)
