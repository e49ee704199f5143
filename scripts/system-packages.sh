#!/bin/bash
# Installs the Debian or Ubuntu packages that are missing.
#   --lint       the linters too
#   --browser    Chromium too, which one test needs
#   --cross T... a compiler for each of these triples too
#   --xgboost    XGBoost too, which the tuner uses if it is there
#   --dnnl       oneDNN too, for the back end of that name
#   --gpu        OpenCL and Vulkan drivers that run on the CPU too, and their checkers
#   --rocm       clang and lld too, which compile for AMD's GPUs
#   --cortex-m   a compiler and an emulator for Cortex-M too, and pkg-config
#   --qemu       emulators too, which the tests of other architectures need
#   --old-llvm   the oldest LLVM that Tilery supports too
#   --sandbox    bubblewrap too, in which the tests of wheels can write nothing
#   --fuzz       clang and libFuzzer too
#   --tool NAME  installs nothing, and prints the name of the newest installed LLVM tool
set -euo pipefail

llvm_versions=(22 21 20 19)

if [[ ${1:-} == --tool ]]; then
  for version in "${llvm_versions[@]}"; do
    command -v "$2-$version" && exit
  done
  echo "$2"
  exit
fi

if ! command -v apt-get >/dev/null; then
  echo "This is not Debian or Ubuntu, so install the packages listed in $0 yourself." >&2
  exit
fi

is_installed() { [[ $(dpkg-query -W -f='${db:Status-Status}' "$1" 2>/dev/null) == installed ]]; }
is_available() { apt-cache show "$1" >/dev/null 2>&1; }

as_root() {
  if ((EUID == 0)); then "$@"; else sudo "$@"; fi
}

update_lists() {
  [[ -n ${updated:-} ]] && return
  echo "Updating the package lists"
  as_root apt-get update -qq
  updated=1
}

# Prints the newest LLVM version whose packages pass the test.
newest_llvm() {
  for version in "${llvm_versions[@]}"; do
    "$1" "llvm-$version-dev" && "$1" "liblld-$version-dev" && echo "$version" && return
  done
  return 1
}

if ! llvm=$(newest_llvm is_installed); then
  update_lists
  llvm=$(newest_llvm is_available) || { echo "This distribution has no LLVM from 19 to 22." >&2; exit 1; }
fi

packages=(
  g++ cmake ninja-build ccache python3-dev python3-venv "llvm-$llvm-dev" "liblld-$llvm-dev" libzstd-dev zlib1g-dev
  libfmt-dev nlohmann-json3-dev libcli11-dev libprotozero-dev libgtest-dev libgmock-dev libpapi-dev libmbedtls-dev
  opencl-c-headers libvulkan-dev glslang-dev glslang-tools spirv-tools
)
[[ ${1:-} == --lint ]] && packages+=("clang-format-$llvm" "clang-tidy-$llvm")
[[ ${1:-} == --dnnl ]] && packages+=(libdnnl-dev)
[[ ${1:-} == --xgboost ]] && packages+=(libxgboost0)
[[ ${1:-} == --gpu ]] && packages+=(ocl-icd-libopencl1 pocl-opencl-icd oclgrind mesa-vulkan-drivers vulkan-validationlayers)
[[ ${1:-} == --rocm ]] && packages+=("clang-$llvm" "lld-$llvm")
[[ ${1:-} == --fuzz ]] && packages+=("clang-$llvm" "lld-$llvm" "libclang-rt-$llvm-dev")
[[ ${1:-} == --cortex-m ]] && packages+=(gcc-arm-none-eabi libnewlib-arm-none-eabi qemu-system-arm pkgconf)
[[ ${1:-} == --qemu ]] && packages+=(qemu-user)
[[ ${1:-} == --sandbox ]] && packages+=(bubblewrap)
[[ ${1:-} == --old-llvm ]] && packages+=("llvm-${llvm_versions[-1]}-dev" "liblld-${llvm_versions[-1]}-dev")
if [[ ${1:-} == --cross ]]; then
  packages+=(dpkg-dev)
  for triple in "${@:2}"; do
    command -v "$triple-g++" >/dev/null || packages+=("g++-${triple//_/-}")
  done
fi
if [[ ${1:-} == --browser ]] && ! command -v chromium chromium-browser google-chrome >/dev/null; then
  update_lists
  # Ubuntu has it only as a snap. Without one, that test is skipped.
  if apt-cache show chromium 2>/dev/null | grep '^Version:' >/dev/null; then packages+=(chromium); fi
fi

missing=()
for package in "${packages[@]}"; do
  is_installed "$package" || missing+=("$package")
done
if ((${#missing[@]} > 0)); then
  echo "Installing system packages: ${missing[*]}"
  update_lists
  as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${missing[@]}"
fi
