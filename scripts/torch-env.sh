#!/bin/bash
# Makes an environment with PyTorch in the given folder. It exports the real models, and runs tests/torch.
set -euo pipefail
folder=$1
# That of .venv, so that it can import the built package.
version=$(python3 -c 'import sysconfig; print(sysconfig.get_python_version())')

if [[ ! -e $folder/ready ]]; then
  echo "Installing PyTorch into $folder" >&2
  if command -v micromamba >/dev/null; then
    # conda-forge has a CPU build, a fraction of the size of PyPI's.
    micromamba create -y -q -p "$folder" -c conda-forge "python=$version" pip pytorch-cpu 'torchvision=*=cpu*' \
      transformers onnx
  else
    python3 -m venv "$folder"
    "$folder/bin/python" -m pip install --quiet torch torchvision transformers onnx
  fi
  touch "$folder/ready"
fi

# The dynamo exporter needs a newer onnxscript than conda-forge has.
"$folder/bin/python" -m pip install --quiet --disable-pip-version-check onnxscript onnxruntime pytest
