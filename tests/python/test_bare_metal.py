"""Emitted C, on this machine and on Cortex-M boards under QEMU."""

import re
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import helper

import tilery
from op_harness import make_model
from programs import STRICT, run
from qdq_graphs import IN_INTEGERS, Qdq
from samples import cli, parse
from tiny_networks import digits, keyword_spotter

pytestmark = pytest.mark.usefixtures("folder")


def self_test(*arguments: str) -> str:
    """Returns the checksum of the outputs."""
    if not arguments:
        run("arm-none-eabi-gcc", "--version")
    printed = run("make", "-s", "-C", "out/example", *arguments)
    assert printed.endswith("PASS\n")
    return re.findall(r"checksum: (\d+)", printed)[0]


@pytest.mark.parametrize("cpu", ["cortex-m3", "cortex-m55"])
def test_a_float_network_runs(cpu: str) -> None:
    tilery.emit(digits(), "out", "c", f"c -mcpu={cpu}")
    assert self_test() == self_test("host")


@pytest.mark.parametrize(
    ("cpu", "instructions"),
    [("cortex-m3", []), ("cortex-m4", ["smlad"]), ("cortex-m55", ["vmlava.s8", "vmulh.s32"])],
)
def test_the_keyword_spotter_fits_and_is_bit_exact_with_the_host(cpu: str, instructions: list[str]) -> None:
    onnx.save(keyword_spotter(), "kws.onnx")
    limits = ["--pool=sram=17K", "--constant-pool=flash=30K"]
    cli("compile", "kws.onnx", "--emit=c", f"--target=c -mcpu={cpu}", *limits, "-o", "out")
    assert self_test() == self_test("host")
    code = run("arm-none-eabi-objdump", "-d", "-marmv8.1-m.main", "out/example/test.elf")
    assert [name for name in ("smlad", "vmlava.s8", "vmulh.s32") if f"\t{name}\t" in code] == instructions
    assert not re.search(r"<_?(malloc|sbrk|printf)", code)


@pytest.mark.parametrize("cpu", ["cortex-m0", "cortex-m7", "cortex-m55"])
def test_every_kind_of_integer_kernel_is_exact_with_the_llvm_back_end(cpu: str) -> None:
    g = Qdq()
    outputs = [g("QuantizeLinear", make(g), np.float32(0.05), g.step(-7)) for make in IN_INTEGERS.values()]
    manifest = tilery.emit(make_model(g.nodes, g.inputs, outputs, g.constants), "out", "c", f"c -mcpu={cpu}")
    # The self-test then allows no difference.
    assert not any(kernel["uses_floats"] for kernel in manifest["kernels"])
    self_test()


def test_the_self_test_allows_for_requantising_inside_a_branch() -> None:
    model = parse("""
        g (int8[3, 8] q, int8[8, 4] w, float[4] x, bool c) => (float[3, 4] y)
            <float s = {0.02}, int8 z = {0}> {
            y = If(c) <
                then_branch = t () => (float[3, 4] a) {
                    p = QLinearMatMul(q, s, z, w, s, z, s, z)
                    real = DequantizeLinear(p, s, z)
                    sum = Add(real, x)
                    a = Tanh(sum)
                },
                else_branch = e () => (float[3, 4] b) {
                    b = Constant <value = float[3, 4] {1, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0}> ()
                }>
        }""")
    tilery.emit(model, "out", "c", "c")
    sources = "".join(path.read_text() for path in Path("out/example").glob("*.c"))
    (tolerance,) = re.findall(r"CHECK\(out_y, expected_y, 12, (.*)\)", sources)
    assert 0.01 < float(tolerance) <= 0.02  # 2% of the largest output; for floats alone it is 0.1%
    self_test("host")


def test_the_self_test_fails_if_a_weight_changes() -> None:
    tilery.emit(digits(), "out", "c", "c -mcpu=cortex-m3")
    constants = Path("out/model-constants.c")
    constants.write_text(re.sub(r"= \{\n  [^,]*,", "= {9.0f,", constants.read_text()))
    run("arm-none-eabi-gcc", "--version")
    for goal in "run", "host":
        assert "FAIL" in run("make", "-C", "out/example", goal, status=2)


def test_names_stay_text() -> None:
    names = ["int", "INT", "errno", '*/ #error "x', "a\\\nb??/", "日本語", "9", "x" * 5000, "%s\0"]
    inputs = {name: np.zeros((1, 2), np.float32) for name in names}
    indices = {"ids */": np.zeros(1, np.int64)}
    nodes = [helper.make_node("Gather", [name, "ids */"], [f"{name}'"], name) for name in names]
    shapes = {name: ['n"\n*/', 2] for name in names}
    onnx.save(
        make_model(nodes, inputs | indices, [f"{name}'" for name in names], shapes=shapes), "2 * $(x).onnx"
    )
    manifest = tilery.emit("2 * $(x).onnx", "out", "c", "c -model='*/ x'", dims={'n"\n*/': (1, 3)})
    assert manifest["name"] == "model_2_x" and [tensor["name"] for tensor in manifest["inputs"]][:-1] == names
    self_test("host")

    Path("main.c").write_text("""
        #include <errno.h>
        #include <stdio.h>
        #include "out/model_2_x.h"
        int main(void) {
          for (int i = 0; i < 7; ++i) printf("%s|", model_2_x_metadata()->inputs[i].name);
          return 0;
        }""")
    run("cc", *STRICT, "main.c", "-o", "main")
    assert run("./main").split("|")[:-1] == names[:7]
