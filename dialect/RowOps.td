// The ops of row programs. Each decomposes into elementwise ops, reductions and broadcasts.

#ifndef NORM_ROW_OPS_TD
#define NORM_ROW_OPS_TD

include "NormBase.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

def Norm_RowFloat : AnyTypeOf<[F64, F32, F16, BF16, F8E4M3FN, F8E4M3FNUZ, F8E5M2],
                              "f64, f32, f16, bf16, f8E4M3FN, f8E4M3FNUZ or f8E5M2">;
def Norm_RowTensor : RankedTensorOf<[Norm_RowFloat]>;
def Norm_QuantizedTensor : RankedTensorOf<[AnyTypeOf<
    [F8E4M3FN, F8E4M3FNUZ, F8E5M2, F4E2M1FN, I8, I<4>],
    "f8E4M3FN, f8E4M3FNUZ, f8E5M2, f4E2M1FN, i8 or i4">]>;
def Norm_ScaleTensor : RankedTensorOf<[Norm_RowFloat, F8E8M0FNU]>;
def Norm_RowScalar : AnyTypeOf<[Norm_RowFloat, 0DTensorOf<[Norm_RowFloat]>],
                               "a float or a 0-d tensor of floats">;
def Norm_RowScale : AnyTypeOf<[Norm_RowFloat, Norm_ScaleTensor], "a float or a tensor of floats">;
def Norm_Seed : AnyTypeOf<[I64, RankedTensorOf<[I64]>], "i64 or a tensor of one i64">;
def Norm_IntegerLists : TypedArrayAttrBase<I64ArrayAttr, "lists of integers">;

class Norm_RowOp<string mnemonic, list<Trait> traits = []>
    : Norm_Op<mnemonic, !listconcat([Pure], traits)> {
  let hasVerifier = 1;
}

// Clauses that several ops spell alike.
class Norm_OperandClause<string name> {
  string text = "(`" # name # "` `(` $" # name # "^ `:` type($" # name # ") `)`)? ";
}
class Norm_ResultClause<string name> {
  string text = "(`" # name # "` `(` type($" # name # ")^ `)`)? ";
}

defvar Norm_Weight = Norm_OperandClause<"weight">.text;
defvar Norm_Bias = Norm_OperandClause<"bias">.text;
defvar Norm_SavedMean = Norm_OperandClause<"mean">.text;
defvar Norm_SavedRstd = Norm_OperandClause<"rstd">.text;
defvar Norm_MeanResult = Norm_ResultClause<"mean">.text;
defvar Norm_RstdResult = Norm_ResultClause<"rstd">.text;
defvar Norm_Eps = "(`eps` `` custom<NumberOrValue>($eps, $eps_value, type($eps_value))^)? ";
defvar Norm_Axes = "(`axes` $axes^)? ";
defvar Norm_Groups = "`groups` `(` $groups `)` (`channel_axis` `(` $channel_axis^ `)`)? ";
defvar Norm_ForwardTypes = "attr-dict `:` type($x) `->` type($y) ";
defvar Norm_BackwardTypes = "attr-dict `:` type($dy) `,` type($x) `->` " #
    Norm_ResultClause<"dx">.text # Norm_ResultClause<"dw">.text # Norm_ResultClause<"db">.text;

//===----------------------------------------------------------------------===//
// Forward
//===----------------------------------------------------------------------===//

def Norm_RmsNormOp : Norm_RowOp<"rms_norm", [AttrSizedOperandSegments]> {
  let summary = "divide by the root mean square";
  let description = [{
    ```
    rstd = 1 / sqrt(mean(x * x) + eps)
    y    = x * rstd * weight + bias
    ```

    The mean runs over `axes`, an increasing list that defaults to the last axis. The op computes
    in f32 (f64 if a tensor operand is f64) and rounds once to each result's element type, which is
    free; an fp8 result saturates. `y` uses the unrounded `rstd`.

    `eps` is required: a number, or a scalar or 0-d tensor. The result is right for every row
    of finite numbers, even if its squares or `eps` lie outside the compute type's range.

    `weight` and `bias` are optional and have their own element types. One with as many dimensions
    as there are axes runs along the axes. Any other lines up with the trailing dimensions of `x`,
    which gives per-head weights and, at full rank, per-sample ones. A static size of 1 stretches.

    Where the axes are not the last ones, a shape of the first kind that looks written for the
    trailing dimensions is refused as ambiguous, such as Cx1x1 for axes [0, 2, 3] of NCHW. A shape
    of full rank, such as 1xCx1x1, has one meaning only.

    `rstd` is an optional result, shaped like `x` with the axes dropped or kept with size 1.

    ```mlir
    %y = norm.rms_norm %x weight(%w : tensor<?xbf16>) eps(1.0e-5)
        : tensor<?x?xbf16> -> tensor<?x?xbf16>
    %z, %r = norm.rms_norm %u eps(%e : f32) axes [1]
        : tensor<8x64x32xf16> -> tensor<8x64x32xf32> rstd(tensor<8x32xf32>)
    ```
  }];
  let arguments = (ins Norm_RowTensor:$x, Optional<Norm_RowTensor>:$weight,
                       Optional<Norm_RowTensor>:$bias, Optional<Norm_RowScalar>:$eps_value,
                       OptionalAttr<F64Attr>:$eps, OptionalAttr<DenseI64ArrayAttr>:$axes);
  let results = (outs Norm_RowTensor:$y, Optional<Norm_RowTensor>:$rstd);
  let assemblyFormat = !strconcat("$x ", Norm_Weight, Norm_Bias, Norm_Eps, Norm_Axes,
                                  Norm_ForwardTypes, Norm_RstdResult);
}

def Norm_LayerNormOp
    : Norm_RowOp<"layer_norm", [AttrSizedOperandSegments, AttrSizedResultSegments]> {
  let summary = "subtract the mean and divide by the standard deviation";
  let description = [{
    ```
    mean = mean(x)
    rstd = 1 / sqrt(mean((x - mean) * (x - mean)) + eps)
    y    = (x - mean) * rstd * weight + bias
    ```

    The variance is the biased one, taken about the mean. Axes, types, `eps`, `weight` and `bias`
    are as in `norm.rms_norm`. `mean` and `rstd` are optional results, each shaped like `x` with the
    axes dropped or kept with size 1.

    ```mlir
    %y, %m, %r = norm.layer_norm %x weight(%w : tensor<?xf32>) bias(%b : tensor<?xf32>) eps(1.0e-5)
        : tensor<?x?xbf16> -> tensor<?x?xbf16> mean(tensor<?xf32>) rstd(tensor<?xf32>)
    ```
  }];
  let arguments = (ins Norm_RowTensor:$x, Optional<Norm_RowTensor>:$weight,
                       Optional<Norm_RowTensor>:$bias, Optional<Norm_RowScalar>:$eps_value,
                       OptionalAttr<F64Attr>:$eps, OptionalAttr<DenseI64ArrayAttr>:$axes);
  let results = (outs Norm_RowTensor:$y, Optional<Norm_RowTensor>:$mean,
                      Optional<Norm_RowTensor>:$rstd);
  let assemblyFormat = !strconcat("$x ", Norm_Weight, Norm_Bias, Norm_Eps, Norm_Axes,
                                  Norm_ForwardTypes, Norm_MeanResult, Norm_RstdResult);
}

def Norm_GroupNormOp
    : Norm_RowOp<"group_norm", [AttrSizedOperandSegments, AttrSizedResultSegments]> {
  let summary = "layer norm over each group of channels of each sample";
  let description = [{
    Axis 0 of `x` counts samples and `channel_axis` (default 1) counts channels. The channels fall
    into `groups` runs of equal length. Each sample's group is normalized as by `norm.layer_norm`,
    over its channels and all the remaining axes.

    `weight` and `bias` are optional and hold one value per channel. `mean` and `rstd` are optional
    results of shape samples x groups. Types and `eps` are as in `norm.rms_norm`. A dynamic channel
    count that `groups` does not divide is refused at launch.

    ```mlir
    %y = norm.group_norm %x weight(%w : tensor<320xf16>) bias(%b : tensor<320xf16>) eps(1.0e-5)
        groups(32) : tensor<?x320x?x?xf16> -> tensor<?x320x?x?xf16>
    %z, %r = norm.group_norm %u eps(1.0e-5) groups(32) channel_axis(3)
        : tensor<2x8x8x320xf16> -> tensor<2x8x8x320xf16> rstd(tensor<2x32xf32>)
    ```
  }];
  let arguments = (ins Norm_RowTensor:$x, Optional<Norm_RowTensor>:$weight,
                       Optional<Norm_RowTensor>:$bias, Optional<Norm_RowScalar>:$eps_value,
                       OptionalAttr<F64Attr>:$eps, I64Attr:$groups,
                       OptionalAttr<I64Attr>:$channel_axis);
  let results = (outs Norm_RowTensor:$y, Optional<Norm_RowTensor>:$mean,
                      Optional<Norm_RowTensor>:$rstd);
  let assemblyFormat = !strconcat("$x ", Norm_Weight, Norm_Bias, Norm_Eps, Norm_Groups,
                                  Norm_ForwardTypes, Norm_MeanResult, Norm_RstdResult);
}

class Norm_SoftmaxOpBase<string mnemonic> : Norm_RowOp<mnemonic> {
  let arguments = (ins Norm_RowTensor:$x, OptionalAttr<DenseI64ArrayAttr>:$axes);
  let results = (outs Norm_RowTensor:$y);
  let assemblyFormat = !strconcat("$x ", Norm_Axes, Norm_ForwardTypes);
}

def Norm_SoftmaxOp : Norm_SoftmaxOpBase<"softmax"> {
  let summary = "exponentials that sum to one";
  let description = [{
    ```
    y = exp(x - max(x)) / sum(exp(x - max(x)))
    ```

    The maximum and the sum run over `axes`, which defaults to the last axis. The op computes in f32
    (f64 if `x` is f64) and rounds once to the result's element type. An element that is -inf gives
    0. A row that is all -inf, or holds +inf or NaN, gives NaN throughout.

    ```mlir
    %y = norm.softmax %x : tensor<?x?xbf16> -> tensor<?x?xbf16>
    ```
  }];
}

def Norm_LogSoftmaxOp : Norm_SoftmaxOpBase<"log_softmax"> {
  let summary = "the logarithm of softmax";
  let description = [{
    ```
    y = (x - max(x)) - log(sum(exp(x - max(x))))
    ```

    Axes and types are as in `norm.softmax`.

    ```mlir
    %y = norm.log_softmax %x axes [1] : tensor<4x1000x7xf16> -> tensor<4x1000x7xf32>
    ```
  }];
}

//===----------------------------------------------------------------------===//
// Quantization
//===----------------------------------------------------------------------===//

defvar Norm_GivenScale = !strconcat(
    "$x (`scale` `` custom<NumberOrValue>($scale, $scale_value, type($scale_value))^)? ",
    Norm_OperandClause<"multiplier">.text, Norm_Axes, "(`block` $block^)? ");
defvar Norm_BlockClauses = [{
      `group` `(` $group `)`
    | `global_scale` `(` $global_scale `:` type($global_scale) `)`
    | `global_multiplier` `(` $global_multiplier `:` type($global_multiplier) `)`
}];

def Norm_QuantizeOp : Norm_RowOp<"quantize", [AttrSizedOperandSegments, AttrSizedResultSegments]> {
  let summary = "scale and convert to a type of 8 or 4 bits";
  let description = [{
    ```
    q = convert(x / scale)
    ```

    Each step is correctly rounded, in f32 (f64 if a tensor operand is f64). The conversion rounds
    to nearest even and saturates, as `norm.convert` does. If `maximum` is given, the quotient is
    first clamped to plus or minus that number. M is the `maximum`, or else the largest value of
    `q`'s type, which `maximum` must not exceed.

    **The scale's shape.** One scale covers `axes` (default: the last), so it is shaped like `x`
    with the axes dropped or kept with size 1. With `block [m, n]`, one scale covers that many
    elements along each of the axes (default: the last ones), and is shaped like `x` with those
    sizes divided. `group(n)` is `block [n]`. A dynamic size that its block does not divide is
    refused at launch.

    **A given scale** is the clause `scale(...)` before the colon: a number, a scalar, a tensor of
    one element, or a tensor of the shape above, in which a static size of 1 stretches. A
    `multiplier` in its place gives `q = convert(x * multiplier)`.

    **A computed scale** is a result. It starts from a, the largest magnitude that it covers, which
    `upper_bound` and then `lower_bound` clamp. A NaN makes a NaN, unless `skip_nan` is set. The
    scale s is rounded to its result's type before any formula uses it.

    | Clause | s | What is converted |
    |---|---|---|
    | `order(divide)`, the default | max(a / M, floor) | x / s |
    | `order(reciprocal)` | the same | x * (1 / s) |
    | `order(multiplier)` | 1 / r | x * r, with r = min(M / a, largest float), or 1 if a is 0 or not finite |
    | `order(vllm)` | G * (a * (1 / M)) | x * (1 / (s * (1 / G))), or x * 0 if s is 0 |
    | `order(transformer_engine)` | a * (G * (1 / M)) | x * min(1 / (s * (1 / G)), largest float) |
    | `order(torchao)` | max(a / M / g, least normal number of s's type) | x * ((1 / g) / s) |
    | `rule(floor)` | a rounded down to a power of two, over P | x / s |
    | `rule(ceil)` | a rounded up to a power of two, over P | x / s |
    | `rule(even)` | as `floor`, once a is rounded to `q`'s precision with ties up | x / s |
    | `rule(rceil)` | a / M, exactly, rounded up to a power of two | x / s |

    `floor` defaults to 1 / (512 M) if there is no `lower_bound`, and is at least the least positive
    value of s's type. In the first three orders, `power_of_two` rounds s up or r down to one. G is
    the `global_multiplier`, whose default order is `vllm`, and g the `global_scale`, whose order is
    `torchao`; each is shaped as a given scale. P is the largest power of two up to M. A rule's
    scale is f8E8M0FNU, bf16 or f32, and at least 2^-127. If a is not finite it is NaN, or 2^127
    with `skip_nan`.

    **With a `seed`** the conversion rounds away from zero if u is less than the fraction of a step
    that rounding toward zero would lose, and else toward zero. u is what `norm.random` gives in f32
    for that seed and `stream`, in the shape of `x`.

    **The result `amax`** has one element: the largest magnitude in all of `x`, or 0 if it is empty.

    ```mlir
    %q, %s = norm.quantize %x
        : tensor<?x?xbf16> -> tensor<?x?xf8E4M3FN> scale(tensor<?xf32>)
    %g, %t = norm.quantize %x group(128) maximum(224.0) upper_bound(%u : f32) power_of_two
        : tensor<?x?xbf16> -> tensor<?x?xf8E4M3FNUZ> scale(tensor<?x?xf32>)
    %i = norm.quantize %x scale(%k : f32) : tensor<?x?xbf16> -> tensor<?x?xi8>
    %m, %e = norm.quantize %x group(32) rule(floor) seed(%seed : tensor<1xi64>)
        : tensor<?x?xbf16> -> tensor<?x?xf4E2M1FN> scale(tensor<?x?xf8E8M0FNU>)
    %d, %a = norm.quantize %x multiplier(%S : tensor<1xf32>)
        : tensor<?x?xbf16> -> tensor<?x?xf8E4M3FN> amax(tensor<1xf32>)
    ```
  }];
  let arguments = (ins Norm_RowTensor:$x, Optional<Norm_RowScale>:$scale_value,
                       Optional<Norm_RowScalar>:$upper_bound_value,
                       Optional<Norm_RowScale>:$multiplier, Optional<Norm_RowScale>:$global_scale,
                       Optional<Norm_RowScale>:$global_multiplier, Optional<Norm_Seed>:$seed,
                       OptionalAttr<F64Attr>:$scale, OptionalAttr<F64Attr>:$upper_bound,
                       OptionalAttr<F64Attr>:$lower_bound, OptionalAttr<F64Attr>:$maximum,
                       OptionalAttr<F64Attr>:$floor, UnitAttr:$power_of_two, UnitAttr:$skip_nan,
                       OptionalAttr<StrAttr>:$rule, OptionalAttr<StrAttr>:$order,
                       OptionalAttr<I64Attr>:$stream, OptionalAttr<I64Attr>:$group,
                       OptionalAttr<DenseI64ArrayAttr>:$block,
                       OptionalAttr<DenseI64ArrayAttr>:$axes);
  let results = (outs Norm_QuantizedTensor:$q, Optional<Norm_ScaleTensor>:$computed_scale,
                      Optional<Norm_RowTensor>:$amax);
  let assemblyFormat = !strconcat(Norm_GivenScale, "oilist(", Norm_BlockClauses, [{
    | `rule` `` custom<Keyword>($rule)
    | `order` `` custom<Keyword>($order)
    | `maximum` `(` $maximum `)`
    | `lower_bound` `(` $lower_bound `)`
    | `floor` `(` $floor `)`
    | `upper_bound` ``
      custom<NumberOrValue>($upper_bound, $upper_bound_value, type($upper_bound_value))
    | `power_of_two` $power_of_two
    | `skip_nan` $skip_nan
    | `seed` `(` $seed `:` type($seed) `)`
    | `stream` `(` $stream `)`)
    attr-dict `:` type($x) `->` type($q) (`scale` `(` type($computed_scale)^ `)`)?
  }], Norm_ResultClause<"amax">.text);
  let useCustomPropertiesEncoding = 1;
  let extraClassDeclaration = [{
    static ::mlir::Attribute upgradeProperties(::mlir::Attribute properties);
    static void upgradeAttribute(Properties &stored, ::llvm::StringRef name, ::mlir::Attribute value);
  }];
}

def Norm_DequantizeOp : Norm_RowOp<"dequantize", [AttrSizedOperandSegments]> {
  let summary = "multiply quantized values by their scales";
  let description = [{
    | Clauses | y |
    |---|---|
    | `scale` | x * scale |
    | `scale`, `global_scale` | x * (scale * global_scale) |
    | `scale`, `global_multiplier` | x * (scale / global_multiplier) |
    | `multiplier` | x / multiplier |

    The clauses and their shapes are those of `norm.quantize`. Each step is correctly rounded, in
    f32 (f64 if a tensor operand is f64), and the last is then rounded to the result's type.

    ```mlir
    %y = norm.dequantize %q scale(%s : tensor<?x?xf8E8M0FNU>) group(32)
        : tensor<?x?xf4E2M1FN> -> tensor<?x?xbf16>
    ```
  }];
  let arguments = (ins Norm_QuantizedTensor:$x, Optional<Norm_RowScale>:$scale_value,
                       Optional<Norm_RowScale>:$multiplier, Optional<Norm_RowScale>:$global_scale,
                       Optional<Norm_RowScale>:$global_multiplier, OptionalAttr<F64Attr>:$scale,
                       OptionalAttr<I64Attr>:$group, OptionalAttr<DenseI64ArrayAttr>:$block,
                       OptionalAttr<DenseI64ArrayAttr>:$axes);
  let results = (outs Norm_RowTensor:$y);
  let assemblyFormat =
      !strconcat(Norm_GivenScale, "oilist(", Norm_BlockClauses, ") ", Norm_ForwardTypes);
}

def Norm_SwizzleOp : Norm_RowOp<"swizzle"> {
  let summary = "pad a tensor and lay it out in tiles";
  let description = [{
    `tiles` has a list of sizes for each dimension. The dimension is padded at its end to a multiple
    of their product, with elements whose bits are zero, and is split into a count of tiles followed
    by those sizes. The dimensions that this gives are numbered from 0. `order` names each once, and
    has a list for each dimension of the result, which merges those that it names.

    ```mlir
    %swizzled = norm.swizzle %s tiles [[4, 32], [4]] order [[0, 3, 2, 1, 4]]
        : tensor<?x?xf8E8M0FNU> -> tensor<?xf8E8M0FNU>
    %columns = norm.swizzle %t tiles [[4], []] order [[2], [0, 1]] : tensor<5x2xf32> -> tensor<2x8xf32>
    ```
  }];
  let arguments = (ins AnyRankedTensor:$source, Norm_IntegerLists:$tiles, Norm_IntegerLists:$order);
  let results = (outs AnyRankedTensor:$result);
  let assemblyFormat =
      "$source `tiles` $tiles `order` $order attr-dict `:` type($source) `->` type($result)";
}

def Norm_UnswizzleOp : Norm_RowOp<"unswizzle"> {
  let summary = "the tensor that norm.swizzle laid out";
  let description = [{
    The inverse of `norm.swizzle` with the same `tiles` and `order`. `sizes` are the result's dynamic
    sizes. The padding may hold anything.

    ```mlir
    %s = norm.unswizzle %swizzled tiles [[4, 32], [4]] order [[0, 3, 2, 1, 4]] sizes(%rows, %blocks)
        : tensor<?xf8E8M0FNU> -> tensor<?x?xf8E8M0FNU>
    ```
  }];
  let arguments = (ins AnyRankedTensor:$source, Variadic<Index>:$sizes, Norm_IntegerLists:$tiles,
                       Norm_IntegerLists:$order);
  let results = (outs AnyRankedTensor:$result);
  let assemblyFormat = [{
    $source `tiles` $tiles `order` $order (`sizes` `(` $sizes^ `)`)? attr-dict
    `:` type($source) `->` type($result)
  }];
}

//===----------------------------------------------------------------------===//
// Backward
//===----------------------------------------------------------------------===//

class Norm_BackwardOp<string mnemonic>
    : Norm_RowOp<mnemonic, [AttrSizedOperandSegments, AttrSizedResultSegments]> {
  let results = (outs Optional<Norm_RowTensor>:$dx, Optional<Norm_RowTensor>:$dw,
                      Optional<Norm_RowTensor>:$db);
}

def Norm_RmsNormBackwardOp : Norm_BackwardOp<"rms_norm_backward"> {
  let summary = "the gradients of rms_norm";
  let description = [{
    ```
    n  = x * rstd
    g  = dy * weight
    dx = rstd * (g - n * mean(g * n))
    dw = sum(dy * n)
    db = sum(dy)
    ```

    `rstd` is either the saved statistic, used as it is, or recomputed from `x` with `eps`; exactly
    one of the two is given. A missing `weight` is 1. The mean runs over `axes`.

    Each of `dx`, `dw` and `db` is optional, but one is needed. `dw` and `db` may have any shape
    that a weight of `norm.rms_norm` may have, and their sums run over every dimension of `x` that
    such a weight is repeated along. `dw` has the shape of `weight` if there is one. With no rows
    they are zero. The op computes in f32 (f64 if a tensor operand is f64) and rounds once to each
    result's element type.

    ```mlir
    %dx, %dw = norm.rms_norm_backward %dy, %x weight(%w : tensor<?xbf16>) rstd(%r : tensor<?xf32>)
        : tensor<?x?xbf16>, tensor<?x?xbf16> -> dx(tensor<?x?xbf16>) dw(tensor<?xf32>)
    ```
  }];
  let arguments = (ins Norm_RowTensor:$dy, Norm_RowTensor:$x, Optional<Norm_RowTensor>:$weight,
                       Optional<Norm_RowTensor>:$rstd, Optional<Norm_RowScalar>:$eps_value,
                       OptionalAttr<F64Attr>:$eps, OptionalAttr<DenseI64ArrayAttr>:$axes);
  let assemblyFormat = !strconcat("$dy `,` $x ", Norm_Weight, Norm_SavedRstd, Norm_Eps, Norm_Axes,
                                  Norm_BackwardTypes);
}

def Norm_LayerNormBackwardOp : Norm_BackwardOp<"layer_norm_backward"> {
  let summary = "the gradients of layer_norm";
  let description = [{
    ```
    n  = (x - mean) * rstd
    g  = dy * weight
    dx = rstd * (g - mean(g) - n * mean(g * n))
    dw = sum(dy * n)
    db = sum(dy)
    ```

    Either `mean` and `rstd` are both given, or `eps` is and they are recomputed from `x`. The rest
    is as in `norm.rms_norm_backward`.

    ```mlir
    %dx, %dw, %db = norm.layer_norm_backward %dy, %x weight(%w : tensor<?xbf16>)
        mean(%m : tensor<?xf32>) rstd(%r : tensor<?xf32>) : tensor<?x?xbf16>, tensor<?x?xbf16>
        -> dx(tensor<?x?xbf16>) dw(tensor<?xf32>) db(tensor<?xf32>)
    %du = norm.layer_norm_backward %dy, %x eps(1.0e-5)
        : tensor<?x?xbf16>, tensor<?x?xbf16> -> dx(tensor<?x?xbf16>)
    ```
  }];
  let arguments = (ins Norm_RowTensor:$dy, Norm_RowTensor:$x, Optional<Norm_RowTensor>:$weight,
                       Optional<Norm_RowTensor>:$mean, Optional<Norm_RowTensor>:$rstd,
                       Optional<Norm_RowScalar>:$eps_value, OptionalAttr<F64Attr>:$eps,
                       OptionalAttr<DenseI64ArrayAttr>:$axes);
  let assemblyFormat = !strconcat("$dy `,` $x ", Norm_Weight, Norm_SavedMean, Norm_SavedRstd,
                                  Norm_Eps, Norm_Axes, Norm_BackwardTypes);
}

def Norm_GroupNormBackwardOp : Norm_BackwardOp<"group_norm_backward"> {
  let summary = "the gradients of group_norm";
  let description = [{
    The formulas of `norm.layer_norm_backward`, with the means taken over each sample's group as in
    `norm.group_norm`. `weight`, `dw` and `db` hold one value per channel, and `mean` and `rstd`
    have the shape samples x groups.

    ```mlir
    %dx, %dw = norm.group_norm_backward %dy, %x weight(%w : tensor<64xf32>) eps(1.0e-5) groups(8)
        : tensor<?x64x?xf32>, tensor<?x64x?xf32> -> dx(tensor<?x64x?xf32>) dw(tensor<64xf32>)
    ```
  }];
  let arguments = (ins Norm_RowTensor:$dy, Norm_RowTensor:$x, Optional<Norm_RowTensor>:$weight,
                       Optional<Norm_RowTensor>:$mean, Optional<Norm_RowTensor>:$rstd,
                       Optional<Norm_RowScalar>:$eps_value, OptionalAttr<F64Attr>:$eps,
                       I64Attr:$groups, OptionalAttr<I64Attr>:$channel_axis);
  let assemblyFormat = !strconcat("$dy `,` $x ", Norm_Weight, Norm_SavedMean, Norm_SavedRstd,
                                  Norm_Eps, Norm_Groups, Norm_BackwardTypes);
}

class Norm_SoftmaxBackwardOpBase<string mnemonic> : Norm_RowOp<mnemonic> {
  let arguments = (ins Norm_RowTensor:$dy, Norm_RowTensor:$y,
                       OptionalAttr<DenseI64ArrayAttr>:$axes);
  let results = (outs Norm_RowTensor:$dx);
  let assemblyFormat = !strconcat("$dy `,` $y ", Norm_Axes,
                                  "attr-dict `:` type($dy) `,` type($y) `->` type($dx)");
}

def Norm_SoftmaxBackwardOp : Norm_SoftmaxBackwardOpBase<"softmax_backward"> {
  let summary = "the gradient of softmax";
  let description = [{
    ```
    dx = y * (dy - sum(dy * y))
    ```

    `y` is the saved result of `norm.softmax`. To recompute it instead, put that op in front: the
    two fuse. The sum runs over `axes`, which defaults to the last axis. The op computes in f32 (f64
    if an operand is f64) and rounds once.

    ```mlir
    %dx = norm.softmax_backward %dy, %y : tensor<?x?xbf16>, tensor<?x?xbf16> -> tensor<?x?xbf16>
    ```
  }];
}

def Norm_LogSoftmaxBackwardOp : Norm_SoftmaxBackwardOpBase<"log_softmax_backward"> {
  let summary = "the gradient of log_softmax";
  let description = [{
    ```
    dx = dy - exp(y) * sum(dy)
    ```

    `y` is the result of `norm.log_softmax`. The rest is as in `norm.softmax_backward`.

    ```mlir
    %dx = norm.log_softmax_backward %dy, %y : tensor<?x?xf32>, tensor<?x?xf32> -> tensor<?x?xf32>
    ```
  }];
}

//===----------------------------------------------------------------------===//
// Views
//===----------------------------------------------------------------------===//

def Norm_TransposeOp : Norm_RowOp<"transpose"> {
  let summary = "a view with permuted dimensions";
  let description = [{
    Dimension i of the result is dimension `permutation[i]` of the source. Like a reshape or a
    slice, it only changes how a row program addresses its operands and results.

    ```mlir
    %t = norm.transpose %x permutation [0, 2, 1] : tensor<2x?x64xf16> -> tensor<2x64x?xf16>
    ```
  }];
  let arguments = (ins AnyRankedTensor:$source, DenseI64ArrayAttr:$permutation);
  let results = (outs AnyRankedTensor:$result);
  let assemblyFormat =
      "$source `permutation` $permutation attr-dict `:` type($source) `->` type($result)";
}

def Norm_StopGradientOp : Norm_Op<"stop_gradient", [Pure, AllTypesMatch<["source", "result"]>]> {
  let summary = "a value that counts as a constant when the program is differentiated";
  let description = [{
    The result is the source, at no cost. No gradient flows from the one to the other.

    ```mlir
    %shift = norm.stop_gradient %max : tensor<?xf32>
    ```
  }];
  let arguments = (ins AnyTypeOf<[AnyFloat, AnySignlessInteger, AnyRankedTensor],
                                 "a scalar or a ranked tensor">:$source);
  let results = (outs AnyType:$result);
  let assemblyFormat = "$source attr-dict `:` type($source)";
}

#endif // NORM_ROW_OPS_TD
