"""The downloader, against a server on loopback that misbehaves on purpose."""

import hashlib
import socket
import threading
from http.server import BaseHTTPRequestHandler

import pytest
from support import serving

from pointshift.datasets.download import Mirror, download
from pointshift.errors import PointshiftError

DATA = bytes(range(256)) * 400
CHECKSUM = "sha256:" + hashlib.sha256(DATA).hexdigest()


class Host(BaseHTTPRequestHandler):
    """The path lists what to do at each request, as in /drop/ok. The last one repeats."""

    def do_GET(self):
        self.log.append((self.path, self.headers["Range"]))
        script = self.path.strip("/").split("/")
        act = script[min(sum(path == self.path for path, _ in self.log), len(script)) - 1]
        start = int((self.headers["Range"] or "bytes=0-")[6:-1]) if act != "whole" else 0
        if act == "stall":
            threading.Event().wait(1)
            return
        if act.isdecimal():
            self.send_response(int(act))
            self.send_header("Retry-After", "7")
            self.end_headers()
            return
        body = {"html": b"\n<!DOCTYPE html><p>Sign in", "wrong": DATA[::-1], "short": b"PK"}.get(
            act, DATA[start:]
        )
        self.send_response(206 if start else 200)
        self.send_header("Content-Length", str(len(body)))
        self.send_header("Content-Range", f"bytes {start}-{len(DATA) - 1}/{len(DATA)}")
        self.end_headers()
        self.wfile.write(body[:30000] if act == "drop" else body)


@pytest.fixture
def fetch(tmp_path, monkeypatch):
    monkeypatch.setattr("pointshift.datasets.download.time.sleep", (waits := []).append)
    Host.log = []
    with serving(Host) as address:

        def fetch(*paths, checksum=CHECKSUM, name="data.bin"):
            urls = [path if "//" in path else f"{address}/{path}" for path in paths]
            download(
                [Mirror(url, checksum) for url in urls], tmp_path / name, attempts=3, timeout=0.5
            )
            assert (tmp_path / name).read_bytes() == DATA
            assert not list(tmp_path.glob("*.partial"))
            return [each for _, each in Host.log]

        fetch.waits = waits
        yield fetch


def test_a_dropped_connection_is_resumed(fetch):
    assert fetch("drop") == [None, "bytes=30000-", "bytes=60000-", "bytes=90000-"]


def test_a_server_that_ignores_range(fetch):
    assert fetch("drop/whole") == [None, "bytes=30000-"]


def test_backing_off(fetch):
    assert len(fetch("429/503/ok")) == 3
    assert fetch.waits == [7, 8]


def test_a_time_out(fetch):
    assert len(fetch("stall/ok")) >= 2


def test_dead_mirrors_are_passed_in_order(fetch):
    with socket.socket() as ours:  # Bound and not listening, so it refuses.
        ours.bind(("127.0.0.1", 0))
        fetch(f"http://127.0.0.1:{ours.getsockname()[1]}/x", "404", "503", "wrong", "ok")
    assert [path for path, _ in Host.log] == ["/404", "/503", "/503", "/503", "/wrong", "/ok"]


def test_the_cache_is_used_and_a_later_call_resumes(fetch):
    with pytest.raises(PointshiftError, match="HTTP 404"):
        fetch("drop/404/ok")
    assert fetch("drop/404/ok")[-1] == "bytes=30000-"
    assert len(fetch("404")) == 3


@pytest.mark.parametrize(
    ("path", "checksum", "reason"),
    [
        ("wrong", CHECKSUM, "its sha256 is"),
        ("html", None, "an HTML page"),
        ("short", None, "cut short"),
    ],
)
def test_a_wrong_file_is_never_kept(fetch, tmp_path, path, checksum, reason):
    with pytest.raises(PointshiftError, match=reason) as caught:
        fetch(path, checksum=checksum, name="data.zip")
    assert f"by hand and put it at {tmp_path / 'data.zip'}" in str(caught.value)
    assert [each.name for each in tmp_path.iterdir()] == ["data.zip.lock"]
