"""Building and running the programs that tests write."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

STRICT_CC = str(Path(__file__).with_name("strict-cc"))
STRICT = ["-std=c99", "-O2", "-Wall", "-Wextra", "-pedantic", "-Werror"]


def run(*command: str | Path, status: int = 0, **environment: str) -> str:
    """Returns all that it prints. Skips the test if the program is not installed."""
    if not shutil.which(command[0]):
        pytest.skip(f"needs {command[0]}")
    result = subprocess.run(
        command,
        env=os.environ | environment,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        timeout=300,
    )
    assert result.returncode == status, result.stdout
    return result.stdout


def c_array(array) -> str:
    return "{" + ", ".join(map(repr, array.ravel().tolist())) + "}"
