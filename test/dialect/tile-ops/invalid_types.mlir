// RUN: norm-opt %s --split-input-file --verify-diagnostics

// expected-error @below {{a layout's lists must all have the same length}}
#bad = #norm.layout<elements = [1, 1], threads = [32], order = [0]>

// -----

// expected-error @below {{a layout has 1 to 8 dimensions, not 0}}
#bad = #norm.layout<elements = [], threads = [], order = []>

// -----

// expected-error @below {{a layout has 1 to 8 dimensions, not 9}}
#bad = #norm.plain<order = [0, 1, 2, 3, 4, 5, 6, 7, 8]>

// -----

// expected-error @below {{order must list each dimension from 0 to 1 once}}
#bad = #norm.layout<elements = [1, 1], threads = [1, 32], order = [1, 1]>

// -----

// expected-error @below {{elements[0] must be positive, but is 0}}
#bad = #norm.layout<elements = [0], threads = [32], order = [0]>

// -----

// expected-error @below {{threads multiply to 2048, but the limit is 1024}}
#bad = #norm.layout<elements = [1, 1], threads = [64, 32], order = [1, 0]>

// -----

// expected-error @below {{blocks multiply to 32, but the limit is 16}}
#bad = #norm.layout<elements = [1], threads = [32], blocks = [32], order = [0]>

// -----

// expected-error @below {{interval must be from 1 to 16777216, but is 0}}
#bad = #norm.padded<interval = 0, pad = 1, order = [0]>

// -----

// expected-error @below {{pad must be from 0 to 16777216, but is -1}}
#bad = #norm.padded<interval = 4, pad = -1, order = [0]>

// -----

// expected-error @below {{vec must be a power of two, but is 3}}
#bad = #norm.swizzled<vec = 3, per_phase = 1, max_phase = 4, order = [1, 0]>

// -----

// expected-error @below {{per_phase must be from 1 to 16777216, but is 0}}
#bad = #norm.swizzled<vec = 2, per_phase = 0, max_phase = 4, order = [1, 0]>

// -----

// expected-error @below {{max_phase must be a power of two, but is 6}}
#bad = #norm.swizzled<vec = 2, per_phase = 1, max_phase = 6, order = [1, 0]>

// -----

// expected-error @below {{memory cannot hold 'i5'}}
!bad = !norm.ptr<i5>

// -----

// expected-error @below {{a buffer has 1 to 8 positive extents}}
!bad = !norm.local<0x4xf32>

// -----

// expected-error @below {{buffers must be from 1 to 64, but is 0}}
!bad = !norm.local<4xf32, buffers = 0>

// -----

// expected-error @below {{buffers must be from 1 to 64, but is 65}}
!bad = !norm.local<4xf32, buffers = 65>

// -----

// expected-error @below {{a buffer's layout must be plain, padded or swizzled, not 1 : i64}}
!bad = !norm.local<4xf32, 1>

// -----

// expected-error @below {{the layout has rank 2, but the shape has 1}}
!bad = !norm.local<4xf32, #norm.plain<order = [1, 0]>>
