// Races on global memory, and waits that never end. Each kernel has a planted fault, and most have
// a switch that mends it, so that the simulator is seen to accept what is ordered.

// Two warps.
// RUN: not norm-run %s --device sim:sm_90 --function warps --input 0 2>&1 \
// RUN:   | FileCheck %s --check-prefix=WARPS
// RUN: norm-run %s --device sim:sm_90 --function warps --input 1
norm.entry @warps "(k: i32) -> (y: i32[128])" {
  norm.launch @warps_kernel grid ["1"] arguments ["y", "k", "$counters"]
}
norm.kernel @warps_kernel(%y: !norm.ptr<i32>, %k: i32, %counters: !norm.ptr<i32>)
    threads 64 {
  %c1 = arith.constant 1 : i32
  %t = norm.thread_id : i32
  %mended = arith.cmpi eq, %k, %c1 : i32
  norm.store %t, %y[%t] : i32, i32
  scf.if %mended {
    norm.barrier
  }
  %c32 = arith.constant 32 : i32
  %other = arith.xori %t, %c32 : i32
  // WARPS: .mlir:[[@LINE-6]]:{{[0-9]+}}: race on byte 128 of y: nothing orders this write and the read by thread 0 of block (0, 0, 0) at {{.*}}.mlir:[[@LINE+1]]:{{[0-9]+}} (kernel @warps_kernel, block (0, 0, 0), thread 32)
  %v = norm.load %y[%other] : i32 -> i32
}

// A shuffle puts the loads of a warp before its stores, but not its stores before its loads.
// RUN: not norm-run %s --device sim:sm_90 --function lanes --input 0 2>&1 \
// RUN:   | FileCheck %s --check-prefix=LANES
// RUN: norm-run %s --device sim:sm_90 --function lanes --input 1
// RUN: not norm-run %s --device sim:sm_90 --function lanes --input 2 2>&1 \
// RUN:   | FileCheck %s --check-prefix=UNSEEN
norm.entry @lanes "(k: i32) -> (y: i32[128])" {
  norm.launch @lanes_kernel grid ["1"] arguments ["y", "k", "$counters"]
}
norm.kernel @lanes_kernel(%y: !norm.ptr<i32>, %k: i32, %counters: !norm.ptr<i32>)
    threads 32 {
  %c0 = arith.constant 0 : i32
  %c1 = arith.constant 1 : i32
  %c2 = arith.constant 2 : i32
  %t = norm.thread_id : i32
  %other = arith.xori %t, %c1 : i32
  %v = norm.load %y[%other] : i32 -> i32
  %meets = arith.cmpi ne, %k, %c0 : i32
  scf.if %meets {
    %w = norm.shuffle %v from %other : i32
  }
  // LANES: .mlir:[[@LINE+1]]:{{[0-9]+}}: race on byte 0 of y: nothing orders this write and the read by thread 1
  norm.store %t, %y[%t] : i32, i32
  %reads = arith.cmpi eq, %k, %c2 : i32
  %again = norm.shuffle %v from %other : i32
  // UNSEEN: .mlir:[[@LINE+1]]:{{[0-9]+}}: race on byte 4 of y: nothing orders this read and the write by thread 1
  %u = norm.load %y[%other] mask %reads : i32 -> i32
}

// Two blocks may store one value to one place, but not two. A narrow store meets a wide one.
// RUN: not norm-run %s --device sim:sm_90 --function blocks --input 0 2>&1 \
// RUN:   | FileCheck %s --check-prefix=BLOCKS
// RUN: norm-run %s --device sim:sm_90 --function blocks --input 1
norm.entry @blocks "(k: i32) -> (y: i32[128])" {
  norm.launch @blocks_kernel grid ["2"] arguments ["y", "k", "$counters"]
}
norm.kernel @blocks_kernel(%y: !norm.ptr<i32>, %k: i32, %counters: !norm.ptr<i32>)
    threads 1 {
  %c0 = arith.constant 0 : i32
  %c1 = arith.constant 1 : i32
  %c2 = arith.constant 2 : i32
  %block = norm.block_id 0 : i32
  %early = arith.cmpi eq, %block, %c0 : i32
  %late = arith.cmpi eq, %block, %c1 : i32
  %wide = norm.pointer_cast %y : !norm.ptr<i32> -> !norm.ptr<i64>
  %narrow = norm.pointer_cast %y : !norm.ptr<i32> -> !norm.ptr<i8>
  %word = arith.constant 0x010000 : i64
  norm.store %word, %wide[%c0] mask %early : i64, i32
  %byte = arith.trunci %k : i32 to i8
  // BLOCKS: .mlir:[[@LINE+1]]:{{[0-9]+}}: race on byte 2 of y: nothing orders this write and the write by thread 0 of block (0, 0, 0)
  norm.store %byte, %narrow[%c2] mask %late : i8, i32
}

// A cluster's barrier orders stores unless its arrival is relaxed.
// RUN: not norm-run %s --device sim:sm_90 --function cluster --input 0 2>&1 \
// RUN:   | FileCheck %s --check-prefix=CLUSTER
// RUN: norm-run %s --device sim:sm_90 --function cluster --input 1
norm.entry @cluster "(k: i32) -> (y: i32[128])" {
  norm.launch @cluster_kernel grid ["2"] arguments ["y", "k", "$counters"]
}
norm.kernel @cluster_kernel(%y: !norm.ptr<i32>, %k: i32, %counters: !norm.ptr<i32>)
    threads 1 cluster 2 {
  %c0 = arith.constant 0 : i32
  %c1 = arith.constant 1 : i32
  %block = norm.block_id 0 : i32
  %mended = arith.cmpi eq, %k, %c1 : i32
  %early = arith.cmpi eq, %block, %c0 : i32
  %late = arith.cmpi eq, %block, %c1 : i32
  norm.store %c1, %y[%c0] mask %early : i32, i32
  scf.if %mended {
    norm.cluster_arrive
  } else {
    norm.cluster_arrive relaxed
  }
  norm.cluster_wait
  // CLUSTER: .mlir:[[@LINE+1]]:{{[0-9]+}}: race on byte 0 of y: nothing orders this read and the write
  %v = norm.load %y[%c0] mask %late : i32 -> i32
}

// One warp writes, another sets a flag, and the next block reads. It takes the barrier (0), the
// release (2) and the acquire (3).
// RUN: not norm-run %s --device sim:gfx942 --function flag --input 0 2>&1 \
// RUN:   | FileCheck %s --check-prefix=FLAG
// RUN: norm-run %s --device sim:gfx942 --function flag --input 1
// RUN: not norm-run %s --device sim:gfx942 --function flag --input 2 2>&1 \
// RUN:   | FileCheck %s --check-prefix=FLAG
// RUN: not norm-run %s --device sim:gfx942 --function flag --input 3 2>&1 \
// RUN:   | FileCheck %s --check-prefix=FLAG
norm.entry @flag "(k: i32) -> (y: i32[128])" {
  norm.launch @flag_kernel grid ["2"] arguments ["y", "k", "$counters"]
}
norm.kernel @flag_kernel(%y: !norm.ptr<i32>, %k: i32, %counters: !norm.ptr<i32>)
    threads 128 {
  %c0 = arith.constant 0 : i32
  %c1 = arith.constant 1 : i32
  %c2 = arith.constant 2 : i32
  %t = norm.thread_id : i32
  %block = norm.block_id 0 : i32
  %early = arith.cmpi eq, %block, %c0 : i32
  %c3 = arith.constant 3 : i32
  %first = arith.cmpi eq, %t, %c0 : i32
  %waits = arith.cmpi ne, %k, %c0 : i32
  %releases = arith.cmpi ne, %k, %c2 : i32
  %acquires = arith.cmpi ne, %k, %c3 : i32
  scf.if %early {
    norm.store %t, %y[%t] : i32, i32
    scf.if %waits {
      norm.barrier
    }
    scf.if %releases {
      norm.atomic_store %c1, %counters[%c1] mask %first ordering "release" : i32, i32
    } else {
      norm.atomic_store %c1, %counters[%c1] mask %first : i32, i32
    }
  } else {
    scf.if %acquires {
      %set = norm.atomic "exchange" %c0, %counters[%c1] mask %first ordering "acquire" : i32, i32
    } else {
      %set = norm.atomic "exchange" %c0, %counters[%c1] mask %first : i32, i32
    }
    norm.barrier
    // FLAG: .mlir:[[@LINE+1]]:{{[0-9]+}}: race on byte {{[0-9]+}} of y: nothing orders this read and the write
    %v = norm.load %y[%t] : i32 -> i32
  }
}

// An atomic's scope must hold both threads, and a plain access is not atomic.
// RUN: not norm-run %s --device sim:sm_90 --function scope --input 0 2>&1 \
// RUN:   | FileCheck %s --check-prefix=SCOPE
// RUN: norm-run %s --device sim:sm_90 --function scope --input 1
// RUN: not norm-run %s --device sim:sm_90 --function scope --input 2 2>&1 \
// RUN:   | FileCheck %s --check-prefix=PLAIN
norm.entry @scope "(k: i32) -> (y: i32[128])" {
  norm.launch @scope_kernel grid ["2"] arguments ["y", "k", "$counters"]
}
norm.kernel @scope_kernel(%y: !norm.ptr<i32>, %k: i32, %counters: !norm.ptr<i32>)
    threads 1 {
  %c0 = arith.constant 0 : i32
  %c1 = arith.constant 1 : i32
  %c2 = arith.constant 2 : i32
  %block = norm.block_id 0 : i32
  %late = arith.cmpi eq, %block, %c1 : i32
  %old = norm.atomic "add" %c1, %y[%c0] : i32, i32
  %narrow = arith.cmpi eq, %k, %c0 : i32
  %narrowLate = arith.andi %narrow, %late : i1
  // SCOPE: .mlir:[[@LINE+1]]:{{[0-9]+}}: race on byte 0 of y: too narrow a scope lies between this atomic write and the atomic write
  %again = norm.atomic "add" %c1, %y[%c0] mask %narrowLate scope "block" : i32, i32
  %plain = arith.cmpi eq, %k, %c2 : i32
  %plainLate = arith.andi %plain, %late : i1
  // PLAIN: .mlir:[[@LINE+1]]:{{[0-9]+}}: race on byte 0 of y: nothing orders this read and the atomic write by thread 0 of block (0, 0, 0)
  %v = norm.load %y[%c0] mask %plainLate : i32 -> i32
}

// No barrier makes an invariant load see a store.
// RUN: not norm-run %s --device sim:sm_90 --function invariant --input 0 2>&1 \
// RUN:   | FileCheck %s --check-prefix=INVARIANT
norm.entry @invariant "(k: i32) -> (y: i32[128])" {
  norm.launch @invariant_kernel grid ["2"] arguments ["y", "k", "$counters"]
}
norm.kernel @invariant_kernel(%y: !norm.ptr<i32>, %k: i32, %counters: !norm.ptr<i32>)
    threads 1 {
  %c0 = arith.constant 0 : i32
  %c1 = arith.constant 1 : i32
  %block = norm.block_id 0 : i32
  %early = arith.cmpi eq, %block, %c0 : i32
  norm.store %c1, %y[%c0] mask %early : i32, i32
  norm.grid_barrier %counters
  // INVARIANT: .mlir:[[@LINE+1]]:{{[0-9]+}}: race on byte 0 of y: the load is declared invariant
  %v = norm.load %y[%c0] invariant : i32 -> i32
}

// The last block passes k barriers, and the others 2.
// RUN: not norm-run %s --device sim:sm_90 --function absent --input 0 2>&1 \
// RUN:   | FileCheck %s --check-prefix=ABSENT
// RUN: not norm-run %s --device sim:sm_90 --function absent --input 1 2>&1 \
// RUN:   | FileCheck %s --check-prefix=ABSENT
// RUN: norm-run %s --device sim:sm_90 --function absent --input 2
norm.entry @absent "(k: i32) -> (y: i32[128])" {
  norm.launch @absent_kernel grid ["3"] arguments ["y", "k", "$counters"]
}
norm.kernel @absent_kernel(%y: !norm.ptr<i32>, %k: i32, %counters: !norm.ptr<i32>)
    threads 64 {
  %c0 = arith.constant 0 : i32
  %c1 = arith.constant 1 : i32
  %c2 = arith.constant 2 : i32
  %block = norm.block_id 0 : i32
  %last = arith.cmpi eq, %block, %c2 : i32
  %count = arith.select %last, %k, %c2 : i32
  scf.for %i = %c0 to %count step %c1 : i32 {
    // ABSENT: .mlir:[[@LINE+1]]:{{[0-9]+}}: a block never arrives at this grid barrier: after {{[01]}} of them it has exited {{.*}} block (2, 0, 0)
    norm.grid_barrier %counters
  }
}

// A block may wait for a later one only if they are launched together.
// RUN: not norm-run %s --device sim:sm_90 --function spin --input 0 2>&1 \
// RUN:   | FileCheck %s --check-prefix=SPIN
norm.entry @spin "(k: i32) -> (y: i32[128])" {
  norm.launch @spin_kernel grid ["2"] arguments ["y", "k", "$counters"]
}
norm.kernel @spin_kernel(%y: !norm.ptr<i32>, %k: i32, %counters: !norm.ptr<i32>)
    threads 1 {
  %c0 = arith.constant 0 : i32
  %c1 = arith.constant 1 : i32
  %block = norm.block_id 0 : i32
  %late = arith.cmpi eq, %block, %c1 : i32
  norm.atomic_store %c1, %counters[%c1] mask %late : i32, i32
  scf.while : () -> () {
    // SPIN: .mlir:[[@LINE+1]]:{{[0-9]+}}: a thread waits here for ever
    %flag = norm.atomic_load %counters[%c1] : i32 -> i32
    %clear = arith.cmpi eq, %flag, %c0 : i32
    scf.condition(%clear)
  } do {
    scf.yield
  }
}

// Counters are left at zero. A loop that reads one a few times is no wait.
// RUN: not norm-run %s --device sim:sm_90 --function left --input 2 2>&1 \
// RUN:   | FileCheck %s --check-prefix=LEFT
// RUN: norm-run %s --device sim:sm_90 --function left --input 0
norm.entry @left "(k: i32) -> (y: i32[128])" {
  norm.launch @left_kernel grid ["1"] arguments ["y", "k", "$counters"]
}
norm.kernel @left_kernel(%y: !norm.ptr<i32>, %k: i32, %counters: !norm.ptr<i32>)
    threads 1 {
  %c0 = arith.constant 0 : i32
  %c1 = arith.constant 1 : i32
  %c9 = arith.constant 9 : i32
  scf.for %i = %c0 to %c9 step %c1 : i32 {
    %seen = norm.atomic_load %counters[%c9] : i32 -> i32
  }
  // LEFT: kernel @left_kernel leaves counter 9 at 2, but must leave it at 0
  %old = norm.atomic "add" %k, %counters[%c9] : i32, i32
}
