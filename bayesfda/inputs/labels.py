"""Read grid positions from column labels such as 900, "900", "wl900", "900 nm", "2020-01-31" or "06:30"."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Hashable, Iterable
from contextlib import suppress
from datetime import date, datetime, time, timedelta
from math import copysign, isfinite
from numbers import Real
from typing import NamedTuple

# What a column of sample ids is called, for `fullmatch`.
ID_NAME = re.compile(
    r"#? ?((sample|spectrum|specimen|file)[ _.-]?(id|name|no\.?|nr\.?|number|code|#)?|samples|id|name)", re.IGNORECASE
)
# What the grid of a spectrum is called, likewise.
AXIS_NAME = re.compile(
    r"\W*((wave[ _-]?(length|number)|wellen|longueur d.onde|raman.?shift|x[ _-]?axis)\D*(cm\W*1\W*|1/cm\W*)?|"
    r"(rel\W*)?(wave|wvl|wl|wn|lambda|λ|nm|[µμu]m|cm\W*1|1/cm|m/z|ppm)[\W_]*(nm|cm\W*1)?\W*|cm⁻¹\W*)",
    re.IGNORECASE | re.DOTALL,
)
_NUMBER = r"\d+(?:[.,]\d+)?(?:[eE][-+]?\d+)?"
_UNIT = r"\W*(?:cm\W*1|1/cm)\W*|\D*"
_LABEL = re.compile(rf"(?P<prefix>.*?)(?P<minus>-?)(?P<number>{_NUMBER})(?P<unit>{_UNIT})", re.DOTALL)
_DATE = re.compile(r"(?P<prefix>\D*)(?P<date>\d{4}-\d\d-\d\d(?:[ t][\d:]+)?)")
_CLOCK = re.compile(
    r"(?P<prefix>\D*)(?:(?P<days>\d+) days?,? )?(?P<hours>\d+):(?P<minutes>\d\d)(?::(?P<seconds>\d\d(?:\.\d+)?))?"
)
_THOUSANDS = re.compile(r"(?<![\d.,])[1-9]\d?,\d{3}(?!\d)")
_SPELLINGS = {
    "cm-1": r"cm1|1cm|percm|(inverse|reciprocal)(cm|centimet(er|re)s?)|wavenumbers?",
    "nm": r"nanomet(er|re)s?",
    "um": r"μm|microns?|micromet(er|re)s?",
    "s": r"secs?|seconds?",
    "min": r"mins|minutes?",
    "h": r"hrs?|hours?",
    "d": r"days?",
}


class GridLabel(NamedTuple):
    """A label split into its position and the text around it, which is lower-cased and stripped."""

    position: float
    prefix: str
    unit: str


def parse_label(label: Hashable) -> GridLabel | None:
    """The parts of a label, or None if it holds no position. Dates are days since 1970, and times are hours."""
    match label:
        case str():
            return _parse_text(label.strip().lower())
        case float() | Real() if not isinstance(label, bool) and isfinite(label):
            return GridLabel(float(label), "", "")
        case datetime():
            return GridLabel((label.replace(tzinfo=None) - datetime(1970, 1, 1)) / timedelta(days=1), "", "date")
        case date():
            return parse_label(datetime.combine(label, time()))
        case time():
            return parse_label(label.replace(tzinfo=None).isoformat())
        case timedelta():
            return GridLabel(label / timedelta(hours=1), "", "time")
        case (*levels, last) if parsed := parse_label(last):
            return parsed._replace(prefix=" ".join([*map(str, levels), parsed.prefix]).strip().lower())
    return None


def written_unit(label: Hashable) -> str:
    """The unit after a label's number, in the user's own letters: "MHz" of "60 (MHz)". Dates and times have none."""
    if isinstance(label, tuple):
        return written_unit(label[-1])
    if not isinstance(label, str) or not (parsed := parse_label(label)) or not parsed.unit:
        return ""
    ending = label.strip()[-len(parsed.unit) :]
    if ending.lower() != parsed.unit:
        return ""
    unit = ending.lstrip("_ ")
    return unit[1:-1].strip() if unit[:1] + unit[-1:] in ("()", "[]") else unit


class Axis(NamedTuple):
    """Either part may be empty."""

    name: str
    unit: str


def split_axis_name(text: str) -> Axis:
    """From "wavelength (nm)" or "Raman shift [cm-1]"."""
    written = re.fullmatch(r"(.*?)\s*[(\[](.+)[)\]]", text)
    return Axis(written[1], written[2]) if written else Axis(text, "")


def same_unit(one: str, other: str) -> bool:
    """Whether two spellings, such as "cm-1" and "1/cm", name one unit."""
    return _usual_spelling(one) == _usual_spelling(other)


def _usual_spelling(unit: str) -> str:
    letters = re.sub(r"[\W_]", "", unicodedata.normalize("NFKC", unit).lower())
    return next((usual for usual, others in _SPELLINGS.items() if re.fullmatch(others, letters)), letters)


def _parse_text(text: str) -> GridLabel | None:
    if match := _DATE.fullmatch(text):
        with suppress(ValueError):
            parsed = parse_label(datetime.fromisoformat(match["date"]))
            return parsed and parsed._replace(prefix=match["prefix"].strip())
    if match := _CLOCK.fullmatch(text):
        whole_hours = 24 * int(match["days"] or 0) + int(match["hours"])
        hours = whole_hours + int(match["minutes"]) / 60 + float(match["seconds"] or 0) / 3600
        return GridLabel(hours, match["prefix"].strip(), "time")
    if match := _LABEL.fullmatch(text):
        position = float(match["number"].replace(",", "."))
        return GridLabel(-position if match["minus"] else position, match["prefix"].strip(), match["unit"].strip())
    return None


def label_families(labels: Iterable[Hashable]) -> list[dict[int, float]]:
    """Group labels that differ only in their number. Each family maps column index to position; largest first."""
    labels = list(labels)
    families: dict[tuple[str, str], dict[int, float]] = defaultdict(dict)
    for index, label in enumerate(labels):
        if parsed := parse_label(label):
            families[parsed.prefix, parsed.unit][index] = parsed.position
    for (prefix, _), family in families.items():
        if prefix and all(copysign(1, position) < 0 for position in family.values()):  # "wl-900" has no sign
            family.update({index: -position for index, position in family.items()})
        grouped = {index for index in family if isinstance(text := labels[index], str) and _THOUSANDS.search(text)}
        if grouped and min((family[index] for index in family.keys() - grouped), default=0) >= 100:  # "998", "1,000"
            family.update({index: round(1000 * family[index]) for index in grouped})
    return sorted(families.values(), key=len, reverse=True)
