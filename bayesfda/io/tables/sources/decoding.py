"""Turn bytes into text."""

import unicodedata

import pandas as pd

from bayesfda.messages import warn
from bayesfda.options import Option

_ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252", "cp1251", "cp932", "gb18030")
_LETTERS_ALONE = bytes.maketrans(b"0123456789.,;\t\r\n", b" " * 16)  # digits only mislead the detector


def decode(content: bytes, encoding: str | None) -> tuple[str, str | None]:
    """The text, and its encoding if that is only a guess: Unicode shows itself, but the older encodings do not."""
    used = encoding or ("utf-8" if content.isascii() and b"\0" not in content else _detect(content))
    try:
        text = content.decode(used)
    except UnicodeError:
        raise ValueError(f"Its text is not in {used}. Name its encoding with {Option.ENCODING}NAME.") from None
    text = text.replace("\0", "").replace("\x1f", " ").strip("\x1a\ufeff")  # the padding and end marks of instruments
    if "\r" in text:
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    is_sure = encoding or used.lower().startswith("utf")
    return unicodedata.normalize("NFC", text), None if is_sure else used


def _detect(content: bytes) -> str:
    import chardet

    found = chardet.detect(content.translate(_LETTERS_ALONE), include_encodings=_ENCODINGS, max_bytes=len(content) + 1)
    if found["encoding"] is None:
        raise ValueError(f"It is neither text nor in a known format. If it is text, set {Option.ENCODING}NAME.")
    return found["encoding"]


def report_guess(table: pd.DataFrame, encoding: str) -> None:
    """Show a word that rests on the guess. Those in skipped details do not matter."""
    cells = table.select_dtypes(exclude="number").to_numpy().ravel()
    words = (word for word in (table.index.name, *table.columns, *table.index, *cells) if isinstance(word, str))
    if word := next((word for word in words if not word.isascii()), None):
        warn(
            f"The file does not state its encoding, and was read as {encoding}, which gives {word!r}. "
            f"Set {Option.ENCODING}{encoding!r} if that is right, or name another."
        )
