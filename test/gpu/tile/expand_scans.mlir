// RUN: norm-opt %s --target=sm_90 --norm-expand-reductions --norm-place-barriers \
// RUN:   | FileCheck %s --implicit-check-not=norm.barrier --implicit-check-not=norm.shuffle \
// RUN:       --implicit-check-not=norm.cluster_receive --implicit-check-not=arith.subf

// CHECK-LABEL: @within_a_thread
// CHECK: norm.unpack
// CHECK-COUNT-3: arith.maxsi
// CHECK-NEXT: norm.pack
#thread = #norm.layout<elements = [1, 4], threads = [64, 1], order = [1, 0]>
norm.kernel @within_a_thread() threads 64 {
  %x = norm.iota 1 : tensor<64x4xi32, #thread>
  %y = norm.scan max(%x) axes [1] : tensor<64x4xi32, #thread> -> tensor<64x4xi32, #thread>
}

// One shuffle a level gives both the prefix and the total.
// CHECK-LABEL: @within_a_warp
// CHECK-COUNT-4: norm.shuffle
#warp = #norm.layout<elements = [1, 8], threads = [8, 16], order = [1, 0]>
!warp = tensor<8x128xf32, #warp>
norm.kernel @within_a_warp(%s: f32) threads 128 {
  %x = norm.broadcast %s : f32 -> !warp
  %y:2 = norm.scan sum(%x) axes [1] exclusive : !warp -> !warp total(tensor<8x1xf32, #warp>)
}

// CHECK-LABEL: @repeats_share_a_barrier
// CHECK-COUNT-20: norm.shuffle
// CHECK: norm.local_store {{.*}} : vector<4xf32>
// CHECK-NEXT: norm.barrier
#block = #norm.layout<elements = [1, 1, 8], threads = [1, 128, 1], order = [2, 1, 0]>
!block = tensor<4x128x8xf32, #block>
norm.kernel @repeats_share_a_barrier(%s: f32) threads 128 {
  %x = norm.broadcast %s : f32 -> !block
  %y = norm.scan sum(%x) axes [0, 1, 2] reverse : !block -> !block
}

// CHECK-LABEL: @a_loop_takes_turns_between_buffers
// CHECK: scf.for
// CHECK-COUNT-5: norm.shuffle
// CHECK: norm.local_alloc {{.*}} buffers = 2
// CHECK: norm.barrier
#row = #norm.layout<elements = [4], threads = [64], order = [0]>
!row = tensor<256xf32, #row>
norm.kernel @a_loop_takes_turns_between_buffers(%s: f32, %n: i32) threads 64 {
  %x = norm.broadcast %s : f32 -> !row
  %one = arith.constant 1 : i32
  scf.for %i = %one to %n step %one : i32 {
    %y = norm.scan product(%x) axes [0] : !row -> !row
  }
}

// CHECK-LABEL: @warps_and_blocks_share_a_receive
// CHECK-COUNT-5: norm.shuffle
// CHECK: norm.cluster_receive 32
#cluster = #norm.layout<elements = [4], threads = [64], blocks = [4], order = [0]>
!cluster = tensor<1024xf32, #cluster>
norm.kernel @warps_and_blocks_share_a_receive(%s: f32) threads 64 cluster 4 {
  %x = norm.broadcast %s : f32 -> !cluster
  %y = norm.scan sum(%x) axes [0] : !cluster -> !cluster
}

// CHECK-LABEL: @a_state_moves_as_one_vector
// CHECK-COUNT-10: norm.shuffle
// CHECK: norm.local_store {{.*}} : vector<2xi32>
// CHECK-NEXT: norm.barrier
norm.kernel @a_state_moves_as_one_vector(%s: f32, %p: i1) threads 64 {
  %x = norm.broadcast %s : f32 -> !row
  %flags = norm.broadcast %p : i1 -> tensor<256xi1, #row>
  %r:2 = norm.reduce combine(%x, %flags) identity [1.0 : f32, false] axes [0]
      : (!row, tensor<256xi1, #row>) -> (f32, i1) {
  ^bb0(%x0: f32, %f0: i1, %x1: f32, %f1: i1):
    %x2 = arith.mulf %x0, %x1 : f32
    %f2 = arith.ori %f0, %f1 : i1
    norm.yield %x2, %f2 : f32, i1
  }
}

// CHECK-LABEL: @first_shares_the_barrier_of_its_maximum
// CHECK: norm.barrier
norm.kernel @first_shares_the_barrier_of_its_maximum(%s: f32) threads 64 {
  %x = norm.broadcast %s : f32 -> !row
  %i = norm.iota 0 : tensor<256xi64, #row>
  %r:2 = norm.reduce max(%x), first(%i) axes [0] : (!row, tensor<256xi64, #row>) -> (f32, i64)
}
