"""A progress bar for work that turns out to be long."""

import time
from collections.abc import Iterator, Sequence
from typing import Any, ClassVar, Self

PATIENCE = 1.0  # seconds before the bar appears


class Progress:
    """The bar goes to standard error, and only on a terminal or in a notebook. One shows at a time."""

    _showing: ClassVar[bool] = False

    def __init__(self, description: str, total: int) -> None:
        self._description = description
        self._total = total
        self._done = 0
        self._start = time.monotonic()
        self._bar: Any = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._bar:
            self._bar.stop()
            Progress._showing = False

    def advance(self, steps: int = 1) -> None:
        self._done += steps
        if self._bar is None and not Progress._showing and time.monotonic() - self._start > PATIENCE:
            from rich import console, progress

            screen = console.Console(stderr=True)
            hidden = not (screen.is_terminal or screen.is_jupyter)
            self._bar = progress.Progress(console=screen, transient=True, disable=hidden)
            Progress._showing = True
            self._bar.add_task(self._description, total=self._total if self._total > 1 else None)
            self._bar.start()
        if self._bar:
            self._bar.update(self._bar.task_ids[0], completed=self._done)


def tracked[Item](items: Sequence[Item], description: str) -> Iterator[Item]:
    """The items, with a bar."""
    with Progress(description, len(items)) as progress:
        for item in items:
            yield item
            progress.advance()
