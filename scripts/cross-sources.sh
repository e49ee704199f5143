#!/bin/bash
# Unpacks this distribution's sources of fmt, zlib and Mbed TLS into FOLDER, for cmake/CrossLibraries.cmake.
# apt works in a temporary folder, so this changes nothing in the system and needs no root.
set -euo pipefail

folder=${1:?usage: $0 FOLDER}
packages=(fmtlib zlib mbedtls)
[[ -e $folder/complete ]] && exit

mkdir -p "$folder"
folder=$(realpath "$folder")
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"
mkdir -p sources lists/partial cache
shopt -s nullglob
for list in /etc/apt/sources.list /etc/apt/sources.list.d/*.{list,sources}; do
  [[ -f $list ]] && sed -E 's/^deb /deb-src /; s/^Types:.*/Types: deb-src/' "$list" >"sources/$(basename "$list")"
done
options=(-o Dir::Etc::SourceList=/dev/null -o "Dir::Etc::SourceParts=$work/sources"
  -o "Dir::State::Lists=$work/lists" -o "Dir::Cache=$work/cache" -o "APT::Sandbox::User=$(id -un)")

echo "Downloading the sources of ${packages[*]}"
# A repository that has no sources fails, and the one that has them is all that matters.
apt-get -qq "${options[@]}" update || true
for package in "${packages[@]}"; do
  # The newest that the mirror really has.
  for version in $(apt-cache "${options[@]}" showsrc --only-source "$package" | sed -n 's/^Version: //p' | sort -Vru); do
    apt-get -qq "${options[@]}" source --download-only "$package=$version" >/dev/null 2>&1 && break
    rm -f "$package"_*
  done
  compgen -G "${package}_*.dsc" >/dev/null || { echo "apt cannot download the source of $package." >&2; exit 1; }
  rm -rf "${folder:?}/$package"
  dpkg-source --no-check --no-copy -x "$package"_*.dsc "$folder/$package" >/dev/null
done
touch "$folder/complete"
