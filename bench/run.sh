#!/bin/sh
# Checks and times the cases of cases.txt on the GPU, and prints a Markdown table.
#
#   bench/run.sh [PATTERN [norm-run options]]
#
# PATTERN is an extended regular expression for "section example shape"; by default all cases run.
set -eu
root=$(cd "$(dirname "$0")/.." && pwd)
pattern=${1:-.}
[ $# -eq 0 ] || shift
PATH=$root/bin:$root/build/bin:$PATH
# Compile times are those of a first call, and no tuning record from earlier is used.
export NORM_CACHE_DIR=off

# The value of a key in one line of JSON.
field() {
  printf '%s\n' "$2" | sed -n "s/.*\"$1\": *\"\{0,1\}\([^\"}]*\).*/\1/p" | sed 's/, *$//'
}

echo '| example | shape | µs | copy µs | ratio | aim | compile ms | schedule |'
echo '|---|---|--:|--:|--:|--:|--:|---|'
failed=0
while read -r example shape aim floor; do
  case $example in
  '' | '#'*) continue ;;
  '['*) section=$(echo "$example" | tr -d '[]') && continue ;;
  esac
  echo "$section $example $shape" | grep -Eq "$pattern" || continue
  if ! line=$(norm-run "$root/examples/$example.mlir" --shape "$shape" --check --bench --json "$@"); then
    echo "| $example | $shape | failed | | | $aim | | |"
    failed=1
    continue
  fi
  awk -v example="$example" -v shape="$shape" -v aim="$aim" -v us="$(field us "$line")" \
    -v copy="${floor:-$(field copy_us "$line")}" -v ms="$(field compile_ms "$line")" \
    -v schedule="$(field schedule "$line")" 'BEGIN {
      printf "| %s | %s | %.2f | %.2f | %.2f | %s | %.0f | %s |\n",
        example, shape, us, copy, us / copy, aim, ms, schedule }'
done <"$root/bench/cases.txt"
exit $failed
