// RUN: norm-opt %s --target=sm_90 --norm-lower-to-llvm | FileCheck %s
// RUN: norm-opt %s --target=sm_90 --norm-lower-to-llvm \
// RUN:   | mlir-opt --allow-unregistered-dialect --convert-scf-to-cf --convert-gpu-to-nvvm \
// RUN:       --reconcile-unrealized-casts \
// RUN:   | FileCheck %s --check-prefix=NVVM --implicit-check-not=unrealized --implicit-check-not=arith.
// RUN: norm-opt %s --target=gfx942 --norm-lower-to-llvm \
// RUN:   | mlir-opt --allow-unregistered-dialect --convert-scf-to-cf \
// RUN:       --convert-gpu-to-rocdl=chipset=gfx942 --reconcile-unrealized-casts \
// RUN:   | FileCheck %s --check-prefix=ROCDL --implicit-check-not=unrealized

#rows = #norm.layout<elements = [1, 8], threads = [16, 4], order = [1, 0]>
#columns = #norm.layout<elements = [8, 1], threads = [2, 32], order = [0, 1]>
#swizzled = #norm.swizzled<vec = 8, per_phase = 2, max_phase = 4, order = [1, 0]>
!shared = memref<16x32xf16, #gpu.address_space<workgroup>>

// CHECK: gpu.func @turn({{.*}}) workgroup({{.*}} {llvm.align = 16 : i64})
// CHECK: gpu.thread_id
// CHECK: llvm.store {{.*}} {alignment = 16 : i64} : vector<4xi32>, !llvm.ptr<3>
// CHECK: gpu.barrier
// CHECK-COUNT-8: llvm.load {{.*}} : !llvm.ptr<3> -> i16
// CHECK: scf.if
// CHECK-NEXT: nvvm.vote.sync ballot
// CHECK-NOT: norm.

// NVVM: llvm.mlir.global internal @{{.*}} {addr_space = 3 : i32, alignment = 16 : i64}
// NVVM: nvvm.vote.sync ballot
// ROCDL: rocdl.ballot %{{.*}} : i64
module attributes {gpu.container_module} {
  gpu.module @kernels {
    gpu.func @turn(%v: vector<8xf16>, %mask: i64, %p: i1, %out: memref<vector<8xf16>>,
                   %words: memref<i64>) workgroup(%shared: !shared) kernel {
      norm.local_store %v, %shared {register_layout = #rows, local_layout = #swizzled}
          : vector<8xf16>, !shared
      gpu.barrier
      %turned = norm.local_load %shared {register_layout = #columns, local_layout = #swizzled}
          : !shared -> vector<8xf16>
      memref.store %turned, %out[] : memref<vector<8xf16>>
      %word = norm.vote_ballot_sync %mask, %p : i1 -> i64
      memref.store %word, %words[] : memref<i64>
      gpu.return
    }
  }
}
