"""JCAMP-DX files. The library decodes one record's points, so the records are split apart and checked here."""

import re
from contextlib import redirect_stdout
from io import StringIO

import pandas as pd

from bayesfda.io.tables.frame import Samples
from bayesfda.io.tables.limits import MAX_CELLS, refuse_above
from bayesfda.io.tables.sources.channels import ALL, choose_channel
from bayesfda.io.tables.sources.instruments import library, parsing, spectra
from bayesfda.io.tables.sources.stacking import stack
from bayesfda.messages import listing, warn

type Record = dict[str, str]  # by label, in capitals and without the signs that the standard ignores

_FIELD = re.compile(r"^[ \t]*##([^=\n]*)=", re.MULTILINE)
_SCALES = ("FIRSTX", "LASTX", "NPOINTS", "XFACTOR", "YFACTOR")
_FORMS = {"XYDATA": ("(X++(Y..Y))", "(XY..XY)"), "XYPOINTS": ("(XY..XY)",)}
_CONCENTRATION = re.compile(r"(?m)^[ \t]*\(?\s*(?!N, ?C\b)(?P<name><.*?>|[^,(\s][^,\n]*)\s*,(?P<value>[^,)\n]*)")
_COUNTS = "STUVWXYZs"  # 1 to 9
_REPEAT = re.compile(rf"([@%A-Ra-r]\d{{0,20}})([{_COUNTS}]\d*)")
_VALUE_AFTER_DIFFERENCE = re.compile(
    r"[%J-Rj-r]\d*(?:[S-Zs]\d*)?(?: *[@A-Ia-i+-]| +\d)"
)  # which the library gets wrong


def is_jcamp(text: str) -> bool:
    start = text[:5000].upper()
    return "##TITLE" in start and bool(re.search(r"^\s*##\s*(JCAMP|XY ?DATA|XY ?POINTS)", start, re.MULTILINE))


def read_jcamp(text: str, channel: str | None) -> Samples:
    """Each record is a row, with its title as id and its concentrations as lab values."""
    records = _spectra_among(_records(text))
    units = [record.get("YUNITS", "") for record in records]
    chosen = range(len(records)) if channel == ALL else choose_channel(units, channel)
    titles = [" ".join(records[place]["TITLE"].split()) for place in chosen]
    tables = []
    for place, title in zip(chosen, titles, strict=True):
        try:
            tables.append(_points(records[place]))
        except ValueError as error:
            raise ValueError(f"In record {place + 1}, {title!r}: {error}") from None
    table = stack(tables, titles)
    lab = pd.DataFrame([_concentrations(records[place]) for place in chosen])
    if not lab.empty:
        table = pd.concat([lab, table], axis=1)
    if len(titles) == 1 or len(set(titles)) > 1:  # one title throughout names the file, and no sample
        table.index = pd.Index(titles)
    return Samples(table, channel=units[chosen[0]] or None)


def _records(text: str) -> list[Record]:
    pieces = _FIELD.split(re.sub(r"\$\$.*", "", text))
    records: list[Record] = [{}]
    for written, value in zip(pieces[1::2], pieces[2::2], strict=True):
        label = re.sub(r"[-/_\s]", "", written).upper()
        if label == "TITLE":
            records.append({})
        elif label in _FORMS and _FORMS.keys() & records[-1].keys():
            raise ValueError(f"The record {records[-1].get('TITLE')!r} has two tables of points.")
        records[-1][label] = value.strip()
    return records[1:]


def _spectra_among(records: list[Record]) -> list[Record]:
    if any("NTUPLES" in record for record in records):
        raise ValueError("It is a JCAMP-DX file of NTUPLES, which cannot be read. Export it as XYDATA, or as text.")
    declared = sum(int(record["BLOCKS"]) for record in records if record.get("BLOCKS", "").isdecimal())
    if declared > len(records):  # some programs count the link block too
        raise ValueError(f"It declares {declared} blocks, but holds {len(records) - 1}. It may be cut short.")
    found = [record for record in records if _FORMS.keys() & record.keys()]
    if not found:
        raise ValueError("It is a JCAMP-DX file with no spectrum: it has neither XYDATA nor XYPOINTS.")
    if "END" not in records[-1]:
        warn("The last record has no ##END, so the file may be cut short.")
    others = [record["TITLE"] for record in records if not {*_FORMS, "BLOCKS"} & record.keys()]
    if others:
        warn(f"Skipped the records that hold no spectrum, such as tables of peaks: {listing(others)}.")
    return found


def _points(record: Record) -> pd.DataFrame:
    jcamp = library("jcamp", "JCAMP-DX")
    label = next(label for label in _FORMS if label in record)
    form, _, points = record[label].partition("\n")
    form = "".join(form.split())
    if form not in _FORMS[label] or _VALUE_AFTER_DIFFERENCE.search(points):
        raise ValueError(f"Its {label} are in a form or a mixed compression that cannot be read. Export it as text.")
    with parsing("JCAMP-DX"):
        declared = int(float(record["NPOINTS"])) if "NPOINTS" in record else None
    refuse_above(MAX_CELLS, declared or 0, "points")
    if re.search("[@%A-DF-Za-df-s]", points):  # compressed, so that "1068E81" is a position and a value
        points = re.sub(r"(?m)^( *[-+]?[\d.]+)(?=[Ee])", r"\1 ", points)
    scales = [f"##{scale}={record[scale]}" for scale in _SCALES if record.get(scale)]
    with parsing("JCAMP-DX"), redirect_stdout(StringIO()) as printed:
        read = jcamp.read([*scales, f"##{label}={form}", *_without_repeats(points, declared or 0).splitlines()])
    if declared not in (None, len(read["y"])):
        raise ValueError(f"It declares {declared:,} points, but holds {len(read['y']):,}.")
    if "Y-Check failed" in printed.getvalue():
        raise ValueError("Its compressed values fail their own check, so it is damaged.")
    return spectra(read["x"], read["y"])


def _without_repeats(points: str, n_points: int) -> str:
    """Write repeats out, as "JU" for "JJJ". The library counts only to nine, and repeats only differences."""
    repeats = _REPEAT.findall(points)
    counts = [int(f"{_COUNTS.index(count[0]) + 1}{count[1:]}") for _, count in repeats]
    if sum(counts) - len(counts) > n_points:
        raise ValueError("it repeats more values than it declares")
    remaining = iter(counts)
    return _REPEAT.sub(lambda repeat: repeat[1] * next(remaining), points)


def _concentrations(record: Record) -> dict[str, float]:
    values = {}
    for entry in _CONCENTRATION.finditer(record.get("CONCENTRATIONS", "")):
        name = entry["name"].removeprefix("<").removesuffix(">").strip()
        values[name] = float(pd.to_numeric(entry["value"].strip(), errors="coerce"))
        if pd.isna(values[name]) and re.search(r"\d", entry["value"]):
            warn(f"{name!r} of {record['TITLE']!r} is {entry['value']!r}, which is not a number, so it is left empty.")
    return values
