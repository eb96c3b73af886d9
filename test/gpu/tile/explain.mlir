// RUN: norm-opt %s --norm-assign-layouts --norm-place-buffers --verify-diagnostics

#rows = #norm.layout<elements = [1, 8], threads = [32, 8], order = [1, 0]>
!tile = tensor<64x64xbf16, #rows>
!plain = !norm.local<64x64xbf16, #norm.plain<order = [1, 0]>>
!chosen = !norm.local<64x64xbf16>

module attributes {norm.target = "sm_90", norm.explain} {
  norm.kernel @a_plain_transpose_conflicts() threads 256 {
    %v = arith.constant dense<1.0> : !tile
    %buffer = norm.local_alloc : !plain
    // expected-remark @below {{norm.local_store: 2 x 16 bytes a thread, 0 bank conflicts}}
    norm.local_store %v, %buffer : !tile, !plain
    %turned = norm.local_trans %buffer [1, 0] : !plain -> !plain
    // expected-remark @below {{norm.local_load: 16 x 2 bytes a thread, 7 bank conflicts (8-way)}}
    %w = norm.local_load %turned : !plain -> !tile
  }

  norm.kernel @a_chosen_layout_does_not() threads 256 {
    %v = arith.constant dense<1.0> : !tile
    %buffer = norm.local_alloc : !chosen
    // expected-remark @below {{norm.local_store: 2 x 16 bytes a thread, 0 bank conflicts}}
    norm.local_store %v, %buffer : !tile, !chosen
    %turned = norm.local_trans %buffer [1, 0] : !chosen -> !chosen
    // expected-remark @below {{norm.local_load: 16 x 2 bytes a thread, 0 bank conflicts}}
    %w = norm.local_load %turned : !chosen -> !tile
  }

  norm.kernel @run_time_offsets_limit_the_width(%k: i32) threads 256 {
    %buffer = norm.local_alloc : !norm.local<64x128xbf16>
    %four = arith.constant 4 : i32
    %start = arith.muli %k, %four : i32
    %part = norm.local_slice %buffer[0, %start] : !norm.local<64x128xbf16> -> !chosen
    // expected-remark @below {{norm.local_load: 4 x 8 bytes a thread}}
    %v = norm.local_load %part : !chosen -> !tile
  }

  norm.kernel @indices(%k: i32) threads 32 {
    %buffer = norm.local_alloc : !norm.local<64xf32>
    %thread = norm.thread_id : i32
    %twice = arith.addi %thread, %thread : i32
    // expected-remark @below {{norm.local_load: 1 x 4 bytes a thread, 1 bank conflict (2-way)}}
    %a = norm.local_load %buffer[%twice] : !norm.local<64xf32> -> f32
    // expected-remark @below {{bank conflicts depend on run-time indices}}
    %b = norm.local_load %buffer[%k] : !norm.local<64xf32> -> f32
  }
}
