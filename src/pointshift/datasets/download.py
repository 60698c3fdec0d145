"""Downloads that survive real hosts: mirrors, back-off, resume and checksums."""

import fcntl
import tarfile
import zipfile
from collections.abc import Sequence
from pathlib import Path

from pointshift.datasets.mirrors import Mirror
from pointshift.datasets.transfer import Failed, decode, fetch
from pointshift.errors import PointshiftError
from pointshift.files import checksum


def download(
    mirrors: Sequence[Mirror], target: Path, attempts: int = 6, timeout: float = 60, wait: float = 2
) -> None:
    """Fetch `target` from the first mirror that has it. An unfinished copy is resumed."""
    target.parent.mkdir(parents=True, exist_ok=True)
    with target.with_name(f"{target.name}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)  # Checkouts share the cache.
        if target.exists():
            return
        partials = [target.with_name(f"{target.name}.{n}.partial") for n in range(len(mirrors))]
        failures = []
        for mirror, partial in zip(mirrors, partials, strict=True):
            try:
                encoding = fetch(mirror.url, partial, attempts, timeout, wait)
                _check(partial, mirror, target.name, encoding)
            except Failed as failure:
                failures.append(f"  {mirror.url}: {failure}\n")
                continue
            partial.replace(target)
            for each in partials:
                each.unlink(missing_ok=True)
            return
    raise PointshiftError(
        f"{target.name}: every address failed.\n{''.join(failures)}"
        f"Download it by hand and put it at {target}, or set the source's `path` to your copy."
    )


def _check(partial: Path, mirror: Mirror, name: str, encoding: str) -> None:
    """Leave the promised file at `partial`, or nothing."""
    try:
        if encoding:
            # Some hosts call a stored .tar.gz encoded, and then what came is the file itself.
            provable = mirror.checksum or mirror.bytes or name.endswith((".gz", ".tgz"))
            if provable and not fault(partial, mirror, name):
                return
            decode(partial, encoding)
        if problem := fault(partial, mirror, name):
            raise Failed(problem)
    except Failed:
        partial.unlink()
        raise


def fault(path: Path, mirror: Mirror, name: str) -> str | None:
    """Why `path` is not the file `name` that the mirror promises, if it is not."""
    with path.open("rb") as file:
        start = file.read(512)
    if start.lstrip(b"\xef\xbb\xbf \t\r\n").lower().startswith((b"<!doctype", b"<html", b"<head")):
        return "an HTML page came in place of the file"
    if mirror.bytes and path.stat().st_size != mirror.bytes:
        return f"the file has {path.stat().st_size:,} bytes, not {mirror.bytes:,}"
    if mirror.checksum:
        algorithm, _, expected = mirror.checksum.partition(":")
        found = checksum(path, algorithm)
        return None if found == expected.lower() else f"its {algorithm} is {found}, not {expected}"
    if name.endswith((".zip", ".tar", ".tar.gz", ".tgz")):
        whole = zipfile.is_zipfile(path) or (len(start) == 512 and tarfile.is_tarfile(path))
        return None if whole else "the file is cut short, or not an archive"
    return None if start else "the file is empty"
