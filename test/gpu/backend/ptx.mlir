// RUN: norm-opt %s --target=sm_80 --emit=ptx | FileCheck %s --check-prefixes=CHECK,OLD
// RUN: norm-opt %s --target=sm_120 --emit=ptx | FileCheck %s --check-prefixes=CHECK,NEW
// RUN: %if ptxas %{ norm-opt %s --target=sm_90 --emit=cubin -o %t.cubin %}

// Each chip gets the oldest PTX that serves it.
// OLD: .version 7.8
// NEW: .version 8.7

// The range of the thread id removes a mask that no thread fails.
// CHECK-LABEL: .entry masked(
// CHECK: .reqntid 224
// CHECK-NOT: bra
// CHECK: st.global
llvm.func @masked(%y: !llvm.ptr<1>) attributes {nvvm.kernel, norm.threads = 224} {
  %t = nvvm.read.ptx.sreg.tid.x : i32
  %width = llvm.mlir.constant(224 : i32) : i32
  %inside = llvm.icmp "slt" %t, %width : i32
  llvm.cond_br %inside, ^store, ^end
^store:
  llvm.store %t, %y : i32, !llvm.ptr<1>
  llvm.br ^end
^end:
  llvm.return
}

// ptxas would regroup a product that may be contracted with the integer one that takes its bits.
// CHECK-LABEL: .entry bits_of_product(
// CHECK: mul.rn.f32
// CHECK: mul.f32
llvm.func @bits_of_product(%y: !llvm.ptr<1>, %z: !llvm.ptr<1>, %a: f32, %b: f32) attributes {nvvm.kernel, norm.threads = 32} {
  %product = llvm.fmul %a, %b {fastmathFlags = #llvm.fastmath<contract>} : f32
  %bits = llvm.bitcast %product : f32 to i32
  %six = llvm.mlir.constant(6 : i32) : i32
  %scaled = llvm.mul %bits, %six : i32
  llvm.store %scaled, %y : i32, !llvm.ptr<1>
  %square = llvm.fmul %a, %a {fastmathFlags = #llvm.fastmath<contract>} : f32
  llvm.store %square, %z : f32, !llvm.ptr<1>
  llvm.return
}

// ptxas can spill selected 16-bit halves wrongly, so no copysign may become such a select.
// CHECK-LABEL: .entry signs(
// CHECK-NOT: selp.b16
// CHECK: ret;
llvm.func @signs(%y: !llvm.ptr<1>, %z: !llvm.ptr<1>, %a: f32, %b: f32, %c: bf16, %d: bf16) attributes {nvvm.kernel, norm.threads = 32} {
  %wide = llvm.intr.copysign(%a, %b) : (f32, f32) -> f32
  %narrowed = llvm.fptrunc %wide : f32 to bf16
  llvm.store %narrowed, %y : bf16, !llvm.ptr<1>
  %narrow = llvm.intr.copysign(%c, %d) : (bf16, bf16) -> bf16
  llvm.store %narrow, %z : bf16, !llvm.ptr<1>
  llvm.return
}

// Names that PTX cannot spell are respelt, and stay apart.
// CHECK: .entry model_norm_0(
// CHECK: .entry model_norm_0{{[0-9]+}}(
// CHECK: .entry norm_1____exit_(
// CHECK: .entry norm_WARP_SZ(
llvm.func @"model.norm 0"() attributes {nvvm.kernel, norm.threads = 1} { llvm.return }
llvm.func @"model/norm/0"() attributes {nvvm.kernel, norm.threads = 1} { llvm.return }
llvm.func @"1(){\0Aexit;"() attributes {nvvm.kernel, norm.threads = 1} { llvm.return }
llvm.func @WARP_SZ() attributes {nvvm.kernel, norm.threads = 1} { llvm.return }
