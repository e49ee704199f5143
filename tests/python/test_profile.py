"""The profiler's report, from Python and from both commands. No test depends on how long something takes."""

import csv
import io
import json
import pickle
import re
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest

import tilery
from samples import HOSTILE_NAME, Arrays, classifier, cli, edit_member, named, parse
from tilery.profiling import Report, profile, profile_function

pytestmark = pytest.mark.usefixtures("folder")

TIME = "Duration (us)"
LOOP = """
    g (int64 count, float[n] x) => (float[n] y) {
        y = Loop(count, , x) <body = step (int64 i, bool go, float[n] before) => (bool on, float[n] after) {
            on = Identity(go)
            after = Mul(before, before)
        }>
    }"""


@pytest.fixture
def report(artifact: tilery.Artifact, inputs: Arrays) -> Report:
    return profile(artifact.load(threads=2), inputs)


def body_of(table: str) -> list[list[str]]:
    """The rows between the heading and the configuration, each as the cells that are not blank."""
    return [re.split(r"  +", line) for line in table.split("\n\n")[0].splitlines()[1:]]


def test_calls_carry_the_users_names_and_the_shapes(report: Report) -> None:
    assert sorted(name for call in report.calls for name in call["Name"].split(", ")) == [
        "add",
        "lookup",
        "normalize",
        "project",
    ]
    assert {(call["Device"], call["Count"]) for call in report.calls} == {("cpu0", 1)}
    assert report.calls[-1]["Argument Shapes"].endswith("float32[3, 9], float32[3, 9]")
    assert report.configuration["Number of threads"] == 2
    assert report.configuration["Inputs"] == "x float32[3, 20], ids int64[3]"
    inspected = json.loads(cli("inspect", "model.tly", "--json").stdout)["variants"][0]["calls"]
    assert [call["Kernel"] for call in report.calls] == [call["kernel"] for call in inspected]


def test_calls_follow_each_other_within_the_total(report: Report) -> None:
    total = report.device_metrics["cpu0"][TIME]
    assert all(0 < call["Fastest (us)"] <= call[TIME] + 1e-9 for call in report.calls)
    ends = [call["Start (us)"] + call[TIME] for call in report.calls]
    following = [*(call["Start (us)"] for call in report.calls[1:]), total]
    assert all(end <= start + 1e-9 for end, start in zip(ends, following, strict=True))
    assert [call["Percent"] for call in report.calls] == pytest.approx(
        [100 * call[TIME] / total for call in report.calls]
    )


@pytest.mark.parametrize("batch", [0, 1, 7])
def test_a_dynamic_artifact_shows_the_sizes_of_the_run(batch: int) -> None:
    inputs = {"x": np.ones((batch, 20), np.float32), "ids": np.zeros(batch, np.int64)}
    last = profile(tilery.compile(classifier()).load(), inputs, warmup=0, runs=1).calls[-1]
    assert last["Argument Shapes"].endswith(f"float32[{batch}, 9], float32[{batch}, 9]")
    assert last["Live Bytes"] == 2 * batch * 9 * 4


def test_sizes_that_depend_on_data_are_those_of_the_run() -> None:
    model = parse("g (float[6] x) => (int64[1, n] y) { y = NonZero(x) }")
    calls = profile(tilery.compile(model).load(), {"x": np.float32([0, 3, 0, 1, 1, 0])}).calls
    assert calls[-1]["Argument Shapes"].endswith("int64[1, 3]")


@pytest.mark.parametrize("count", [0, 1, 5])
def test_each_iteration_is_a_call_and_the_table_merges_them(count: int) -> None:
    model = tilery.compile(named(parse(LOOP), after="square")).load()
    report = profile(model, {"count": np.int64(count), "x": np.ones(3, np.float32)})
    assert sum(call["Name"] == "square" for call in report.calls) == count
    assert [row[4] for row in body_of(report.table()) if row[0] == "square"] == [str(count)][:count]
    assert sum(row[0] == "square" for row in body_of(report.table(aggregate=False))) == count


def test_a_run_of_too_many_calls_is_refused() -> None:
    with pytest.raises(tilery.Unsupported, match="more than 200000 calls"):
        profile(tilery.compile(parse(LOOP)).load(), {"count": np.int64(10**12), "x": np.ones(1, np.float32)})


def test_a_model_with_no_kernel_has_an_empty_report() -> None:
    model = tilery.compile(parse("g (float[2] x) => (float[2] x) { }")).load()
    report = profile(model, {"x": np.ones(2, np.float32)}, roofline=True)
    assert report.device_metrics["cpu0"]["Estimated FLOPs"] == 0
    assert Report.from_json(report.json()) == report
    assert [row[0] for row in body_of(report.table())][-2:] == ["Sum", "Total"]


def test_the_tables_options(report: Report) -> None:
    assert report.table().split()[:6] == ["Name", "Duration", "(us)", "Percent", "Device", "Count"]
    assert str(report) == report.table()
    *calls, _, sums, total = body_of(report.table())
    assert [row[1] for row in calls] == [
        f"{time:.2f}" for time in sorted((c[TIME] for c in report.calls), reverse=True)
    ]
    assert sums[0] == "Sum" and float(sums[1]) == pytest.approx(sum(c[TIME] for c in report.calls), abs=0.006)
    assert total[:3] == ["Total", f"{report.device_metrics['cpu0'][TIME]:.2f}", "100.00"]
    *calls, _, total = body_of(report.table(sort=False, col_sums=False))
    assert [row[0] for row in calls] == [call["Name"] for call in report.calls] and total[0] == "Total"


def test_csv_has_every_call_exactly(report: Report) -> None:
    heading, *rows = csv.reader(io.StringIO(report.csv()), quoting=csv.QUOTE_NONNUMERIC)
    assert heading == sorted(heading)
    assert [dict(zip(heading, row, strict=True)) for row in rows] == report.calls


def test_json_round_trips_exactly(report: Report) -> None:
    again = Report.from_json(json.dumps(json.loads(report.json())))
    assert again == report == pickle.loads(pickle.dumps(report))
    assert (again.json(), again.table(), again.trace()) == (report.json(), report.table(), report.trace())


def test_the_trace_has_a_slice_for_each_call(report: Report) -> None:
    events = json.loads(report.trace())["traceEvents"]
    slices = [event for event in events if event["ph"] == "X"]
    assert [(event["name"], event["args"]) for event in slices] == [(c["Name"], c) for c in report.calls]
    assert [event["dur"] for event in slices] == pytest.approx([c[TIME] for c in report.calls], abs=0.002)
    assert all(a["ts"] + a["dur"] <= b["ts"] + 1e-9 for a, b in pairwise(slices))
    levels = [event["args"]["Live Bytes"] for event in events if event["ph"] == "C"]
    assert levels == [call["Live Bytes"] for call in report.calls]


def test_slices_that_touch_at_half_a_nanosecond_do_not_overlap(report: Report) -> None:
    stored = json.loads(report.json())
    starts = [0.0005 + 0.7 * i for i in range(200)]
    stored["calls"] = [{"Start (us)": start, TIME: 0.7} for start in starts]
    events = json.loads(Report.from_json(json.dumps(stored)).trace())["traceEvents"]
    slices = [(round(1000 * e["ts"]), round(1000 * e["dur"])) for e in events if e["ph"] == "X"]
    assert [start for start, _ in slices] == pytest.approx([1000 * start for start in starts], abs=1)
    assert all(start + length <= following for (start, length), (following, _) in pairwise(slices))


@pytest.mark.parametrize(
    ("name", "shown", "cell"),
    [
        (HOSTILE_NAME, HOSTILE_NAME, "'" + HOSTILE_NAME),
        (" @a", " @a", "' @a"),
        ("-1+1", "-1+1", "'-1+1"),
        ("\tZoë\n\x1b[2J", r"\x09Zoë\x0a\x1b[2J", r"\x09Zoë\x0a\x1b[2J"),
    ],
)
def test_a_name_stays_text(name: str, shown: str, cell: str) -> None:
    model = tilery.compile(named(parse("g (float[3] x) => (float[3] y) { y = Exp(x) }"), y=name)).load()
    report = profile(model, {"x": np.ones(3, np.float32)})
    assert [row["Name"] for row in csv.DictReader(io.StringIO(report.csv()))] == [cell]
    assert Report.from_json(report.json()).calls[0]["Name"] == shown
    assert [event["name"] for event in json.loads(report.trace())["traceEvents"] if event["ph"] == "X"] == [
        shown
    ]
    assert report.table().splitlines()[1].startswith(shown + "  ")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"calls": 3}, "malformed"),
        ({"calls": [{"New": 1}]}, "'New' has no kind"),
        ({"calls": [{"Count": 1.5}]}, "'Count' is not of the kind 'count'"),
        ({"calls": [{"Count": 2**63}]}, "'Count' is not of the kind 'count'"),
        ({"calls": [{TIME: "soon"}]}, "not of the kind 'microseconds'"),
        ({"configuration": {"a": 1}, "kinds": {"a": "speed"}}, "no kind 'speed'; there are microseconds"),
        ({"calls": [[[[[[[[[[[]]]]]]]]]]]}, "nests deeper"),
        ({"version": 2}, "has version 2"),
    ],
)
def test_bad_json_is_refused(report: Report, change: dict, message: str) -> None:
    with pytest.raises(tilery.Unsupported if "version" in change else tilery.InvalidInput, match=message):
        Report.from_json(json.dumps(json.loads(report.json()) | change))


def test_bad_arguments_are_refused(artifact: tilery.Artifact, inputs: Arrays) -> None:
    model = artifact.load()
    for action, message in [
        (lambda: profile(model, inputs | {"z": 0}), "no input 'z'; the model takes 'x', 'ids'"),
        (lambda: profile(model, inputs | {"ids": np.array([0, 0, 5])}), "'lookup'"),
        (lambda: profile(model, inputs | {"x": inputs["x"][:2]}), r"'x' has shape \[2, 20\]"),
        (lambda: profile(model, inputs, runs=0), "runs must be from 1"),
        (lambda: profile(model, inputs, warmup=-1), "warmup must be from 0"),
        (lambda: profile(model, inputs, collectors=[print]), "not a tilery.profiling.Collector"),
        (lambda: profile(artifact, inputs), "only a loaded model"),
        (lambda: profile_function(model, "forward"), "no function 'forward'; the model has 'main', 'k0_"),
        (lambda: Report.from_json(None), "must be a str"),
    ]:
        with pytest.raises(tilery.InvalidInput, match=message):
            action()


def test_profile_function_takes_the_entry_or_a_kernel(
    artifact: tilery.Artifact, inputs: Arrays, report: Report
) -> None:
    for name in "main", report.calls[-1]["Kernel"]:
        metrics = profile_function(artifact.load(), name, warmup_iters=2)(inputs)
        assert metrics.pop(TIME) > 0
        assert metrics == {"Name": name, "Device": "cpu0", "Count": 1}


def test_a_kernel_that_the_run_skips_cannot_be_measured() -> None:
    model = tilery.compile(named(parse(LOOP), after="square")).load()
    inputs = {"count": np.int64(1), "x": np.ones(3, np.float32)}
    (kernel,) = (call["Kernel"] for call in profile(model, inputs).calls if call["Name"] == "square")
    with pytest.raises(tilery.InvalidInput, match=f"never calls '{kernel}'"):
        profile_function(model, kernel)(inputs | {"count": np.int64(0)})


@pytest.mark.parametrize("program", ["tilery", "tilery-runner"])
def test_the_command_writes_every_format(program: str, report: Report) -> None:
    def output(*flags: str) -> str:
        return cli("profile", "model.tly", *flags, program=program).stdout

    names = [call["Name"] for call in report.calls]
    assert [row[0] for row in body_of(output("--no-sort", "--no-col-sums", "--no-aggregate"))[:-2]] == names
    assert [row["Name"] for row in csv.DictReader(io.StringIO(output("--format=csv")))] == names
    written = Report.from_json(output("--format=json", "--inputs=in.npz", "--runs=2", "--threads=1"))
    assert [call["Name"] for call in written.calls] == names
    assert (written.configuration["Runs"], written.configuration["Number of threads"]) == (2, 1)
    assert [e["name"] for e in json.loads(output("--format=trace"))["traceEvents"] if e["ph"] == "X"] == names
    assert (
        "Peak FLOP/s"
        in json.loads(re.findall(r'id="report">(.*?)</script>', output("--format=html"), re.S)[0])[
            "configuration"
        ]
    )
    assert body_of(output("--function=main", "--warmup=0"))[0][0] == "main"


def test_the_command_takes_dimensions_and_names_what_is_wrong() -> None:
    tilery.compile(classifier()).save("dynamic.tly")
    assert "float32[5, 9]" in cli("profile", "dynamic.tly", "--dim", "batch=5").stdout
    assert "the model has batch" in cli("profile", "dynamic.tly", "--dim", "seq=5", status=1).stderr
    assert "the model has 'main', 'k0_" in cli("profile", "model.tly", "--function=f", status=1).stderr
    np.savez("wrong.npz", z=np.ones(1))
    assert "the model takes 'x', 'ids'" in cli("profile", "model.tly", "--inputs=wrong.npz", status=1).stderr
    assert "table,csv,json,trace,html" in cli("profile", "model.tly", "--format=xml", status=2).stderr
    cli("profile", "model.tly", "--runs=0", status=2)
    cli("profile", "model.tly", "--function=main", "--roofline", status=2)


def test_only_the_profiler_reads_its_part_of_the_artifact() -> None:
    edit_member("model.tly", "variants/0/notes.bin", lambda notes: notes[:-1] + b"\xff", fix_checksum=False)
    cli("run", "model.tly", "--inputs=in.npz", "--outputs=out.npz")
    assert Path("out.npz").exists()
    assert "notes.bin is corrupt" in cli("profile", "model.tly", status=1).stderr


def test_an_artifact_without_notes_runs_but_cannot_be_profiled(inputs: Arrays) -> None:
    model = tilery.load(Path("model.tly").read_bytes().replace(b"notes.bin", b"other.bin"))
    assert model.run(inputs)["scores"].shape == (3, 9)
    with pytest.raises(tilery.Unsupported, match="compile the model again"):
        profile(model, inputs)
