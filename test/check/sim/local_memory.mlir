// The checks on local memory, and correct twins that show what removes each fault.

llvm.mlir.global internal @buffer() {addr_space = 3 : i32, alignment = 16} : !llvm.array<64 x i32>

// RUN: not norm-run %s --device sim:sm_90 --function past_end 2>&1 \
// RUN:   | FileCheck %s --check-prefix=PAST-END
llvm.func @past_end_kernel(%y: !llvm.ptr<1>)
    attributes {nvvm.kernel, norm.threads = 65 : i64} {
  %t = nvvm.read.ptx.sreg.tid.x : i32
  %buffer = llvm.mlir.addressof @buffer : !llvm.ptr<3>
  %mine = llvm.getelementptr %buffer[%t] : (!llvm.ptr<3>, i32) -> !llvm.ptr<3>, i32
  // PAST-END: .mlir:[[@LINE+1]]:{{[0-9]+}}: out-of-bounds write of 4 bytes at byte 256 of 256 bytes of local memory (kernel @past_end_kernel, block (0, 0, 0), thread 64)
  llvm.store %t, %mine : i32, !llvm.ptr<3>
  llvm.return
}
norm.entry @past_end "() -> (y: i32[65])" {
  norm.launch @past_end_kernel grid ["1"] arguments ["y"]
}

// RUN: not norm-run %s --device sim:sm_90 --function before_start 2>&1 \
// RUN:   | FileCheck %s --check-prefix=BEFORE-START
llvm.func @before_start_kernel(%y: !llvm.ptr<1>)
    attributes {nvvm.kernel, norm.threads = 32 : i64} {
  %t = nvvm.read.ptx.sreg.tid.x : i32
  %buffer = llvm.mlir.addressof @buffer : !llvm.ptr<3>
  %m1 = llvm.mlir.constant(-1 : i32) : i32
  %p = llvm.getelementptr %buffer[%m1] : (!llvm.ptr<3>, i32) -> !llvm.ptr<3>, i32
  // BEFORE-START: .mlir:[[@LINE+1]]:{{[0-9]+}}: out-of-bounds read of 4 bytes at byte -4 of 256
  %v = llvm.load %p : !llvm.ptr<3> -> i32
  llvm.return
}
norm.entry @before_start "() -> (y: i32[32])" {
  norm.launch @before_start_kernel grid ["1"] arguments ["y"]
}

// RUN: not norm-run %s --device sim:sm_90 --function misaligned 2>&1 \
// RUN:   | FileCheck %s --check-prefix=MISALIGNED
llvm.func @misaligned_kernel(%y: !llvm.ptr<1>)
    attributes {nvvm.kernel, norm.threads = 32 : i64} {
  %t = nvvm.read.ptx.sreg.tid.x : i32
  %buffer = llvm.mlir.addressof @buffer : !llvm.ptr<3>
  %p = llvm.getelementptr %buffer[%t] : (!llvm.ptr<3>, i32) -> !llvm.ptr<3>, i8
  // MISALIGNED: .mlir:[[@LINE+1]]:{{[0-9]+}}: misaligned write of 4 bytes, 1 past a multiple of 4
  llvm.store %t, %p : i32, !llvm.ptr<3>
  llvm.return
}
norm.entry @misaligned "() -> (y: i32[32])" {
  norm.launch @misaligned_kernel grid ["1"] arguments ["y"]
}

// RUN: not norm-run %s --device sim:sm_90 --function unwritten 2>&1 \
// RUN:   | FileCheck %s --check-prefix=UNWRITTEN
llvm.func @unwritten_kernel(%y: !llvm.ptr<1>)
    attributes {nvvm.kernel, norm.threads = 32 : i64} {
  %t = nvvm.read.ptx.sreg.tid.x : i32
  %buffer = llvm.mlir.addressof @buffer : !llvm.ptr<3>
  %mine = llvm.getelementptr %buffer[%t] : (!llvm.ptr<3>, i32) -> !llvm.ptr<3>, i32
  %c32 = llvm.mlir.constant(32 : i32) : i32
  %u = llvm.xor %t, %c32 : i32
  %other = llvm.getelementptr %buffer[%u] : (!llvm.ptr<3>, i32) -> !llvm.ptr<3>, i32
  llvm.store %t, %mine : i32, !llvm.ptr<3>
  nvvm.barrier0
  // UNWRITTEN: .mlir:[[@LINE+1]]:{{[0-9]+}}: read of unwritten local memory at byte 128
  %v = llvm.load %other : !llvm.ptr<3> -> i32
  llvm.return
}
norm.entry @unwritten "() -> (y: i32[32])" {
  norm.launch @unwritten_kernel grid ["1"] arguments ["y"]
}

// RUN: norm-run %s --device sim:sm_90 --function exchange --expect '[32:64,0:32]'
llvm.func @exchange_kernel(%y: !llvm.ptr<1>)
    attributes {nvvm.kernel, norm.threads = 64 : i64} {
  %t = nvvm.read.ptx.sreg.tid.x : i32
  %buffer = llvm.mlir.addressof @buffer : !llvm.ptr<3>
  %mine = llvm.getelementptr %buffer[%t] : (!llvm.ptr<3>, i32) -> !llvm.ptr<3>, i32
  %c32 = llvm.mlir.constant(32 : i32) : i32
  %u = llvm.xor %t, %c32 : i32
  %other = llvm.getelementptr %buffer[%u] : (!llvm.ptr<3>, i32) -> !llvm.ptr<3>, i32
  llvm.store %t, %mine : i32, !llvm.ptr<3>
  nvvm.barrier0
  %v = llvm.load %other : !llvm.ptr<3> -> i32
  %out = llvm.getelementptr %y[%t] : (!llvm.ptr<1>, i32) -> !llvm.ptr<1>, i32
  llvm.store %v, %out : i32, !llvm.ptr<1>
  llvm.return
}
norm.entry @exchange "() -> (y: i32[64])" {
  norm.launch @exchange_kernel grid ["1"] arguments ["y"]
}

// RUN: not norm-run %s --device sim:sm_90 --function read_after_write 2>&1 \
// RUN:   | FileCheck %s --check-prefix=READ-AFTER-WRITE
llvm.func @read_after_write_kernel(%y: !llvm.ptr<1>)
    attributes {nvvm.kernel, norm.threads = 64 : i64} {
  %t = nvvm.read.ptx.sreg.tid.x : i32
  %buffer = llvm.mlir.addressof @buffer : !llvm.ptr<3>
  %mine = llvm.getelementptr %buffer[%t] : (!llvm.ptr<3>, i32) -> !llvm.ptr<3>, i32
  %c31 = llvm.mlir.constant(31 : i32) : i32
  %u = llvm.and %t, %c31 : i32
  %other = llvm.getelementptr %buffer[%u] : (!llvm.ptr<3>, i32) -> !llvm.ptr<3>, i32
  llvm.store %t, %mine : i32, !llvm.ptr<3>
  // READ-AFTER-WRITE: .mlir:[[@LINE+1]]:{{[0-9]+}}: race on byte 0 of local memory: no barrier separates this read from the write by thread 0 at {{.*}}.mlir:[[@LINE-1]]
  %v = llvm.load %other : !llvm.ptr<3> -> i32
  llvm.return
}
norm.entry @read_after_write "() -> (y: i32[64])" {
  norm.launch @read_after_write_kernel grid ["1"] arguments ["y"]
}

// RUN: not norm-run %s --device sim:sm_90 --function write_after_read 2>&1 \
// RUN:   | FileCheck %s --check-prefix=WRITE-AFTER-READ
llvm.func @write_after_read_kernel(%y: !llvm.ptr<1>)
    attributes {nvvm.kernel, norm.threads = 64 : i64} {
  %t = nvvm.read.ptx.sreg.tid.x : i32
  %buffer = llvm.mlir.addressof @buffer : !llvm.ptr<3>
  %mine = llvm.getelementptr %buffer[%t] : (!llvm.ptr<3>, i32) -> !llvm.ptr<3>, i32
  %c32 = llvm.mlir.constant(32 : i32) : i32
  %u = llvm.or %t, %c32 : i32
  %other = llvm.getelementptr %buffer[%u] : (!llvm.ptr<3>, i32) -> !llvm.ptr<3>, i32
  llvm.store %t, %mine : i32, !llvm.ptr<3>
  nvvm.barrier0
  %v = llvm.load %other : !llvm.ptr<3> -> i32
  // WRITE-AFTER-READ: .mlir:[[@LINE+1]]:{{[0-9]+}}: race on byte 128 of local memory: no barrier separates this write from the read by thread 0 at
  llvm.store %v, %mine : i32, !llvm.ptr<3>
  llvm.return
}
norm.entry @write_after_read "() -> (y: i32[64])" {
  norm.launch @write_after_read_kernel grid ["1"] arguments ["y"]
}

// RUN: not norm-run %s --device sim:sm_90 --function write_after_write 2>&1 \
// RUN:   | FileCheck %s --check-prefix=WRITE-AFTER-WRITE
llvm.func @write_after_write_kernel(%y: !llvm.ptr<1>)
    attributes {nvvm.kernel, norm.threads = 32 : i64} {
  %t = nvvm.read.ptx.sreg.tid.x : i32
  %buffer = llvm.mlir.addressof @buffer : !llvm.ptr<3>
  // WRITE-AFTER-WRITE: .mlir:[[@LINE+1]]:{{[0-9]+}}: race on byte 0 of local memory: no barrier separates this write from the write by thread 0
  llvm.store %t, %buffer : i32, !llvm.ptr<3>
  llvm.return
}
norm.entry @write_after_write "() -> (y: i32[32])" {
  norm.launch @write_after_write_kernel grid ["1"] arguments ["y"]
}

// The lanes of a warp need a barrier too.
// RUN: not norm-run %s --device sim:sm_90 --function lanes 2>&1 \
// RUN:   | FileCheck %s --check-prefix=LANES
llvm.func @lanes_kernel(%y: !llvm.ptr<1>)
    attributes {nvvm.kernel, norm.threads = 32 : i64} {
  %t = nvvm.read.ptx.sreg.tid.x : i32
  %buffer = llvm.mlir.addressof @buffer : !llvm.ptr<3>
  %mine = llvm.getelementptr %buffer[%t] : (!llvm.ptr<3>, i32) -> !llvm.ptr<3>, i32
  %c1 = llvm.mlir.constant(1 : i32) : i32
  %u = llvm.xor %t, %c1 : i32
  %other = llvm.getelementptr %buffer[%u] : (!llvm.ptr<3>, i32) -> !llvm.ptr<3>, i32
  llvm.store %t, %mine : i32, !llvm.ptr<3>
  // LANES: .mlir:[[@LINE+1]]:{{[0-9]+}}: race on byte 4 {{.*}} this read from the write by thread 1
  %v = llvm.load %other : !llvm.ptr<3> -> i32
  llvm.return
}
norm.entry @lanes "() -> (y: i32[32])" {
  norm.launch @lanes_kernel grid ["1"] arguments ["y"]
}

// RUN: norm-run %s --device sim:sm_90 --function warp_barrier --expect '[16:32,0:16]'
llvm.func @warp_barrier_kernel(%y: !llvm.ptr<1>)
    attributes {nvvm.kernel, norm.threads = 32 : i64} {
  %t = nvvm.read.ptx.sreg.tid.x : i32
  %buffer = llvm.mlir.addressof @buffer : !llvm.ptr<3>
  %mine = llvm.getelementptr %buffer[%t] : (!llvm.ptr<3>, i32) -> !llvm.ptr<3>, i32
  %c16 = llvm.mlir.constant(16 : i32) : i32
  %u = llvm.xor %t, %c16 : i32
  %other = llvm.getelementptr %buffer[%u] : (!llvm.ptr<3>, i32) -> !llvm.ptr<3>, i32
  %m1 = llvm.mlir.constant(-1 : i32) : i32
  llvm.store %t, %mine : i32, !llvm.ptr<3>
  nvvm.bar.warp.sync %m1 : i32
  %v = llvm.load %other : !llvm.ptr<3> -> i32
  %out = llvm.getelementptr %y[%t] : (!llvm.ptr<1>, i32) -> !llvm.ptr<1>, i32
  llvm.store %v, %out : i32, !llvm.ptr<1>
  llvm.return
}
norm.entry @warp_barrier "() -> (y: i32[32])" {
  norm.launch @warp_barrier_kernel grid ["1"] arguments ["y"]
}

// RUN: not norm-run %s --device sim:sm_90 --function copy_in_flight 2>&1 \
// RUN:   | FileCheck %s --check-prefix=COPY-IN-FLIGHT
llvm.func @copy_in_flight_kernel(%x: !llvm.ptr<1>, %y: !llvm.ptr<1>)
    attributes {nvvm.kernel, norm.threads = 32 : i64} {
  %t = nvvm.read.ptx.sreg.tid.x : i32
  %buffer = llvm.mlir.addressof @buffer : !llvm.ptr<3>
  %mine = llvm.getelementptr %buffer[%t] : (!llvm.ptr<3>, i32) -> !llvm.ptr<3>, i32
  %p = llvm.getelementptr %x[%t] : (!llvm.ptr<1>, i32) -> !llvm.ptr<1>, i32
  nvvm.cp.async.shared.global %mine, %p, 4, cache = ca : !llvm.ptr<3>, !llvm.ptr<1>
  nvvm.cp.async.commit.group
  nvvm.cp.async.wait.group 1
  nvvm.barrier0
  // COPY-IN-FLIGHT: .mlir:[[@LINE+1]]:{{[0-9]+}}: race on byte 0 of local memory: this read comes before thread 0 has waited for its async copy
  %v = llvm.load %mine : !llvm.ptr<3> -> i32
  llvm.return
}
norm.entry @copy_in_flight "(x: i32[32]) -> (y: i32[32])" {
  norm.launch @copy_in_flight_kernel grid ["1"] arguments ["x", "y"]
}

// The data lands at the wait, so the barrier must come after it.
// RUN: not norm-run %s --device sim:sm_90 --function copy_of_another 2>&1 \
// RUN:   | FileCheck %s --check-prefix=COPY-OF-ANOTHER
llvm.func @copy_of_another_kernel(%x: !llvm.ptr<1>, %y: !llvm.ptr<1>)
    attributes {nvvm.kernel, norm.threads = 32 : i64} {
  %t = nvvm.read.ptx.sreg.tid.x : i32
  %buffer = llvm.mlir.addressof @buffer : !llvm.ptr<3>
  %mine = llvm.getelementptr %buffer[%t] : (!llvm.ptr<3>, i32) -> !llvm.ptr<3>, i32
  %c1 = llvm.mlir.constant(1 : i32) : i32
  %u = llvm.xor %t, %c1 : i32
  %other = llvm.getelementptr %buffer[%u] : (!llvm.ptr<3>, i32) -> !llvm.ptr<3>, i32
  %p = llvm.getelementptr %x[%t] : (!llvm.ptr<1>, i32) -> !llvm.ptr<1>, i32
  nvvm.cp.async.shared.global %mine, %p, 4, cache = ca : !llvm.ptr<3>, !llvm.ptr<1>
  nvvm.cp.async.commit.group
  nvvm.barrier0
  nvvm.cp.async.wait.group 0
  // COPY-OF-ANOTHER: .mlir:[[@LINE+1]]:{{[0-9]+}}: race on byte 4 {{.*}} this read from the write by thread 1
  %v = llvm.load %other : !llvm.ptr<3> -> i32
  llvm.return
}
norm.entry @copy_of_another "(x: i32[32]) -> (y: i32[32])" {
  norm.launch @copy_of_another_kernel grid ["1"] arguments ["x", "y"]
}

// RUN: norm-run %s --device sim:sm_90 --function copy --input iota --expect '[16:32,0:16]'
llvm.func @copy_kernel(%x: !llvm.ptr<1>, %y: !llvm.ptr<1>)
    attributes {nvvm.kernel, norm.threads = 32 : i64} {
  %t = nvvm.read.ptx.sreg.tid.x : i32
  %buffer = llvm.mlir.addressof @buffer : !llvm.ptr<3>
  %mine = llvm.getelementptr %buffer[%t] : (!llvm.ptr<3>, i32) -> !llvm.ptr<3>, i32
  %c16 = llvm.mlir.constant(16 : i32) : i32
  %u = llvm.xor %t, %c16 : i32
  %other = llvm.getelementptr %buffer[%u] : (!llvm.ptr<3>, i32) -> !llvm.ptr<3>, i32
  %p = llvm.getelementptr %x[%t] : (!llvm.ptr<1>, i32) -> !llvm.ptr<1>, i32
  nvvm.cp.async.shared.global %mine, %p, 4, cache = ca : !llvm.ptr<3>, !llvm.ptr<1>
  nvvm.cp.async.commit.group
  nvvm.cp.async.commit.group
  nvvm.cp.async.wait.group 1
  nvvm.barrier0
  %v = llvm.load %other : !llvm.ptr<3> -> i32
  %out = llvm.getelementptr %y[%t] : (!llvm.ptr<1>, i32) -> !llvm.ptr<1>, i32
  llvm.store %v, %out : i32, !llvm.ptr<1>
  llvm.return
}
norm.entry @copy "(x: i32[32]) -> (y: i32[32])" {
  norm.launch @copy_kernel grid ["1"] arguments ["x", "y"]
}

// A copy of no bytes does not read its source.
// RUN: norm-run %s --device sim:sm_90 --function zero_fill --input iota --expect '0'
llvm.func @zero_fill_kernel(%x: !llvm.ptr<1>, %y: !llvm.ptr<1>)
    attributes {nvvm.kernel, norm.threads = 32 : i64} {
  %t = nvvm.read.ptx.sreg.tid.x : i32
  %buffer = llvm.mlir.addressof @buffer : !llvm.ptr<3>
  %mine = llvm.getelementptr %buffer[%t] : (!llvm.ptr<3>, i32) -> !llvm.ptr<3>, i32
  %c0 = llvm.mlir.constant(0 : i32) : i32
  %c1000 = llvm.mlir.constant(1000 : i32) : i32
  %p = llvm.getelementptr %x[%c1000] : (!llvm.ptr<1>, i32) -> !llvm.ptr<1>, i32
  nvvm.cp.async.shared.global %mine, %p, 4, cache = ca, %c0 : !llvm.ptr<3>, !llvm.ptr<1>, i32
  nvvm.cp.async.commit.group
  nvvm.cp.async.wait.group 0
  %v = llvm.load %mine : !llvm.ptr<3> -> i32
  %out = llvm.getelementptr %y[%t] : (!llvm.ptr<1>, i32) -> !llvm.ptr<1>, i32
  llvm.store %v, %out : i32, !llvm.ptr<1>
  llvm.return
}
norm.entry @zero_fill "(x: i32[32]) -> (y: i32[32])" {
  norm.launch @zero_fill_kernel grid ["1"] arguments ["x", "y"]
}
