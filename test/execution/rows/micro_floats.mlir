// Conversions to and from f4E2M1FN and f8E8M0FNU. Codes show the sign of a zero.
!i = tensor<?xi32>
!f = tensor<?xf32>
!q = tensor<?xf4E2M1FN>
!n = tensor<?xi4>
!e = tensor<?xf8E8M0FNU>

func.func @from_f32(%x: !f) -> (!n, !n, !e, !e) {
  %near = norm.convert %x : !f -> !q
  %cut = arith.truncf %x : !f to !q
  %near_codes = arith.bitcast %near : !q to !n
  %cut_codes = arith.bitcast %cut : !q to !n
  %near_power = norm.convert %x : !f -> !e
  %cut_power = arith.truncf %x : !f to !e
  return %near_codes, %cut_codes, %near_power, %cut_power : !n, !n, !e, !e
}

// From 3 * 65536 consecutive integers: every bf16, and the f32 on each side of it. Every tie of both
// types is among those, and so are NaNs of both signs and kinds.
func.func @around_ties(%i: !i) -> (!n, !n, !e, !e) {
  %c1 = arith.constant 1 : i32
  %c16 = arith.constant 16 : i32
  %one = norm.broadcast %c1 like %i : i32, !i -> !i
  %half = norm.broadcast %c16 like %i : i32, !i -> !i
  %top = arith.shli %i, %half : !i
  %third = arith.shrui %i, %half : !i
  %step = arith.subi %third, %one : !i
  %bits = arith.addi %top, %step : !i
  %x = arith.bitcast %bits : !i to !f
  %r:4 = func.call @from_f32(%x) : (!f) -> (!n, !n, !e, !e)
  return %r#0, %r#1, %r#2, %r#3 : !n, !n, !e, !e
}

func.func @from_f64(%x: tensor<?xf64>) -> (!q, !e, !e) {
  %q = norm.convert %x : tensor<?xf64> -> !q
  %near = norm.convert %x : tensor<?xf64> -> !e
  %cut = arith.truncf %x : tensor<?xf64> to !e
  return %q, %near, %cut : !q, !e, !e
}

func.func @from_f16(%bits: tensor<?xi16>) -> (!q, !e) {
  %x = arith.bitcast %bits : tensor<?xi16> to tensor<?xf16>
  %q = norm.convert %x : tensor<?xf16> -> !q
  %e = norm.convert %x : tensor<?xf16> -> !e
  return %q, %e : !q, !e
}

func.func @from_e2m1(%codes: !n) -> (!i, tensor<?xf16>, tensor<?xi8>) {
  %q = arith.bitcast %codes : !n to !q
  %x = arith.extf %q : !q to !f
  %bits = arith.bitcast %x : !f to !i
  %half = arith.extf %q : !q to tensor<?xf16>
  %whole = norm.convert %q : !q -> tensor<?xi8>
  return %bits, %half, %whole : !i, tensor<?xf16>, tensor<?xi8>
}

func.func @from_e8m0(%codes: tensor<?xi8>) -> (!f, tensor<?xbf16>, tensor<?xf64>, tensor<?xi8>) {
  %e = arith.bitcast %codes : tensor<?xi8> to !e
  %x = arith.extf %e : !e to !f
  %short = arith.extf %e : !e to tensor<?xbf16>
  %long = arith.extf %e : !e to tensor<?xf64>
  %back = arith.truncf %x : !f to !e
  %again = arith.bitcast %back : !e to tensor<?xi8>
  return %x, %short, %long, %again : !f, tensor<?xbf16>, tensor<?xf64>, tensor<?xi8>
}

func.func @to_i4(%x: !f, %i: !i) -> (!n, !n) {
  %a = norm.convert %x : !f -> !n
  %b = norm.convert %i : !i -> !n
  return %a, %b : !n, !n
}
