// Centres each row, and adds its mean to a running total in place.
func.func @running_mean(%x: tensor<?x?xf32>, %total: tensor<?xf32> {norm.overwritten_by = 1})
    -> (tensor<?x?xf32>, tensor<?xf32>) {
  %mean = norm.reduce mean(%x) axes [1] : (tensor<?x?xf32>) -> tensor<?xf32>
  %wide = norm.broadcast %mean like %x dims [0] : tensor<?xf32>, tensor<?x?xf32> -> tensor<?x?xf32>
  %y = arith.subf %x, %wide : tensor<?x?xf32>
  %sum = arith.addf %total, %mean : tensor<?xf32>
  return %y, %sum : tensor<?x?xf32>, tensor<?xf32>
}
