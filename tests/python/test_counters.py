"""Collectors, and PAPI's. Its tests use software events, which need no hardware counters."""

import json
import re
import threading
import warnings
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import tilery
from samples import Arrays, cli, parse
from tilery.profiling import (
    Collector,
    Duration,
    PAPIMetricCollector,
    Percent,
    Report,
    profile,
    profile_function,
)

CLOCK, FAULTS = "perf::TASK-CLOCK", "perf::PAGE-FAULTS"


class Numbering(Collector):
    """Numbers its measurements, and declines the first."""

    def __init__(self, **metrics: object) -> None:
        self.metrics, self.log = metrics, []

    def init(self, devices: list[str]) -> dict[str, str]:
        self.log.append(devices)
        return {"Numbering": "on"}

    def start(self, device: str) -> int | None:
        self.log.append(device)
        return len(self.log) - 2 or None

    def stop(self, token: int) -> dict:
        return {"Number": token, **self.metrics}

    def close(self) -> None:
        self.log.append("closed")


def test_a_python_collector_measures_each_call_and_the_run(artifact: tilery.Artifact, inputs: Arrays) -> None:
    collector = Numbering(Share=Percent(2), Wait=Duration(1.5), Heat=np.float32(0.25), Mood="=calm\n")
    report = profile(artifact.load(), inputs, collectors=[collector])
    count = len(report.calls)
    assert collector.log == [["cpu0"], *["cpu0"] * (count + 1), "closed"]
    assert [call.get("Number") for call in report.calls] == [None, *range(1, count)]
    assert report.device_metrics["cpu0"]["Number"] == count
    assert report.configuration["Numbering"] == "on" and report.calls[-1]["Mood"] == r"=calm\x0a"
    kinds = json.loads(report.json())["kinds"]
    assert [kinds[name] for name in ("Number", "Share", "Wait", "Heat")] == [
        "count",
        "percent",
        "microseconds",
        "ratio",
    ]
    assert Report.from_json(report.json()) == report


@pytest.mark.parametrize(
    ("metrics", "message"),
    [
        ({"Count": 1}, "'Count' has a name that is taken"),
        ({"Runs": "many"}, "'Runs' is not of the same kind"),
        ({"Heat": float("nan")}, "'Heat' is nan"),
        ({"Heat": [1]}, "'Heat' must be a number or a str"),
        ({"Heat": 2**63}, "'Heat' must be from"),
    ],
)
def test_a_bad_metric_is_refused(
    artifact: tilery.Artifact, inputs: Arrays, metrics: dict, message: str
) -> None:
    collector = Numbering(**metrics)
    with pytest.raises(tilery.InvalidInput, match=message):
        profile(artifact.load(), inputs, collectors=[collector])
    assert collector.log[-1] == "closed"


@pytest.mark.parametrize("method", ["init", "start", "stop"])
def test_a_collectors_exception_reaches_the_caller(
    artifact: tilery.Artifact, inputs: Arrays, method: str
) -> None:
    model, collector = artifact.load(threads=2), Numbering()
    setattr(collector, method, lambda _: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        profile(model, inputs, collectors=[collector])
    assert collector.log[-1] == "closed" and model.run(inputs)["scores"].shape == (3, 9)


@pytest.fixture
def papi(monkeypatch: pytest.MonkeyPatch) -> PAPIMetricCollector:
    monkeypatch.delenv("TILERY_PAPI_CPU_METRICS", raising=False)
    try:
        return PAPIMetricCollector([CLOCK, FAULTS])
    except tilery.Unsupported as error:
        # A missing library is the set-up's fault. A kernel that forbids counters is the machine's.
        pytest.skip(str(error) if "counters need PAPI" in str(error) else f"hardware: {error}")


def test_papi_fills_its_columns(papi: PAPIMetricCollector, artifact: tilery.Artifact, inputs: Arrays) -> None:
    report = profile(artifact.load(threads=3), inputs, collectors=[papi, Numbering()])
    assert all(row[CLOCK] > 0 and row[FAULTS] >= 0 for row in [*report.calls, report.device_metrics["cpu0"]])
    assert "Counters" not in report.configuration and "Number" in report.calls[-1]
    assert profile_function(artifact.load(), collectors=[papi])(inputs)[CLOCK] > 0


def test_papi_counts_the_workers(papi: PAPIMetricCollector) -> None:
    """Whichever thread first writes a page of the output takes its fault, so the total is known."""
    model = tilery.compile(parse("g (float[n] x) => (float[n] y) { y = Exp(x) }"))
    inputs = {"x": np.ones(1 << 25, np.float32)}
    alone, shared = (
        profile_function(model.load(threads=threads), collectors=[papi], warmup_iters=0)(inputs)[FAULTS]
        for threads in (1, 4)
    )
    assert alone >= 32 and shared > 0.8 * alone


def test_threads_can_share_a_papi_collector(
    papi: PAPIMetricCollector, artifact: tilery.Artifact, inputs: Arrays
) -> None:
    model, together = artifact.load(threads=2), threading.Barrier(3)

    def count(_: int) -> int:
        together.wait()
        return profile(model, inputs, collectors=[papi]).device_metrics["cpu0"][CLOCK]

    with ThreadPoolExecutor(3) as pool:
        assert min(pool.map(count, range(9))) > 0


@pytest.mark.usefixtures("papi")
def test_events_come_from_the_argument_or_else_the_environment(monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setenv("TILERY_PAPI_CPU_METRICS", f" {FAULTS} ;;{CLOCK};{FAULTS}")
    assert PAPIMetricCollector().events == [FAULTS, CLOCK]
    assert PAPIMetricCollector(CLOCK).events == [CLOCK]


@pytest.mark.usefixtures("papi")
@pytest.mark.parametrize("event", ["perf::NONSENSE", "PAPI_NONSENSE", "a" * 5000, CLOCK + "\0"])
def test_an_unknown_event_lists_the_valid_ones(event: str) -> None:
    with pytest.raises(tilery.InvalidInput, match=f"there is no event .* counts .*{CLOCK}"):
        PAPIMetricCollector([CLOCK, event])


@pytest.mark.usefixtures("papi")
@pytest.mark.parametrize("event", ["perf::INSTRUCTIONS", "PAPI_TOT_INS"])
def test_software_events_stand_in_for_missing_hardware(
    artifact: tilery.Artifact, inputs: Arrays, event: str
) -> None:
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        collector = PAPIMetricCollector([event])
    report = profile(artifact.load(), inputs, collectors=[collector])
    if caught:
        assert re.search(f"cannot count {event}; counting software events", str(caught[0].message))
        assert report.configuration["Counters"] == str(caught[0].message)
    assert collector.events == ([CLOCK, FAULTS] if caught else [event])
    assert report.calls[0][collector.events[0]] > 0


@pytest.mark.usefixtures("papi")
@pytest.mark.parametrize("program", ["tilery", "tilery-runner"])
def test_the_command_reads_counters(folder: Path, program: str) -> None:
    chosen = cli("profile", "model.tly", "--format=json", f"--events={CLOCK};{FAULTS}", program=program)
    assert chosen.stderr == "" and {CLOCK, FAULTS} < set(json.loads(chosen.stdout)["calls"][0])
    default = cli("profile", "model.tly", "--counters", program=program)
    assert (
        CLOCK if "no hardware counters" in default.stderr else "perf::CYCLES"
    ) in default.stdout.splitlines()[0]
    assert CLOCK in cli("profile", "model.tly", "--events=nonsense", status=1, program=program).stderr
