#!/bin/sh
# Usage: run_on_host.sh PROGRAM RUNTIME SCRATCH
# Outlines PROGRAM, lowers the host's side with stock mlir-opt, and runs its main.
set -eu
norm-opt "$1" --target=sm_90 --norm-outline --norm-outlined-to-gpu -o "$3.gpu.mlir"
norm-opt "$3.gpu.mlir" --mlir-print-local-scope |
  sed -n '/^  gpu.module/,/^  }/{/^    /p;}' >"$3.kernels.mlir"
mlir-opt "$3.gpu.mlir" --one-shot-bufferize=bufferize-function-boundaries --canonicalize \
  --convert-linalg-to-loops --convert-scf-to-cf --expand-strided-metadata --lower-affine \
  --finalize-memref-to-llvm=use-generic-functions --gpu-to-llvm --reconcile-unrealized-casts \
  --gpu-module-to-binary=format=isa -o "$3.llvm.mlir"
utilities=$(llvm-config --libdir)
KERNELS=$3.kernels.mlir mlir-runner "$3.llvm.mlir" --entry-point-result=void \
  --shared-libs="$2,$utilities/libmlir_runner_utils.so,$utilities/libmlir_c_runner_utils.so"
