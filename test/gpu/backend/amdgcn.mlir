// RUN: norm-opt %s --target=gfx942 --emit=amdgcn | FileCheck %s -DLANES=64
// RUN: norm-opt %s --target=gfx1100 --emit=amdgcn | FileCheck %s -DLANES=32
// RUN: %if lld %{ norm-opt %s --target=gfx942 --emit=hsaco -o %t.hsaco %}
// RUN: %if lld %{ llvm-readelf --file-header --dyn-syms %t.hsaco | FileCheck %s --check-prefix=ELF %}

// CHECK: .amdhsa_code_object_version 5
// CHECK: global_store
// CHECK-NOT: hidden_hostcall_buffer
// CHECK: .max_flat_workgroup_size: 192
// CHECK: .wavefront_size: [[LANES]]

// ELF: Type: DYN
// ELF: fill.kd
llvm.func @fill(%y: !llvm.ptr<1>) attributes {rocdl.kernel, norm.threads = 192} {
  %t = rocdl.workitem.id.x : i32
  llvm.store %t, %y : i32, !llvm.ptr<1>
  llvm.return
}
