"""A folder, a zip or a tar, read the same way."""

import shutil
import tarfile
import tempfile
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path, PurePosixPath
from typing import IO

from pointshift.errors import PointshiftError
from pointshift.files import files_under, is_litter
from pointshift.progress import track

_DAMAGE = (zipfile.BadZipFile, tarfile.TarError, EOFError, zlib.error, NotImplementedError)


class Archive:
    """Members are unpacked only on request, under names of ours, so none can land elsewhere."""

    def __init__(self, path: Path, scratch: Path, stack: ExitStack) -> None:
        self.path, self._scratch = path, scratch
        self._zip: zipfile.ZipFile | None = None
        self._tar: tarfile.TarFile | None = None
        self._on_disk: dict[str, Path] = {}
        if path.is_dir():
            self._on_disk = {each.relative_to(path).as_posix(): each for each in files_under(path)}
            stored = list(self._on_disk)
        elif zipfile.is_zipfile(path):
            self._zip = stack.enter_context(zipfile.ZipFile(path))
            stored = [each.filename for each in self._zip.infolist() if not each.is_dir()]
        else:
            self._tar = stack.enter_context(tarfile.open(path))  # noqa: SIM115
            stored = [each.name for each in track(self._tar, "listing", None) if each.isfile()]
        self._stored: dict[str, str] = {}
        for name in stored:
            member = PurePosixPath(name.replace("\\", "/"))
            if member.is_absolute() or ".." in member.parts:
                raise PointshiftError(
                    f"{path}: its member '{name}' points outside the archive. Get a sound copy."
                )
            if not is_litter(str(member)):
                self._stored[str(member)] = name
        self.names = sorted(self._stored)

    def named(self, pattern: str) -> list[str]:
        """The members whose path ends in a match of the glob `pattern`, in any letter case."""
        return [name for name in self.names if PurePosixPath(name.lower()).match(pattern.lower())]

    def expect(self, names: Iterable[str]) -> None:
        """Announce what will be read. A compressed tar is quick only from front to back."""
        if self._tar:
            wanted = set(names)
            in_order = [name for name in self._stored if name in wanted]
            for name in track(in_order, "unpacking", len(in_order)):
                self.file(name)

    def read(self, name: str) -> bytes:
        with self._open(name) as member:
            return member.read()

    def lines(self, name: str) -> list[str]:
        text = self.read(name).decode("utf-8-sig", "replace")
        return [line.strip() for line in text.splitlines() if line.strip()]

    def file(self, name: str) -> Path:
        """The member as a file on disk."""
        if name not in self._on_disk:
            target = self._scratch / str(len(self._on_disk))
            with self._open(name) as member, target.open("wb") as copy:
                shutil.copyfileobj(member, copy)
            self._on_disk[name] = target
        return self._on_disk[name]

    def _open(self, name: str) -> IO[bytes]:
        if name not in self._stored:
            raise PointshiftError(f"{self.path}: {name} is missing. Get a complete copy.")
        if name in self._on_disk:
            return self._on_disk[name].open("rb")
        if self._zip:
            return self._zip.open(self._stored[name])
        member = self._tar.extractfile(self._stored[name]) if self._tar else None
        assert member is not None
        return member


@contextmanager
def open_archive(path: Path, scratch: Path | None = None) -> Iterator[Archive]:
    """`scratch` is where members are unpacked, by default the system's temporary folder."""
    if not path.exists():
        raise PointshiftError(f"{path}: no such file or folder. Check the path.")
    with ExitStack() as stack:
        folder = stack.enter_context(tempfile.TemporaryDirectory(".partial", dir=scratch))
        try:
            yield Archive(path, Path(folder), stack)
        except _DAMAGE:
            raise PointshiftError(
                f"{path}: is not a folder, a zip or a tar, or is damaged. Get it again, or give "
                "the folder that holds the dataset."
            ) from None
