#!/bin/bash
# Makes the built commands and package available to anyone who activates .venv.
set -euo pipefail
cd "$(dirname "$0")/.."

ln -sf ../../build/bin/tilery ../../build/bin/tilery-runner .venv/bin/
packages=$(.venv/bin/python -c 'import sysconfig; print(sysconfig.get_path("purelib"))')
realpath --relative-to="$packages" build/python >"$packages/tilery-build.pth"
