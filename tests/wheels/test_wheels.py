"""What `make wheels` leaves in dist, and an install from git, used far from the checkout."""

import os
import re
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import onnx
import pytest

import tilery
from models import CACHE, ROOT

COMPILE = "import tilery; tilery.compile('model.onnx').save('model.tly')"
RUN = """
import numpy, tilery
print(tilery.load('model.tly').run(dict(numpy.load('in.npz')))['y'].round().tolist())
"""
RESULT = "[1.0, 3.0, 7.0]\n"


def run(*command: str | Path, status: int = 0, **environment: str) -> str:
    """With none of the checkout on Python's path. Gives the results, or the messages of a failure."""
    inherited = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    result = subprocess.run(command, env=inherited | environment, capture_output=True, text=True)
    assert result.returncode == status, result.stdout + result.stderr
    return result.stderr if status else result.stdout


def on_bare_machine(*command: str | Path, writable: bool = False, status: int = 0) -> str:
    """Without the checkout, LLVM, a network or a PATH. Unless `writable`, also without root or a disk."""
    here = str(Path.cwd())
    emptied = ["/tmp", Path.home(), ROOT]
    sandbox = ["bwrap", "--unshare-net", "--ro-bind", "/", "/", "--dev", "/dev", "--remount-ro", "/dev"]
    for folder in emptied:
        sandbox += ["--tmpfs", folder]
    for name in "LLVM", "mbedcrypto", "fmt":
        for library in {path.resolve() for path in Path("/usr/lib").glob(f"*/lib{name}*.so*")}:
            sandbox += ["--ro-bind", "/dev/null", library]
    for folder, kind in (sys.base_prefix, "--ro-bind"), (here, "--bind" if writable else "--ro-bind"):
        if any(Path(folder).is_relative_to(hidden) for hidden in emptied):
            sandbox += ["--perms", "755", "--dir", folder, kind, folder, folder]
    if not writable:
        for folder in emptied:
            sandbox += ["--remount-ro", folder]
        if os.getuid() == 0:
            sandbox += ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]
    return run(*sandbox, "env", "-i", "PATH=/nowhere", *command, status=status)


def built(pattern: str) -> Path:
    (path,) = (ROOT / "dist").glob(pattern)
    return path


def install(*requirements: str | Path, **environment: str) -> None:
    run(sys.executable, "-m", "venv", "venv")
    run("venv/bin/python", "-m", "pip", "install", "--no-compile", *requirements, **environment)


@pytest.fixture(autouse=True)
def folder(tmp_path: Path, monkeypatch: pytest.MonkeyPatch):
    """The working folder, with model.onnx and in.npz."""
    tmp_path.chmod(0o755)
    monkeypatch.chdir(tmp_path)
    text = '<ir_version: 10, opset_import: ["" : 17]> g (float[3] x) => (float[3] y) { y = Exp(x) }'
    onnx.save(onnx.parser.parse_model(text), "model.onnx")
    np.savez("in.npz", x=np.float32([0, 1, 2]))
    yield tmp_path
    shutil.rmtree(tmp_path)  # hundreds of megabytes


def test_the_bare_machine_is_bare() -> None:
    assert "Read-only" in on_bare_machine("/usr/bin/touch", "file", status=1)
    assert on_bare_machine("/usr/bin/id", "-u") != "0\n"
    shutil.copy(ROOT / "build/bin/tilery", ".")
    assert "error while loading shared libraries" in on_bare_machine("./tilery", status=127)


def test_the_wheel_compiles_with_its_own_llvm() -> None:
    install(built("tilery-[0-9]*.whl"))
    maps = "; print(open('/proc/self/maps').read())"
    loaded = set(
        re.findall(r"/.*LLVM.*", on_bare_machine("venv/bin/python", "-c", COMPILE + maps, writable=True))
    )
    assert [Path(path).parent.name for path in loaded] == ["tilery.libs"]
    assert on_bare_machine("venv/bin/python", "-c", RUN) == RESULT

    on_bare_machine("venv/bin/tilery", "compile", "model.onnx", "-o", "cli.tly", writable=True)
    on_bare_machine("venv/bin/tilery", "verify", "cli.tly", "model.onnx", writable=True)
    assert "median" in on_bare_machine("venv/bin/tilery-runner", "bench", "cli.tly")
    # Only the environment's own Python can get as far as missing Dask.
    fleet = ["tune", "model.onnx", "--db=db.jsonl", "--fleet=127.0.0.1:1"]
    assert "needs Dask" in on_bare_machine("venv/bin/tilery", *fleet, writable=True, status=3)

    Path("typed.py").write_text("import tilery\nreveal_type(tilery.__version__)\n")
    assert 'str"' in run(sys.executable, "-m", "mypy", "--python-executable=venv/bin/python", "typed.py")


@pytest.mark.parametrize("order", ["tilery torch ort", "ort torch tilery"])
def test_the_wheel_works_beside_pytorch_and_onnx_runtime(order: str, folder: Path) -> None:
    """Each step loads a library and makes it generate code or run."""
    steps = {
        "tilery": COMPILE,
        "torch": "import torch; assert torch.compile(lambda x: x.exp() + 1)(torch.zeros(9)).sum() == 18",
        "ort": "import numpy, onnxruntime\n"
        "onnxruntime.InferenceSession('model.onnx').run(None, dict(numpy.load('in.npz')))",
    }
    backend = "assert torch.compile(lambda x: x * 3, backend='tilery')(torch.ones(2)).sum() == 6"
    python = CACHE / "torch/bin/python"
    run(python, "-m", "pip", "install", "--no-deps", "--target=packages", built("tilery-[0-9]*.whl"))
    script = "\n".join([*(steps[name] for name in order.split()), backend, COMPILE, RUN])
    caches = {"TORCHINDUCTOR_CACHE_DIR": str(CACHE / "inductor")}
    assert run(python, "-c", script, PYTHONPATH=str(folder / "packages"), **caches) == RESULT


@pytest.mark.parametrize(
    ("pattern", "package"), [("tilery-[0-9]*.whl", "libllvm"), ("tilery_runtime-*.whl", "libmbedcrypto")]
)
def test_a_wheel_carries_the_licences_of_its_libraries(pattern: str, package: str) -> None:
    with zipfile.ZipFile(built(pattern)) as wheel:
        (notices,) = (wheel.read(name).decode() for name in wheel.namelist() if "NOTICES" in name)
    assert f"==== {package}" in notices and "==== nanobind" in notices and "Apache License" in notices


def test_the_runtime_wheel_runs_and_says_that_it_cannot_compile() -> None:
    wheel = built("tilery_runtime-*.whl")
    assert wheel.name.split("-")[1] == tilery.__version__
    assert not any("LLVM" in name for name in zipfile.ZipFile(wheel).namelist())
    install(wheel)
    tilery.compile("model.onnx").save("model.tly")
    assert on_bare_machine("venv/bin/python", "-c", RUN) == RESULT
    assert "Duration" in on_bare_machine("venv/bin/tilery-runner", "profile", "model.tly")
    for code in COMPILE, "import tilery.te", "import tilery; tilery.Target('cpu')":
        message = on_bare_machine("venv/bin/python", "-c", code, status=1).splitlines()[-1]
        assert message.startswith("tilery.Unsupported: tilery-runtime only runs models")


def test_a_cmake_project_finds_the_tarball(folder: Path) -> None:
    tarball = built("tilery-runtime-*.tar.gz")
    run("tar", "xf", tarball)
    prefix = folder / tarball.name.removesuffix(".tar.gz")
    Path("CMakeLists.txt").write_text(f"""
        cmake_minimum_required(VERSION 3.22)
        project(user C)
        find_package(tilery 0.1 REQUIRED)
        add_executable(run_model "{ROOT}/examples/run_model.c")
        target_link_libraries(run_model tilery::runtime)""")
    run("cmake", "-B", "user", "-G", "Ninja", f"-DCMAKE_PREFIX_PATH={prefix}")
    run("cmake", "--build", "user")
    tilery.compile("model.onnx").save("model.tly")
    assert on_bare_machine("user/run_model", "model.tly") == "y[0] = 2.71828\n"
    assert "median" in on_bare_machine(prefix / "bin/tilery-runner", "bench", "model.tly")


def test_pip_installs_the_last_commit_from_a_git_url(folder: Path) -> None:
    """That uses the system's LLVM. With pip's clone under the base, ccache has most objects."""
    cached = {"CMAKE_CXX_COMPILER_LAUNCHER": "ccache", "CCACHE_BASEDIR": str(folder), "TMPDIR": str(folder)}
    install(f"git+{ROOT.as_uri()}", **cached, CXX="c++", SKBUILD_BUILD_DIR="build")
    assert run("venv/bin/python", "-c", COMPILE + RUN, PATH="/nowhere") == RESULT
    run("venv/bin/tilery", "verify", "model.tly", "model.onnx", PATH="/nowhere")
