func.func @maxima_after_many_turns(%x: tensor<?x?xf32>) -> tensor<?xf32> {
  %a = norm.softmax %x axes [0] : tensor<?x?xf32> -> tensor<?x?xf32>
  %b = norm.softmax %a axes [1] : tensor<?x?xf32> -> tensor<?x?xf32>
  %c = norm.softmax %b axes [0] : tensor<?x?xf32> -> tensor<?x?xf32>
  %d = norm.softmax %c axes [1] : tensor<?x?xf32> -> tensor<?x?xf32>
  %e = norm.softmax %d axes [0] : tensor<?x?xf32> -> tensor<?x?xf32>
  %down = norm.reduce max(%e) axes [0] : (tensor<?x?xf32>) -> tensor<?xf32>
  return %down : tensor<?xf32>
}
