"""The installed runtime, and compiler, as a project in C and C++ sees them."""

import re
import subprocess
from pathlib import Path

import tilery
from samples import BUILD, ROOT, parse

LIBRARY = BUILD / "lib/libtilery_runtime.so"
PROJECT = f"""
cmake_minimum_required(VERSION 3.22)
project(user C CXX)
find_package(tilery 0.1 REQUIRED)
add_executable(run_model "{ROOT}/examples/run_model.c")
target_compile_options(run_model PRIVATE -std=c99 -Wall -Wextra -pedantic -Werror)
target_link_libraries(run_model tilery::runtime)
add_executable(dense "{ROOT}/examples/dense.cc")
target_compile_options(dense PRIVATE -std=c++17 -Wall -Wextra -pedantic -Werror)
target_link_libraries(dense tilery::compiler)
"""


def output_of(*command: str | Path) -> str:
    return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout


def test_the_examples_run_against_the_installed_libraries(folder: Path) -> None:
    output_of("cmake", "--install", BUILD, "--prefix", folder / "prefix")
    assert output_of("prefix/bin/tilery", "--version") == f"tilery {tilery.__version__}\n"
    Path("CMakeLists.txt").write_text(PROJECT)
    output_of("cmake", "-B", "user", "-G", "Ninja", f"-DCMAKE_PREFIX_PATH={folder}/prefix")
    output_of("cmake", "--build", "user")
    assert output_of("user/dense") == "error: 0\n"

    tilery.compile(parse("g (float[2, 3] x) => (float[2, 3] y) { y = Exp(x) }")).save("exp.tly")
    assert output_of("user/run_model", "exp.tly") == "y[0] = 2.71828\n"
    failure = subprocess.run(["user/run_model", "model.onnx"], capture_output=True, text=True)
    assert failure.returncode == 1 and "not a valid Tilery artifact" in failure.stderr


def test_the_runtime_library_is_small_and_self_contained(tmp_path: Path) -> None:
    dynamic = output_of("readelf", "--dynamic", LIBRARY)
    assert "[libtilery_runtime.so.1]" in dynamic
    assert set(re.findall(r"NEEDED.*\[lib(.*)\.so", dynamic)) <= {"c", "m", "stdc++", "gcc_s"}
    symbols = output_of("nm", "--dynamic", "--defined-only", "--just-symbols", LIBRARY).split()
    assert all(symbol.lower().startswith("tilery_") for symbol in symbols)
    output_of("strip", "-o", tmp_path / "stripped.so", LIBRARY)
    assert (tmp_path / "stripped.so").stat().st_size < 1_000_000
