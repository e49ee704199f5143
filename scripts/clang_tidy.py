"""Runs clang-tidy in parallel on build/compile_commands.json, skipping files that have passed before.

A pass is remembered under a hash of the tool's version, its configuration, the compile command and the
preprocessed source. The checkout's own path is left out, so a clone elsewhere shares the results.
"""

import argparse
import hashlib
import json
import os
import re
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent


def preprocessed(entry: dict[str, str]) -> bytes:
    """With comments, since a NOLINT changes the result."""
    command = shlex.split(entry["command"])
    output = command.index("-o")
    del command[output : output + 2]
    return subprocess.run([*command, "-E", "-C"], cwd=entry["directory"], capture_output=True).stdout


def sources_of(entry: dict[str, str]) -> list[Path]:
    """CMake's batch is a file that includes them."""
    path = Path(entry["file"]).resolve()
    if path.parent.name != "Unity":
        return [path]
    return [Path(name).resolve() for name in re.findall(r'#include "(.*)"', path.read_text())]


def check(entry: dict[str, str], tool: str, settings: bytes, cache: Path) -> bool:
    source = preprocessed(entry)
    # Unquoted, since only a checkout with a space in its path has the quotes.
    flags = "\0".join(shlex.split(entry["command"])).encode()
    key = (settings + flags + source).replace(bytes(ROOT), b"")
    marker = cache / hashlib.sha256(key).hexdigest()
    if source and marker.exists():
        return True
    # Warnings are the compiler's job, and the command may hold flags that only it knows.
    command = [tool, "--quiet", "-p", str(ROOT / "build"), "--extra-arg=-w", entry["file"]]

    result = subprocess.run(command, capture_output=True, text=True)
    if result.returncode != 0:
        print(result.stdout or result.stderr, flush=True)
        return False
    marker.touch()
    return True


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tool", default="clang-tidy")
    parser.add_argument("--cache", type=Path, required=True)
    parser.add_argument("folders", nargs="*", default=["src", "python", "tests", "examples"], help="or files")
    arguments = parser.parse_args()

    arguments.cache.mkdir(parents=True, exist_ok=True)
    version = subprocess.run([arguments.tool, "--version"], capture_output=True, check=True).stdout
    # Later lines of the version name this machine's CPU.
    settings = version.splitlines()[0] + (ROOT / ".clang-tidy").read_bytes()
    entries = [
        entry
        for entry in json.loads((ROOT / "build/compile_commands.json").read_text())
        if any(
            path.is_relative_to(ROOT / folder) for path in sources_of(entry) for folder in arguments.folders
        )
    ]
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        passed = sum(pool.map(lambda entry: check(entry, arguments.tool, settings, arguments.cache), entries))
    checked = {path for entry in entries for path in sources_of(entry)}
    print(f"clang-tidy: {passed} of {len(entries)} batches pass, with {len(checked)} sources")
    missed = {path for path in ROOT.glob("src/**/*.cc") if "src" in arguments.folders} - checked
    if missed:
        print("No command compiles", *sorted(missed))
    return 0 if entries and passed == len(entries) and not missed else 1


if __name__ == "__main__":
    sys.exit(main())
