#!/bin/sh
# Shows ncu and compute-sanitizer naming lines of .mlir files. It needs an NVIDIA GPU, and those two
# and norm-run on the PATH. It fails if either names none.
set -u
examples=$(cd "$(dirname "$0")/../examples" && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
status=0

# show PATTERN LOG: the first lines that match, or else the end of the log.
show() {
  grep -E "$1" "$2" | cut -c 1-160 | head -n 12 | grep . || { tail -n 20 "$2"; status=1; }
}

profile() {
  echo "== ncu on $1"
  file=$1
  shift
  ncu --section SourceCounters --import-source yes --page source --print-source cuda,sass \
    --launch-count 1 \
    norm-run "$examples/$file" --device cuda --line-info "$@" > "$work/log" 2>&1
  show '\.mlir|norm\.[a-z_]+ ' "$work/log"
}

profile add_rms_norm.mlir --shape 4096x4096
profile histogram.mlir --shape 4000000

cat > "$work/stray.mlir" <<'END'
norm.entry @stray "(x: f32[N]) -> (y: f32[N])" {
  norm.launch @far_away grid ["1"] arguments ["x", "y"]
}
norm.kernel @far_away(%x: !norm.ptr<f32>, %y: !norm.ptr<f32>) threads 1 {
  %far = arith.constant 1000000000 : i64
  %v = norm.load %x[%far] : i64 -> f32
  %t = norm.thread_id : i32
  norm.store %v, %y[%t] : f32, i32
}
END
echo "== compute-sanitizer on a kernel that reads out of bounds in line 6"
compute-sanitizer --show-backtrace no \
  norm-run "$work/stray.mlir" --device cuda --line-info --shape 4 > "$work/log" 2>&1
show 'stray\.mlir:6' "$work/log"
exit $status
