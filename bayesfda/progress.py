"""A progress bar for loops that turn out to be long."""

import time
from collections.abc import Iterator, Sequence

PATIENCE = 1.0  # seconds before the bar appears


def tracked[Item](items: Sequence[Item], description: str) -> Iterator[Item]:
    """The items. The bar goes to standard error, and only on a terminal or in a notebook."""
    start = time.monotonic()
    for done, item in enumerate(items):
        if time.monotonic() - start > PATIENCE:
            yield from _with_bar(items, done, description)
            return
        yield item


def _with_bar[Item](items: Sequence[Item], done: int, description: str) -> Iterator[Item]:
    from rich.console import Console
    from rich.progress import track

    console = Console(stderr=True)
    hidden = not (console.is_terminal or console.is_jupyter)
    yield from track(items[done:], description, len(items), done, console=console, transient=True, disable=hidden)
