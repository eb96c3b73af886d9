#!/bin/sh
# Makes norm_torch's wheel from a finished build: wheel.sh BUILD OUTPUT_FOLDER
# auditwheel reads its native files, and tags it with the oldest glibc on which they load.
set -eu
root=$(cd "$(dirname "$0")/.." && pwd)
build=$(cd "$1" && pwd)
output=$2
stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT

venv=$build/wheel-venv
requirements=$root/scripts/wheel-requirements.txt
if ! cmp -s "$requirements" "$venv/requirements.txt"; then
  python3 -m venv "$venv"
  "$venv/bin/pip" install -q --disable-pip-version-check -r "$requirements"
  cp "$requirements" "$venv/requirements.txt"
fi

NORM_BUILD=$build "$venv/bin/pip" wheel -q --disable-pip-version-check --no-deps \
  --wheel-dir "$stage" "$root"
for library in LLVM zlib zstd DLPack; do
  python3 -m zipfile -l "$stage"/*.whl | grep -q "licenses/$library.txt" && continue
  echo "the licence notice of $library is missing: set CMAKE_ARGS=-DNORM_NOTICE_$library=FILE" >&2
  exit 1
done
PATH=$venv/bin:$PATH auditwheel repair --wheel-dir "$output" "$stage"/*.whl
