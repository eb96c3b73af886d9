// A host's kernel transposes through our ops, is lowered by upstream's passes, and then runs on the
// simulator: sed lifts it out of its gpu.module and gives it an entry.
//
// RUN: norm-opt %s --target=sm_90 --norm-lower-to-llvm \
// RUN:   | mlir-opt --allow-unregistered-dialect --convert-scf-to-cf \
// RUN:       --convert-gpu-to-nvvm=use-bare-ptr-memref-call-conv --reconcile-unrealized-casts \
// RUN:   | sed -e 's/gpu.kernel,/norm.threads = 8, norm.local_bytes = 64,/' -e '/^  }/d' \
// RUN:       -e '/gpu.module/c norm.entry @e "(x: f16[32]) -> (y: f16[32])" { norm.launch @turn grid ["1"] arguments ["x", "y"] }' \
// RUN:   | norm-run - --device sim:sm_90 --input iota --print | FileCheck %s

// CHECK: y = [0, 8, 16, 24, 1, 9, 17, 25, 2, 10, 18, 26, 3, 11, 19, 27, 4, 12, 20, 28, 5, 13, 21, 29, 6, 14, 22, 30, 7, 15, 23, 31]

#rows = #norm.layout<elements = [1, 4], threads = [4, 2], order = [1, 0]>
#columns = #norm.layout<elements = [4, 1], threads = [1, 8], order = [0, 1]>
#swizzled = #norm.swizzled<vec = 2, per_phase = 1, max_phase = 4, order = [1, 0]>
!shared = memref<4x8xf16, #gpu.address_space<workgroup>>
!global = memref<32xf16, #gpu.address_space<global>>

gpu.module @kernels {
  gpu.func @turn(%x: !global, %y: !global) workgroup(%shared: !shared) kernel {
    %thread = gpu.thread_id x
    %four = arith.constant 4 : index
    %start = arith.muli %thread, %four : index
    %row = vector.load %x[%start] : !global, vector<4xf16>
    norm.local_store %row, %shared {register_layout = #rows, local_layout = #swizzled}
        : vector<4xf16>, !shared
    gpu.barrier
    %column = norm.local_load %shared {register_layout = #columns, local_layout = #swizzled}
        : !shared -> vector<4xf16>
    vector.store %column, %y[%start] : !global, vector<4xf16>
    gpu.return
  }
}
