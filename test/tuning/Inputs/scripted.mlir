// The stand-in driver runs its own function of the kernel's name. Behaviour 1 faults the device,
// here only where N is 16.
norm.parameter BEHAVIOUR = [0, 1]
norm.parameter TIME = [9, 5]

norm.entry @add "(x: i32[N]) -> (y: i32[N])" {
  norm.launch @scripted_kernel grid ["1"]
      arguments ["y", "x", "N", "7", "${BEHAVIOUR} * (N == 16)", "${TIME + BEHAVIOUR}"]
}

norm.kernel @scripted_kernel(%y: !norm.ptr<i32>, %x: !norm.ptr<i32>, %n: i64, %addend: i32,
                             %behaviour: i64, %time: i64) threads 64 {
}
