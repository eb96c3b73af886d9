// RUN: norm-opt %s --split-input-file --verify-diagnostics

// expected-error @below {{unknown attribute norm.taget on builtin.module; the known ones are norm.version, norm.target}}
module attributes {norm.taget = "sm_90"} {}

// -----

// expected-error @below {{norm.target must be a string}}
module attributes {norm.target = 90} {}

// -----

// expected-error @below {{norm.max_local_memory must be an integer that is not negative}}
module attributes {norm.max_local_memory = -1} {}

// -----

// expected-error @below {{norm.processors must be a positive integer}}
module attributes {norm.processors = 0} {}

// -----

// expected-error @below {{norm.batch_invariant must be a unit attribute}}
module attributes {norm.batch_invariant = false} {}

// -----

// expected-error @below {{the module has format version 2, but this compiler reads up to 1}}
module attributes {norm.future, norm.version = 2} {}

// -----

// expected-error @below {{norm.facts must be an array of strings}}
func.func private @f() attributes {norm.facts = "N > 0"}

// -----

// expected-error @below {{norm.operands must be an array of dictionaries}}
func.func private @f() attributes {norm.operands = [1]}

// -----

// expected-error @below {{unknown attribute norm.target on func.func}}
func.func private @f() attributes {norm.target = "sm_90"}

// -----

// expected-error @below {{unknown attribute norm.overwrites on an argument; the known ones are norm.name, norm.overwritten_by}}
func.func private @f(f32 {norm.overwrites = 0})

// -----

// expected-error @below {{unknown attribute norm.overwritten_by on a result}}
func.func private @f() -> (f32 {norm.overwritten_by = 0})
