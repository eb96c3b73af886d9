// RUN: norm-opt %s --target=sm_90 --norm-lower-to-llvm | FileCheck %s --check-prefixes=CHECK,NVIDIA
// RUN: norm-opt %s --target=gfx942 --norm-lower-to-llvm | FileCheck %s --check-prefixes=CHECK,AMD,CDNA
// RUN: norm-opt %s --target=gfx1100 --norm-lower-to-llvm | FileCheck %s --check-prefixes=CHECK,AMD,RDNA

// CHECK-LABEL: llvm.func @all_lanes
// AMD-SAME: rocdl.flat_work_group_size = "64,64"
// AMD-SAME: rocdl.waves_per_eu = 4
// CHECK-NOT: llvm.cond_br
// NVIDIA: nvvm.vote.sync ballot %{{.*}}, %{{.*}} -> i32
// CDNA: rocdl.ballot %{{.*}} : i64
// RDNA: rocdl.ballot %{{.*}} : i32
norm.kernel @all_lanes(%p: i1) threads 64 attributes {waves_per_eu = 4} {
  %all = arith.constant -1 : i64
  %word = norm.vote_ballot_sync %all, %p : i1 -> i64
}

// A lane outside the mask branches around the vote.
// CHECK-LABEL: llvm.func @some_lanes
// CHECK: llvm.cond_br %{{.*}}, ^[[VOTE:.*]], ^[[JOIN:.*]](%
// CHECK-NEXT: ^[[VOTE]]:
// CHECK-NEXT: {{nvvm.vote.sync|rocdl.ballot}}
// CHECK-NEXT: llvm.br ^[[JOIN]]
norm.kernel @some_lanes(%mask: i64, %p: i1) threads 64 {
  %word = norm.vote_ballot_sync %mask, %p : i1 -> i64
}

// CHECK-LABEL: llvm.func @reduce
// NVIDIA-COUNT-5: nvvm.shfl.sync bfly
// AMD: rocdl.update.dpp {{.*}} with 177,
// AMD: rocdl.update.dpp {{.*}} with 78,
// AMD: rocdl.update.dpp {{.*}} with 321,
// AMD: rocdl.update.dpp {{.*}} with 296,
// AMD: rocdl.ds_swizzle
// CHECK: llvm.intr.maximum
norm.kernel @reduce(%x: f32) threads 64 {
  %top = norm.warp_reduce "max" %x lanes 31 : f32
}

// A mirror would mix lanes that belong to different rows.
// CHECK-LABEL: llvm.func @reduce_apart
// CDNA: rocdl.ds_swizzle
// RDNA: rocdl.update.dpp {{.*}} with 356,
norm.kernel @reduce_apart(%x: f32) threads 64 {
  %sum = norm.warp_reduce "sum" %x lanes 4 : f32
}

// CHECK-LABEL: llvm.func @relative_lanes
// NVIDIA: nvvm.shfl.sync up
// NVIDIA: nvvm.shfl.sync down
// NVIDIA: nvvm.shfl.sync bfly
// NVIDIA: llvm.select
// NVIDIA: nvvm.shfl.sync idx
// AMD-COUNT-2: rocdl.ds_bpermute
// AMD: rocdl.update.dpp {{.*}} with 78,
// AMD: rocdl.ds_bpermute
norm.kernel @relative_lanes(%x: f32, %k: i32) threads 64 {
  %two = arith.constant 2 : i32
  %0 = norm.shuffle %x up %two : f32
  %1 = norm.shuffle %0 down %two width 8 : f32
  %2 = norm.shuffle %1 xor %two : f32
  %3 = norm.shuffle %2 up %k : f32
}

// CHECK-LABEL: llvm.func @companions
// CHECK: {{nvvm.vote.sync|rocdl.ballot}}
// CHECK: llvm.icmp "ne"
// CHECK: {{nvvm.vote.sync|rocdl.ballot}}
// CHECK: llvm.icmp "eq"
// CHECK: {{nvvm.vote.sync|rocdl.ballot}}
// CHECK: llvm.intr.ctpop
// CHECK: llvm.shl
// CHECK: llvm.intr.ctpop
norm.kernel @companions(%p: i1, %word: i64) threads 64 {
  %mask = arith.constant -1 : i64
  %any = norm.vote_any_sync %mask, %p : i64
  %all = norm.vote_all_sync %mask, %any : i64
  %count = norm.vote_count_sync %mask, %all : i64
  %rank = norm.lane_rank %word : i64
}
