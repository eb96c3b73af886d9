// RUN: norm-opt %s --target=sm_90 --norm-expand-conversions --mlir-print-local-scope \
// RUN:   | FileCheck %s --implicit-check-not=norm.local_

// CHECK-LABEL: @registers_are_renamed
// CHECK: %[[R:.*]]:4 = norm.unpack
// CHECK-NEXT: norm.pack %[[R]]#0, %[[R]]#2, %[[R]]#1, %[[R]]#3
#a = #norm.layout<elements = [2, 2], threads = [1, 32], order = [1, 0]>
#b = #norm.layout<elements = [1, 2], threads = [1, 32], order = [0, 1]>
norm.kernel @registers_are_renamed() threads 32 {
  %x = norm.iota 0 : tensor<2x64xi32, #a>
  %y = norm.convert_layout %x : tensor<2x64xi32, #a> -> tensor<2x64xi32, #b>
}

// CHECK-LABEL: @slices
// CHECK: %[[R:.*]]:4 = norm.unpack
// CHECK-NEXT: %[[ROW:.*]] = norm.pack %[[R]]#2, %[[R]]#3
// CHECK-NEXT: %[[OLD:.*]]:4 = norm.unpack
// CHECK-NEXT: %[[NEW:.*]]:2 = norm.unpack %[[ROW]]
// CHECK-NEXT: norm.pack %[[NEW]]#0, %[[NEW]]#1, %[[OLD]]#2, %[[OLD]]#3
norm.kernel @slices() threads 32 {
  %x = norm.iota 0 : tensor<2x64xi32, #a>
  %row = norm.extract %x [1, 0] : tensor<2x64xi32, #a> -> tensor<1x64xi32, #a>
  %y = norm.insert %row, %x [0, 0] : tensor<1x64xi32, #a>, tensor<2x64xi32, #a>
}

// CHECK-LABEL: @through_memory
// CHECK: norm.local_alloc : !norm.local<32x32xi32, #norm.swizzled<vec = 1, per_phase = 1, max_phase = 32,
// CHECK-NEXT: norm.local_store
// CHECK-NEXT: norm.local_load
#rows = #norm.layout<elements = [1, 1], threads = [4, 32], order = [1, 0]>
#columns = #norm.layout<elements = [1, 1], threads = [32, 4], order = [0, 1]>
norm.kernel @through_memory() threads 128 {
  %x = norm.iota 0 : tensor<32x32xi32, #rows>
  %y = norm.convert_layout %x : tensor<32x32xi32, #rows> -> tensor<32x32xi32, #columns>
}

// CHECK-LABEL: @a_large_tile_goes_in_pieces
// CHECK: norm.local_alloc : !norm.local<64x128xi32
// CHECK: norm.local_store
// CHECK-NEXT: norm.local_load
// CHECK: norm.local_store
// CHECK-NEXT: norm.local_load
norm.kernel @a_large_tile_goes_in_pieces() threads 128 {
  %x = norm.iota 0 : tensor<128x128xi32, #rows>
  %y = norm.convert_layout %x : tensor<128x128xi32, #rows> -> tensor<128x128xi32, #columns>
}

// CHECK-LABEL: @between_blocks
// CHECK: norm.local_alloc
// CHECK-NEXT: norm.local_store {{.*}} all_peers
// CHECK-NEXT: norm.local_load
#split = #norm.layout<elements = [1, 1], threads = [4, 32], blocks = [2, 1], order = [1, 0]>
norm.kernel @between_blocks() threads 128 cluster 2 {
  %x = norm.iota 0 : tensor<32x32xi32, #split>
  %y = norm.convert_layout %x : tensor<32x32xi32, #split> -> tensor<32x32xi32, #rows>
}
