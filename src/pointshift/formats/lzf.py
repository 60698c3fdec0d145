"""LZF, the compression in PCD files."""

from collections.abc import Callable
from functools import cache

from pointshift.formats.checks import damaged

MAX_RATIO = 88  # Three bytes repeat at most 264.
_WORTH_COMPILING = 2**21  # Bytes that plain Python expands in less time than compiling takes.


def decompress(packed: memoryview, size: int) -> bytearray:
    plain = bytearray(size)
    expand = _compiled() if size >= _WORTH_COMPILING else _expand
    if not expand(packed, plain):
        raise damaged("its compressed data is corrupt")
    return plain


@cache
def _compiled() -> Callable[[memoryview, bytearray], bool]:
    import numba

    return numba.njit(_expand)


def _expand(packed: memoryview, plain: bytearray) -> bool:
    """Whether `packed` filled `plain` exactly. Compiled code checks no bounds, so this does."""
    read = written = 0
    while read < len(packed):
        control = int(packed[read])
        read += 1
        if control < 32:  # A run of literal bytes.
            length = control + 1
            if read + length > len(packed) or written + length > len(plain):
                return False
            for step in range(length):
                plain[written + step] = packed[read + step]
            read += length
        else:  # A repeat of earlier output, which it may overlap.
            length = (control >> 5) + 2
            if length == 9 and read < len(packed):
                length += packed[read]
                read += 1
            if read == len(packed):
                return False
            source = written - ((control & 31) << 8) - packed[read] - 1
            read += 1
            if source < 0 or written + length > len(plain):
                return False
            for step in range(length):
                plain[written + step] = plain[source + step]
        written += length
    return written == len(plain)
