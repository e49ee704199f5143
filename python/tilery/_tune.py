from __future__ import annotations

import json
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tilery._convert import StrPath, encode_path, to_float, to_integer
from tilery._errors import InvalidInput
from tilery._measuring import LOG, Conditions, fleet_of
from tilery._request import ModelLike, Subject
from tilery._target import Target, TargetLike
from tilery.backends import Backend, Measured

if TYPE_CHECKING:
    from tilery._graph import CustomOperators


class TuningResult:
    """What a search found. Printing it gives a table, and `summary` is what `tilery tune --json` prints."""

    __module__ = "tilery"
    summary: dict[str, Any]

    def __init__(self, summary: str, table: str, plot: str) -> None:
        self.summary = json.loads(summary)
        self._table = table
        self._plot = plot

    @property
    def speedup(self) -> float:
        """The model's time with its default schedules, over that with the winners."""
        return float(self.summary["speedup"])

    def plot(self, path: StrPath) -> None:
        """Draws the gain over time, as SVG."""
        try:
            Path(path).write_text(self._plot)
        except OSError as error:
            raise InvalidInput(f"cannot write {str(path)!r}: {error.strerror}") from error

    def _repr_svg_(self) -> str:
        return self._plot

    def __str__(self) -> str:
        return self._table


def tune(
    model: ModelLike | Callable[[], ModelLike],
    db: StrPath,
    budget: float | str = "10m",
    target: TargetLike | None = None,
    shapes: Mapping[str, Sequence[int]] | None = None,
    dims: Mapping[str, int | tuple[int, int]] | None = None,
    *,
    output_names: Sequence[str] | None = None,
    winograd: bool = True,
    custom_ops: CustomOperators | None = None,
    pins: Mapping[str, str] | None = None,
    ties: str = "even",
    backends: Sequence[Backend] | None = None,
    inputs: Mapping[str, Any] | StrPath | None = None,
    at: Mapping[str, int] | None = None,
    threads: int | None = None,
    remote: str | None = None,
    key: str | None = None,
    fleet: Any = None,
    fleet_devices: Sequence[str] | Mapping[str, str | None] | None = None,
    trials: int | None = None,
    first_valid: bool = False,
    search: str = "guided",
    seed: int = 0,
    timeout: float | str | None = None,
    progress: bool = True,
) -> TuningResult:
    """Searches for faster schedules, and adds what it learns to `db`, for `compile(..., db=db)`.

    Ctrl-C loses no finished record, and the same call resumes. Messages go to the logger "tilery".

    Args:
        model: As for `compile`, as are `shapes` to `backends`, but not a PyTorch module; or a function that
            returns it.
        budget: Wall-clock time, in seconds or as "90s", "10m" or "2h".
        target: The default is the current Target, or else that of the machine that measures.
        inputs: To measure on: arrays by name, or an .npz file. The default is seeded random ones.
        at: The sizes to measure at, of the dimensions that stay symbolic.
        remote: Measures on another machine; this and `key` are as for `connect`.
        fleet: A Dask `distributed` client, or its scheduler's address, whose workers build and measure.
        fleet_devices: The fleet's resources that stand for devices, each with a remote or with None for the
            worker's own machine. The default is one device for each host.
        trials: At most this many candidates for a kernel.
        first_valid: Stops at each kernel's first valid candidate.
        search: "guided" or "random".
        timeout: After which a candidate counts as hung. The default is 10 s and the time of 50 runs.
        progress: Whether to show a bar on a terminal.
    """
    from tilery import _compiler

    start = time.monotonic()

    def seconds(value: float | str, what: str) -> float:
        return _compiler.parse_duration(value) if isinstance(value, str) else to_float(value, what)

    where = Measured(inputs, at, threads, remote, key, fleet, fleet_devices)
    setup = Conditions.of(where).setup(remote)
    options = {
        "db": encode_path(db),
        "budget": seconds(budget, "the budget"),
        "trials": None if trials is None else to_integer(trials, "trials", 1),
        "first_valid": bool(first_valid),
        "search": str(search),
        "seed": to_integer(seed, "the seed"),
        "timeout": None if timeout is None else seconds(timeout, "the timeout"),
        "progress": bool(progress),
    }
    subject = Subject(model, shapes, dims, output_names, winograd, custom_ops, pins, ties, backends)
    target = target or Target.current()

    with fleet_of(where) as measurer:
        workbench = (
            measurer.start(subject, target) if measurer else subject.workbench(target or setup.target())
        )
        options["spent"] = time.monotonic() - start
        return TuningResult(*workbench.search(setup, options, lambda text: LOG.warning("%s", text), measurer))
