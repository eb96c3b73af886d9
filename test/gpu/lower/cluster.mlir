// RUN: norm-opt %s --target=sm_90 --norm-lower-to-llvm | FileCheck %s
// RUN: not norm-opt %s --target=sm_80 --norm-lower-to-llvm 2>&1 | FileCheck %s --check-prefix=NONE
// RUN: not norm-opt %s --target=sm_120 --norm-lower-to-llvm 2>&1 | FileCheck %s --check-prefix=SMALL

// NONE: cluster.mlir:[[@LINE+8]]:1: error: sm_80 has no clusters, and the kernel asks for one of 16 blocks
// SMALL: error: a cluster on sm_120 has at most 8 blocks, not 16
// CHECK: nvvm.cluster_dim = array<i32: 16, 1, 1>
// CHECK: nvvm.cluster.arrive.relaxed {aligned}
// CHECK: nvvm.cluster.wait {aligned}
// CHECK: nvvm.mapa %{{.*}}, %arg0 : !llvm.ptr<3> -> !llvm.ptr<7>
// CHECK: llvm.store {{.*}} : i32, !llvm.ptr<7>
// CHECK: nvvm.cluster.arrive {aligned}
norm.kernel @peers(%peer: i32) threads 32 cluster 16 attributes {local_bytes = 64} {
  %rank = norm.cluster_rank : i32
  %buffer = norm.local_alloc offset 0 : !norm.local<16xi32>
  norm.cluster_arrive relaxed
  norm.cluster_wait
  norm.local_store %rank, %buffer[%rank] peer %peer : i32, !norm.local<16xi32>
  norm.cluster_arrive
  norm.cluster_wait
}
