#!/bin/sh
# Checks all code with its language's formatter and linter: lint.sh BUILD [--format]
# With --format, it rewrites the files instead.
set -eu
cd "$(dirname "$0")/.."
build=$1
PATH=$(scripts/setup.sh --prefix)/bin:$PATH

sources() { git ls-files -z --cached --others --exclude-standard -- "$@"; }

venv=$build/lint-venv
if ! cmp -s scripts/lint-requirements.txt "$venv/requirements.txt"; then
  python3 -m venv "$venv"
  "$venv/bin/pip" install -q --disable-pip-version-check -r scripts/lint-requirements.txt
  cp scripts/lint-requirements.txt "$venv/requirements.txt"
fi

if [ "${2:-}" = --format ]; then
  sources '*.c' '*.h' '*.cpp' | xargs -0 clang-format -i
  sources '*.py' '*.pyi' | xargs -0 "$venv/bin/ruff" format -q
  exit
fi

failed=
check() {
  name=$1
  shift
  echo "== $name"
  xargs -0 "$@" || failed="$failed $name"
}

list=$build/lint-files
sources '*.c' '*.h' '*.cpp' >"$list"
check clang-format clang-format --dry-run --Werror <"$list"
sources '*.sh' .ci/run test/run-tests >"$list"
check shellcheck shellcheck <"$list"
sources '*.py' '*.pyi' >"$list"
check ruff-format "$venv/bin/ruff" format --check -q <"$list"
check ruff "$venv/bin/ruff" check -q <"$list"
check mypy "$venv/bin/mypy" --no-error-summary --cache-dir "$build/mypy" <"$list"
sources '*.cpp' >"$list"
sources '*.c' >>"$list"
check clang-tidy -n 1 -P "$(nproc)" clang-tidy --quiet -p "$build" \
  --extra-arg="-isystem$(realpath "$venv"/lib/python*/site-packages/tvm_ffi/include)" \
  --extra-arg="-isystem$(python3 -c 'import sysconfig; print(sysconfig.get_path("include"))')" <"$list"
echo "== docs/reference/ops.md (make docs)"
scripts/reference.sh "$build" | cmp - docs/reference/ops.md || failed="$failed reference"
echo "== docs/gallery.md (make docs)"
scripts/gallery.sh "$build" | cmp - docs/gallery.md || failed="$failed gallery"

if [ -n "$failed" ]; then
  echo "lint failed:$failed" >&2
  exit 1
fi
