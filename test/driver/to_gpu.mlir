// RUN: norm-opt %s --target=gfx1100 --norm-outlined-to-gpu | FileCheck %s
// RUN: not norm-opt %s --norm-outlined-to-gpu 2>&1 | FileCheck %s --check-prefix=NO-TARGET
// RUN: sed 's/norm.outlined,/& norm.host,/' %s \
// RUN:   | not norm-opt --target=sm_90 --norm-outlined-to-gpu 2>&1 | FileCheck %s --check-prefix=HOSTS

// NO-TARGET: the module needs a norm.target attribute
// HOSTS: a norm.outlined function must be a row program that returns tensors

// CHECK: gpu.container_module
// CHECK: gpu.module @f_kernels [#rocdl.target<O = 3, chip = "gfx1100", flags = {no_wave64}>]
// CHECK: llvm.func @f_packed{{.*}}: !llvm.ptr, %arg{{[0-9]+}}: !llvm.ptr, {{.*}}gpu.kernel
// CHECK: func.func @f(
// CHECK: %[[X:.*]] = bufferization.to_buffer %arg0 :
// CHECK: bufferization.to_buffer %arg1 read_only
// CHECK: cf.assert %{{.*}}, "f needs size(w, 0) == d1"
// CHECK-NOT: memref.alloc
// CHECK: gpu.launch_func @f_kernels::@f_packed
// CHECK: cf.assert %{{.*}}, "f needs size(x, 1) <= 512"
// CHECK: gpu.launch_func @f_kernels::@f_strided
// CHECK: bufferization.to_tensor %[[X]] restrict writable
// CHECK: bufferization.materialize_in_destination %{{.*}} in %arg0
func.func @f(%x: tensor<?x?xbf16> {norm.name = "x", norm.overwritten_by = 0},
             %w: tensor<?xbf16> {norm.name = "w"}) -> tensor<?x?xbf16>
    attributes {norm.outlined, norm.facts = ["size(x, 1) <= 512"]} {
  %y = norm.rms_norm %x weight(%w : tensor<?xbf16>) eps(1.0e-5)
      : tensor<?x?xbf16> -> tensor<?x?xbf16>
  return %y : tensor<?x?xbf16>
}
