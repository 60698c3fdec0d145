"""LAS and LAZ surveys, through the optional laspy."""

import io
import struct
from typing import Any

import numpy as np

from pointshift.formats import checks, surplus
from pointshift.geometry.shapes import Shape

_SHORTEST_HEADER = 227
_RECORD_HEADER = 54
_BATCH_BYTES = 2**25
_INSTALL = "needs laspy and lazrs to be read. Install them: pip install 'laspy[lazrs]'."


def read(data: bytes, name: str) -> Shape:
    try:
        import laspy
    except ImportError:
        raise checks.Unreadable(_INSTALL) from None
    _check_header(data)
    try:
        # The parallel back end allocates whatever a damaged chunk table asks for.
        backend = laspy.LazBackend.Lazrs
        with laspy.open(io.BytesIO(data), read_evlrs=False, laz_backend=backend) as reader:
            if reader.header.are_points_compressed and not backend.is_available():
                raise checks.Unreadable(_INSTALL)
            points, rest = _points(reader, data), _after_points(reader.header, data)
    except (checks.Unreadable, KeyboardInterrupt, SystemExit):
        raise
    except BaseException as error:  # A panic in lazrs is not an Exception.
        raise checks.damaged("is cut short or corrupt") from error
    surplus.bytes_left(rest, name)
    return Shape(points)


def _check_header(data: bytes) -> None:
    """laspy reads as many records as the header declares, however short the file is."""
    if not data.startswith(b"LASF") or len(data) < _SHORTEST_HEADER:
        raise checks.damaged("has no whole LAS header")
    start, records = struct.unpack_from("<II", data, 96)
    if not records * _RECORD_HEADER <= start <= len(data):
        raise checks.damaged("is cut short: its header declares more than it holds")


def _check_chunks(data: bytes, start: int, count: int) -> None:
    """lazrs ends the process if it cannot allocate the chunk table that a file declares."""
    (table,) = struct.unpack_from("<q", data, start)
    if table == -1:  # A writer that could not seek puts the table's place last.
        (table,) = struct.unpack_from("<q", data, len(data) - 8)
    if (
        not start < table <= len(data) - 8
        or struct.unpack_from("<I", data, table + 4)[0] > count + 1
    ):
        raise checks.cut_short(count, "points")


def _after_points(header: Any, data: bytes) -> bytes:
    """The bytes between the last point and the file's end, or its next declared part."""
    if header.are_points_compressed:  # The chunk table follows, and does not give its size.
        return b""
    end = header.offset_to_point_data + header.point_count * header.point_format.size
    parts = (header.start_of_first_evlr, header.start_of_waveform_data_packet_record, len(data))
    return data[end : min(start for start in parts if start >= end)]


def _points(reader: Any, data: bytes) -> np.ndarray:
    header = reader.header
    count, start, size = header.point_count, header.offset_to_point_data, header.point_format.size
    if not header.are_points_compressed and start + count * size > len(data):
        raise checks.cut_short(count, "points")
    checks.check_points(count)
    if header.are_points_compressed:
        _check_chunks(data, start, count)
    batches = reader.chunk_iterator(_BATCH_BYTES // size)
    points = np.concatenate([np.column_stack([each.x, each.y, each.z]) for each in batches])
    if len(points) != count:
        raise checks.cut_short(count, "points")
    return points
