"""Write files so that a failure leaves the old ones as they were."""

from collections.abc import Iterator
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory


@contextmanager
def staged(folder: Path) -> Iterator[Path]:
    """An empty folder to write in. Its files move into `folder` once all of them are complete."""
    if not folder.is_dir():
        raise FileNotFoundError(f"There is no folder {str(folder)!r} to write in.")
    with TemporaryDirectory(dir=folder, prefix=".unfinished-") as scratch:
        yield Path(scratch)
        moves = {file: folder / file.relative_to(scratch) for file in Path(scratch).rglob("*") if file.is_file()}
        for target in moves.values():
            if target.is_dir():
                raise IsADirectoryError(f"Cannot write {str(target)!r}: it is a folder.")
            target.parent.mkdir(parents=True, exist_ok=True)
        for file, target in moves.items():
            file.replace(target)


@contextmanager
def replacing(path: str | PathLike[str]) -> Iterator[Path]:
    """A path to write to, which becomes `path` once it is complete."""
    target = Path(path).resolve()
    with staged(target.parent) as scratch:
        yield scratch / target.name
