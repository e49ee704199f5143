"""Builds and measures on a Dask cluster. Dask places the tasks, and its resources keep measurements apart."""

from __future__ import annotations

import contextlib
import dataclasses
import functools
import json
import os
import threading
import time
import traceback
import uuid
import warnings
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from tilery import __version__, _compiler
from tilery._convert import decode
from tilery._errors import Error, InvalidInput, Unsupported
from tilery._measuring import LOG, Conditions
from tilery._request import Subject
from tilery._target import Target, TargetLike, spelling_of

try:
    import distributed
except ImportError as missing:
    raise Unsupported("a fleet needs Dask: pip install distributed") from missing

# Given to one worker of each host when the user names no devices.
HOST_DEVICE = "tilery-host"
SECONDS_TO_WAIT_FOR_WORKERS = 60
MOST_FAILURES_OF_DEVICE = 3

_workbenches: dict[str, _compiler.Workbench] = {}
_lock = threading.Lock()


@dataclasses.dataclass(frozen=True)
class Order:
    """All that a worker needs to know of one search."""

    token: str
    version: str
    subject: Subject
    target: str
    conditions: Conditions

    def workbench(self) -> _compiler.Workbench:
        if self.version != __version__:
            raise Unsupported(f"a worker has Tilery {__version__}, and the tuner {self.version}")
        with _lock:
            if self.token not in _workbenches:
                _workbenches[self.token] = self.subject.workbench(self.target)
            return _workbenches[self.token]


@dataclasses.dataclass(frozen=True)
class Placement:
    job: bytes
    device: str
    holders: frozenset[str]  # the workers that had the device then


def _hold(order: Order) -> Order:
    return order


def _forget(token: str) -> None:
    _workbenches.pop(token, None)


async def _declare_host_device(dask_worker: Any) -> None:
    await dask_worker.set_resources(**{HOST_DEVICE: 1})


def _target_of(conditions: Conditions, remote: str | None) -> str:
    return decode(spelling_of(Target(conditions.setup(remote).target())))


def _build(order: Order, job: bytes) -> list[bytes] | bytes:
    return order.workbench().build(job)


def _measure(
    order: Order, job: bytes, built: list[bytes] | bytes, device: str, remote: str | None
) -> tuple[bytes, bool]:
    if isinstance(built, bytes):
        return built, False
    name = f"{device} at {distributed.get_worker().name}"
    return order.workbench().measure(job, built, order.conditions.setup(remote), name)


def _portable(subject: Subject, target: str) -> tuple[Subject, _compiler.Workbench]:
    """A model's file travels with the order, unless it needs the files beside it."""
    from tilery._graph import native_graph

    if native_graph(subject.model) or any(map(native_graph, (subject.custom_ops or {}).values())):
        raise InvalidInput("a graph or a kernel cannot be sent to a fleet; give a function that returns it")
    if isinstance(subject.model, str | os.PathLike):
        path = Path(subject.model).absolute()
        with contextlib.suppress(Error, OSError):
            sent = dataclasses.replace(subject, model=path.read_bytes())
            return sent, sent.workbench(target)
        subject = dataclasses.replace(subject, model=path)
    return subject, subject.workbench(target)


class Fleet:
    """The tuner's Measurer; see src/tune/job.h."""

    def __init__(
        self, fleet: Any, devices: Sequence[str] | Mapping[str, str | None] | None, conditions: Conditions
    ) -> None:
        if isinstance(devices, str) or (devices is not None and not devices):
            raise InvalidInput("fleet_devices must be a list of names, or a dict from names to remotes")
        if not isinstance(fleet, str | distributed.Client):
            raise InvalidInput(f"a fleet is a Dask client or an address, not a {type(fleet).__name__}")
        self._remotes = (
            dict(devices) if isinstance(devices, Mapping) else dict.fromkeys(devices or [HOST_DEVICE])
        )
        self._conditions = conditions
        self._owns_client = isinstance(fleet, str)
        try:
            self._client: Any = (
                distributed.Client(fleet, set_as_default=False) if self._owns_client else fleet
            )
        except (OSError, ValueError) as error:
            raise InvalidInput(f"cannot reach the Dask scheduler at {fleet!r}: {error}") from error
        self._token = uuid.uuid4().hex
        self._workers: dict[str, Any] = {}
        self._last_seen = self._last_look = time.monotonic()
        self._failures: Counter[str] = Counter()  # in a row
        self._pending: dict[Any, Placement] = {}  # by future
        self._order: Any = None
        self.target = ""  # once it has started

    def __enter__(self) -> Fleet:
        return self

    def __exit__(self, *exception: object) -> None:
        # The cluster may be what has failed.
        with contextlib.suppress(Exception):
            self.cancel()
            self._client.run(_forget, self._token, on_error="ignore")
        self._order = None
        if self._owns_client:
            self._client.close()

    def start(self, subject: Subject, target: TargetLike | None) -> _compiler.Workbench:
        """Checks the devices, and sends the model."""
        self._look_at_workers()
        for device, remote in self._remotes.items():
            holders = self._holders(device)
            if not holders:
                raise InvalidInput(
                    f"no worker has the resource {device!r}; start one with --resources {device}=1"
                )
            if any(self._workers[holder]["resources"][device] != 1 for holder in holders):
                raise InvalidInput(f"a worker must have exactly 1 of the resource {device!r}")
            if remote is not None and len(holders) > 1:
                raise InvalidInput(f"{device!r} is one remote, so only one worker may have that resource")
        spelling = self.target = decode(spelling_of(target)) if target else self._common_target()
        subject, workbench = _portable(subject, spelling)
        # A task, so that Dask can make it again when a worker dies.
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            order = Order(self._token, __version__, subject, spelling, self._conditions)
            self._order = self._client.submit(
                functools.partial(_hold, order), key=f"tilery-order-{self._token}"
            )
        return workbench

    def _common_target(self) -> str:
        targets = {
            self._client.submit(_target_of, self._conditions, remote, workers=[holder], pure=False).result()
            for device, remote in self._remotes.items()
            for holder in self._holders(device)
        }
        if len(targets) > 1:
            kinds = sorted(str(Target(json.loads(target))) for target in targets)
            raise InvalidInput(f"the devices differ, so name those of one kind, or give a target: {kinds}")
        return str(targets.pop())

    def _holders(self, device: str) -> list[str]:
        return [address for address, worker in self._workers.items() if device in worker["resources"]]

    def _look_at_workers(self) -> None:
        self._last_look = time.monotonic()
        try:
            workers = self._client.scheduler_info(n_workers=-1)["workers"]
        except (OSError, RuntimeError, KeyError) as error:
            raise InvalidInput(f"the Dask scheduler is gone: {error}") from error
        for address in self._workers.keys() - workers.keys():
            LOG.warning(
                "the worker %s has gone, so its jobs go to the others", self._workers[address]["name"]
            )
        self._workers = workers
        if HOST_DEVICE not in self._remotes:
            return
        served = {workers[holder]["host"] for holder in self._holders(HOST_DEVICE)}
        for address, worker in workers.items():
            if worker["host"] not in served:
                self._client.run(_declare_host_device, workers=[address], on_error="ignore")
                worker["resources"] = {**worker["resources"], HOST_DEVICE: 1}
                served.add(worker["host"])

    def _usable_devices(self) -> list[str]:
        present = [device for device in self._remotes if self._holders(device)]
        return [device for device in present if self._failures[device] < MOST_FAILURES_OF_DEVICE] or present

    def capacity(self) -> int:
        """While a device measures one job, the next is built."""
        return max(2 * sum(len(self._holders(device)) for device in self._usable_devices()), 2)

    def submit(self, job: bytes) -> None:
        load = Counter(placed.device for placed in self._pending.values())
        device = min(
            self._usable_devices() or self._remotes,
            key=lambda name: (load[name] / max(len(self._holders(name)), 1), self._failures[name]),
        )
        # A build would disturb a measurement on its host.
        measuring = {
            self._workers[holder]["host"]
            for name, remote in self._remotes.items()
            if remote is None
            for holder in self._holders(name)
        }
        builders = [address for address, worker in self._workers.items() if worker["host"] not in measuring]
        preference = {"workers": builders, "allow_other_workers": True} if builders else {}
        built = self._client.submit(_build, self._order, job, pure=False, **preference)
        arguments = (self._order, job, built, device, self._remotes[device])
        measured = self._client.submit(_measure, *arguments, resources={device: 1}, pure=False)
        self._pending[measured] = Placement(job, device, frozenset(self._holders(device)))

    def wait_briefly(self) -> bytes | None:
        """The outcome of some job, if one has ended."""
        if time.monotonic() - self._last_look > 0.5:
            self._look_at_workers()
            self._move_stranded_jobs()
        future = next((future for future in self._pending if future.done()), None)
        if future is None:
            time.sleep(0.02)
            return None
        placed = self._pending.pop(future)
        job, device = placed.job, placed.device
        try:
            outcome, has_failed = future.result()
        except Exception as error:
            backtrace = "".join(traceback.format_exception(error))
            outcome, has_failed = (
                _compiler.lost_job(job, device, f"{type(error).__name__}: {error}", backtrace),
                True,
            )
        self._failures[device] = self._failures[device] + 1 if has_failed else 0
        return bytes(outcome)

    def _move_stranded_jobs(self) -> None:
        """Dask would keep them until a new worker joined with their resource."""
        usable = self._usable_devices()
        if not usable and time.monotonic() - self._last_seen > SECONDS_TO_WAIT_FOR_WORKERS:
            raise InvalidInput(
                f"no worker has had a device for {SECONDS_TO_WAIT_FOR_WORKERS} s; the records are saved"
            )
        if not usable:
            return
        self._last_seen = time.monotonic()
        for future, placed in list(self._pending.items()):
            if placed.holders.isdisjoint(self._holders(placed.device)) and not future.done():
                del self._pending[future]
                future.cancel()
                self.submit(placed.job)

    def cancel(self) -> None:
        self._client.cancel(list(self._pending))
        self._pending.clear()
