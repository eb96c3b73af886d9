// RUN: norm-opt %s --target=sm_90 --norm-place-barriers --verify-diagnostics

norm.kernel @k() threads 32 {
  // expected-error @below {{this value has no layout; run norm-assign-layouts first}}
  %i = norm.iota 0 : tensor<32xi32>
}
