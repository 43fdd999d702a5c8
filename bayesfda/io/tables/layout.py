"""What the user says of a file, which overrules what the reader would find out."""

import codecs
from collections.abc import Sequence
from dataclasses import dataclass

from bayesfda.options import Option


@dataclass(frozen=True, kw_only=True)
class Layout:
    """The options of `read_table`, which describes them. None leaves the matter to the reader."""

    sheet: str | Sequence[str] | None = None
    orientation: str | None = None
    header: int | str | None = None
    decimal: str | None = None
    encoding: str | None = None
    channel: str | None = None

    def __post_init__(self) -> None:
        if not all(isinstance(name, str) for name in self.sheets):
            raise ValueError(f"{Option.SHEET}{self.sheet!r} is not a sheet's name, or a list of names.")
        if self.orientation not in (None, "rows", "columns"):
            raise ValueError(f"{Option.ORIENTATION}{self.orientation!r} is neither 'rows' nor 'columns'.")
        is_line = type(self.header) is int and self.header > 0
        if not is_line and self.header not in (None, "none"):
            raise ValueError(f"{Option.HEADER}{self.header!r} is neither a line's number, counted from 1, nor 'none'.")
        if self.decimal not in (None, ".", ","):
            raise ValueError(f"{Option.DECIMAL}{self.decimal!r} is neither '.' nor ','.")
        try:
            codecs.lookup(self.encoding or "utf-8")
        except LookupError:
            raise ValueError(f"{Option.ENCODING}{self.encoding!r} is unknown. Give one such as 'cp1252'.") from None

    @property
    def sheets(self) -> list[str]:
        if self.sheet is None:
            return []
        return list(self.sheet) if isinstance(self.sheet, list | tuple) else [self.sheet]  # type: ignore[list-item]
