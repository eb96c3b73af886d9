// RUN: norm-opt %s --target=sm_90 --norm-lower-to-llvm | FileCheck %s --check-prefixes=CHECK,NVIDIA
// RUN: norm-opt %s --target=gfx942 --norm-lower-to-llvm | FileCheck %s --check-prefixes=CHECK,AMD

#rows = #norm.layout<elements = [1, 4], threads = [8, 8], order = [1, 0]>
#swizzled = #norm.swizzled<vec = 4, per_phase = 1, max_phase = 8, order = [1, 0]>
#padded = #norm.padded<interval = 32, pad = 2, order = [1, 0]>
!i = tensor<8x32xi32, #rows>

// CHECK: llvm.mlir.global internal @swizzle_local() {addr_space = 3 : i32, alignment = 16 : i64} : !llvm.array<1024 x i8>
// CHECK-LABEL: llvm.func @swizzle
// CHECK: llvm.xor
// CHECK: llvm.store {{.*}} {alignment = 16 : i64} : vector<4xi32>, !llvm.ptr<3>
norm.kernel @swizzle() threads 64 attributes {local_bytes = 1024} {
  %i = norm.iota 1 : !i
  %buffer = norm.local_alloc offset 0 : !norm.local<8x32xi32, #swizzled>
  norm.local_store %i, %buffer : !i, !norm.local<8x32xi32, #swizzled>
}

// CHECK-LABEL: llvm.func @padding_limits_the_width
// CHECK-COUNT-2: llvm.load {{.*}} {alignment = 8 : i64} : !llvm.ptr<3> -> vector<2xi32>
norm.kernel @padding_limits_the_width() threads 64 attributes {local_bytes = 1088} {
  %buffer = norm.local_alloc offset 0 : !norm.local<8x32xi32, #padded>
  %v = norm.local_load %buffer : !norm.local<8x32xi32, #padded> -> !i
}

// NVIDIA: llvm.mlir.global external @large_local() {{.*}} : !llvm.array<0 x i8>
// AMD: llvm.mlir.global internal @large_local() {{.*}} : !llvm.array<65536 x i8>
// CHECK-LABEL: llvm.func @large
// NVIDIA-SAME: norm.dynamic_local_bytes = 65536
norm.kernel @large() threads 64 attributes {local_bytes = 65536} {}

// CHECK-LABEL: llvm.func @copy
// NVIDIA: nvvm.cp.async.shared.global %{{.*}}, %{{.*}}, 16, cache = cg, %{{.*}} :
// NVIDIA-NEXT: nvvm.cp.async.commit.group
// NVIDIA-NEXT: nvvm.cp.async.wait.group 0
// AMD: llvm.load {{.*}} : !llvm.ptr<1> -> vector<4xi32>
// AMD: llvm.store {{.*}} : vector<4xi32>, !llvm.ptr<3>
// CHECK-NEXT: llvm.return
norm.kernel @copy(%x: !norm.ptr<i32>, %p: i1) threads 64 attributes {local_bytes = 1024} {
  %i = norm.iota 1 : !i
  %m = norm.broadcast %p : i1 -> tensor<8x32xi1, #rows>
  %buffer = norm.local_alloc offset 0 : !norm.local<8x32xi32, #swizzled>
  norm.async_copy %x[%i], %buffer mask %m contiguity 4 alignment 16
      : !i, !norm.local<8x32xi32, #swizzled>
  norm.async_commit
  norm.async_wait 0
}
