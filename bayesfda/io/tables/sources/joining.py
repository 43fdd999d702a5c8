"""Read a table of references, and put its lab values before the spectra."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import pandas as pd

from bayesfda.io.tables.frame import Request, Samples
from bayesfda.io.tables.layout import Layout
from bayesfda.io.tables.references import by_id, by_position
from bayesfda.io.tables.sources.files import content_of, read_file
from bayesfda.io.tables.sources.members import stem_of
from bayesfda.io.tables.sources.paths import Location, has_ids_named, naming, no_ids, split_sheet
from bayesfda.io.tables.sources.typed import read_frame
from bayesfda.io.tables.stray_words import numbers_again
from bayesfda.messages import listing
from bayesfda.options import Option


def with_references(
    read: list[Samples], sources: Sequence[object], references: Location | pd.DataFrame, request: Request
) -> list[Samples]:
    """Every spectrum is kept. Ids are matched once, over all the sources."""
    own_name = read[0].table.index.name
    id = request.id or (own_name if isinstance(own_name, str) else None)
    with naming(references):
        lab = _read_references(references, replace(request, id=id, may_be_words=True))
        is_named = request.id is None or any(has_ids_named(each, request.id) for each in (lab, *read))
        if not is_named or (read[0].has_ids and not lab.has_ids):
            raise no_ids(lab, id)
    for samples, source in zip(read, sources, strict=True):
        with naming(source):
            if samples.has_ids != lab.has_ids:
                raise no_ids(samples, request.id)
    with naming(references):
        for samples in read:
            _refuse_shared_columns(lab, samples)
        ids = read[0].table.index.append([samples.table.index for samples in read[1:]])
        values = by_id(_without_suffixes(lab.table, ids), ids) if lab.has_ids else by_position(lab.table, len(ids))
        values = numbers_again(values, lab.table, request.as_text)
    joined = []
    for samples in read:
        own = values.iloc[: len(samples.table)].reset_index(drop=True)
        values = values.iloc[len(own) :]
        table = pd.concat([own, samples.table.reset_index(drop=True)], axis=1).set_axis(samples.table.index)
        joined.append(replace(samples, table=table, id_position=samples.id_position + own.shape[1]))
    return joined


def _read_references(references: Location | pd.DataFrame, request: Request) -> Samples:
    if isinstance(references, pd.DataFrame | pd.Series):
        return read_frame(pd.DataFrame(references), replace(request, layout=Layout(orientation="rows")))
    path, sheet = split_sheet(Path(references))
    layout = Layout(sheet=sheet, orientation="rows", encoding=request.layout.encoding)
    try:
        return read_file(path.name, content_of(path), replace(request, layout=layout))
    except ValueError as error:
        if any(str(option) in str(error) for option in (Option.HEADER, Option.DECIMAL)):
            raise ValueError(f"{error} As that option applies to the spectra alone, mend this file.") from None
        raise


def _refuse_shared_columns(lab: Samples, spectra: Samples) -> None:
    if shared := [label for label in lab.table.columns if label in spectra.table.columns]:
        advice = "Remove or rename it in one of them" + ("" if lab.has_ids else f", or name it as {Option.ID}")
        if any(isinstance(label, float) for label in shared):
            advice = "If the lab values are on another sheet, write the path as book.xlsx:NAME"
        raise ValueError(f"Both files have the column {listing(shared)}. {advice}.")


def _without_suffixes(lab: pd.DataFrame, ids: pd.Index) -> pd.DataFrame:
    """A lab sheet may list the files themselves, as s01.spc."""
    stems = lab.index.map(stem_of)
    return lab.set_axis(stems) if stems.isin(ids).any() and not lab.index.isin(ids).any() else lab
