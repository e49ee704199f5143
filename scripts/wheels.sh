#!/bin/bash
# Fills dist with the two wheels and the C tarball. The flags are those of `make`, so ccache has the objects.
set -euo pipefail
cd "$(dirname "$0")/.."
export PATH=$PWD/.venv/bin:$PATH CMAKE_CXX_COMPILER_LAUNCHER=ccache
export CXX=${CXX:-c++}  # as CMake spells it; scikit-build-core would say g++, and miss the cache
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
rm -rf dist
mkdir dist

# auditwheel copies in every library that a Linux system need not have, LLVM among them, under private names.
wheel() {
  python -m pip wheel --quiet --disable-pip-version-check --no-build-isolation --no-deps "$1" \
    --config-settings "build-dir=$PWD/$2" --wheel-dir "$scratch/$2"
  python -m auditwheel repair --wheel-dir "$scratch/$2/repaired" "$scratch/$2"/*.whl
  python -m wheel unpack --dest "$scratch/$2/unpacked" "$scratch/$2"/repaired/*.whl
  local root=("$scratch/$2"/unpacked/*)
  local info=("${root[0]}"/*.dist-info)
  {
    scripts/notices.sh "${@:3}" "${root[0]}"/*.libs/*
    printf '\n==== nanobind ====\n\n'
    cat .venv/lib/*/site-packages/nanobind-*.dist-info/licenses/LICENSE
  } >"${info[0]}/THIRD-PARTY-NOTICES"
  python -m wheel pack --dest-dir dist "${root[0]}"
}
wheel . build-wheel --compiler
wheel python/runtime-wheel build-runtime-wheel

# With Mbed TLS linked in, tilery-runner needs only what every system has.
cmake -S . -B build-runtime -G Ninja --log-level=WARNING -DTILERY_COMPILER=OFF -DCMAKE_INSTALL_LIBDIR=lib \
  -DMBEDTLS_CRYPTO_LIBRARY="$(c++ -print-file-name=libmbedcrypto.a)"
cmake --build build-runtime
version=$(build-runtime/bin/tilery-runner --version)
name=tilery-runtime-${version##* }-linux-$(uname -m)
cmake --install build-runtime --strip --prefix "$scratch/$name" >/dev/null
scripts/notices.sh >"$scratch/$name/THIRD-PARTY-NOTICES"
tar --create --gzip --owner=0 --group=0 --file "dist/$name.tar.gz" --directory "$scratch" "$name"

du -h dist/*
