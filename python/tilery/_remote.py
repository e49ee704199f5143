from __future__ import annotations

import numbers

from tilery import _runtime
from tilery._convert import StrPath, decode, encode, encode_path
from tilery._errors import InvalidInput
from tilery._model import Artifact, Model, Weights, open_artifact
from tilery._target import Target


class Connection:
    """Another machine, from `connect`. It stays open until it is closed, or it and its models are dropped."""

    __module__ = "tilery"

    def __init__(self, connection: _runtime.Connection, remote: str) -> None:
        self._connection = connection
        self._remote = remote

    @property
    def target(self) -> Target:
        """The target that makes the most of that machine."""
        from tilery import _compiler

        return Target(decode(_compiler.describe_machine(*self._connection.machine())))

    def load(
        self,
        artifact: Artifact | StrPath | bytes,
        *,
        threads: int | None = None,
        spin: bool = True,
        verify_weights: bool = False,
        weights: Weights = None,
        device: str | None = None,
        variant: str | int | None = None,
    ) -> Model:
        """Uploads an artifact, and gives a model that runs there. The options are those of `tilery.load`."""
        return Model(
            open_artifact(artifact), threads, spin, verify_weights, weights, device, variant, self._connection
        )

    def close(self) -> None:
        """The server then drops this connection's models and files."""
        self._connection.close()

    def __enter__(self) -> Connection:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<tilery.Connection {self._remote!r}>"


def connect(
    remote: str, key: str | None = None, *, key_file: StrPath | None = None, timeout: float = 60
) -> Connection:
    """Connects to `tilery-runner serve`.

    Args:
        remote: "exec:COMMAND" for a shell command that runs it with --stdio, or "HOST:PORT".
        key: For TCP. By default it is in `key_file`, or else in the environment variable TILERY_KEY.
        timeout: Seconds to wait for a sign of life, which a server gives even while it computes.
    """
    if not isinstance(timeout, numbers.Real) or not timeout >= 1:
        raise InvalidInput(f"the timeout must be at least 1 second, not {timeout!r}")
    if key is not None and not isinstance(key, str):
        raise InvalidInput(f"the key must be a str, not a {type(key).__name__}")
    path = b"" if key_file is None else encode_path(key_file)
    return Connection(
        _runtime.Connection.open(encode(remote), encode(key or ""), path, float(timeout)), remote
    )
