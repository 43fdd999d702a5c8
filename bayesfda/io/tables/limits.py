"""How large a table may be. Each limit is checked before the work that it bounds."""

MAX_FILE_BYTES = 500_000_000
MAX_UNPACKED_BYTES = 1_000_000_000  # of a zip archive, which a workbook is too
MAX_FILES = 100_000
MAX_LINES = 5_000_000
MAX_COLUMNS = 500_000
MAX_CELLS = 50_000_000


def refuse_above(limit: int, count: int, what: str) -> None:
    if count > limit:
        raise ValueError(f"It has {count:,} {what}; the limit is {limit:,}.")
