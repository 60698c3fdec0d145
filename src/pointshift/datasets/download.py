"""Downloads that survive real hosts: mirrors, back-off, resume and checksums."""

import fcntl
import tarfile
import time
import urllib.error
import urllib.request
import zipfile
from collections.abc import Sequence
from dataclasses import dataclass
from http.client import HTTPException
from pathlib import Path

from pointshift.errors import PointshiftError
from pointshift.files import checksum
from pointshift.progress import Progress, say

BUSY = (408, 429, 500, 502, 503, 504)
LONGEST_WAIT = 300


@dataclass(frozen=True)
class Mirror:
    url: str
    checksum: str | None = None  # "sha256:…" or "md5:…"
    bytes: int | None = None


class _Failed(Exception):
    """This address will not give the file."""


class _Interrupted(Exception):
    """This address may give the file if asked again."""

    def __init__(self, reason: object, wait: float = 0) -> None:
        super().__init__(reason)
        self.wait = wait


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
                _fetch(mirror, partial, attempts, timeout, wait)
                if problem := fault(partial, mirror, target.name):
                    partial.unlink()
                    raise _Failed(problem)
            except _Failed as failure:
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


def _fetch(mirror: Mirror, partial: Path, attempts: int, timeout: float, wait: float) -> None:
    partial.touch()
    failures, most = 0, partial.stat().st_size
    while True:
        try:
            return _request(mirror, partial, timeout)
        except _Interrupted as interruption:
            # A long download may drop many times; only attempts that gain nothing count.
            failures = 0 if partial.stat().st_size > most else failures + 1
            most = max(most, partial.stat().st_size)
            if failures >= attempts:
                raise _Failed(interruption) from None
            pause = min(max(interruption.wait, wait * 2**failures), LONGEST_WAIT)
            say(f"{mirror.url}: {interruption}; trying again in {pause:.0f} s")
            time.sleep(pause)


def _request(mirror: Mirror, partial: Path, timeout: float) -> None:
    have = partial.stat().st_size
    headers = {"User-Agent": "pointshift"} | ({"Range": f"bytes={have}-"} if have else {})
    try:
        reply = urllib.request.urlopen(
            urllib.request.Request(mirror.url, None, headers), None, timeout
        )
    except urllib.error.HTTPError as error:
        if error.code == 416:  # Nothing is left to send, and the checks will judge what we have.
            return
        if error.code not in BUSY:
            raise _Failed(f"HTTP {error.code}") from None
        after = error.headers.get("Retry-After", "")
        raise _Interrupted(f"HTTP {error.code}", int(after) if after.isdecimal() else 0) from None
    except (OSError, HTTPException) as error:
        reason = getattr(error, "reason", error)
        passing = isinstance(reason, TimeoutError | ConnectionResetError | HTTPException)
        raise (_Interrupted if passing or have else _Failed)(reason) from None

    if reply.status != 206:  # The server ignored Range, and starts again.
        have = 0
    elif not reply.headers.get("Content-Range", "").startswith(f"bytes {have}-"):
        partial.write_bytes(b"")
        raise _Interrupted("the server resumed at the wrong place")
    length = reply.headers.get("Content-Length", "")
    total = have + int(length) if length.isdecimal() else None
    progress = Progress(f"downloading {mirror.url}", total, have)
    with reply, partial.open("ab" if have else "wb") as file:
        while True:
            try:
                piece = reply.read1(1 << 20)
            except (OSError, HTTPException) as error:
                raise _Interrupted(error) from None
            if not piece:
                break
            file.write(piece)
            progress.advance(len(piece))
    if total and progress.done < total:
        raise _Interrupted("the connection dropped")
