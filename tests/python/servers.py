"""Servers on loopback, and a client of the protocol that is written from docs/remote.md."""

import contextlib
import hmac
import os
import shlex
import socket
import struct
import subprocess
import time
import zlib
from collections.abc import Callable
from pathlib import Path

from samples import BUILD

RUNNER = BUILD / "bin/tilery-runner"
STDIO = f"exec:{shlex.quote(str(RUNNER))} serve --stdio"
KEY = "correct horse"
PREAMBLE = b"TileryRP" + struct.pack("<I", 1)
REPLY, FAILURE, WORKING, OBSERVED, PREPARE, UPLOAD, LOAD, RUN, BENCHMARK, PROFILE, PEAK_MEMORY, FAREWELL = (
    range(12)
)


def wait_until(condition: Callable[[], object]) -> None:
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def children(process: int) -> list[int]:
    found = []
    for status in Path("/proc").glob("[0-9]*/status"):
        with contextlib.suppress(OSError):
            if f"PPid:\t{process}\n" in status.read_text():
                found.append(int(status.parent.name))
    return found


class Server:
    def __init__(self, folder: Path, *flags: str) -> None:
        self.temporary, self.log = folder / "server's files", folder / "server.log"
        self.temporary.mkdir()
        with self.log.open("w") as log:
            self.process = subprocess.Popen(
                [RUNNER, "serve", "--port=0", *flags],
                env=os.environ | {"TILERY_KEY": KEY, "TMPDIR": str(self.temporary)},
                stdout=subprocess.PIPE,
                stderr=log,
                text=True,
            )
        self.address = self.process.stdout.readline().split()[-1]

    def workers(self) -> list[int]:
        return [worker for session in children(self.process.pid) for worker in children(session)]

    def wait_until_clean(self) -> None:
        wait_until(lambda: not children(self.process.pid))
        assert list(self.temporary.iterdir()) == []

    def stop(self) -> None:
        self.process.terminate()
        self.process.stdout.close()
        assert self.process.wait() == 0


def number(value: int) -> bytes:
    value %= 2**64
    return bytes([value]) if value < 128 else bytes([value % 128 + 128]) + number(value >> 7)


def text(value: bytes) -> bytes:
    return number(len(value)) + value


def frame(kind: int, payload: bytes = b"", size: int | None = None) -> bytes:
    header = struct.pack("<IIQ", kind, zlib.crc32(payload), len(payload) if size is None else size)
    return header + struct.pack("<I", zlib.crc32(header)) + payload


class RawClient:
    def __init__(self, server: Server) -> None:
        host, port = server.address.split(":")
        self.socket = socket.create_connection((host, int(port)), timeout=60)
        self.stream = self.socket.makefile("rb")
        assert self.stream.read(13) == PREAMBLE + b"Y"
        self.nonces = self.stream.read(32) + bytes(32)

    def proof(self, role: bytes) -> bytes:
        return hmac.digest(KEY.encode(), role + self.nonces, "sha256")

    def log_in(self) -> "RawClient":
        self.socket.sendall(PREAMBLE + bytes(32) + self.proof(b"client"))
        assert self.stream.read(33) == b"Y" + self.proof(b"server")
        assert self.receive()[0] == REPLY
        return self

    def receive(self) -> tuple[int, bytes]:
        kind, _, size, _ = struct.unpack("<IIQI", self.stream.read(20))
        return self.receive() if kind == WORKING else (kind, self.stream.read(size))

    def ask(self, message: bytes) -> tuple[int, bytes]:
        self.socket.sendall(message)
        return self.receive()

    def __enter__(self) -> "RawClient":
        return self

    def __exit__(self, *exception: object) -> None:
        self.stream.close()
        self.socket.close()
