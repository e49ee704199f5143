#!/bin/bash
# Fetches NVIDIA's own packages of what compiling for CUDA and its tests use, unless a toolkit has it: NVRTC, the
# disassemblers, and for `-libs` nvcc, cuBLAS and CUTLASS. They go into the cache, where the compiler and the tests
# look. Nothing here needs a GPU.
set -euo pipefail
cache=${TILERY_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/tilery}
folder=$cache/cuda
python=${PYTHON:-python3}

has() {
  for root in "${CUDA_HOME:-}" "${CUDA_PATH:-}" /usr/local/cuda "$folder"; do
    for pattern in "$@"; do
      if [[ -n $root ]] && compgen -G "$root/$pattern" >/dev/null; then return 0; fi
    done
  done
  return 1
}

packages=()
has 'lib/libnvrtc.so.*' 'lib64/libnvrtc.so.*' || packages+=('nvidia-cuda-nvrtc==13.0.*')
for tool in nvdisasm cuobjdump; do
  has "bin/$tool" || packages+=("nvidia-cuda-$tool==13.*")
done
# nvcc looks for all of these beside itself.
has bin/nvcc || packages+=(nvidia-{cuda-nvcc,cuda-crt,nvvm}==13.0.88 nvidia-cuda-runtime==13.0.96 nvidia-cuda-cccl==13.0.85)
has include/cublasLt.h || packages+=(nvidia-cublas==13.1.0.3)
[[ -n ${CUTLASS_HOME:-} || -d $cache/cutlass/include ]] || packages+=(nvidia-cutlass==4.2.0.0)
((${#packages[@]} > 0)) || exit 0

echo "Installing ${packages[*]} into $cache" >&2
mkdir -p "$folder"
unpacked=$(mktemp -d "$folder/unpacked.XXXXXX")
trap 'rm -rf "$unpacked"' EXIT
"$python" -m pip install --quiet --disable-pip-version-check --no-deps --no-compile --only-binary :all: \
  --target "$unpacked" "${packages[@]}"
if [[ -d $unpacked/nvidia ]]; then
  # A second NVRTC and cuBLAS's older interface, which are large and which nothing uses.
  rm -f "$unpacked"/nvidia/cu13/lib/{*.alt.so*,libcublas.so*,libnvblas.so*}
  # Links, so that no file is ever seen half written.
  cp -rlf "$unpacked"/nvidia/cu13/. "$folder"
fi
if [[ -d $unpacked/cutlass_library ]]; then
  mkdir -p "$cache/cutlass"
  mv -nT "$unpacked/cutlass_library/source/include" "$cache/cutlass/include"
fi
