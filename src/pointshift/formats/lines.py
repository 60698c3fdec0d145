"""The lines of a text file in any usual encoding, and rows of numbers from them."""

import codecs
import io
from collections.abc import Iterator, Sequence
from itertools import islice

import numpy as np

from pointshift.formats.checks import cut_short, damaged, excerpt

BATCH = 50_000  # Lines held as strings at once, which bounds the memory that a big file takes.

_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),  # Before UTF-16, whose mark it starts with.
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)


def lines_of(data: bytes, start: int = 0) -> Iterator[str]:
    """The lines from byte `start` on, whatever their endings."""
    stream = io.BytesIO(data)
    stream.seek(start)
    # Numbers are ASCII in every 8-bit encoding, so the bytes that get replaced are only labels.
    return io.TextIOWrapper(stream, _encoding(data[:200]), errors="replace")


def _encoding(head: bytes) -> str:
    for mark, encoding in _MARKS:
        if head.startswith(mark):
            return encoding
    if head[1::2].count(0) > len(head) // 3:
        return "utf-16-le"
    if head[0::2].count(0) > len(head) // 3:
        return "utf-16-be"
    return "utf-8-sig"


def statements(data: bytes, start: int = 0) -> Iterator[str]:
    """The lines that hold more than space and a # comment."""
    for line in lines_of(data, start):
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


def row_type(columns: Sequence[int], width: int) -> np.dtype:
    """A row for `np.loadtxt`, which then counts every field but converts only `columns`."""
    return np.dtype([(str(at), "f8" if at in columns else "U1") for at in range(width)])


def coordinates(rows: list[str], columns: Sequence[int], width: int | None = None) -> np.ndarray:
    """(len(rows), 3) floats from rows of words, each `width` long if that is given."""
    try:
        if width is None:
            return np.loadtxt(rows, usecols=columns, comments=None, ndmin=2)
        if len(rows[0].split()) == width:
            table = np.loadtxt(rows, row_type(columns, width), comments=None, ndmin=1)
            return np.column_stack([table[str(at)] for at in columns])
    except ValueError:
        pass
    return np.array([_point(row, columns, width) for row in rows])


def _point(row: str, columns: Sequence[int], width: int | None) -> list[float]:
    words = row.split()
    if width is not None and len(words) != width:
        raise damaged(f"the row {excerpt(row)} has {len(words)} values, and should have {width}")
    try:
        # Exporters that follow the system's locale write decimal commas.
        return [float(words[at].replace(",", ".")) for at in columns]
    except (ValueError, IndexError):
        raise damaged(f"the row {excerpt(row)} does not give x, y and z as numbers") from None


def header_of(data: bytes, last: str) -> tuple[list[list[str]], int]:
    """The words of each line up to the one that starts with `last`, and where the body starts."""
    head = data[: 2**20]
    end = len(codecs.BOM_UTF8) if head.startswith(codecs.BOM_UTF8) else 0
    lines = head[end:].splitlines(keepends=True)
    header = []
    for line in lines:
        end += len(line)
        if words := line.decode("ascii", "replace").split():
            header.append(words)
            if words[0].lower() == last.lower():
                return header, end
    raise damaged(f"its header has no '{last}' line, so it is cut short or in another format")


def eight_bit(data: bytes) -> bytes:
    """`data` as UTF-8, if an editor has saved it in a wider encoding."""
    encoding = _encoding(data[:40])
    return data if encoding == "utf-8-sig" else data.decode(encoding, "replace").encode()
