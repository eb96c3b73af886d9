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
PATH=$venv/bin:$PATH auditwheel repair --wheel-dir "$output" "$stage"/*.whl
