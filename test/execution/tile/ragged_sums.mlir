// A sum over a block whose last warp is not full. Every thread gets the total.

#l129 = #norm.layout<elements = [1], threads = [129], order = [0]>

norm.entry @sum129 "(x: f32[129]) -> (totals: f32[129])" {
  norm.launch @block129 grid ["1"] arguments ["x", "totals"]
}

norm.kernel @block129(%x: !norm.ptr<f32>, %totals: !norm.ptr<f32>) threads 129 {
  %i = norm.iota 0 : tensor<129xi32, #l129>
  %v = norm.load %x[%i] : tensor<129xi32, #l129> -> tensor<129xf32, #l129>
  %total = norm.reduce sum(%v) axes [0] : (tensor<129xf32, #l129>) -> f32
  %thread = norm.thread_id : i32
  norm.store %total, %totals[%thread] : f32, i32
}

#l159 = #norm.layout<elements = [1], threads = [159], order = [0]>

norm.entry @sum159 "(x: f32[159]) -> (totals: f32[159])" {
  norm.launch @block159 grid ["1"] arguments ["x", "totals"]
}

norm.kernel @block159(%x: !norm.ptr<f32>, %totals: !norm.ptr<f32>) threads 159 {
  %i = norm.iota 0 : tensor<159xi32, #l159>
  %v = norm.load %x[%i] : tensor<159xi32, #l159> -> tensor<159xf32, #l159>
  %total = norm.reduce sum(%v) axes [0] : (tensor<159xf32, #l159>) -> f32
  %thread = norm.thread_id : i32
  norm.store %total, %totals[%thread] : f32, i32
}

#l180 = #norm.layout<elements = [1], threads = [180], order = [0]>

norm.entry @sum180 "(x: f32[180]) -> (totals: f32[180])" {
  norm.launch @block180 grid ["1"] arguments ["x", "totals"]
}

norm.kernel @block180(%x: !norm.ptr<f32>, %totals: !norm.ptr<f32>) threads 180 {
  %i = norm.iota 0 : tensor<180xi32, #l180>
  %v = norm.load %x[%i] : tensor<180xi32, #l180> -> tensor<180xf32, #l180>
  %total = norm.reduce sum(%v) axes [0] : (tensor<180xf32, #l180>) -> f32
  %thread = norm.thread_id : i32
  norm.store %total, %totals[%thread] : f32, i32
}
