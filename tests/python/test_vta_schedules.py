"""Kernels that are scheduled by hand for VTA."""

import numpy as np
import pytest

import tilery
from op_harness import random
from pages import run_page
from tilery import te, vta

INPUT, WEIGHT, ACCUMULATOR = "local.inp_buffer", "local.wgt_buffer", "local.acc_buffer"


class Product:
    """[rows, depth] times [columns, depth], in tiles of the default design."""

    def __init__(self, rows: int = 6, depth: int = 5, columns: int = 7) -> None:
        x = te.placeholder((rows, depth, 1, 16), "int8", "x")
        w = te.placeholder((columns, depth, 16, 16), "int8", "w")
        x_buf = te.compute(x.shape, lambda *at: x[at], "x_buf")
        w_buf = te.compute(w.shape, lambda *at: w[at], "w_buf")
        ko, ki, shape = te.reduce_axis(depth), te.reduce_axis(16), (rows, columns, 1, 16)

        def term(m, n, b, c):
            return te.sum(x_buf[m, ko, b, ki].astype("int32") * w_buf[n, ko, c, ki].astype("int32"), [ko, ki])

        sums = te.compute(shape, term, "sums")
        scaled = te.compute(shape, lambda *at: te.maximum(sums[at] >> 9, -100), "scaled")
        self.kernel = te.Kernel([x, w], te.compute(shape, lambda *at: scaled[at].astype("int8"), "y"))
        self.arrays = random(*x.shape, dtype=np.int8), random(*w.shape, dtype=np.int8)
        self.expected = np.maximum(
            np.einsum("mkbi,nkci->mnbc", *map(np.int64, self.arrays)) >> 9, -100
        ).astype(np.int8)

    def schedule(
        self, rows: int = 4, tail: str = "shrink", threads: int = 1, mock: tuple[str, ...] = ()
    ) -> te.Schedule:
        s = te.Schedule(self.kernel)
        piece, _ = s.split("y.i0", rows, tail)
        if threads > 1:
            _, piece = s.split(piece, threads)
            s.bind(piece, "cthread")
        s.compute_at("scaled", piece)
        s.compute_at("sums", piece)
        *_, m, n, b, c, ko, _ = s.loops("sums")
        s.reorder(ko, m, n, b, c)
        for block in "x_buf", "w_buf":
            s.compute_at(block, ko)
        return marked(
            s,
            mock,
            x_buf=(INPUT, "dma_copy"),
            w_buf=(WEIGHT, "dma_copy"),
            sums=(ACCUMULATOR, "gemm"),
            scaled=(ACCUMULATOR, "alu"),
        )


def marked(s: te.Schedule, mock: tuple[str, ...] = (), **stages: tuple[str, str]) -> te.Schedule:
    for block, (scope, pragma) in (stages | {"y": ("global", "dma_copy")}).items():
        if scope != "global":
            s.set_scope(block, scope)
        s.pragma(
            s.loops(block)[-3 if pragma == "gemm" else -2], f"skip_{pragma}" if block in mock else pragma
        )
    return s


def run(s: te.Schedule, *arrays: np.ndarray, target: str = "vta") -> np.ndarray:
    return np.asarray(te.build(s, target)(*arrays))


def test_the_page_on_vta() -> None:
    assert run_page("vta.md")["counted"]["gemm_counter"] == 8 * 4 * 16


@pytest.mark.parametrize("threads", [1, 2, 3])
@pytest.mark.parametrize(
    ("rows", "tail"), [(1, "shrink"), (4, "shrink"), (4, "overlap"), (4, "balance"), (6, "shrink")]
)
def test_a_product_is_exact_however_it_is_cut(rows: int, tail: str, threads: int) -> None:
    product = Product()
    function = te.build(product.schedule(rows, tail, threads), "vta")
    for seed in range(5):
        vta.set_seed(seed)
        np.testing.assert_array_equal(function(*product.arrays), product.expected)


def test_the_same_schedule_runs_on_a_cpu_and_replays_from_its_trace() -> None:
    product = Product()
    replayed = te.Schedule(product.kernel, product.schedule(threads=2).trace)
    for target in "cpu", "vta":
        np.testing.assert_array_equal(run(replayed, *product.arrays, target=target), product.expected)


def test_the_automatic_schedule_takes_a_kernel_of_ones_own() -> None:
    product = Product(70, 40, 50)
    s = te.Schedule.automatic(product.kernel, "vta")
    assert "cthread" in s.trace
    np.testing.assert_array_equal(run(s, *product.arrays), product.expected)


def test_mock_stages_leave_the_others_to_be_timed_alone() -> None:
    product = Product()
    vta.clear_stats()
    run(product.schedule(mock=("x_buf", "w_buf", "scaled", "y")), *product.arrays)
    counted = vta.stats()
    assert counted["gemm_counter"] == 6 * 5 * 7
    assert counted["inp_load_nbytes"] == counted["alu_counter"] == counted["out_store_nbytes"] == 0


def elementwise(formula, stages=(), tile=(1, 16), dtype="int32") -> tuple[te.Schedule, list[np.ndarray]]:
    """`formula` takes the two loaded tensors, one more for each of `stages`, and a position."""
    shape = (5, 3, *tile)
    inputs = [te.placeholder(shape, dtype, name) for name in "ab"]
    tensors = [te.compute(shape, lambda *at, x=x: x[at].astype("int32"), f"{x.name}_buf") for x in inputs]
    for i, stage in enumerate([*stages, formula]):
        tensors.append(te.compute(shape, lambda *at, f=stage: f(*tensors, at), f"t{i}"))
    s = te.Schedule(te.Kernel(inputs, te.compute(shape, lambda *at: tensors[-1][at].astype("int8"), "y")))
    kinds = {block: (ACCUMULATOR, "dma_copy" if block.endswith("_buf") else "alu") for block in s.blocks}
    return marked(s, **kinds), [random(*shape, dtype=dtype, seed=seed) for seed in range(2)]


FORMULAS = {
    "add": (lambda a, b, at: a[at] + b[at], lambda a, b: a + b),
    "chain": (
        lambda a, b, at: te.minimum(3 * (a[at] >> 20) - 77, b[at]) << 1,
        lambda a, b: np.minimum(3 * (a >> 20) - 77, b) << 1,
    ),
    "read twice": (lambda a, b, at: (a[at] >> 3) * a[at] + b[at], lambda a, b: (a >> 3) * a + b),
    "broadcast": (lambda a, b, at: a[0, at[1], at[2], at[3]] + b[at], lambda a, b: a[:1] + b),
    "reversed": (lambda a, b, at: a[4 - at[0], at[1], at[2], at[3]] + b[at], lambda a, b: a[::-1] + b),
    "not affine": (
        lambda a, b, at: b[at] + a[at[0] // 2, at[1], at[2], at[3]],
        lambda a, b: b + a[[0, 0, 1, 1, 2]],
    ),
}


@pytest.mark.parametrize("name", FORMULAS)
@pytest.mark.parametrize("dtype", ["int32", "int8"])
def test_formulas_on_the_alu(name: str, dtype: str) -> None:
    formula, oracle = FORMULAS[name]
    s, arrays = elementwise(formula, dtype=dtype)
    np.testing.assert_array_equal(run(s, *arrays), oracle(*map(np.int32, arrays)).astype(np.int8))


def test_a_tensor_with_two_readers_is_not_overwritten() -> None:
    s, (a, b) = elementwise(lambda a, b, t, at: t[at] + a[at] + b[at], [lambda a, b, at: a[at] >> 4])
    np.testing.assert_array_equal(run(s, a, b), ((a >> 4) + a + b).astype(np.int8))


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        (lambda a, b, at: a[at] - b[at], "t0: the ALU has min, max"),
        (lambda a, b, at: a[at] + b[at] + 40_000, "16 bits, and 40000 does not fit"),
        (lambda a, b, at: a[at] >> b[at], "shifts by a constant"),
        (lambda a, b, at: (a[at] >> 1) + (b[at] >> 1), "must be a tensor of its own"),
        (
            lambda a, b, at: a[at] + b[at[0], at[1], at[2], 15 - at[3]],
            "b_buf must be read a whole tile at a time",
        ),
    ],
)
def test_what_the_alu_cannot_do_is_refused(formula, message: str) -> None:
    with pytest.raises(tilery.InvalidInput, match=message):
        te.build(elementwise(formula)[0], "vta")


def test_tiles_must_be_the_designs_and_the_board_must_have_the_instruction() -> None:
    with pytest.raises(tilery.InvalidInput, match=r"this design needs int32\[\.\.\., 1, 16\]"):
        te.build(elementwise(FORMULAS["add"][0], tile=(2, 8))[0], "vta")
    with pytest.raises(tilery.InvalidInput, match="the board 'tsim' cannot multiply"):
        te.build(elementwise(FORMULAS["chain"][0])[0], "vta -model=tsim_1x16_i8w8a32_15_15_18_17")


def loaded(element) -> tuple[te.Schedule, np.ndarray]:
    x = te.placeholder((4, 1, 16), "int32", "x")
    held = te.compute((9, 1, 16), lambda h, b, c: element(lambda row: x[row, b, c], h), "held")
    s = te.Schedule(te.Kernel([x], te.compute(held.shape, lambda *at: held[at].astype("int8"), "y")))
    return marked(s, held=(ACCUMULATOR, "dma_copy")), random(*x.shape, dtype=np.int32)


@pytest.mark.parametrize(
    ("element", "rows"),
    [
        (lambda x, h: te.where((h >= 1) & (h < 3), x((h - 1) * 2), 0), {1: 0, 2: 2}),
        (lambda x, h: te.where((h >= 1) & ((h - 1) % 2 == 0), x((h - 1) // 2), 0), {1: 0, 3: 1, 5: 2, 7: 3}),
        (lambda x, h: te.where(h < 6, 0, te.where(h < 8, x(h - 5), 0)), {6: 1, 7: 2}),
    ],
)
def test_guarded_loads(element, rows: dict[int, int]) -> None:
    s, x = loaded(element)
    expected = np.zeros((9, 1, 16), np.int8)
    expected[list(rows)] = x[list(rows.values())].astype(np.int8)
    np.testing.assert_array_equal(run(s, x), expected)


def test_a_load_that_its_guard_does_not_keep_in_range_is_refused() -> None:
    with pytest.raises(tilery.InvalidInput, match="held: an index is out of range"):
        te.build(loaded(lambda x, h: te.where((h >= 1) & (h < 4), x((h - 1) * 2), 0))[0], "vta")


def test_a_tile_loop_cannot_be_fused_with_a_sum_that_no_index_follows() -> None:
    x, w = te.placeholder((2, 1, 16), "int8", "x"), te.placeholder((2, 16, 16), "int8", "w")
    x_buf, w_buf = (te.compute(t.shape, lambda *at, t=t: t[at], f"{t.name}_buf") for t in (x, w))
    again, k = te.reduce_axis(3), te.reduce_axis(16)

    def term(m, b, c):
        return te.sum(x_buf[m, b, k].astype("int32") * w_buf[m, c, k].astype("int32"), [again, k])

    sums = te.compute(x.shape, term, "sums")
    s = te.Schedule(te.Kernel([x, w], te.compute(x.shape, lambda *at: sums[at].astype("int8"), "y")))
    s.fuse(*s.loops("sums")[-2:])
    marked(s, x_buf=(INPUT, "dma_copy"), w_buf=(WEIGHT, "dma_copy"), sums=(ACCUMULATOR, "gemm"))
    with pytest.raises(tilery.InvalidInput, match="cuts through its tiles"):
        te.build(s, "vta")


def test_the_automatic_schedule_leaves_room_for_what_is_not_computed_in_place() -> None:
    x = te.placeholder((1500, 1, 16), "int32", "x")
    held = te.compute(x.shape, lambda *at: x[at], "held")
    twice = te.compute(x.shape, lambda *at: (held[at] >> 3) + held[at], "twice")
    kernel = te.Kernel([x], te.compute(x.shape, lambda *at: twice[at].astype("int8"), "y"))
    data = random(*x.shape, dtype=np.int32)
    np.testing.assert_array_equal(
        run(te.Schedule.automatic(kernel, "vta"), data), ((data >> 3) + data).astype(np.int8)
    )


def test_an_overflow_gives_the_need_and_the_capacity() -> None:
    s = Product(rows=400).schedule(rows=200, threads=2)
    with pytest.raises(
        tilery.InvalidInput, match=r"needs 179200 bytes of local.acc_buffer .* is 131072 bytes"
    ):
        te.build(s, "vta")


def test_a_stage_without_a_pragma_or_a_scope_is_named() -> None:
    s = marked(te.Schedule(Product().kernel), x_buf=(INPUT, "dma_copy"))
    with pytest.raises(tilery.InvalidInput, match=r"w_buf: on VTA it must .* have one of the pragmas"):
        te.build(s, "vta")
    s.pragma("w_buf.i0", "dma_copy")
    with pytest.raises(tilery.InvalidInput, match=r"w_buf: .* needs one of the three buffers' scopes"):
        te.build(s, "vta")
