// RUN: norm-opt %s --target=sm_90 --norm-expand-reductions --norm-place-barriers \
// RUN:   | FileCheck %s --implicit-check-not=norm.barrier --implicit-check-not=norm.local_store \
// RUN:       --implicit-check-not=norm.local_load --implicit-check-not=norm.warp_reduce \
// RUN:       --implicit-check-not=norm.cluster_wait

// CHECK-LABEL: @within_a_thread
// CHECK: norm.unpack
// CHECK-COUNT-3: arith.maxsi
// CHECK-NEXT: norm.pack
#thread = #norm.layout<elements = [1, 4], threads = [64, 1], order = [1, 0]>
norm.kernel @within_a_thread() threads 64 {
  %x = norm.iota 1 : tensor<64x4xi32, #thread>
  %s = norm.reduce max(%x) axes [1] : (tensor<64x4xi32, #thread>) -> tensor<64x1xi32, #thread>
}

// CHECK-LABEL: @within_a_warp
// CHECK: norm.warp_reduce "or" %{{.*}} lanes 15
#warp = #norm.layout<elements = [1, 1], threads = [8, 16], order = [1, 0]>
norm.kernel @within_a_warp() threads 128 {
  %x = norm.iota 1 : tensor<8x16xi32, #warp>
  %s = norm.reduce or(%x) axes [1] : (tensor<8x16xi32, #warp>) -> tensor<8x1xi32, #warp>
}

// CHECK-LABEL: @an_uneven_warp
// CHECK: norm.warp_reduce "sum" %{{.*}} lanes 7
// CHECK-COUNT-2: norm.shuffle
#uneven = #norm.layout<elements = [1], threads = [24], order = [0]>
norm.kernel @an_uneven_warp() threads 24 {
  %x = norm.iota 0 : tensor<24xi32, #uneven>
  %s = norm.reduce sum(%x) axes [0] : (tensor<24xi32, #uneven>) -> i32
}

// CHECK-LABEL: @few_partials_are_loaded_by_all
// CHECK: norm.warp_reduce "sum" %{{.*}} lanes 31
// CHECK: norm.local_store
// CHECK-NEXT: norm.barrier
// CHECK: norm.local_load {{.*}} -> vector<4xi32>
// CHECK: norm.local_load {{.*}} -> vector<2xi32>
// CHECK: norm.local_load {{.*}} -> i32
#few = #norm.layout<elements = [1], threads = [224], order = [0]>
norm.kernel @few_partials_are_loaded_by_all() threads 224 {
  %x = norm.iota 0 : tensor<224xi32, #few>
  %s = norm.reduce sum(%x) axes [0] : (tensor<224xi32, #few>) -> i32
}

// CHECK-LABEL: @many_partials_are_padded_and_shuffled
// CHECK: norm.warp_reduce "sum" %{{.*}} lanes 31
// CHECK: norm.local_alloc : !norm.local<32xi32
// CHECK-COUNT-2: norm.local_store
// CHECK-NEXT: norm.barrier
// CHECK: norm.local_load {{.*}} -> vector<4xi32>
// CHECK: norm.warp_reduce "sum" %{{.*}} lanes 7
#many = #norm.layout<elements = [1], threads = [800], order = [0]>
norm.kernel @many_partials_are_padded_and_shuffled() threads 800 {
  %x = norm.iota 0 : tensor<800xi32, #many>
  %s = norm.reduce sum(%x) axes [0] : (tensor<800xi32, #many>) -> i32
}

// CHECK-LABEL: @rows_are_fastest
// CHECK-COUNT-4: norm.warp_reduce "sum" %{{.*}} lanes 24
// CHECK: norm.local_store {{.*}} : vector<4xi32>
// CHECK-NEXT: norm.barrier
// CHECK-COUNT-2: norm.local_load {{.*}} -> vector<4xi32>
#across = #norm.layout<elements = [1, 4], threads = [8, 8], order = [1, 0]>
norm.kernel @rows_are_fastest() threads 64 {
  %x = norm.iota 0 : tensor<8x32xi32, #across>
  %s = norm.reduce sum(%x) axes [0] : (tensor<8x32xi32, #across>) -> tensor<1x32xi32, #across>
}

// CHECK-LABEL: @groups_share_a_barrier
// CHECK: norm.warp_reduce "sum"
// CHECK: norm.warp_reduce "max"
// CHECK-COUNT-2: norm.local_store
// CHECK-NEXT: norm.barrier
// CHECK-COUNT-2: norm.local_load
#l = #norm.layout<elements = [4], threads = [128], order = [0]>
!tile = tensor<512xf32, #l>
norm.kernel @groups_share_a_barrier(%f: f32) threads 128 {
  %x = norm.broadcast %f : f32 -> !tile
  %s:2 = norm.reduce sum(%x), max(%x) axes [0] : (!tile, !tile) -> (f32, f32)
}

// CHECK-LABEL: @a_shared_mask_selects_once
// CHECK: arith.extf
// CHECK-COUNT-3: arith.addf {{.*}} fastmath<contract> : f32
// CHECK-NEXT: arith.constant -0.0
// CHECK-NEXT: arith.select
// CHECK-NEXT: norm.pack
// CHECK-NEXT: arith.truncf
norm.kernel @a_shared_mask_selects_once(%f: bf16, %p: i1) threads 64 {
  %x = norm.broadcast %f : bf16 -> tensor<64x4xbf16, #thread>
  %m = norm.broadcast %p : i1 -> tensor<64x4xi1, #thread>
  %s = norm.reduce sum(%x mask %m) axes [1] : (tensor<64x4xbf16, #thread>) -> tensor<64x1xbf16, #thread>
}

// CHECK-LABEL: @iterations_alternate_buffers
// CHECK: scf.for {{.*}} iter_args(%[[PARITY:.*]] = %
// CHECK: norm.warp_reduce
// CHECK: norm.local_view %{{.*}}[%[[PARITY]]] : !norm.local<4xf32, {{.*}}buffers = 2>
// CHECK: norm.local_store
// CHECK-NEXT: norm.barrier
// CHECK: norm.local_load
// CHECK: arith.xori %[[PARITY]]
norm.kernel @iterations_alternate_buffers(%f: f32, %n: i32) threads 128 {
  %x = norm.broadcast %f : f32 -> !tile
  scf.for %i = %n to %n step %n : i32 {
    %s = norm.reduce sum(%x) axes [0] : (!tile) -> f32
  }
}

// CHECK-LABEL: @two_reductions_guard_each_other
// CHECK-NOT: iter_args
// CHECK: norm.warp_reduce "sum"
// CHECK: norm.local_store
// CHECK-NEXT: norm.barrier
// CHECK: norm.local_load
// CHECK: norm.warp_reduce "max"
// CHECK: norm.local_store
// CHECK-NEXT: norm.barrier
// CHECK: norm.local_load
norm.kernel @two_reductions_guard_each_other(%f: f32, %n: i32) threads 128 {
  %x = norm.broadcast %f : f32 -> !tile
  scf.for %i = %n to %n step %n : i32 {
    %s = norm.reduce sum(%x) axes [0] : (!tile) -> f32
    %t = norm.reduce max(%x) axes [0] : (!tile) -> f32
  }
}

// CHECK-LABEL: @across_a_cluster
// CHECK-NEXT: norm.cluster_arrive relaxed
// CHECK: norm.warp_reduce
// CHECK: norm.cluster_wait
// CHECK-NEXT: norm.local_store {{.*}} peer {{.*}} counted
// CHECK-NEXT: norm.cluster_receive 16
// CHECK: norm.local_load
#cluster = #norm.layout<elements = [1], threads = [64], blocks = [2], order = [0]>
norm.kernel @across_a_cluster() threads 64 cluster 2 {
  %x = norm.iota 0 : tensor<128xi32, #cluster>
  %s = norm.reduce sum(%x) axes [0] : (tensor<128xi32, #cluster>) -> i32
}

// A block has two counters, but the next turn's partials still need a buffer of their own.
// CHECK-LABEL: @cluster_in_a_loop
// CHECK: norm.cluster_wait
// CHECK-NEXT: scf.for
// CHECK: norm.warp_reduce
// CHECK: norm.local_view
// CHECK: norm.local_store {{.*}} counted
// CHECK-NEXT: norm.cluster_receive 16
// CHECK: norm.local_load
norm.kernel @cluster_in_a_loop(%n: i32) threads 64 cluster 2 {
  %x = norm.iota 0 : tensor<128xi32, #cluster>
  %c1 = arith.constant 1 : i32
  scf.for %i = %c1 to %n step %c1 : i32 {
    %s = norm.reduce sum(%x) axes [0] : (tensor<128xi32, #cluster>) -> i32
  }
}

// Blocks that do not hear from all the others meet at the cluster's barrier.
// CHECK-LABEL: @across_half_a_cluster
// CHECK: norm.warp_reduce
// CHECK: norm.cluster_wait
// CHECK-NEXT: norm.local_store {{.*}} peer
// CHECK-NOT: counted
// CHECK: norm.cluster_arrive
// CHECK-NEXT: norm.cluster_wait
// CHECK: norm.local_load
#halves = #norm.layout<elements = [1, 1], threads = [1, 64], blocks = [2, 2], order = [1, 0]>
norm.kernel @across_half_a_cluster() threads 64 cluster 4 {
  %x = norm.iota 1 : tensor<2x128xi32, #halves>
  %s = norm.reduce sum(%x) axes [1] : (tensor<2x128xi32, #halves>) -> tensor<2x1xi32, #halves>
}
