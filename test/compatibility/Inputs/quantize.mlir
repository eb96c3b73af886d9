// In the generic form, as version 0.1.0 printed it.
"builtin.module"() ({
  "func.func"() <{function_type = (tensor<?x?xf32>, f32) -> (tensor<?x?xf8E4M3FN>, tensor<?x?xf32>, tensor<?x?xi8>, tensor<?x?xi8>), sym_name = "quantize"}> ({
  ^bb0(%arg0: tensor<?x?xf32>, %arg1: f32):
    %0:2 = "norm.quantize"(%arg0) <{axes = array<i64: 1>, floor = 2.500000e-01 : f64, group = 2 : i64, maximum = 2.240000e+02 : f64, operandSegmentSizes = array<i32: 1, 0, 0>, power_of_two, upper_bound = 6.000000e+02 : f64}> : (tensor<?x?xf32>) -> (tensor<?x?xf8E4M3FN>, tensor<?x?xf32>)
    %1 = "norm.quantize"(%arg0) <{operandSegmentSizes = array<i32: 1, 0, 0>, scale = 8.000000e+00 : f64}> : (tensor<?x?xf32>) -> tensor<?x?xi8>
    %2 = "norm.quantize"(%arg0, %arg1) <{operandSegmentSizes = array<i32: 1, 1, 0>}> : (tensor<?x?xf32>, f32) -> tensor<?x?xi8>
    "func.return"(%0#0, %0#1, %1, %2) : (tensor<?x?xf8E4M3FN>, tensor<?x?xf32>, tensor<?x?xi8>, tensor<?x?xi8>) -> ()
  }) : () -> ()
}) : () -> ()
