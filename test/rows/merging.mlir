// Axes merge into one dimension only where the strides of every access allow it.
// DEFINE: %{graph} = norm-opt %s --emit=graph
// DEFINE: %{sum} = %{graph} --function sum --shape 2x3x4x8

// RUN: %{sum} | FileCheck %s --check-prefix=PACKED
// PACKED:      rows: (i0 i1) < {{[^,]*$}}
// PACKED-NEXT: columns: (i2 i3) < 32, in vectors of up to 4

// RUN: %{sum} --strides x=200,32,8,1 | FileCheck %s --check-prefix=ROW-GAP
// ROW-GAP:      rows: (i0) < {{[^,]*}}, (i1) <
// ROW-GAP-NEXT: columns: (i2 i3) < 32

// RUN: %{sum} --strides y=4,1 | FileCheck %s --check-prefix=ROW-GAP

// RUN: %{sum} --strides x=192,64,16,1 | FileCheck %s --check-prefix=COLUMN-GAP
// COLUMN-GAP: columns: (i2) < 4, (i3) < 8

// RUN: %{sum} --strides x=96,32,1,4 | FileCheck %s --check-prefix=SWAPPED
// SWAPPED: columns: (i3 i2) < 32

// RUN: %{graph} --function sum --shape 16x32x4x8 --strides x=32,1,4096,512 | FileCheck %s --check-prefix=ACROSS
// ACROSS:      rows: (i0 i1) < {{.*}}, in vectors of up to
// ACROSS-NEXT: columns: (i2 i3) < 32{{$}}

// RUN: %{graph} --function sum | FileCheck %s --check-prefix=UNKNOWN
// UNKNOWN:      rows: (i0) < d0, (i1) < d1
// UNKNOWN-NEXT: columns: (i2) < d2, (i3) < d3
func.func @sum(%x: tensor<?x?x?x?xf32> {norm.name = "x"}) -> (tensor<?x?xf32> {norm.name = "y"}) {
  %y = norm.reduce sum(%x) axes [2, 3] : (tensor<?x?x?x?xf32>) -> (tensor<?x?xf32>)
  return %y : tensor<?x?xf32>
}

// RUN: %{graph} --function bias --shape 2x3x64 | FileCheck %s --check-prefix=BIAS
// BIAS:      rows: (i0 i1) < 6
// BIAS-NEXT: columns: (i2) < 64
func.func @bias(%x: tensor<2x3x64xf32>, %b: tensor<64xf32>) -> tensor<2x3x64xf32> {
  %spread = norm.broadcast %b : tensor<64xf32> -> tensor<2x3x64xf32>
  %y = arith.addf %x, %spread : tensor<2x3x64xf32>
  return %y : tensor<2x3x64xf32>
}

// With no schedule, the parts are still shown.
// RUN: %{sum} --schedule kind=resident,threads=1,vector=1,unroll=1 \
// RUN:   | FileCheck %s --check-prefix=UNFIT --implicit-check-not=columns:
// UNFIT:      no schedule: {{.*}} does not fit
// UNFIT:      part 0, in stage 0
// UNFIT:        reduces along: i2, i3
// UNFIT-NEXT:   work:

// RUN: not norm-opt %S/../../examples/transpose.mlir --emit=graph 2>&1 | FileCheck %s --check-prefix=KERNEL
// KERNEL: error: there is no row program, and so no graph
