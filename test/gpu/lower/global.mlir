// RUN: norm-opt %s --target=sm_90 --norm-lower-to-llvm | FileCheck %s

#eight = #norm.layout<elements = [8], threads = [32], order = [0]>
!i = tensor<512xi32, #eight>
!h = tensor<512xbf16, #eight>

// A repeat's distance is a constant offset from the first, and the words are never unpacked.
// CHECK-LABEL: llvm.func @wide
// CHECK-SAME: nvvm.kernel, nvvm.reqntid = array<i32: 32, 1, 1>
// CHECK: %[[REPEAT:.*]] = llvm.mlir.constant(512 : i32)
// CHECK: %[[FIRST:.*]] = llvm.getelementptr %arg0
// CHECK-NEXT: llvm.load %[[FIRST]] {alignment = 16 : i64} : !llvm.ptr<1> -> vector<4xi32>
// CHECK-NEXT: %[[SECOND:.*]] = llvm.getelementptr %[[FIRST]][%[[REPEAT]]]
// CHECK-NEXT: llvm.load %[[SECOND]] {alignment = 16 : i64}
// CHECK-NOT: {{llvm.load|llvm.shl|llvm.lshr}}
// CHECK-COUNT-2: llvm.store {{.*}} {alignment = 16 : i64} : vector<4xi32>
// CHECK-NEXT: llvm.return
norm.kernel @wide(%x: !norm.ptr<bf16>, %y: !norm.ptr<bf16>) threads 32 {
  %i = norm.iota 0 : !i
  %v = norm.load %x[%i] contiguity 8 alignment 16 : !i -> !h
  norm.store %v, %y[%i] contiguity 8 alignment 16 : !h, !i
}

// CHECK-LABEL: llvm.func @limited_by_alignment
// CHECK-COUNT-4: llvm.load {{.*}} {alignment = 8 : i64} : !llvm.ptr<1> -> vector<2xi32>
// CHECK-NOT: llvm.load
norm.kernel @limited_by_alignment(%x: !norm.ptr<bf16>) threads 32 {
  %i = norm.iota 0 : !i
  %v = norm.load %x[%i] contiguity 8 alignment 8 : !i -> !h
}

// One comparison for each run, and both loads come before anything uses the first.
// CHECK-LABEL: llvm.func @masked
// CHECK-COUNT-2: llvm.icmp "slt"
// CHECK-NOT: llvm.icmp
// CHECK: llvm.cond_br
// CHECK: llvm.load
// CHECK-NEXT: llvm.br
// CHECK-NOT: llvm.extractelement
// CHECK: llvm.load
// CHECK: llvm.extractelement
norm.kernel @masked(%x: !norm.ptr<bf16>, %n: i32) threads 32 {
  %i = norm.iota 0 : !i
  %ns = norm.broadcast %n : i32 -> !i
  %m = arith.cmpi slt, %i, %ns : !i
  %v = norm.load %x[%i] mask %m contiguity 8 alignment 16 : !i -> !h
  norm.store %v, %x[%i] contiguity 8 alignment 16 : !h, !i
}

// CHECK-LABEL: llvm.func @between_words
// CHECK-COUNT-3: llvm.load {{.*}} {alignment = 4 : i64} : !llvm.ptr<1> -> i32
// CHECK-COUNT-2: llvm.load {{.*}} {alignment = 2 : i64} : !llvm.ptr<1> -> i16
// CHECK: llvm.intr.fshl
norm.kernel @between_words(%x: !norm.ptr<bf16>, %y: !norm.ptr<bf16>) threads 32 {
  %i = norm.iota 0 : !i
  %v = norm.load %x[%i] contiguity 8 : !i -> !h
  norm.store %v, %y[%i] contiguity 8 alignment 16 : !h, !i
}

// CHECK-LABEL: llvm.func @hints
// CHECK: llvm.load %{{.*}} invariant {alignment = 4 : i64, nontemporal}
norm.kernel @hints(%x: !norm.ptr<f32>, %i: i64) threads 32 {
  %v = norm.load %x[%i] streaming invariant : i64 -> f32
}

// An invariant load could move above the wait.
// CHECK-LABEL: llvm.func @dependent
// CHECK-SAME: norm.dependent_launch
// CHECK: nvvm.griddepcontrol wait
// CHECK: llvm.load %{{[0-9]*}} {alignment = 4 : i64}
norm.kernel @dependent(%x: !norm.ptr<f32>, %i: i64) threads 32 attributes {dependent_launch} {
  norm.grid_wait
  %v = norm.load %x[%i] invariant : i64 -> f32
}

// CHECK-LABEL: llvm.func @one_owner
// CHECK: %[[COPY:.*]] = llvm.udiv
// CHECK: %[[OWNS:.*]] = llvm.icmp "eq" %[[COPY]]
// CHECK: llvm.cond_br %[[OWNS]]
// CHECK: llvm.store
norm.kernel @one_owner(%y: !norm.ptr<i32>) threads 32 {
  %i = norm.iota 0 : tensor<16xi32, #eight>
  norm.store %i, %y[%i] : tensor<16xi32, #eight>, tensor<16xi32, #eight>
}

// CHECK: llvm.mlir.global internal constant @table_data("\01\00\02\00") {addr_space = 1 : i32, alignment = 16 : i64}
// CHECK-LABEL: llvm.func @table
norm.kernel @table() threads 32 {
  %t = norm.constant_buffer dense<[1, 2]> : tensor<2xi16> -> !norm.ptr<i16>
}

// CHECK: norm.launch @model_forward
// CHECK: llvm.func @model_forward
norm.entry @renamed "() -> (y: f32[1])" {
  norm.launch @model.forward grid ["1"] arguments []
}
norm.kernel @model.forward() threads 32 {}
