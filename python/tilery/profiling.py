"""Shows where a model's time goes.

report = tilery.profiling.profile(model, inputs, roofline=True)
print(report)
Path("profile.html").write_text(report.html(), encoding="utf-8")
"""

import abc
import json
import numbers
import warnings
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from tilery import _runtime
from tilery._convert import decode, encode, to_integer
from tilery._errors import InvalidInput
from tilery._model import Model

__all__ = ["Collector", "Duration", "PAPIMetricCollector", "Percent", "Report", "profile", "profile_function"]

Metrics = dict[str, int | float | str]
_Encoded = list[tuple[bytes, str, int | float | bytes]]


class Duration(float):
    """A collector's metric in microseconds. Tables sum these, where they average a plain float."""


class Percent(float):
    """A collector's metric that is a share of the whole. Tables sum these."""


class Collector(abc.ABC):
    """A source of metrics. Each collector has runs of its own, so it does not disturb the times."""

    def init(self, devices: list[str]) -> Mapping[str, int | float | str] | None:
        """May return additions to the report's configuration. Worker threads start after this."""
        return None

    @abc.abstractmethod
    def start(self, device: str) -> Any:
        """Returns a token for `stop`, or None to decline."""

    @abc.abstractmethod
    def stop(self, token: Any) -> Mapping[str, int | float | str]:
        """Returns the metrics, by column."""

    def close(self) -> None:
        """Follows `init`, even after a failure."""
        return None


class PAPIMetricCollector:
    """Counts events of the CPU's threads and of CUDA devices. It warns of those that cannot be counted.

    Args:
        events: PAPI's names, in a list or separated by semicolons. By default, those of
            TILERY_PAPI_CPU_METRICS, or else cycles, stalls, instructions and cache misses; and those of
            TILERY_PAPI_CUDA_METRICS, or else the multiprocessors' active cycles.
    """

    def __init__(self, events: str | Iterable[str] = ()) -> None:
        if isinstance(events, Mapping) or not isinstance(events, Iterable):
            raise InvalidInput(f"the events must be a str or a list of them, not {events!r}")
        names = [events] if isinstance(events, str) else events
        self._collector = _runtime.PapiCollector(b";".join(map(encode, names)))
        if warning := self._collector.warning():
            warnings.warn(decode(warning), RuntimeWarning, stacklevel=2)

    @property
    def events(self) -> list[str]:
        """Those that it really counts."""
        return [decode(event) for event in self._collector.events()]


class Report:
    """The calls of one run. It never changes: its attributes are copies."""

    def __init__(self, report: _runtime.Report) -> None:
        self._report = report

    @staticmethod
    def from_json(text: str | bytes) -> "Report":
        if not isinstance(text, str | bytes):
            raise InvalidInput(f"a report's JSON must be a str, not a {type(text).__name__}")
        return Report(_runtime.Report.from_json(text if isinstance(text, bytes) else encode(text)))

    @property
    def calls(self) -> list[Metrics]:
        """In the order in which they ran."""
        return list(json.loads(self.json())["calls"])

    @property
    def device_metrics(self) -> dict[str, Metrics]:
        """The whole run's totals, by device."""
        return dict(json.loads(self.json())["device_metrics"])

    @property
    def configuration(self) -> Metrics:
        return dict(json.loads(self.json())["configuration"])

    def table(self, sort: bool = True, aggregate: bool = True, col_sums: bool = True) -> str:
        """By default slowest first, with one row for all calls of a kernel on equal shapes."""
        return decode(self._report.table(bool(sort), bool(aggregate), bool(col_sums)))

    def csv(self) -> str:
        return decode(self._report.csv())

    def json(self) -> str:
        return decode(self._report.json())

    def trace(self) -> str:
        """In Chrome's trace event format, for Perfetto."""
        return decode(self._report.trace())

    def html(self) -> str:
        """One page that needs no other file."""
        return decode(self._report.html())

    def __eq__(self, other: object) -> bool:
        return self.json() == other.json() if isinstance(other, Report) else NotImplemented

    def __str__(self) -> str:
        return self.table()

    def __reduce__(self) -> tuple[Any, ...]:
        return Report.from_json, (self.json(),)


def _encode_metric(name: str, value: object) -> tuple[bytes, str, int | float | bytes]:
    if isinstance(value, str):
        return encode(name), "string", encode(value)
    if isinstance(value, numbers.Integral):
        return encode(name), "count", to_integer(value, f"a collector's metric {name!r}", -(2**63))
    if not isinstance(value, numbers.Real):
        raise InvalidInput(f"a collector's metric {name!r} must be a number or a str, not {value!r}")
    kind = (
        "microseconds"
        if isinstance(value, Duration)
        else "percent"
        if isinstance(value, Percent)
        else "ratio"
    )
    return encode(name), kind, float(value)


def _encode_metrics(metrics: object) -> _Encoded:
    if not isinstance(metrics, Mapping):
        raise InvalidInput(f"a collector must return a dict of metrics, not {metrics!r}")
    return [_encode_metric(name, value) for name, value in metrics.items()]


class _Adapter:
    """A Collector as the extension module calls it."""

    def __init__(self, collector: Collector) -> None:
        self._collector = collector
        self._token: Any = None
        self.close = collector.close

    def init(self, devices: list[str]) -> _Encoded:
        return _encode_metrics(self._collector.init(devices) or {})

    def start(self, device: str) -> bool:
        self._token = self._collector.start(device)
        return self._token is not None

    def stop(self) -> _Encoded:
        return _encode_metrics(self._collector.stop(self._token))


def _adapt(collectors: Iterable[Collector | PAPIMetricCollector]) -> list[object]:
    if not isinstance(collectors, Iterable):
        raise InvalidInput(f"the collectors must be a list, not {collectors!r}")
    adapted: list[object] = []
    for collector in collectors:
        if not isinstance(collector, Collector | PAPIMetricCollector):
            raise InvalidInput(f"{collector!r} is not a tilery.profiling.Collector")
        adapted.append(_Adapter(collector) if isinstance(collector, Collector) else collector._collector)
    return adapted


def _check_model(model: Model) -> None:
    if not isinstance(model, Model):
        raise InvalidInput(f"only a loaded model can be profiled, not a {type(model).__name__}")


def profile(
    model: Model,
    inputs: Mapping[str, Any],
    *,
    warmup: int = 3,
    runs: int = 10,
    roofline: bool = False,
    collectors: Iterable[Collector | PAPIMetricCollector] = (),
) -> Report:
    """Times each call of a kernel, on inputs such as `Model.run` takes.

    Args:
        runs: A duration is the mean over the middle half of these, ranked by their whole time.
        roofline: Whether to count each call's work and measure this machine's peaks, which takes a second.
    """
    _check_model(model)
    warmup = to_integer(warmup, "warmup", 0, _runtime.max_profile_runs)
    runs = to_integer(runs, "runs", 1, _runtime.max_profile_runs)
    return Report(
        _runtime.profile(
            model._model, model._arrays_of(inputs), warmup, runs, bool(roofline), _adapt(collectors)
        )
    )


def profile_function(
    model: Model,
    func_name: str = "main",
    *,
    collectors: Iterable[Collector | PAPIMetricCollector] = (),
    warmup_iters: int = 10,
) -> Callable[[Mapping[str, Any]], Metrics]:
    """Returns a function of the model's inputs that warms up, measures one call, and returns its metrics.

    Args:
        func_name: "main", or a kernel from a report's column "Kernel". A kernel is measured where the model
            first calls it, on the data that it has there.
    """
    _check_model(model)
    name, adapted = encode(func_name), _adapt(collectors)
    warmup = to_integer(warmup_iters, "warmup_iters", 0, _runtime.max_profile_runs)
    _runtime.check_function_name(model._model, name)

    def measure(inputs: Mapping[str, Any]) -> Metrics:
        report = _runtime.profile_function(model._model, name, model._arrays_of(inputs), warmup, adapted)
        return Report(report).calls[0]

    return measure
