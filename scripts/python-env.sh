#!/bin/bash
# Makes .venv and keeps it up to date. --lint adds the linters, and --bench the engines to compare with.
set -euo pipefail
cd "$(dirname "$0")/.."

[[ -x .venv/bin/pip ]] || python3 -m venv .venv

install() {
  cmp -s "scripts/$1" ".venv/$1" && return
  echo "Installing Python packages into .venv: $(grep -v '^#' "scripts/$1" | xargs)"
  .venv/bin/python -m pip install --quiet --disable-pip-version-check -r "scripts/$1"
  cp "scripts/$1" ".venv/$1"
}

install requirements.txt
if [[ ${1:-} == --lint ]]; then install requirements-lint.txt; fi
if [[ ${1:-} == --bench ]]; then install requirements-bench.txt; fi
