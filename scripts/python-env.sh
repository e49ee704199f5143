#!/bin/bash
# Makes .venv and keeps it up to date. --lint adds the linters, --bench the engines to compare with, and --wheels
# the tools that build wheels.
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
if [[ -n ${1:-} ]]; then install "requirements-${1#--}.txt"; fi
