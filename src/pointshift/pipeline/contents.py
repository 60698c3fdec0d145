"""Hashes of a user's own data, which counts by its content and not by its path."""

import hashlib
import json
from contextlib import suppress
from pathlib import Path

from pointshift.errors import PointshiftError
from pointshift.files import checksum, files_under, is_litter, write_text
from pointshift.pipeline.folders import WORK
from pointshift.progress import track

MEMORY = WORK / "checksums.json"


def content_hash(path: Path) -> str:
    """The SHA-256 of a file, or of a folder's names and files. Untouched files are not reread."""
    known: dict[str, list[object]] = {}
    with suppress(OSError, ValueError):
        known = json.loads(MEMORY.read_text())
    before, digests = dict(known), {}
    files = [each for each in files_under(path) if not is_litter(each.relative_to(path).as_posix())]
    for file in track(files, f"checksumming {path}", len(files)):
        try:
            status, key = file.stat(), str(file.absolute())
            stamp: list[object] = [status.st_size, status.st_mtime_ns, status.st_ctime_ns]
            if known.get(key, [])[:-1] != stamp:
                known[key] = [*stamp, checksum(file)]
        except OSError as error:
            raise PointshiftError(f"{file}: {error.strerror}. Mend or remove it.") from None
        digests[file.relative_to(path).as_posix()] = str(known[key][-1])
    if known != before:
        write_text(MEMORY, json.dumps(known))
    return digests.get(".") or hashlib.sha256(json.dumps(digests).encode()).hexdigest()
