"""An address that a source can be downloaded from."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Mirror:
    url: str
    checksum: str | None = None  # "sha256:…" or "md5:…"
    bytes: int | None = None
