"""What is measured, and where: for the tuner, and for a measured partition."""

from __future__ import annotations

import contextlib
import logging
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from tilery import _runtime
from tilery._convert import StrPath, encode_path, to_arrays, to_integer, to_name
from tilery._errors import InvalidInput
from tilery._request import Subject
from tilery._target import Target, TargetLike
from tilery.backends import Measured

if TYPE_CHECKING:
    from tilery import _compiler
    from tilery._fleet import Fleet

LOG = logging.getLogger("tilery")


@dataclass(frozen=True)
class Conditions:
    """How it is run, in such a form too."""

    key: str
    threads: int
    inputs: Mapping[str, Any]
    sizes: dict[str, int]

    @staticmethod
    def of(where: Measured) -> Conditions:
        inputs = {} if where.inputs is None else to_arrays(where.inputs, "`inputs`")
        if inputs and where.at:
            raise InvalidInput("`inputs` have their sizes, so `at` cannot be given too")
        has_fleet = where.fleet is not None
        if (where.remote is not None and has_fleet) or (where.fleet_devices is not None and not has_fleet):
            raise InvalidInput("give either `remote`, or a `fleet` with its `fleet_devices`")
        count = 0 if where.threads is None else to_integer(where.threads, "threads", 1, _runtime.max_threads)
        at = where.at or {}
        sizes = {to_name(name): to_integer(size, f"the size of {name!r}") for name, size in at.items()}
        return Conditions(to_name(where.key or ""), count, inputs, sizes)

    def setup(self, remote: str | None) -> _compiler.Setup:
        from tilery import _compiler, _expr

        inputs = {
            to_name(name): _expr.native_constant(value, f"input {name!r}")
            for name, value in self.inputs.items()
        }
        return _compiler.Setup(
            None if remote is None else to_name(remote), self.key, self.threads, inputs, self.sizes
        )


@contextlib.contextmanager
def fleet_of(where: Measured) -> Iterator[Fleet | None]:
    if where.fleet is None:
        yield None
        return
    from tilery._fleet import Fleet

    with Fleet(where.fleet, where.fleet_devices, Conditions.of(where)) as fleet:
        yield fleet


def partitioned_request(
    subject: Subject, targets: Sequence[TargetLike] | None, partition: str | Measured, db: StrPath | None
) -> _compiler.Request:
    """With whatever measurement must decide. With no targets it is for the machine that measures."""
    where = partition if isinstance(partition, Measured) else Measured()
    if isinstance(partition, Measured):
        partition = "prefer-external" if partition.only_variants else "measured"
    subject = replace(subject, partition=to_name(partition))
    setup = Conditions.of(where).setup(where.remote)
    if targets is None and (current := Target.current()):
        targets = [current]
    with fleet_of(where) as fleet:
        if fleet:
            if targets and len(targets) > 1:
                raise InvalidInput("a fleet measures for one target at a time")
            fleet.start(subject, targets[0] if targets else None)
            targets = [fleet.target]
        request = subject.request([setup.target()] if targets is None else targets)
        request.choose_partition(setup, b"" if db is None else encode_path(db), fleet)
        return request
