"""From the files and the reader's flags to tables."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from bayesfda.cli import specs, tables
from bayesfda.cli.commands import Reading, Samples
from bayesfda.cli.exclusions import Kept, exclude
from bayesfda.cli.tables import Source
from bayesfda.io.tables.layout import Layout
from bayesfda.io.tables.sources.paths import split_sheet
from bayesfda.io.tables.stray_words import numbers_again


@dataclass(frozen=True)
class Reader:
    options: Reading
    wanted: Collection[str]  # the columns that the command takes by name
    as_text: Collection[str]  # those that hold levels

    def read(self, sources: Sequence[Source], references: Path | None) -> list[pd.DataFrame]:
        """A table for each source. They share the one sheet of lab values."""
        options = self.options
        layout = Layout(
            sheet=options.sheets or None,
            orientation=options.orientation,
            header=int(options.header) if options.header and options.header.isdecimal() else options.header,
            decimal=options.decimal,
            encoding=options.encoding,
            channel=options.channel,
        )
        return tables.read_each(sources, references, options.id, self.wanted, self.as_text, layout)


def read_samples(files: list[Path], options: Samples, reader: Reader, needed_in_test: Collection[str]) -> Kept:
    """The table and any test set, less what is excluded. A test set that lacks lab values shares the references."""
    if options.test_references and not options.test:
        raise ValueError("--test-references needs --test.")
    source = _as_one(files)
    test = None
    if options.test:
        (test,) = reader.read([_as_one(options.test)], options.test_references)
    is_complete = test is None or all(has_column(test, name) for name in needed_in_test)
    if options.test and options.references and not options.test_references and not is_complete:
        table, test = reader.read([source, _as_one(options.test)], options.references)
    else:
        (table,) = reader.read([source], options.references)
    kept = exclude(table, test, options)
    return kept._replace(
        table=numbers_again(kept.table, table, reader.as_text),
        test=None if test is None else numbers_again(kept.test, test, reader.as_text),
    )


def has_column(table: pd.DataFrame, name: str) -> bool:
    return name in table.columns or specs.value(name) in table.columns


def replicates_in(table: pd.DataFrame, name: str | None, needed: bool = True) -> pd.Series | bool | None:
    """What --replicates means for this table."""
    if name == specs.NONE:
        return False
    if name is None or not (needed or has_column(table, name)):
        return None
    return table[tables.label(table, name)]


def described(files: Sequence[Path]) -> str:
    return files[0].name if len(files) == 1 else f"{len(files):,} files"


def paths_read(options: Samples) -> list[Path | None]:
    return [*options.files, *(options.test or ()), options.references, options.test_references]


def refuse_to_replace(read: Sequence[Path | None], written: Sequence[Path]) -> None:
    """Nor may anything be written in a folder of spectra, where the next run would take it for one."""
    inputs = {split_sheet(path)[0].resolve(): path for path in filter(None, read)}
    for path in written:
        if path.resolve() in inputs and not path.is_dir():
            raise ValueError(f"That would overwrite {str(path)!r}, which this command reads. Write elsewhere.")
        for folder in (path.resolve(), *path.resolve().parents):
            if folder in inputs:
                raise ValueError(f"That would write among the spectra in {str(inputs[folder])!r}. Write elsewhere.")


def _as_one(files: list[Path]) -> Source:
    return files[0] if len(files) == 1 else files
