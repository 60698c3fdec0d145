"""The lines of a text file in any usual encoding."""

import io
import json
import re
from collections.abc import Iterator
from itertools import islice

from pointshift.formats.checks import cut_short, damaged

BATCH = 50_000  # Lines held as strings at once, which bounds the memory that a big file takes.
_MAX_HEADER = 2**20


def lines_of(data: bytes) -> Iterator[str]:
    """The lines of `data`, whatever their endings."""
    # This tells the UTFs apart by rule, where statistics misjudge a table of digits. Numbers are
    # ASCII in every 8-bit encoding, so the bytes that get replaced are only labels.
    return io.TextIOWrapper(io.BytesIO(data), json.detect_encoding(data), errors="replace")


def statements(lines: Iterator[str]) -> Iterator[str]:
    """The lines that hold more than space and a # comment."""
    for line in lines:
        if bare := line.partition("#")[0].strip("\n\t \0\x1a").strip():
            yield bare


def batches(lines: Iterator[str]) -> Iterator[list[str]]:
    while batch := list(islice(lines, BATCH)):
        yield batch


def take(lines: Iterator[str], count: int, what: str) -> Iterator[list[str]]:
    """Exactly `count` lines, in batches."""
    for done in range(0, count, BATCH):
        wanted = min(BATCH, count - done)
        batch = list(islice(lines, wanted))
        if len(batch) < wanted:
            raise cut_short(count, what)
        yield batch


def header_of(lines: Iterator[str], last: str) -> list[list[str]]:
    """The words of each line up to the one that starts with `last`. `lines` goes on from there."""
    header, size = [], 0
    for line in lines:
        if (size := size + len(line)) > _MAX_HEADER:
            break
        if words := line.split():
            header.append(words)
            if words[0].lower() == last.lower():
                return header
    raise damaged(f"its header has no '{last}' line, so it is cut short or in another format")


def body_of(data: bytes, last: str) -> int:
    """Where a binary body starts: after the header's line that starts with `last`."""
    line = rb"(?:^|[\r\n])[ \t]*%b(?:[ \t][^\r\n]*)?(?:\r\n?|\n|\Z)" % last.encode()
    if found := re.search(line, data[:_MAX_HEADER], re.IGNORECASE):
        return found.end()
    raise damaged("is binary, but has been saved as text")
