// RUN: norm-opt %s --target=sm_90 --norm-lower-to-llvm | FileCheck %s --check-prefixes=CHECK,SM90
// RUN: norm-opt %s --target=sm_80 --norm-lower-to-llvm | FileCheck %s --check-prefixes=CHECK,SM80
// RUN: norm-opt %s --target=gfx950 --norm-lower-to-llvm | FileCheck %s --check-prefixes=CHECK,AMD

#four = #norm.layout<elements = [4], threads = [32], order = [0]>
!i = tensor<128xi32, #four>
!h = tensor<128xbf16, #four>
!f = tensor<128xf32, #four>
!q = tensor<128xf8E4M3FN, #four>

// CHECK-LABEL: llvm.func @two_at_a_time
// CHECK: llvm.shl
// CHECK: llvm.and
// CHECK-COUNT-2: llvm.fptrunc %{{.*}} : vector<2xf32> to vector<2xbf16>
// CHECK-NOT: llvm.fptrunc
norm.kernel @two_at_a_time(%x: !norm.ptr<bf16>) threads 32 {
  %i = norm.iota 0 : !i
  %v = norm.load %x[%i] contiguity 4 alignment 8 : !i -> !h
  %wide = arith.extf %v : !h to !f
  %square = arith.mulf %wide, %wide : !f
  %narrow = arith.truncf %square : !f to !h
  norm.store %narrow, %x[%i] contiguity 4 alignment 8 : !h, !i
}

// CHECK-LABEL: llvm.func @stays_packed_in_a_loop
// CHECK: ^bb2(%{{.*}}: i32, %{{.*}}: i32, %{{.*}}: i32):
// CHECK-COUNT-2: llvm.fadd %{{[0-9]*}}, %{{[0-9]*}} : vector<2xbf16>
// CHECK-NOT: llvm.fadd
norm.kernel @stays_packed_in_a_loop(%x: !norm.ptr<bf16>, %n: i32) threads 32 {
  %i = norm.iota 0 : !i
  %v = norm.load %x[%i] contiguity 4 alignment 8 : !i -> !h
  %one = arith.constant 1 : i32
  %last = scf.for %k = %one to %n step %one iter_args(%sum = %v) -> !h : i32 {
    %next = arith.addf %sum, %v fastmath<contract> : !h
    scf.yield %next : !h
  }
}

// CHECK-LABEL: llvm.func @broadcast_is_computed_once
// CHECK: llvm.fmul %arg1, %arg1 {fastmathFlags = #llvm.fastmath<contract>}
// CHECK-NOT: llvm.fmul
norm.kernel @broadcast_is_computed_once(%y: !norm.ptr<f32>, %s: f32) threads 32 {
  %i = norm.iota 0 : !i
  %all = norm.broadcast %s : f32 -> !f
  %square = arith.mulf %all, %all fastmath<contract> : !f
  norm.store %square, %y[%i] contiguity 4 alignment 16 : !f, !i
}

// CHECK-LABEL: llvm.func @work_stays_before_a_barrier
// CHECK: llvm.fadd
// CHECK: {{nvvm|rocdl}}.barrier
// CHECK: llvm.store
norm.kernel @work_stays_before_a_barrier(%y: !norm.ptr<f32>, %i: i32, %s: f32) threads 32 {
  %twice = arith.addf %s, %s : f32
  norm.barrier
  norm.store %twice, %y[%i] : f32, i32
}

// CHECK-LABEL: llvm.func @opaque
// SM90-COUNT-2: llvm.inline_asm has_side_effects "", "=r,0"
// AMD-COUNT-2: llvm.inline_asm has_side_effects "", "=v,0"
norm.kernel @opaque(%x: !norm.ptr<bf16>) threads 32 {
  %i = norm.iota 0 : !i
  %v = norm.load %x[%i] contiguity 4 alignment 8 : !i -> !h
  %again = norm.opaque %v : !h
  norm.store %again, %x[%i] contiguity 4 alignment 8 : !h, !i
}

// CHECK-LABEL: llvm.func @quantize
// SM90: llvm.nvvm.rcp.approx.ftz.f"(%arg2)
// AMD: llvm.fdiv %{{.*}}, %arg2
// CHECK-COUNT-8: llvm.intr.fma
// SM90-COUNT-2: llvm.nvvm.ff.to.e4m3x2.rn
// SM80-NOT: e4m3x2
// SM80: llvm.intr.umin
// AMD-COUNT-2: rocdl.cvt.pk.fp8.f32
norm.kernel @quantize(%x: !norm.ptr<f32>, %y: !norm.ptr<f8E4M3FN>, %s: f32) threads 32 {
  %i = norm.iota 0 : !i
  %v = norm.load %x[%i] contiguity 4 alignment 16 : !i -> !f
  %scale = norm.broadcast %s : f32 -> !f
  %scaled = arith.divf %v, %scale : !f
  %q = norm.convert %scaled : !f -> !q
  norm.store %q, %y[%i] contiguity 4 alignment 4 : !q, !i
}

// A clamp to the type's range is left to the conversion.
// CHECK-LABEL: llvm.func @clamped
// SM90: %[[X:.*]] = llvm.bitcast %{{.*}} : i32 to f32
// SM90: llvm.intr.maximum(%[[X]],
// SM90: llvm.nvvm.ff.to.e4m3x2.rn"(%{{.*}}, %[[X]])
norm.kernel @clamped(%x: !norm.ptr<f32>, %y: !norm.ptr<f8E4M3FN>) threads 32 {
  %i = norm.iota 0 : !i
  %v = norm.load %x[%i] contiguity 4 alignment 16 : !i -> !f
  %low = arith.constant dense<-448.0> : !f
  %high = arith.constant dense<448.0> : !f
  %raised = arith.maximumf %v, %low : !f
  %clamped = arith.minimumf %raised, %high : !f
  %q = arith.truncf %clamped : !f to !q
  norm.store %q, %y[%i] contiguity 4 alignment 4 : !q, !i
}

// Neighbours share one branch, and one division for their rare cases.
// CHECK-LABEL: llvm.func @reciprocals
// SM90-NOT: llvm.cond_br
// SM90-COUNT-4: llvm.nvvm.rcp.approx.ftz
// SM90: llvm.cond_br
// SM90: llvm.fdiv
// SM90-NOT: llvm.fdiv
// AMD-COUNT-4: llvm.fdiv
norm.kernel @reciprocals(%x: !norm.ptr<f32>) threads 32 {
  %i = norm.iota 0 : !i
  %v = norm.load %x[%i] contiguity 4 alignment 16 : !i -> !f
  %one = arith.constant dense<1.0> : !f
  %r = arith.divf %one, %v : !f
  norm.store %r, %x[%i] contiguity 4 alignment 16 : !f, !i
}

// A load that is needed only after that branch must not sink past it.
// CHECK-LABEL: llvm.func @pinned_load
// SM90: llvm.load %{{.*}} -> i32
// SM90-NOT: llvm.cond_br
// SM90: llvm.inline_asm has_side_effects
// SM90: llvm.cond_br
// AMD-NOT: llvm.inline_asm
norm.kernel @pinned_load(%x: !norm.ptr<f32>, %y: !norm.ptr<f32>, %k: i32) threads 32 {
  %i = norm.iota 0 : !i
  %v = norm.load %x[%i] contiguity 4 alignment 16 : !i -> !f
  %later = norm.load %y[%k] : i32 -> f32
  %one = arith.constant dense<1.0> : !f
  %r = arith.divf %one, %v : !f
  %factor = norm.broadcast %later : f32 -> !f
  %p = arith.mulf %r, %factor : !f
  norm.store %p, %x[%i] contiguity 4 alignment 16 : !f, !i
}

// CHECK-LABEL: llvm.func @approximate
// SM90: llvm.nvvm.ex2.approx.ftz
// SM90: llvm.nvvm.rcp.approx.ftz
// AMD: llvm.amdgcn.exp2
// AMD: llvm.amdgcn.rcp
norm.kernel @approximate(%y: !norm.ptr<f32>, %i: i32, %s: f32) threads 32 {
  %e = math.exp2 %s fastmath<afn> : f32
  %r = arith.divf %s, %e fastmath<afn> : f32
  norm.store %r, %y[%i] : f32, i32
}
