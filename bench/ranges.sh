#!/bin/sh
# Times the kernels that serve ranges of widths against specialized ones, on a GPU. It writes a line
# for each case to FILE, and prints the table of docs/performance.md.
#
#   bench/ranges.sh build/bin/norm-ranges FILE
set -eu
tool=$1
table=$2
examples=$(dirname "$0")/../examples
NORM_CACHE_DIR=$(mktemp -d)
export NORM_CACHE_DIR
trap 'rm -r "$NORM_CACHE_DIR"' EXIT

# Most are at the low end of a range, where its kernel fits worst, both odd and aligned.
widths="1 3 5 6 9 12 17 20 24 31 33 40 50 63 64 100 250 1000 1500 2048 4096 5000 50257 130000"
for end in 64 128 256 512 1024 2048 4096 8192 16384 32768 65536; do
  widths="$widths $((end + 9)) $((end + 8)) $((end * 3 / 2 + 9)) $((end * 3 / 2 + 8))"
done
for end in 4096 16384 65536; do
  widths="$widths $((end * 9 / 8 + 9)) $((end * 5 / 4 + 8)) $((end * 7 / 4 + 5))"
done

list_runs() {
  for program in softmax rms_norm layer_norm; do
    for rows in 1 32 512 0; do
      echo "$examples/$program.mlir $rows $widths"
    done
  done
}

list_runs | xargs -L 1 -P "$(nproc)" "$tool" compile
list_runs | xargs -L 1 "$tool" time >"$table"

awk -F '\t' '{
  key = $1 " | " ($2 * $3 > 2^25 - $3 && $2 * $3 <= 2^25 && $2 != 512 ? "many" : $2)
  if (!(key in count)) keys[++total] = key
  count[key]++; logs[key] += log($6); over[key] += $6 > 1.15
  if ($6 > worst[key]) { worst[key] = $6; at[key] = $3 }
} END {
  print "| Program | Rows | Mean | Worst | At width | Over 1.15 |\n|---|--:|--:|--:|--:|--:|"
  for (i = 1; i <= total; i++) {
    key = keys[i]
    printf "| %s | %.3f | %.2f | %d | %d of %d |\n", key, exp(logs[key] / count[key]), worst[key],
      at[key], over[key], count[key]
  }
}' "$table"
