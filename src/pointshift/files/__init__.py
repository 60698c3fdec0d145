"""Writing files so that a reader never meets half of one."""

import errno
import hashlib
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import charset_normalizer

from pointshift.errors import PointshiftError

_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


@contextmanager
def atomic(target: str | Path) -> Iterator[Path]:
    """Yield a path beside `target`, for a file or a folder, and rename it once it is whole."""
    target = Path(target)
    partial = target.with_name(f"{target.name}.{os.getpid()}.partial")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        yield partial
        if partial.is_dir():
            remove(target)
        elif target.is_dir():
            raise PointshiftError(f"{target}: is a folder. Name a file.")
        else:
            with partial.open("rb") as written:  # Or a power cut could leave it empty.
                os.fsync(written.fileno())
        partial.replace(target)
    except Exception as error:
        if _out_of_room(error):
            raise PointshiftError(
                f"{target}: no space left to write it. Free some space (`pointshift prune` "
                "removes unused outputs) and start again; finished work is kept."
            ) from error
        raise
    finally:
        remove(partial)


def _out_of_room(error: BaseException | None) -> bool:
    # HDF5 and safetensors keep the system's reason only in their message.
    while error is not None:
        if any(os.strerror(code) in str(error) for code in _NO_ROOM):
            return True
        error = error.__context__
    return False


def decoded(data: bytes) -> str:
    encodings = ["utf_8", "utf_16", "cp1252", "latin_1"]
    return str(charset_normalizer.from_bytes(data, threshold=1e9, cp_isolation=encodings).best())


def write_text(target: str | Path, text: str) -> None:
    with atomic(target) as partial:
        partial.write_text(text, encoding="utf-8", newline="")


def link(source: Path, target: Path) -> None:
    """Give a file, or each file of a folder, a second name. Across file systems it is a copy."""

    def one(old: str | Path, new: str | Path) -> None:
        try:
            os.link(Path(old).resolve(), new)
        except OSError:
            shutil.copyfile(old, new)

    with atomic(target) as partial:
        if source.is_dir():
            shutil.copytree(source, partial, copy_function=one)
        else:
            one(source, partial)


def remove(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    elif path.is_symlink() or path.exists():
        path.unlink()


def checksum(path: Path, algorithm: str = "sha256") -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, algorithm).hexdigest()


def files_under(path: Path) -> list[Path]:
    """`path` if it is a file, or else every file below it, in a fixed order.

    A pipe, a device or a loop of links would never end. Each is refused, or skipped if litter.
    """
    found = []
    pending: list[tuple[Path, tuple[Path, ...]]] = [(path, ())]  # With the real folders above.
    while pending:
        here, above = pending.pop()
        problem = None
        if here.is_file() or not here.exists():  # Whoever opens a missing file reports it.
            found.append(here)
        elif not here.is_dir():
            problem = "is a pipe or a device, not a regular file. Remove it, or save it to a file"
        elif here.is_symlink() and any(each.is_relative_to(here.resolve()) for each in above):
            problem = "is a link to a folder that holds it, which makes a loop. Remove the link"
        else:
            inside = (*above, here.resolve())
            try:
                pending += [(each, inside) for each in here.iterdir()]
            except OSError as error:
                problem = f"cannot be listed ({error.strerror}). Check its permissions"
        if problem and not is_litter(here.relative_to(path).as_posix()):
            raise PointshiftError(f"{here}: {problem}.")
    return sorted(found)


def is_litter(relative: str) -> bool:
    """Whether a path is one that file managers, archivers and file systems leave behind."""
    named = ("__macosx", "thumbs.db", "desktop.ini", "lost+found", "@eadir", "$recycle.bin")
    return any(
        (part.startswith(".") and part not in (".", "..")) or part.lower() in named
        for part in relative.split("/")
    )
