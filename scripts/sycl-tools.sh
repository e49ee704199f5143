#!/bin/bash
# Installs DPC++ and Intel's SYCL runtime for the CPU from conda-forge: 3.3 GB, under Intel's licence. They go into
# the cache, where the compiler and the runtime look.
set -euo pipefail
folder=${TILERY_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/tilery}/sycl

version=2025.3.2
packages=("dpcpp_linux-64=$version" "intel-sycl-rt=$version" "intel-opencl-rt=$version" gcc_linux-64=12 gxx_linux-64=12)
# A process has one C++ library, and Python's or Tilery's is the system's. The TBB that the packages ask for needs
# GCC 14's; this one has every function that they call, and needs only GCC 11's.
tbb=tbb=2022.1.0

recipe="${packages[*]} $tbb"
[[ -e $folder/ready && $(<"$folder/ready") == "$recipe" ]] && exit

give_up() {
  echo "Cannot install DPC++: $1" >&2
  exit 1
}
[[ $(uname -m) == x86_64 ]] || give_up "it exists only for x86-64."
command -v micromamba >/dev/null || give_up "micromamba, which fetches it from conda-forge, is not on the PATH.
\`make test\` without ALL=1 does not need it. Tilery itself can also use oneAPI's DPC++: see docs/gpu-setup.md."

echo "Installing DPC++ into $folder" >&2
rm -rf "$folder"
from_conda_forge=(-y -q -p "$folder" --override-channels -c conda-forge)
micromamba create "${from_conda_forge[@]}" "${packages[@]}"
micromamba install "${from_conda_forge[@]}" --no-deps "$tbb"
echo "$recipe" >"$folder/ready"
