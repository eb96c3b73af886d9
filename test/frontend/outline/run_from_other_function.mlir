// A function that is outlined from another dialect's runs on its own.
// RUN: norm-opt %s --norm-outline | norm-run - --function layer_rows --check
ml_program.func @layer(%x: tensor<4x64xf32>) -> tensor<4x64xf32> {
  %y = norm.softmax %x : tensor<4x64xf32> -> tensor<4x64xf32>
  ml_program.return %y : tensor<4x64xf32>
}
