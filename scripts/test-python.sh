#!/bin/sh
# Builds norm_torch's wheel from a finished build, installs it, and tests it:
# test-python.sh BUILD [pytest's flags]
#
# The tests run in $BUILD/torch-env. It uses python3's PyTorch if there is one, and else a CPU-only
# one from conda-forge. With neither, they are skipped, which is a failure where CI is set.
set -eu
root=$(cd "$(dirname "$0")/.." && pwd)
build=$(cd "$1" && pwd)
shift
env=$build/torch-env
requirements=$root/python/tests/requirements.txt
report=$build/python-results.xml

# stop OUTCOME STATUS REASON
stop() {
  echo "norm_torch's tests: $1: $3" >&2
  echo "<testsuite><testcase name=\"norm_torch\"><$1/></testcase></testsuite>" >"$report"
  exit "$2"
}

skip() {
  [ -z "${CI:-}" ] || stop error 1 "$1"
  stop skipped 0 "$1"
}

pip() { PIP_ROOT_USER_ACTION=ignore "$env/bin/python" -m pip -q --disable-pip-version-check "$@"; }

createEnvironment() {
  rm -rf "$env"
  if python3 -c 'import torch; assert torch.__version__ >= (2, 9)' 2>/dev/null; then
    python3 -m venv "$env" || return
    # Unlike --system-site-packages, this also works where python3 is in a virtual environment.
    python3 -c 'import os, torch; print(os.path.dirname(torch.__path__[0]))' \
      >"$(echo "$env"/lib/python*/site-packages)/torch.pth"
  else
    command -v micromamba >/dev/null &&
      micromamba create -q -y --no-pyc -p "$env" -c conda-forge \
        python=3.12 'pytorch>=2.9=cpu_generic*' numpy pip
  fi
}

if ! cmp -s "$requirements" "$env/requirements.txt"; then
  createEnvironment ||
    skip "python3 has no PyTorch 2.9 or later, and micromamba could not install one"
  pip install --no-compile -r "$requirements" || skip "pip could not install $requirements"
  cp "$requirements" "$env/requirements.txt"
fi

NORM_BUILD=$build pip install --no-deps --force-reinstall "$root" ||
  stop error 1 "the wheel could not be built"
rm -f "$report"
"$env/bin/python" -m pytest -q -rfEs -p no:cacheprovider --junitxml "$report" \
  "$root/python/tests" "$@"
[ -z "${CI:-}" ] ||
  [ "$(grep -o '<testcase ' "$report" | wc -l)" -gt "$(grep -o '<skipped[ >/]' "$report" | wc -l)" ] ||
  stop error 1 "every test was skipped"
