#!/bin/sh
# Makes sure that this machine can build and test norm.
#
#   scripts/setup.sh           the compiler, CMake, Ninja, MLIR 22 and its test tools
#   scripts/setup.sh --python  those, and Python's headers and virtual environments
#   scripts/setup.sh --lint    all of those, clang-format, clang-tidy and ShellCheck
#   scripts/setup.sh --prefix  prints where MLIR 22 is, and installs nothing
#
# On Debian 12, what is missing is installed. Elsewhere it is listed. An MLIR 22 is looked
# for under $LLVM_PREFIX, then through $MLIR_DIR, then through llvm-config on the PATH.
set -eu

findPrefix() {
  if [ -n "${LLVM_PREFIX:-}" ]; then
    echo "$LLVM_PREFIX"
    return
  fi
  if [ -n "${MLIR_DIR:-}" ]; then
    echo "${MLIR_DIR%/lib*/cmake/mlir*}"
    return
  fi
  for config in llvm-config-22 llvm-config; do
    case $("$config" --version 2>/dev/null) in
    22.*) "$config" --prefix && return ;;
    esac
  done
  echo /usr/lib/llvm-22
}

packages=
report=

# missing DEBIAN_PACKAGE DESCRIPTION
missing() {
  packages="$packages $1"
  report="$report  - $2 (Debian: $1)
"
}

hasCommand() { command -v "$1" >/dev/null 2>&1; }
hasFile() { [ -e "$prefix/$1" ]; }
hasLlvmTool() { hasFile "bin/$1" || hasCommand "$1-22"; }
hasLibrary() { [ "$(${CC:-cc} -print-file-name="$1" 2>/dev/null || echo "$1")" != "$1" ]; }

checkBuildTools() {
  hasCommand "${CC:-cc}" || missing gcc "a C11 compiler, ${CC:-cc}"
  hasCommand "${CXX:-c++}" || missing g++ "a C++17 compiler, ${CXX:-c++}"
  hasCommand cmake || missing cmake "CMake 3.20 or later"
  hasCommand ninja || missing ninja-build "Ninja"
  hasCommand python3 || missing python3 "Python 3, which lit runs on"
  hasCommand pkg-config || missing pkgconf "pkg-config"
  hasCommand git || missing git "git"
  hasLibrary libz.a || missing zlib1g-dev "zlib's static library"
  hasLibrary libzstd.a || missing libzstd-dev "zstd's static library"
  hasLibrary libminizip.a || missing libminizip-dev "minizip's static library"
  hasLibrary libjansson.a || missing libjansson-dev "Jansson's static library"
}

checkLlvm() {
  hasFile include/llvm-c/Core.h || missing llvm-22-dev "LLVM 22's headers and libraries in $prefix"
  hasFile include/mlir-c/IR.h || missing libmlir-22-dev "MLIR 22's headers and libraries in $prefix"
  hasFile bin/mlir-tblgen || missing mlir-22-tools "$prefix/bin/mlir-tblgen"
  hasFile bin/FileCheck || missing llvm-22-tools "$prefix/bin/FileCheck, not and split-file"
  hasFile bin/lit || hasCommand lit || missing llvm-22-tools "lit, LLVM's test runner"
  hasLlvmTool ld.lld || missing lld-22 "ld.lld"
  # Any C11 compiler will do, but this one and its sanitizers are what the tests are kept with.
  if installsPackages && [ -z "${CC:-}" ]; then
    hasCommand clang-22 || missing clang-22 "Clang 22"
    hasFile lib/clang/22/lib/linux || missing libclang-rt-22-dev "Clang 22's sanitizers"
  fi
}

checkPython() {
  python3 -c 'import os, sysconfig as s; os.stat(s.get_path("include") + "/Python.h")' 2>/dev/null ||
    missing python3-dev "Python's headers"
  python3 -c 'import ensurepip' 2>/dev/null || missing python3-venv "Python's venv module"
}

checkLinters() {
  hasLlvmTool clang-format || missing clang-format-22 "clang-format 22"
  hasLlvmTool clang-tidy || missing clang-tidy-22 "clang-tidy 22"
  hasCommand shellcheck || missing shellcheck "ShellCheck"
}

check() {
  prefix=$(findPrefix)
  packages=
  report=
  checkBuildTools
  checkLlvm
  if [ -n "$mode" ]; then checkPython; fi
  if [ "$mode" = --lint ]; then checkLinters; fi
}

giveUp() {
  printf 'norm cannot be built here. Missing:\n%s%s\n' "$report" "$1" >&2
  exit 1
}

installsPackages() {
  [ -z "${LLVM_PREFIX:-}${MLIR_DIR:-}" ] && grep -qs '^ID=debian$' /etc/os-release &&
    grep -qs '^VERSION_ID="12"$' /etc/os-release
}

installPackages() {
  asRoot=
  if [ "$(id -u)" != 0 ]; then
    hasCommand sudo || giveUp "As root, run: apt-get install$packages"
    asRoot=sudo
  fi
  echo "Installing$packages"
  # One unreachable source fails the update, though the others may have all that is needed.
  $asRoot apt-get update -qq || true
  # shellcheck disable=SC2086
  $asRoot env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends \
    libc6-dev $packages >/dev/null ||
    giveUp "apt-get failed. LLVM 22 comes from bookworm-security, which must be among apt's sources."
}

mode=${1:-}
case $mode in
--prefix) findPrefix && exit ;;
--python | --lint | "") ;;
*) echo "usage: $0 [--python | --lint | --prefix]" >&2 && exit 2 ;;
esac

check
[ -n "$packages" ] || exit 0
advice="Install them and try again. If MLIR 22 is somewhere else, set LLVM_PREFIX to that folder."
installsPackages || giveUp "$advice"
installPackages
check
[ -z "$packages" ] || giveUp "$advice"
