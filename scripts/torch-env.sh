#!/bin/bash
# Makes an environment with PyTorch in the given folder. Only exporting the benchmark models needs it.
set -euo pipefail
folder=$1
[[ -e $folder/ready ]] && exit

echo "Installing PyTorch into $folder" >&2
if command -v micromamba >/dev/null; then
  # conda-forge has a CPU build, a fraction of the size of PyPI's.
  micromamba create -y -q -p "$folder" -c conda-forge python=3.11 pytorch-cpu 'torchvision=*=cpu*' transformers onnx
else
  python3 -m venv "$folder"
  "$folder/bin/python" -m pip install --quiet torch torchvision transformers onnx
fi
touch "$folder/ready"
