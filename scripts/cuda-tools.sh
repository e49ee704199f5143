#!/bin/bash
# Fetches NVIDIA's own packages of NVRTC and of the disassemblers that the tests use, unless a toolkit has them.
# They go into the cache, where the compiler and the tests look. Nothing here needs a GPU.
set -euo pipefail
folder=${TILERY_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/tilery}/cuda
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
((${#packages[@]} > 0)) || exit 0

echo "Installing ${packages[*]} into $folder" >&2
mkdir -p "$folder"
unpacked=$(mktemp -d "$folder/unpacked.XXXXXX")
trap 'rm -rf "$unpacked"' EXIT
"$python" -m pip install --quiet --disable-pip-version-check --no-deps --only-binary :all: --target "$unpacked" \
  "${packages[@]}"
rm -f "$unpacked"/nvidia/cu13/lib/*.alt.so*  # a second copy, of over 100 MB
# Links, so that no file is ever seen half written.
cp -rlf "$unpacked"/nvidia/cu13/. "$folder"
