"""Write files so that a failure leaves the old ones as they were, and so that who may read them does not change."""

import os
import shutil
import sys
from collections.abc import Buffer, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory
from uuid import uuid4

UNFINISHED = ".unfinished-"
OWNER_ONLY = 0o600
AS_THE_FOLDER_ALLOWS = 0o666  # what open() asks for, before the umask or the folder's default ACL


def write_files(contents: Mapping[Path, Buffer]) -> None:
    """Write each file beside its target, and put them in place once all are complete. Links are followed."""
    with ExitStack() as cleanup:
        moves = {}
        for path, content in contents.items():
            target = path.resolve()
            _check_target(target)
            draft = target.with_name(UNFINISHED + uuid4().hex)
            cleanup.callback(draft.unlink, missing_ok=True)
            try:
                _write_draft(draft, content, target)
            except OSError as error:  # it names the draft, or nothing
                raise OSError(error.errno, error.strerror, str(path)) from None
            moves[draft] = target
        for draft, target in moves.items():
            draft.replace(target)


@contextmanager
def staged(folder: Path) -> Iterator[Path]:
    """An empty folder to write in. Its files go into `folder` once all of them are complete."""
    _check_folder(folder)
    with TemporaryDirectory(dir=folder, prefix=UNFINISHED) as scratch:
        yield Path(scratch)
        # A moved file would keep the permissions that it inherited from this private folder, so each is written anew.
        files = [file for file in Path(scratch).rglob("*") if file.is_file()]
        contents = {folder / file.relative_to(scratch): file.read_bytes() for file in files}
    for target in contents:
        target.parent.mkdir(parents=True, exist_ok=True)
    write_files(contents)


@contextmanager
def replacing(path: str | PathLike[str]) -> Iterator[Path]:
    """A path to write to, which becomes `path` once it is complete."""
    target = Path(path).resolve()
    with staged(target.parent) as scratch:
        yield scratch / target.name


def _check_folder(folder: Path) -> None:
    if not folder.is_dir():
        raise FileNotFoundError(f"There is no folder {str(folder)!r} to write in.")


def _check_target(target: Path) -> None:
    _check_folder(target.parent)
    if target.is_dir():
        raise IsADirectoryError(f"Cannot write {str(target)!r}: it is a folder.")
    if target.exists() and not target.is_file():
        raise OSError(f"Cannot write {str(target)!r}: it is a device or a pipe, not a file.")


def _write_draft(draft: Path, content: Buffer, target: Path) -> None:
    """The draft of a private file is never open to others, even for a moment."""
    replaces = target.exists()
    mode = OWNER_ONLY if replaces else AS_THE_FOLDER_ALLOWS
    with open(draft, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
        if replaces:
            _copy_permissions(target, draft)
        file.write(content)
        file.flush()
        os.fsync(file.fileno())


def _copy_permissions(old: Path, new: Path) -> None:
    """The mode and, as far as the system lets this user set them, the owner, the group and the ACL."""
    if sys.platform != "win32":
        with suppress(OSError):
            os.chown(new, -1, old.stat().st_gid)  # any member of the group may
            os.chown(new, old.stat().st_uid, -1)  # only an administrator may
    if sys.platform == "linux":
        with suppress(OSError):
            os.removexattr(new, "system.posix_acl_access")  # inherited from the folder; the old file may have none
    with suppress(PermissionError):  # a file system without modes, such as FAT, refuses
        shutil.copystat(old, new)  # it copies the times too, which writing then renews
