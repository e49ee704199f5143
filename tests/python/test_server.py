"""Whatever one client does, it gets a clear error, and the server serves the next."""

import multiprocessing
import os
import random
import signal
import socket
import struct
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import servers
import tilery
from samples import assert_scores, cli, edit_member, parse
from servers import (
    FAILURE,
    FAREWELL,
    KEY,
    PREAMBLE,
    REPLY,
    RawClient,
    Server,
    frame,
    number,
    text,
    wait_until,
)
from small_models import endless


@pytest.fixture
def start(folder, artifact, inputs, monkeypatch):
    """Starts a server, and checks afterwards that it still works and has left nothing behind."""
    started = []
    monkeypatch.delenv("TILERY_KEY", raising=False)
    yield lambda *flags: started.append(Server(folder, *flags)) or started[-1]
    for server in started:
        try:
            with tilery.connect(server.address, KEY) as remote:
                assert_scores(remote.load(artifact).run(inputs)["scores"], inputs)
            server.wait_until_clean()
        finally:
            server.stop()


def test_tcp_needs_a_key_and_binds_to_loopback(start, inputs, monkeypatch):
    assert "needs a key" in cli("serve", "--port=0", program="tilery-runner", status=1).stderr
    server = start()
    assert server.address.startswith("127.0.0.1:")
    command = [
        "run",
        "model.tly",
        "--inputs",
        "in.npz",
        "--outputs",
        "out.npz",
        "--remote",
        f"tcp://{server.address}",
    ]
    assert "TILERY_KEY" in cli(*command, status=1).stderr
    Path("the key").write_bytes(f"\ufeff{KEY}\r\n".encode())
    cli(*command, "--key-file", "the key")
    assert_scores(np.load("out.npz")["scores"], inputs)
    monkeypatch.setenv("TILERY_KEY", "wrong")
    assert "refused the key" in cli(*command, status=1).stderr
    wait_until(lambda: "wrong key" in server.log.read_text())
    port = server.address.split(":")[1]
    assert "in use" in cli("serve", "--port", port, status=1).stderr


def test_a_proof_cannot_be_replayed(start):
    server = start()
    with RawClient(server) as first, RawClient(server) as second:
        second.socket.sendall(PREAMBLE + bytes(32) + first.proof(b"client"))
        assert second.stream.read() == b"N"
        assert server.workers() == []


@pytest.mark.parametrize(("asks", "message"), [(b"Y", "does not have the key"), (b"N", "has no key")])
def test_a_client_does_not_trust_a_server_without_the_key(asks, message):
    def pretend():
        with listener.accept()[0] as client:
            client.sendall(PREAMBLE + asks + bytes(32) + b"Y" + bytes(32))
            client.makefile("rb").read(76)

    with socket.create_server(("127.0.0.1", 0)) as listener, ThreadPoolExecutor() as pool:
        pool.submit(pretend)
        with pytest.raises(tilery.InvalidInput, match=message):
            tilery.connect(f"127.0.0.1:{listener.getsockname()[1]}", KEY)


@pytest.mark.parametrize(
    ("greeting", "logged"),
    [
        (b"GET / HTTP/1.1\r\n", "does not speak"),
        (b"TileryRP" + struct.pack("<I", 7), "version 7"),
        (b"", "within 2 s"),
    ],
)
def test_a_stranger(start, greeting, logged):
    server = start("--idle-timeout=2")
    with RawClient(server) as client:
        client.socket.sendall(greeting)
        wait_until(lambda: logged in server.log.read_text())


@pytest.mark.parametrize(
    ("message", "reason"),
    [
        (bytes(range(20)), b"garbled"),
        (frame(99), b"garbled"),
        (frame(servers.RUN, b"abc")[:-1] + b"x", b"garbled"),
        (frame(servers.UPLOAD, size=2**64 - 1), b"the limit is 1.0 MiB"),
        (frame(servers.UPLOAD, bytes(2**20 + 1)), b"the limit is 1.0 MiB"),
        (b"", b"sent nothing for 2 s"),
        (frame(servers.RUN, b"abc")[:-1], b"sent nothing for 2 s"),
    ],
    ids=["header", "kind", "payload", "huge", "large", "silent", "stalled"],
)
def test_a_broken_message_ends_the_connection(start, message, reason):
    with RawClient(start("--max-size=1MiB", "--idle-timeout=2")).log_in() as client:
        kind, payload = client.ask(message)
        assert kind == FAREWELL and reason in payload


def test_a_silent_client_blocks_no_other_and_learns_why_it_was_dropped(start, artifact, inputs):
    server = start("--idle-timeout=2")
    with RawClient(server), tilery.connect(server.address, KEY) as remote:
        model = remote.load(artifact)
        wait_until(lambda: "sent nothing" in server.log.read_text())
        with pytest.raises(tilery.InvalidInput, match="the client sent nothing for 2 s"):
            model.run(inputs)


def upload(client: RawClient, file: int, contents: bytes) -> int:
    return client.ask(frame(servers.UPLOAD, number(file) + text(contents)))[0]


def load(names: list[bytes]) -> bytes:
    listed = number(len(names)) + b"".join(map(text, names))
    return frame(servers.LOAD, number(0) + listed + number(1) + number(1) + number(0) + text(b"") + number(0))


def test_requests_of_random_bytes_are_refused(start):
    rng = random.Random(0)
    with RawClient(start()).log_in() as client:
        assert upload(client, 0, Path("model.tly").read_bytes()) == REPLY and client.ask(load([]))[0] == REPLY
        for _ in range(2000):
            kind = rng.choice([REPLY, servers.LOAD, servers.RUN, servers.BENCHMARK, servers.PROFILE])
            payload = bytes(rng.choices([0, 0, 0, 1, 1, 2, 11, 255], k=rng.randrange(16)))
            assert client.ask(frame(kind, payload))[0] == FAILURE


def test_no_name_reaches_the_file_system(start, folder):
    server = start()
    before = set(folder.rglob("*"))
    with RawClient(server).log_in() as client:
        assert [upload(client, file, b"x") for file in (-1, 5)] == [FAILURE] * 2
        assert upload(client, 0, Path("model.tly").read_bytes()) == upload(client, 1, b"x") == REPLY
        assert client.ask(load([b"../../escaped"]))[0] == FAILURE
        (own,) = server.temporary.iterdir()
        assert own.stat().st_mode & 0o777 == 0o700
        assert set(folder.rglob("*")) - before == {own, own / "0", own / "1"}
        client.socket.sendall(frame(servers.UPLOAD, bytes(100))[:50])


def test_too_large_an_input_is_refused_before_it_is_sent(start):
    with tilery.connect(start("--max-size=1MiB").address, KEY) as remote:
        model = remote.load(tilery.compile(parse("g (float[n] x) => (float[n] y) { y = Neg(x) }")))
        with pytest.raises(tilery.InvalidInput, match=r"at most 1\.0 MiB"):
            model.run({"x": np.ones(2**18, np.float32)})
        assert model.run({"x": np.ones(1, np.float32)})["y"] == -1


def test_a_kernel_that_crashes(start, inputs):
    def wreck(library: bytes) -> bytes:
        """Fills the executable segment with illegal instructions."""
        (table,), (count,) = struct.unpack_from("<Q", library, 32), struct.unpack_from("<H", library, 56)
        segments = [struct.unpack_from("<IIQQQQ", library, table + 56 * i) for i in range(count)]
        ((offset, size),) = [
            (segment[2], segment[5]) for segment in segments if segment[0] == 1 and segment[1] & 1
        ]
        return library[:offset] + b"\xff" * size + library[offset + size :]

    Path("new.tly").write_bytes(Path("model.tly").read_bytes())
    edit_member("new.tly", "variants/0/code.so", wreck, fix_checksum=True)
    with tilery.connect(start().address, KEY) as remote:
        model = remote.load("new.tly")
        with pytest.raises(tilery.InvalidModel, match=r"the model crashed.*signal 4 \(Illegal instruction\)"):
            model.run(inputs)


def test_a_model_that_hangs(start):
    model, inputs = endless()
    # The client's own timeout is shorter, but the server keeps showing that it is alive.
    with tilery.connect(start("--timeout=4s", "--idle-timeout=1.5h").address, KEY, timeout=3) as remote:
        loaded = remote.load(tilery.compile(model), threads=1)
        with pytest.raises(tilery.InvalidInput, match="longer than the server's --timeout of 4 s"):
            loaded.run(inputs)


def test_the_work_stops_when_its_client_goes(start):
    server = start()
    with RawClient(server).log_in() as client:
        tilery.compile(endless()[0]).save("new.tly")
        assert upload(client, 0, Path("new.tly").read_bytes()) == REPLY and client.ask(load([]))[0] == REPLY
        go, x = number(0) + number(0) + text(b"\1"), number(11) + number(0) + text(bytes(4))
        client.socket.sendall(frame(servers.RUN, number(0) + number(2) + go + x + number(0)))
        assert client.stream.read(20) == frame(servers.WORKING)
    server.wait_until_clean()


def test_a_killed_session_leaves_nothing(start):
    server = start()
    with RawClient(server).log_in() as client:
        assert upload(client, 0, b"x") == REPLY
        os.kill(*servers.children(server.process.pid), signal.SIGKILL)
        server.wait_until_clean()


def test_it_outlives_its_terminal_under_nohup(start):
    previous = signal.signal(signal.SIGHUP, signal.SIG_IGN)
    server = start()
    signal.signal(signal.SIGHUP, previous)
    with RawClient(server).log_in():
        server.process.send_signal(signal.SIGHUP)


def test_closing_ends_a_request_and_a_session_that_a_fork_shares(start):
    server = start()
    remote, (model, inputs) = tilery.connect(server.address, KEY), endless()
    loaded = remote.load(tilery.compile(model), threads=1)
    fork = multiprocessing.get_context("fork").Process(target=signal.pause, daemon=True)
    fork.start()
    threading.Timer(0.3, remote.close).start()
    with pytest.raises(tilery.InvalidInput, match="it was closed"):
        loaded.run(inputs)
    server.wait_until_clean()
    fork.kill()


def test_a_server_that_is_stopped_says_so_and_cleans_up(folder):
    server = Server(folder)
    model, inputs = endless()
    loaded = tilery.connect(server.address, KEY).load(tilery.compile(model), threads=1)
    threading.Timer(0.3, os.kill, [server.process.pid, signal.SIGINT]).start()
    with pytest.raises(tilery.InvalidInput, match="the server was stopped"):
        loaded.run(inputs)
    server.stop()
    assert list(server.temporary.iterdir()) == []
    with pytest.raises(tilery.InvalidInput, match="Connection refused"):
        tilery.connect(server.address, KEY)
