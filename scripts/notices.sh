#!/bin/bash
# Prints the licences of the libraries that are compiled into Tilery, and of the shared libraries that are named.
# With --compiler first, those of the compiler too. Debian and Ubuntu keep them with each package.
set -euo pipefail

packages=(libfmt-dev nlohmann-json3-dev libcli11-dev libmbedtls-dev opencl-c-headers libvulkan-dev)
if [[ ${1:-} == --compiler ]]; then
  packages+=(libprotozero-dev glslang-dev spirv-tools)
  shift
fi
# auditwheel's copies have names such as libfmt-1a2b3c4d.so.9.1.0.
for copy in "$@"; do
  original=$(basename "$copy" | sed -E 's/-[0-9a-f]{8}\./\./')
  packages+=("$(dpkg-query --search "*/$original" | sed -n '1s/[:,].*//p')")
done

notices=$(for package in $(printf '%s\n' "${packages[@]}" | sort -u); do
  printf '\n==== %s ====\n\n' "$package"
  cat "/usr/share/doc/$package/copyright"
done)
echo "This package holds code from these projects, under their own licences."
echo "$notices"
for licence in $(grep -oE '/usr/share/common-licenses/[A-Za-z0-9.-]*[A-Za-z0-9]' <<<"$notices" | sort -u); do
  if [[ -f $licence ]]; then printf '\n==== %s ====\n\n%s\n' "$licence" "$(<"$licence")"; fi
done
