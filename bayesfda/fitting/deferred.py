"""A part of a fit that is worked out when it is first needed."""

from collections.abc import Callable
from typing import Any


class Deferred[Value]:
    """`make` may hold the training data, so it is dropped once it has run, and is run rather than pickled."""

    def __init__(self, make: Callable[[], Value]) -> None:
        self._make: Callable[[], Value] | None = make
        self._value: Value

    def get(self) -> Value:
        if make := self._make:
            self._value = make()
            self._make = None
        return self._value

    def __getstate__(self) -> dict[str, Any]:
        return {"_make": None, "_value": self.get()}
