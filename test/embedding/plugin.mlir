// REQUIRES: shared-mlir
// DEFINE: %{opt} = mlir-opt --load-dialect-plugin=%build/lib/libnorm_mlir.so
// RUN: %{opt} %s --load-pass-plugin=%build/lib/libnorm_mlir.so \
// RUN:   --pass-pipeline='builtin.module(norm-decompose)' | FileCheck %s --check-prefix=DECOMPOSED
// RUN: %{opt} %s --pass-pipeline='builtin.module(norm-to-llvm{target=gfx942 schedule="kind=looped,threads=64"})' \
// RUN:   | FileCheck %s --check-prefix=LOWERED --implicit-check-not=norm.softmax
// RUN: %{opt} %s --pass-pipeline='builtin.module(norm-set-options{target=sm_80},norm-outline,norm-outlined-to-gpu)' \
// RUN:   | FileCheck %s --check-prefix=LAUNCHED
// RUN: %{opt} %examples/softmax.mlir --pass-pipeline='builtin.module(norm-differentiate)' | grep norm.softmax_backward
// RUN: not %{opt} %s --pass-pipeline='builtin.module(norm-outline,norm-to-tile)' 2>&1 \
// RUN:   | FileCheck %s --check-prefix=CALLED

// A library that is loaded first makes the host's MLIR seem to be of another version.
// RUN: echo 'void LLVMGetVersion(unsigned *a, unsigned *b, unsigned *c) { *a = 19, *b = 1, *c = 7; }' \
// RUN:   | %cc -shared -fPIC -x c - -o %t.so
// RUN: not env LD_PRELOAD=%t.so %{opt} %s 2>&1 | FileCheck %s --check-prefix=VERSION
// RUN: not env LD_PRELOAD=%t.so mlir-opt --load-pass-plugin=%build/lib/libnorm_mlir.so %s 2>&1 \
// RUN:   | FileCheck %s --check-prefix=VERSION
// VERSION: error: norm's plugin was built for MLIR 22.{{.*}}, and this program has MLIR 19.1.7

// DECOMPOSED: norm.reduce max
// DECOMPOSED: tosa.abs

// LOWERED-DAG: norm.entry @ours {{.*}}schedule = "kind=looped,threads=64
// LOWERED-DAG: rocdl.kernel
// LOWERED-DAG: tosa.abs
// LOWERED-DAG: linalg.matmul
// LOWERED-DAG: math.exp %arg0 : f32

// LAUNCHED-DAG: tosa.abs
// LAUNCHED-DAG: gpu.launch_func
// LAUNCHED-DAG: #nvvm.target<{{.*}}sm_80

// CALLED: plugin.mlir:[[#@LINE+2]]:8: error: this calls the row program 'ours_rows'
func.func @ours(%x: tensor<4x64xf32>) -> tensor<4x64xf32> {
  %y = norm.softmax %x : tensor<4x64xf32> -> tensor<4x64xf32>
  return %y : tensor<4x64xf32>
}

func.func @other_dialect(%x: tensor<4x64xf32>) -> tensor<4x64xf32> {
  %y = tosa.abs %x : (tensor<4x64xf32>) -> tensor<4x64xf32>
  return %y : tensor<4x64xf32>
}

func.func @product(%x: tensor<4x4xf32>) -> tensor<4x4xf32> {
  %y = linalg.matmul ins(%x, %x : tensor<4x4xf32>, tensor<4x4xf32>) outs(%x : tensor<4x4xf32>)
      -> tensor<4x4xf32>
  return %y : tensor<4x4xf32>
}

func.func @scalar(%x: f32) -> f32 {
  %y = math.exp %x : f32
  return %y : f32
}
