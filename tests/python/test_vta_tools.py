"""Profiling, inspecting and debugging a model on VTA."""

import itertools
import json
import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pytest

import tilery
from integer_layers import IntegerNet
from pages import run_page
from samples import cli
from servers import STDIO
from tilery import vta
from tilery.profiling import Report, profile


class Layers:
    """Two convolutions, on a board whose clock is not the simulator's."""

    def __init__(self, folder: Path) -> None:
        net = IntegerNet()
        y = net.conv(net.conv(net.input(1, 32, 28, 28), 64, [3, 3]), 16, [1, 1])
        self.inputs, self.expected, self.path = net.inputs, {y.name: y.steps}, folder / "layers.tly"
        tilery.compile(net.model(y), "vta -model=ultra96_1x16_i8w8a32_15_15_18_17", ties="up").save(self.path)
        self.model = tilery.load(self.path)

    def run(self) -> tuple[bool, dict[str, int]]:
        """Whether it is exact, and its counters."""
        vta.clear_stats()
        results = self.model.run(self.inputs)
        return all(np.array_equal(results[name], y) for name, y in self.expected.items()), vta.stats()


@pytest.fixture(scope="module")
def layers(tmp_path_factory: pytest.TempPathFactory) -> Layers:
    return Layers(tmp_path_factory.mktemp("vta"))


@pytest.fixture(autouse=True)
def switches_off() -> Iterator[None]:
    yield
    vta.set_debug_flags(0)
    vta.debug_mode(0)


def on_vta(report: Report) -> list[dict]:
    return [call for call in report.calls if call["Device"] == "vta0"]


def test_the_page_on_the_runtime() -> None:
    assert run_page("vta-runtime.md")["target"].kind == "vta"


def test_a_profile_has_the_counters_and_modelled_times(layers: Layers) -> None:
    report = profile(layers.model, layers.inputs, runs=3)
    calls, (_, counters) = on_vta(report), layers.run()
    assert [call["gemm_counter"] for call in calls] == [28 * 28 * 9 * 2 * 4, 28 * 28 * 4]
    assert [call["out_store_nbytes"] for call in calls] == [28 * 28 * 64, 28 * 28 * 16]
    for name, total in counters.items():
        assert sum(call[name] for call in calls) == report.device_metrics["vta0"][name] == total > 0
    for call in calls:
        assert call["Duration (us)"] == pytest.approx(call["cycle_count"] / 333)
    assert re.match("modelled.* 333 MHz", report.configuration["Times on vta0"])
    assert Report.from_json(report.json()) == report
    assert set(counters) <= set(cli("profile", layers.path).stdout.split())


def test_the_trace_shows_the_modules_overlapping(layers: Layers) -> None:
    events = json.loads(cli("profile", layers.path, "--format", "trace").stdout)["traceEvents"]
    names = {event["tid"]: event["args"]["name"] for event in events if event["name"] == "thread_name"}
    rows: dict[str, list[tuple[int, int]]] = {name: [] for name in names.values()}
    for event in events:
        if event["ph"] == "X":
            rows[names[event["tid"]]].append(
                (round(1000 * event["ts"]), round(1000 * (event["ts"] + event["dur"])))
            )
    load, compute, store = (rows[f"vta0 {module}"] for module in ("load", "compute", "store"))
    for row in load, compute, store:
        assert all(first[1] <= second[0] for first, second in itertools.pairwise(row))
        assert all(any(start <= a and b <= end for start, end in rows["vta0"]) for a, b in row)
    for transfers in load, store:
        assert any(a < end and start < b for a, b in transfers for start, end in compute)


def test_the_roofline_takes_its_peaks_from_the_model(layers: Layers) -> None:
    report = profile(layers.model, layers.inputs, runs=1, roofline=True)
    peaks = [peak for name, peak in report.configuration.items() if re.match("Peak.* on vta0", name)]
    assert sorted(peaks) == pytest.approx([16 * 333e6, 512 * 333e6])
    call = on_vta(report)[0]
    assert (call["Bound"], call["Estimated FLOPs"]) == ("compute", 512 * call["gemm_counter"])
    busy = call["gemm_cycles"] / call["cycle_count"]
    assert call["Percent of Theoretical Optimal"] == pytest.approx(100 * busy)


def test_a_remote_profile_has_the_same_cycles(layers: Layers) -> None:
    here, there = (
        json.loads(cli("profile", layers.path, "--format", "json", *flags).stdout)
        for flags in ([], ["--remote", STDIO])
    )
    assert there["device_metrics"]["vta0"]["cycle_count"] == layers.run()[1]["cycle_count"]
    assert [each["Name"] for each in there["activities"]] == [each["Name"] for each in here["activities"]]


def test_inspect_lists_the_instructions_that_run(layers: Layers, capfd: pytest.CaptureFixture[str]) -> None:
    assert "FINISH" not in cli("inspect", layers.path).stdout
    text = cli("inspect", layers.path, "--instructions").stdout
    listings = json.loads(cli("inspect", layers.path, "--instructions", "--json").stdout)["variants"][0][
        "instructions"
    ]
    assert len(listings) == 2 and all(f"{name}:\n{listing}" in text for name, listing in listings.items())

    def without_addresses(listing: str) -> list[str]:
        return sorted(re.sub(r"dram=\d+|  ; buffer \d+", "", listing).splitlines())

    vta.set_debug_flags(vta.Debug.DUMP_INSN | vta.Debug.DUMP_UOP)
    layers.run()
    assert without_addresses(capfd.readouterr().err) == without_addresses("".join(listings.values()))


def test_a_serial_run_is_exact_and_slower(layers: Layers) -> None:
    _, overlapped = layers.run()
    vta.set_debug_flags(vta.Debug.FORCE_SERIAL)
    is_exact, serial = layers.run()
    assert is_exact and serial.pop("cycle_count") > overlapped.pop("cycle_count")
    assert serial == overlapped


def test_counting_alone_computes_nothing(layers: Layers) -> None:
    is_exact, counters = layers.run()
    layers.model.run({name: np.zeros_like(x) for name, x in layers.inputs.items()})
    vta.debug_mode(1)
    assert is_exact and layers.run() == (False, counters)
