"""Schedules by hand. tests/backend/random_schedule_test.cc tries random ones."""

from pathlib import Path

import numpy as np
import pytest

import tilery
from op_harness import random
from tilery import te

WEIGHTS = random(50, 70, seed=3)
A, B, K = te.placeholder((te.dim("m"), 50), name="a"), te.weight(WEIGHTS, "b"), te.reduce_axis(50)
C = te.compute((A.shape[0], 70), lambda i, j: te.sum(A[i, K] * B[K, j], K), "c")
D = te.compute(C.shape, lambda i, j: te.maximum(C[i, j], 0), "d")
LAYER = te.Kernel(A, D, "layer")


def assert_right(schedule: te.Schedule, **options) -> None:
    function = te.build(schedule, **options)
    (kernel,) = function.artifact.report["kernels"]
    assert kernel["origin"] == "hand" and kernel["schedule"] == schedule.trace.splitlines()[1:]
    for rows in 0, 1, 13:
        a = random(rows, 50)
        np.testing.assert_allclose(function(a), np.maximum(a @ WEIGHTS, 0), atol=1e-4)


def tiled() -> te.Schedule:
    s = te.Schedule(LAYER)
    panels = s.cache_read(C, B)
    s.cut_into_panels(panels, 16)
    s.precompute(panels)
    (tile, rows), (panel, columns) = s.split("d.i0", 4, "balance"), s.split("d.i1", 16)
    s.reorder(panel, tile, rows, columns)
    s.vectorize(columns, 8)
    s.compute_at(C, tile)
    blocks, depth = s.split("c.k0", 16)
    s.reorder(blocks, depth, "c.i0", "c.i1")
    s.tensorize(depth, 8)
    s.prefetch(depth, tile)
    s.parallel(panel)
    return s


def test_a_schedule_prints_its_loops() -> None:
    s = te.Schedule(LAYER)
    s.unroll(s.split("c.k0", 5)[1])
    assert s.blocks == ["c", "d"] and s.loops(C) == ["c.i0", "c.i1", "c.k0o", "c.k0i"]
    assert "      for c.k0o < 10:\n        unrolled for c.k0i < 5:\n" in str(s)


def test_a_tile_over_packed_weights_and_part_of_the_reduction() -> None:
    assert "tensorized<8, padded, adding, prefetch" in str(tiled()) and "when compiling" in str(tiled())
    assert_right(tiled())


def test_a_trace_is_saved_and_replayed(tmp_path: Path) -> None:
    path = tmp_path / "my schedule.txt"
    tiled().save(path)
    path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n"))
    assert str(te.Schedule.load(LAYER, path)) == str(tiled())
    with pytest.raises(
        tilery.InvalidInput, match="cannot cache_read c operand 1: there is no block named 'c'"
    ):
        te.Schedule.load(te.Kernel(A, te.compute(1, lambda i: 0)), path)
    with pytest.raises(tilery.InvalidInput, match="cannot read"):
        te.Schedule.load(LAYER, tmp_path / "missing")


def test_the_automatic_schedule_is_a_trace_like_any_other() -> None:
    automatic = te.Schedule.automatic(LAYER)
    assert automatic.trace.splitlines()[1:] == te.build(LAYER).artifact.report["kernels"][0]["schedule"]
    assert_right(te.Schedule(LAYER, automatic.trace))
    assert "by 4\n" in te.Schedule.automatic(LAYER, "llvm -mtriple=aarch64-linux-gnu").trace


@pytest.mark.parametrize("half", [0, 1])
def test_rfactor_lets_a_reduction_run_in_parallel(half: int) -> None:
    x = te.placeholder(te.dim("n"), "int64")
    k = te.reduce_axis(x.shape[0])
    s = te.Schedule(te.Kernel(x, te.compute((), lambda: te.max(x[k], k), "most")))
    partials = s.rfactor(s.split("most.k0", 7)[half])
    s.parallel(s.loops(partials)[0])
    function = te.build(s)
    for n in 1, 7, 100:
        values = -np.random.default_rng(n).integers(2**61, 2**62, n)
        assert function(values) == values.max()


def test_a_gpu_style_schedule_runs_on_a_cpu(tmp_path: Path) -> None:
    s = te.Schedule(LAYER)
    shared = s.cache_read(C, A, "shared")
    local = s.cache_write(C, "local")
    s.compute_inline(C)
    block, thread = s.split("d.i0", 4)
    s.compute_at(local, "d.i1")
    s.compute_at(shared, block)
    s.bind(block, "blockIdx.x")
    s.bind(thread, "threadIdx.x")
    s.pragma(thread, "auto_unroll_max_step", 64)
    assert "bound<blockIdx.x> for d.i0o" in str(s) and "local c_acc[" in str(s)
    assert_right(s)
    tilery.compile(s, dump=tmp_path)
    lowered = next(tmp_path.glob("kernels/*/2-flatten.txt")).read_text()
    for expected in "parallel for d.i0o", "c_in0: float32[200] in scratch", "c_acc: float32[1] on the stack":
        assert expected in lowered
    assert "unrolled for c_acc.k0 < 50" in lowered and "unrolled for d.i1" not in lowered


def test_a_cache_reads_nothing_that_an_empty_loop_would_not() -> None:
    x = te.placeholder((te.dim("n"), 4), name="x")
    y = te.compute(x.shape, lambda i, j: x[0, j] * x[i, j], "y")
    s = te.Schedule(te.Kernel(x, y))
    s.cache_read(y, 0)
    for values in random(0, 4), random(3, 4):
        np.testing.assert_array_equal(te.build(s)(values), values[:1] * values)


def test_a_local_buffer_must_fit_the_stack() -> None:
    s = te.Schedule(LAYER)
    s.cache_write(C, "local")
    with pytest.raises(
        tilery.InvalidInput, match=r"local buffer c_acc has shape .*compute it at an inner loop"
    ):
        te.build(s)


@pytest.mark.parametrize(
    ("steps", "reason"),
    [
        (["parallel c.k0"], "c reduces over it"),
        (["bind c.k0 to threadIdx.x"], "c reduces over it"),
        (["bind c.i0 to threadIdx.x"], "more than 1024 threads"),
        (["bind c.i0 to blockIdx.x", "bind c.i1 to blockIdx.x"], "c.i0 has that axis already"),
        (
            ["split c.i1 by 4", "bind c.i1o to threadIdx.x", "bind c.i1i to blockIdx.x"],
            "blocks cannot be inside",
        ),
        (["parallel c.i0", "bind c.i1 to blockIdx.x"], "a loop of its nest is parallel"),
        (["bind c.i0 to warp"], "the axes are 'blockIdx.x'"),
        (["pragma c.i0 unrol 4"], "the pragmas are"),
        (["rfactor c.i0 at 0"], "not a reduction loop"),
        (["split c.i0 by 2", "rfactor c.k0 at 0"], "spatial loops of c are already scheduled"),
        (["rfactor c.k0 at 3"], "no such dimension"),
        (["split c.k0 by 8, overlapping"], "count some terms twice"),
        (["split c.i0 by 0"], "from 1 to"),
        (["split c.i9 by 2"], "no loop named 'c.i9'; did you mean"),
        (["fuse c.i1 c.k0"], "some of the loops reduce"),
        (["reorder c.i0 d.i0"], "not in a perfect nest"),
        (["vectorize c.i0 by 8"], "must hold one block"),
        (["unroll c.i0"], "more than 256"),
        (["split c.i0 by 2", "unroll c.i1", "unroll c.k0", "unroll c.i0i"], "more than 4096 copies"),
        (["tensorize c.i0 by 8"], "reduction loops, then rows, then columns"),
        (["inline c"], "it is a reduction"),
        (["inline d"], "it is an output"),
        (["cache_read c operand 0", "precompute c_in0"], "a is not constant"),
    ],
)
def test_an_illegal_step_is_refused_with_the_reason(steps: list[str], reason: str) -> None:
    with pytest.raises(tilery.InvalidInput, match=f"cannot {steps[-1]}: .*{reason}"):
        te.Schedule(LAYER, "\n".join(["tilery schedule 1", *steps]))


def test_a_refused_step_changes_nothing() -> None:
    s = tiled()
    for mistake in lambda: s.split("c.i0", 2), lambda: s.cache_read(D, A), lambda: s.vectorize(5, 4):
        with pytest.raises(tilery.InvalidInput):
            mistake()
    assert s.trace == tiled().trace and str(s) == str(tiled())
