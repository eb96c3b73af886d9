// Functions that kernels call. `@square` also serves the reference.

norm.entry @shares "(x: f32[256]) -> (y: f32[256])" requires ["contiguous(x)", "contiguous(y)"]
    reference @shares_reference {
  norm.launch @wide grid ["1"] arguments ["x", "y"]
  norm.launch @narrow grid ["1"] arguments ["y"]
}

func.func private @square(%v: tensor<256xf32>) -> tensor<256xf32> {
  %square = arith.mulf %v, %v : tensor<256xf32>
  return %square : tensor<256xf32>
}

// It names no layout, so each kernel gives it its own.
func.func @share_of_sum(%v: tensor<256xf32>) -> tensor<256xf32> {
  %squares = func.call @square(%v) : (tensor<256xf32>) -> tensor<256xf32>
  %sum = norm.reduce sum(%squares) axes [0] : (tensor<256xf32>) -> f32
  %sums = norm.broadcast %sum : f32 -> tensor<256xf32>
  %shares = arith.divf %squares, %sums : tensor<256xf32>
  return %shares : tensor<256xf32>
}

func.func private @update(%x: !norm.ptr<f32>, %y: !norm.ptr<f32>) {
  %i = norm.iota 0 : tensor<256xi32>
  %v = norm.load %x[%i] : tensor<256xi32> -> tensor<256xf32>
  %shares = func.call @share_of_sum(%v) : (tensor<256xf32>) -> tensor<256xf32>
  norm.store %shares, %y[%i] : tensor<256xf32>, tensor<256xi32>
  return
}

func.func private @never_called(%b: !norm.local<4xf32>) -> tensor<4xf32> {
  %v = norm.local_load %b : !norm.local<4xf32> -> tensor<4xf32>
  return %v : tensor<4xf32>
}

norm.kernel @wide(%x: !norm.ptr<f32>, %y: !norm.ptr<f32>) threads 128 {
  func.call @update(%x, %y) : (!norm.ptr<f32>, !norm.ptr<f32>) -> ()
}

norm.kernel @narrow(%y: !norm.ptr<f32>) threads 16 {
  func.call @update(%y, %y) : (!norm.ptr<f32>, !norm.ptr<f32>) -> ()
}

func.func private @share_reference(%v: tensor<256xf32>) -> tensor<256xf32> {
  %squares = func.call @square(%v) : (tensor<256xf32>) -> tensor<256xf32>
  %sum = norm.reduce sum(%squares) axes [0] : (tensor<256xf32>) -> tensor<1xf32>
  %sums = norm.broadcast %sum : tensor<1xf32> -> tensor<256xf32>
  %shares = arith.divf %squares, %sums : tensor<256xf32>
  return %shares : tensor<256xf32>
}

func.func private @shares_reference(%x: tensor<256xf32>) -> tensor<256xf32> {
  %once = func.call @share_reference(%x) : (tensor<256xf32>) -> tensor<256xf32>
  %twice = func.call @share_reference(%once) : (tensor<256xf32>) -> tensor<256xf32>
  return %twice : tensor<256xf32>
}
