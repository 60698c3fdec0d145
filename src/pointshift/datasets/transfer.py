"""One address to one file, carried on from where it stopped."""

from pathlib import Path
from urllib.parse import urlsplit

import requests
from requests.adapters import HTTPAdapter
from urllib3 import BaseHTTPResponse, HTTPResponse, Retry
from urllib3.exceptions import HTTPError, MaxRetryError, ProtocolError

from pointshift.files import atomic
from pointshift.progress import Progress, say

BUSY = (408, 429, 500, 502, 503, 504)
LONGEST_WAIT = 300
_PIECE = 1 << 20


class Failed(Exception):
    """This address will not give the file."""


class _Announced(Retry):
    """A pause can last minutes, so the user hears of it."""

    def sleep(self, response: BaseHTTPResponse | None = None) -> None:
        last = self.history[-1]
        say(f"{last.url}: {last.error or f'HTTP {last.status}'}; trying again")
        super().sleep(response)


def fetch(url: str, partial: Path, attempts: int, timeout: float, wait: float) -> str:
    """Complete `partial` with the bytes as they are sent. Returns their Content-Encoding."""
    partial.touch()
    most = partial.stat().st_size
    policy = _Announced(
        total=attempts - 1,
        status_forcelist=BUSY,
        raise_on_status=False,
        backoff_factor=wait,
        backoff_max=LONGEST_WAIT,
        retry_after_max=LONGEST_WAIT,
    )
    drops = policy  # urllib3 retries up to a reply's headers, so a body that drops is left to us.
    with requests.Session() as session:
        while True:
            # A host that has never answered is more likely gone than busy.
            retries = policy if most else policy.new(connect=1)
            for scheme in ("http://", "https://"):
                session.mount(scheme, HTTPAdapter(max_retries=retries))
            try:
                return _request(session, url, partial, timeout)
            except requests.RequestException as error:
                raise Failed(getattr(next(iter(error.args), None), "reason", error)) from None
            except HTTPError as error:
                # A long download may drop many times; only attempts that gain nothing count.
                if partial.stat().st_size > most:
                    drops, most = policy, partial.stat().st_size
                try:
                    drops = drops.increment("GET", url, error=error)
                except MaxRetryError:
                    raise Failed(f"the transfer keeps breaking off: {error}") from None
                drops.sleep()


def _request(session: requests.Session, url: str, partial: Path, timeout: float) -> str:
    have = partial.stat().st_size
    # Ranges, sizes and checksums are of the file itself.
    headers = {"User-Agent": "pointshift", "Accept-Encoding": "identity"}
    headers |= {"Range": f"bytes={have}-"} if have else {}
    with session.get(url, headers=headers, stream=True, timeout=timeout) as reply:
        if reply.status_code == 416:  # Nothing is left to send; the checks judge what we have.
            return ""
        if not reply.ok:
            raise Failed(f"HTTP {reply.status_code}")
        encoding = reply.headers.get("Content-Encoding", "").lower().replace("identity", "")
        # What is compressed on the way differs from one request to the next.
        stable = not encoding or urlsplit(reply.url).path.endswith((".gz", ".tgz"))
        if reply.status_code != 206:  # The server ignored Range, and starts again.
            have = 0
        elif not (stable and reply.headers.get("Content-Range", "").startswith(f"bytes {have}-")):
            partial.write_bytes(b"")
            raise ProtocolError("the server resumed at the wrong place")
        length = reply.headers.get("Content-Length", "")
        total = have + int(length) if length.isdecimal() else None
        progress = Progress(f"downloading {url}", total, have)
        with partial.open("ab" if have else "wb") as file:
            try:
                while piece := reply.raw.read1(_PIECE, decode_content=False):
                    file.write(piece)
                    progress.advance(len(piece))
            except BaseException:
                if not stable:
                    file.truncate(0)
                raise
    return encoding


def decode(path: Path, encoding: str) -> None:
    """Undo the Content-Encoding of the body at `path`."""
    with atomic(path) as plain, path.open("rb") as body, plain.open("wb") as file:
        try:
            reply = HTTPResponse(body, {"Content-Encoding": encoding}, preload_content=False)
            file.writelines(reply.stream(_PIECE, decode_content=True))
        except HTTPError:
            raise Failed(f"what came is not in the encoding that it claims, {encoding}") from None
