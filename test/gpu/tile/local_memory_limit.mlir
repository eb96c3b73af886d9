// RUN: split-file %s %t
// RUN: not norm-opt %t/large.mlir --target=gfx942 --norm-place-buffers 2>&1 | FileCheck %s --check-prefix=CHIP
// RUN: not norm-opt %t/large.mlir --target=sm_90 --max-local-memory=1000 --norm-place-buffers 2>&1 \
// RUN:   | FileCheck %s --check-prefix=OPTION
// RUN: norm-opt %t/small.mlir --target=sm_90 --max-local-memory=256 --norm-place-buffers \
// RUN:   | FileCheck %s --check-prefix=SHARED

//--- large.mlir
// CHIP: large.mlir:4:1: error: the kernel needs 80000 bytes of local memory, but gfx942 allows 65536
// CHIP: large.mlir:5:8: note: its largest buffer takes 80000 bytes
// OPTION: error: the kernel needs 80000 bytes of local memory, but norm.max_local_memory allows 1000
norm.kernel @k(%k: i32) threads 64 {
  %b = norm.local_alloc : !norm.local<20000xi32, #norm.plain<order = [0]>>
  norm.local_store %k, %b[%k] : i32, !norm.local<20000xi32, #norm.plain<order = [0]>>
}

//--- small.mlir
// Small buffers share, with a new barrier, when they would not fit otherwise.
// SHARED: local_bytes = 256
// SHARED: norm.local_store
// SHARED-NEXT: norm.barrier
// SHARED-NEXT: norm.local_store
!line = !norm.local<64xi32, #norm.plain<order = [0]>>
norm.kernel @k(%k: i32) threads 64 {
  %a = norm.local_alloc : !line
  %b = norm.local_alloc : !line
  norm.local_store %k, %a[%k] : i32, !line
  norm.local_store %k, %b[%k] : i32, !line
}
