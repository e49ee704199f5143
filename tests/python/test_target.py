"""Targets, against the behaviour that Apache TVM's users know."""

import copy
import json
import pickle
import platform
import subprocess
import sys
import threading
import warnings

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import tilery
from samples import BUILD, classifier, cli
from tilery import Target, TargetKind, target

A64 = "aarch64-linux-gnu"
pytestmark = pytest.mark.filterwarnings("ignore:no (cuda|rocm) device")

KINDS = {
    "llvm": (1, "cpu", {}),
    "c": (1, "cpu", {}),
    "cuda": (2, "cuda gpu", {"max_num_threads": 1024, "thread_warp_size": 32, "arch": "sm_50"}),
    "rocm": (10, "rocm gpu", {"thread_warp_size": 64, "mcpu": "gfx900", "mtriple": "amdgcn-amd-amdhsa-hcc"}),
    "opencl": (4, "opencl gpu", {"max_shared_memory_per_block": 16384, "max_function_args": 128}),
    "vulkan": (7, "vulkan gpu", {"supports_float32": True, "supports_int32": True, "thread_warp_size": 1}),
    "sycl": (36, "sycl gpu", {"max_num_threads": 64, "texture_spatial_limit": 16384}),
    "metal": (8, "metal gpu", {"thread_warp_size": 16, "max_function_args": 31}),
    "hexagon": (16, "hexagon cpu", {}),
    "vta": (
        12,
        "vta cpu",
        {"model": "sim_1x16_i8w8a32_15_15_18_17", "virtual-threads": True, "tokens": True},
    ),
    "ext_dev": (12, "", {}),
    "composite": (1, "", {}),
}


@pytest.mark.parametrize("kind", KINDS)
def test_kinds_and_their_defaults(kind):
    device_type, keys, defaults = KINDS[kind]
    made = Target(kind)
    assert (made.kind.name, made.get_target_device_type(), made.keys) == (kind, device_type, keys.split())
    assert made.get_kind_attr("default_keys") == keys.split() and made.get_kind_attr("nothing") is None
    assert all(
        type(made.attrs[name]) is type(value) and made.attrs[name] == value
        for name, value in defaults.items()
    )
    assert {"keys", "libs", "tag", "device", "model", "host", "from_device"} <= made.kind.options.keys()
    if kind in ("metal", "ext_dev"):
        with pytest.raises(tilery.Unsupported, match=f"no code generator for the kind '{kind}'"):
            tilery.compile(classifier(), target=kind)


def test_the_list_of_kinds():
    assert Target.list_kinds() == list(KINDS)
    assert TargetKind.options_from_name("llvm")["mattr"] == "list of strings"
    assert Target("ext_dev -device=vta -keys=vta,cpu") == Target("vta")
    with pytest.raises(ValueError, match="did you mean 'cuda'"):
        TargetKind.options_from_name("cdua")


def test_every_spelling_gives_the_same_target():
    fields = {
        "kind": "llvm",
        "mtriple": A64,
        "mattr": ["+neon", "+dotprod"],
        "num-cores": 4,
        "fast-math": True,
    }
    for spelling in (
        f"llvm -mtriple={A64} -mattr=+neon,+dotprod -num-cores=4 -fast-math",
        f"  llvm\t--mtriple {A64} -fast-math=TRUE -mattr '+neon',+dotprod ---num-cores 4\r\n",
        "\ufeff" + json.dumps(fields, indent=1).replace("\n", "\r\n"),
        fields | {"fast-math": 1, "num-cores": np.int64(4), "mattr": ("+neon", "+dotprod")},
        Target(fields),
    ):
        assert Target(spelling) == Target(fields) and hash(Target(spelling)) == hash(Target(fields))
    made = Target(fields)
    assert (
        str(made)
        == f"llvm -keys=arm_cpu,cpu -fast-math=true -mattr=+neon,+dotprod -mtriple={A64} -num-cores=4"
    )
    assert (made.mtriple, made.num_cores, made.attrs["fast-math"]) == (A64, 4, True)
    assert not hasattr(made, "mcpu")
    assert pickle.loads(pickle.dumps(made)) == copy.deepcopy(made) == made


def test_quotes_and_escapes():
    made = Target(r"llvm -model='a b' -libs='x,y',z\,w,it\'s -device=back\\slash")
    assert (made.model, made.libs, made.device) == ("a b", ["x,y", "z,w", "it's"], "back\\slash")


@settings(max_examples=200, derandomize=True, deadline=None)
@given(st.text(), st.lists(st.text()), st.integers(-(2**63), 2**63 - 1))
def test_any_text_survives_printing(model, libs, number):
    made = Target({"kind": "opencl", "model": model, "libs": libs, "max_function_args": number})
    assert (made.model, made.libs, made.max_function_args) == (model, libs, number)
    assert Target(str(made)) == Target(made.export()) == made


@pytest.mark.parametrize(
    ("spelling", "keys"),
    [
        ("opencl -device=mali", "mali opencl gpu"),
        ("opencl -keys=a,b,a -device=mali", "a b mali"),
        (f"llvm -mtriple={A64} -keys=cpu,own", "cpu own arm_cpu"),
        ("c -mcpu=cortex-m4", "arm_cpu cpu"),
    ],
)
def test_keys(spelling, keys):
    assert Target(spelling).keys == keys.split()


def test_hosts():
    arm = Target(f"llvm -mtriple={A64}")
    for spelling in f"metal -host='llvm -mtriple={A64}'", {"kind": "metal", "host": arm}:
        assert Target(spelling).host == arm
        assert Target(spelling, "c").host == Target("c")
    plain = Target("metal")
    hosted = plain.with_host({"kind": "llvm", "mtriple": A64})
    assert (plain.host, hosted.host, hosted.with_host(None)) == (None, arm, plain)
    assert Target(hosted.export()) == Target(str(hosted)) == hosted
    mixed = Target({"kind": "composite", "devices": [hosted, "vta"], "target_device_type": 7})
    assert (mixed.devices, mixed.get_target_device_type()) == ([hosted, Target("vta")], 7)


def nested(depth):
    return {"kind": "llvm", "host": nested(depth - 1)} if depth else "llvm"


@pytest.mark.parametrize(
    ("spelling", "message"),
    [
        ("lvlm", "did you mean 'llvm'"),
        ("nvidia/nvidia-a1000", "did you mean 'nvidia/nvidia-a100'"),
        ({"tag": "graviton3"}, "did you mean 'aws/cpu/graviton3'"),
        ("llvm -num_cores=2", r"did you mean 'num-cores'\?\nIts options are mtriple, mcpu"),
        ("llvm -link-params", "no option 'link-params'"),
        ({"mcpu": "haswell"}, "neither a 'kind' nor a 'tag'"),
        ({"kind": 1}, "the type string"),
        ({"kind": "llvm", "num-cores": "4"}, "the type int"),
        ({"kind": "llvm", "num-cores": 2**63}, "the type int"),
        ({"kind": "llvm", "mattr": "+neon"}, "the type list of strings"),
        ({"kind": "llvm", "mattr": {"+neon"}}, "holds a set"),
        ({"kind": "llvm", "host": 1}, "1 is not a target"),
        ("llvm -num-cores=2.5", "the type int"),
        ("llvm -num-cores=0", "from 1 to"),
        ("llvm -mcpu=a -mcpu=b", "given twice"),
        ('{"kind": "llvm", "kind": "c"}', "given twice"),
        ("llvm -mcpu=", "empty value"),
        ("llvm -=1", "no name"),
        ("llvm haswell", "starts with a dash"),
        ("llvm -model='a", "not closed"),
        ('{"kind": "llvm",}', "not valid JSON"),
        (" ", "empty"),
        ("cuda -arch=80", "begin with 'sm_'"),
        ("rocm -mtriple=x", "amdgcn-amd-amdhsa-hcc"),
        ("llvm -from_device=1", "no device cpu1"),
        (nested(20), "nest at most"),
        pytest.param('{"a":' * 10000, "nest at most", id="deep"),
        pytest.param("llvm -model=" + "x" * 70000, "longer than 64", id="long"),
        (None, "not a NoneType"),
    ],
)
def test_a_mistake_is_named(spelling, message):
    with pytest.raises(ValueError, match=message) as caught:
        Target(spelling)
    assert isinstance(caught.value, tilery.InvalidInput)


def test_every_tag_parses_without_a_warning():
    assert len(target.list_tags()) >= 72
    for name, made in target.list_tags().items():
        assert made.tag == name and Target(made.export()) == Target(str(made)) == made
        assert name.startswith("lab/") or json.loads(cli("target", name, "--json").stdout)["warnings"] == []


def test_the_contents_of_tags():
    a100, orin = Target("nvidia/nvidia-a100"), Target("nvidia/jetson-agx-orin-64gb")
    assert (a100.arch, a100.l2_cache_size_bytes, a100.registers_per_block) == ("sm_80", 41943040, 65536)
    assert (orin.host.mcpu, orin.host.num_cores) == ("cortex-a78", 12)
    assert Target("aws/cpu/c5.12xlarge").keys == ["x86", "cpu"]
    assert Target("arm/rasp3b").keys == ["arm_cpu", "cpu"]
    assert Target("raspberry-pi/5-aarch64").features.has_dotprod
    assert Target("micro/nrf52840").features.has_dsp is False
    for spelling in (
        {"tag": "qcom/hexagon-v68", "vtcm-capacity": 70000},
        "qcom/hexagon-v68 -vtcm-capacity=70000",
    ):
        assert (Target(spelling).mcpu, Target(spelling).vtcm_capacity) == ("hexagonv68", 70000)
    assert Target({"kind": "c", "tag": "qcom/hexagon-v68"}).attrs == {}


def test_registering_a_tag():
    assert target.register_tag("lab/board", {"tag": "arm/rasp4b64", "num-cores": 3}).mcpu == "cortex-a72"
    assert "lab/board" in target.list_tags() and Target("lab/board").num_cores == 3
    with pytest.raises(ValueError, match="already"):
        target.register_tag("lab/board", "c")
    with pytest.raises(ValueError, match="no option"):
        target.register_tag("lab/board", "c -bad", override=True)
    assert target.register_tag("lab/board", "lab/board -num-cores=2", override=True).mcpu == "cortex-a72"
    assert target.register_tag("lab/board", Target("c"), override=True).kind == "c"
    for name in "llvm", "two words", "":
        with pytest.raises(ValueError, match="tag"):
            target.register_tag(name, "c")


def test_importing_is_silent_and_loads_no_llvm():
    program = "import tilery.target; print('LLVM' in open('/proc/self/maps').read())"
    result = subprocess.run(
        [sys.executable, "-c", program], cwd=BUILD / "python", capture_output=True, text=True
    )
    assert (result.stdout, result.stderr) == ("False\n", "")


LETTERS = {
    "64": "is_aarch64",
    "N": "has_asimd",
    "D": "has_dotprod",
    "I": "has_matmul_i8",
    "H": "has_fp16_simd",
    "S": "has_sve",
    "M": "has_sme",
    "dsp": "has_dsp",
    "mve": "has_mve",
}
FEATURES = [
    (A64, "", "", "64 N"),
    (A64, "", "-neon", "64"),
    (A64, "", "+v8.2a", "64 N"),
    (A64, "", "+v8.2a,+dotprod", "64 N D"),
    (A64, "", "+v8.4a", "64 N D"),
    (A64, "", "+v8.4a,-dotprod", "64 N"),
    (A64, "", "+v8.6a", "64 N D I"),
    (A64, "", "+v8.6a,-i8mm", "64 N D"),
    (A64, "", "+v8.2a,+fullfp16", "64 N H"),
    (A64, "", "+sve2", "64 N H S"),
    (A64, "", "+sve,-fullfp16", "64 N"),
    (A64, "", "+v9a", "64 N D"),
    (A64, "", "+v9a,+sme", "64 N D M" + " H" * (target.llvm_version_major() > 19)),
    (A64, "", "+noneon", "64 N"),
    (A64, "cortex-a72", "", "64 N"),
    (A64, "cortex-a78", "", "64 N D H"),
    (A64, "neoverse-v1", "", "64 N D I H S"),
    ("arm64-apple-macos", "apple-m1", "", "64 N D H"),
    ("armv8a-arm-none-eabi", "", "", "N"),
    ("armv7a-linux-gnueabihf", "", "", ""),
    ("armv7a-linux-gnueabihf", "", "+neon", "N"),
    ("", "cortex-m3", "", ""),
    ("", "cortex-m4", "", "dsp"),
    ("", "cortex-m55", "", "dsp mve"),
    ("", "cortex-m55", "+nomve", "dsp"),
    ("armv8m.main-none-eabi", "cortex-m33", "", "dsp"),
    ("", "cortex-m85+nodsp", "", ""),
    ("", "cortex-m23", "", ""),
]


@pytest.mark.filterwarnings("ignore:.*noneon")
@pytest.mark.parametrize(("triple", "cpu", "changes", "expected"), FEATURES)
def test_arm_features(triple, cpu, changes, expected):
    given = {"mtriple": triple, "mcpu": cpu, "mattr": changes}
    features = Target(
        "llvm " + " ".join(f"-{name}={value}" for name, value in given.items() if value)
    ).features
    assert {letter for letter, name in LETTERS.items() if getattr(features, name)} == set(expected.split())


def test_other_features():
    v3, riscv = (
        Target("llvm -mcpu=x86-64-v3").features,
        Target("llvm -mtriple=riscv64-linux-gnu -mattr=+v").features,
    )
    assert (v3.has_avx2, v3.has_sse42, v3.has_avx512, v3.has_sve) == (True, True, False, None)
    assert Target("llvm -mcpu=cascadelake -mattr=-avx2").features.has_vnni is False
    assert (riscv.has_rvv, riscv.has_double, riscv.has_zfh) == (True, True, False)
    stated = Target({"kind": "llvm", "mtriple": A64, "feature.has_sve": True, "feature.own": 3}).features
    assert (stated.has_sve, stated.own) == (False, 3)


@pytest.mark.parametrize(
    ("flags", "message", "has_asimd"),
    [
        (f"-mtriple={A64} -mcpu=cortex-a722", "did you mean 'cortex-a72'", True),
        (f"-mtriple={A64} -mattr=+dotprood", "did you mean 'dotprod'", True),
        ("-mtriple=kalimba-unknown-linux", "no back end", None),
    ],
)
def test_what_llvm_does_not_know_is_reported_once(flags, message, has_asimd, capfd):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        assert [Target(f"llvm {flags}").features.has_asimd for _ in range(3)] == [has_asimd] * 3
    assert len(caught) == 1 and message in str(caught[0].message)
    with pytest.raises(tilery.Error, match=message):
        tilery.compile(classifier(), target=f"llvm {flags}")
    assert capfd.readouterr() == ("", "")


def test_a_mistake_in_a_nested_target_is_reported_where_it_is_made():
    with pytest.warns(UserWarning, match="'nested-cpu'"):
        Target(
            {"kind": "composite", "devices": [{"kind": Target("c").kind, "host": "llvm -mcpu=nested-cpu"}]}
        )
    with pytest.warns(UserWarning, match=r"'\+unheard-of'") as caught:
        Target("c", host="llvm -mcpu=cortex-m33 -mattr=+unheard-of")
    assert caught[0].filename == __file__


def test_llvm_understands_the_spellings_of_microcontrollers():
    assert target.target_has_features(["dsp", "mve"], "llvm -mcpu=cortex-m55")
    assert not target.llvm_get_cpu_features("llvm -mcpu=cortex-m4+nodsp") & {"dsp", "sse2"}
    assert not target.target_has_features("mve", "llvm -mcpu=cortex-m55 -mattr=+nomve")


def test_questions_to_llvm():
    assert {"x86_64", "aarch64", "arm", "riscv64"} <= set(target.llvm_get_targets())
    assert target.llvm_get_system_triple().startswith(platform.machine())
    assert Target("llvm").mtriple == target.llvm_get_system_triple()
    assert Target.from_device("cpu").mcpu == target.llvm_get_system_cpu()
    assert "cortex-a72" in target.llvm_get_cpu_archlist(f"llvm -mtriple={A64}")
    with Target("llvm -mcpu=haswell"):
        assert {"avx2", "sse3"} <= target.llvm_get_cpu_features()
        assert target.target_has_features(["avx2", "fma"]) and not target.llvm_cpu_has_features("avx512f")
        assert not target.target_has_features("avx2", "metal")
        with pytest.warns(UserWarning, match="did you mean 'avx2'"):
            assert not target.target_has_features("axv2")
    with pytest.raises(tilery.Unsupported, match="no device 'abacus'"):
        Target.from_device("abacus")
    asked = Target("llvm -from_device=0 -num-cores=99")
    assert asked.num_cores == 99 and "from_device" not in asked.attrs


def test_scopes_belong_to_their_threads():
    outer, inner, seen = Target("c"), Target("raspberry-pi/4b-aarch64"), []
    with outer:
        with inner:
            thread = threading.Thread(target=lambda: seen.append(Target.current()))
            thread.start()
            thread.join()
            assert tilery.compile(classifier()).variants == ("raspberry-pi/4b-aarch64",)
        assert Target.current() is Target.target_or_current(None) is outer
        assert Target.target_or_current(inner) is inner
    assert seen == [None] and Target.current() is None
    for ask in lambda: Target.current(allow_none=False), lambda: Target.target_or_current(None):
        with pytest.raises(ValueError, match="no target"):
            ask()


def test_the_command():
    assert all(name in cli("target").stdout for name in ("hexagon", "portable", "aws/cpu/graviton4"))
    assert json.loads(cli("target", "--json").stdout)["kinds"]["cuda"]["default_device_type"] == 2
    printed = cli("target", "aws/cpu/graviton3 -opt-level=2").stdout
    assert all(text in printed for text in ("has_sve", "exactly 256 bits", "opt-level=2  (an annotation)"))
    assert "no code generator" in json.loads(cli("target", "metal", "--json").stdout)["refusal"]
    levels = json.loads(cli("target", "portable -mtriple=riscv64-linux-gnu", "--json").stdout)
    assert [level["variant"]["vector_bits"] for level in levels] == [256, 128, 0]
    assert "did you mean 'opencl'" in cli("target", "opnecl", status=1).stderr
