// Each entry doubles 32 elements. All but the first have a fault.
func.func @doubled(%x: tensor<32xf32>) -> tensor<32xf32> {
  %y = arith.addf %x, %x : tensor<32xf32>
  return %y : tensor<32xf32>
}

// Thread `odd` leaves its element as it is, and thread `idle` stores nothing.
norm.kernel @double(%x: !norm.ptr<f32>, %y: !norm.ptr<f32>, %odd: i32, %idle: i32) threads 32 {
  %i = norm.thread_id : i32
  %v = norm.load %x[%i] : i32 -> f32
  %twice = arith.addf %v, %v : f32
  %is_odd = arith.cmpi eq, %i, %odd : i32
  %result = arith.select %is_odd, %v, %twice : f32
  %works = arith.cmpi ne, %i, %idle : i32
  norm.store %result, %y[%i] mask %works : f32, i32
}

norm.entry @right "(x: f32[32]) -> (y: f32[32])" reference @doubled {
  norm.launch @double grid ["1"] arguments ["x", "y", "-1", "-1"]
}

norm.entry @one_wrong "(x: f32[32]) -> (y: f32[32])" reference @doubled {
  norm.launch @double grid ["1"] arguments ["x", "y", "17", "-1"]
}

norm.entry @one_skipped "(x: f32[32]) -> (y: f32[32])" reference @doubled {
  norm.launch @double grid ["1"] arguments ["x", "y", "-1", "5"]
}

norm.entry @no_reference "(x: f32[32]) -> (y: f32[32])" {
  norm.launch @double grid ["1"] arguments ["x", "y", "-1", "-1"]
}
