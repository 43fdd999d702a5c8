"""What the user sees: results on standard output; warnings, errors and progress on standard error."""

import re
import sys
import warnings
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import typer

from bayesfda.options import Option, spelt_as

if TYPE_CHECKING:
    import pandas as pd

FLAGS = {
    Option.IMPUTE: "--impute",
    Option.ABSENT: "--absent",
    Option.CURVE_PREFIXES: "--curve PREFIX",
    Option.CURVE_COLUMNS: "--curve FIRST:LAST",
    Option.RANGES: "--range",
    Option.ID: "--id",
    Option.SHEET: "--sheet ",
    Option.ORIENTATION: "--orientation ",
    Option.HEADER: "--header ",
    Option.DECIMAL: "--decimal ",
    Option.ENCODING: "--encoding ",
    Option.CHANNEL: "--channel ",
    Option.RESAMPLE: "--preprocess resample",
    Option.GROUPS: "--hold-out",
    Option.EXPOSURE: "--exposure",
    Option.REPLICATES: "--replicates",
    Option.NO_REPLICATES: "--replicates none",
    Option.SMOOTHING: "--smoothing ",
    Option.SURVEY: "--weighting survey",
    Option.FREQUENCY: "--weighting frequency",
    Option.ORDER: "--order LOWEST,...,HIGHEST",
    Option.RIDGE: "--model ridge",
    Option.AUTO: "--engine auto",
    Option.EXACT: "--engine exact",
    Option.LAPLACE: "--engine laplace",
    Option.PYMC: "--engine pymc",
}
FLAGS_FOR_SAVED = FLAGS | {
    Option.RESAMPLE: "--resample",
    Option.IMPUTE: "a model fitted with --impute",
    Option.ABSENT: "a model fitted with --absent",
}
WIDTH_IN_A_FILE = 200
_CONTROL = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]")


@contextmanager
def reporting(flags: Mapping[Option, str] = FLAGS) -> Iterator[list[str]]:
    """Show each warning once as a plain line, and a mistake as one line with exit status 1. Yields the warnings."""
    warned: list[str] = []

    def show(message: Warning | str, *_: Any, **__: Any) -> None:
        warned.append(line := _one_line(str(message)))
        if warned.count(line) == 1:
            print(f"Warning: {line}", file=sys.stderr)

    with warnings.catch_warnings(), spelt_as(flags):
        warnings.simplefilter("always", UserWarning)
        warnings.showwarning = show
        try:
            yield warned
        except BrokenPipeError:
            raise  # the reader has seen enough, and Typer leaves quietly
        except (ValueError, OSError, ImportError) as error:  # the last names an extra to install
            message = re.sub(r"^\[\w+ \d+\] ", "", str(error))  # an OSError starts with its number
            print(f"Error: {_one_line(message)}", file=sys.stderr)
            raise typer.Exit(1) from None


@contextmanager
def naming(subject: str | None) -> Iterator[None]:
    """Say which file or model a complaint is about."""
    try:
        yield
    except ValueError as error:
        if subject is None:
            raise
        raise ValueError(f"{subject}: {error}") from None


def say(text: str = "") -> None:
    print(_printable(text))


def say_each(paragraphs: Iterable[str]) -> None:
    for paragraph in paragraphs:
        say(f"{paragraph}\n")


def show_table(table: "pd.DataFrame") -> None:
    """A table of text, with the first column on the left and the rest on the right."""
    from rich import box
    from rich.console import Console
    from rich.table import Table

    shown = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for place, name in enumerate(table.columns):
        shown.add_column(_printable(name), justify="right" if place else "left", overflow="fold")
    for row in table.itertuples(index=False):
        shown.add_row(*map(_printable, row))
    width = None if sys.stdout.isatty() else WIDTH_IN_A_FILE
    Console(markup=False, emoji=False, highlight=False, width=width).print(shown)


def _one_line(message: str) -> str:
    return _printable(" ".join(message.split()))


def _printable(text: str) -> str:
    """A file's labels must not be able to steer the terminal."""
    return _CONTROL.sub("�", text)
