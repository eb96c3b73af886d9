// The ops that row programs and tile kernels share.

#ifndef NORM_COMMON_OPS_TD
#define NORM_COMMON_OPS_TD

include "Types.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

def Norm_Tensor : RankedTensorOf<[Norm_Element]>;
def Norm_TensorOrScalar : AnyTypeOf<[Norm_Element, Norm_Tensor], "a scalar or a ranked tensor">;

def Norm_BroadcastOp : Norm_Op<"broadcast", [Pure]> {
  let summary = "repeat a scalar or a tensor to a larger shape";
  let description = [{
    `dims` names the result dimension of each source dimension; by default they are the trailing
    ones. A static size of 1 stretches. `like` supplies the result's dynamic sizes, and may have any
    element type.

    In a kernel the source is a scalar, or a tile with the result's rank and layout, and no data
    moves between threads.

    ```mlir
    %a = norm.broadcast %eps like %x : f32, tensor<?x?xbf16> -> tensor<?x?xf32>
    %b = norm.broadcast %mean like %x dims [0] : tensor<?xf32>, tensor<?x?xbf16> -> tensor<?x?xf32>
    %c = norm.broadcast %sum : tensor<4x1xf32, #layout> -> tensor<4x256xf32, #layout>
    ```
  }];
  let arguments = (ins Norm_TensorOrScalar:$source, Optional<AnyRankedTensor>:$like,
                       OptionalAttr<DenseI64ArrayAttr>:$dims);
  let results = (outs Norm_Tensor:$result);
  let assemblyFormat = [{
    $source (`like` $like^)? (`dims` $dims^)? attr-dict
    `:` type($source) (`,` type($like)^)? `->` type($result)
  }];
  let hasVerifier = 1;
}

def Norm_IotaOp : Norm_Op<"iota", [Pure]> {
  let summary = "each element's index along one dimension";
  let description = [{
    `like` supplies the result's dynamic sizes, and may have any element type.

    ```mlir
    %columns = norm.iota 1 : tensor<1x256xi32, #layout>
    %rows = norm.iota 0 like %x : tensor<?x?xbf16> -> tensor<?x?xi64>
    ```
  }];
  let arguments = (ins I64Attr:$dim, Optional<AnyRankedTensor>:$like);
  let results = (outs RankedTensorOf<[Norm_Integer]>:$result);
  let hasCustomAssemblyFormat = 1;
  let hasVerifier = 1;
}

def Norm_AssertOp : Norm_Op<"assert", [AttrSizedOperandSegments,
                                       MemoryEffects<[MemRead, MemWrite]>]> {
  let summary = "report elements for which a condition is false";
  let description = [{
    This is `cf.assert` for a whole tensor or tile. A kernel that meets a false element records the
    failure and goes on. The caller's next wait or call on the device returns an error with the
    message and this op's place.

    `norm-number-asserts` adds the clause `report`: the record to write to, and the number to write.

    ```mlir
    norm.assert %positive, "x must be positive" : tensor<?x?xi1>
    ```
  }];
  let arguments = (ins Norm_Mask:$condition, StrAttr:$message, Optional<Norm_PointerType>:$record,
                       Optional<I64>:$number);
  let assemblyFormat = [{
    $condition `,` $message (`report` `(` $record^ `:` qualified(type($record)) `,` $number `)`)?
    attr-dict `:` type($condition)
  }];
}

def Norm_ConvertOp : Norm_Op<"convert", [Pure]> {
  let summary = "change the element type, saturating";
  let description = [{
    Rounds to nearest even, and clamps to the result type's finite range. NaN stays NaN, or becomes
    0 in an integer and +6 in f4E2M1FN. Integers are signed. The element types are f64, f32, f16,
    bf16, f8E4M3FN, f8E4M3FNUZ, f8E5M2, f8E8M0FNU, f4E2M1FN, i4, i8 and i32. In f8E8M0FNU a tie goes
    up, and zero and negative numbers become 2^-127.

    ```mlir
    %q = norm.convert %y : tensor<?x?xf32> -> tensor<?x?xf8E4M3FN>
    ```
  }];
  let arguments = (ins Norm_TensorOrScalar:$source);
  let results = (outs Norm_TensorOrScalar:$result);
  let assemblyFormat = "$source attr-dict `:` type($source) `->` type($result)";
  let hasVerifier = 1;
}

def Norm_ReduceOp : Norm_Op<"reduce", [Pure, IsolatedFromAbove]> {
  let summary = "combine the elements along some axes";
  let description = [{
    Each group gives one result, of its operands' element type. The kinds are `sum`, `product`,
    `max` and `min` (signed; NaN propagates), `or` and `and` (integers), in row programs `mean`,
    and in kernels `logsumexp`. 16-bit floats accumulate in f32. `axes` is an increasing list.

    `combine` is a reduction of your own. It takes 1 to 8 values of one shape and any element types,
    gives a result for each, and is the op's only group, with no pieces or masks. Its region takes
    two states and yields one, by scalar `arith` and `math` ops. It must be associative and
    commutative, and `identity` must leave a state unchanged.

    **In a row program** a group has one operand, and its result drops the axes or keeps them with
    size 1.

    **In a kernel** the result keeps the axes with extent 1, or is a scalar if every other extent is
    1; every thread of a row gets the same bits. A group may have several pieces, each with an
    optional mask, which differ in extent along the axes. Their layouts may differ too, as long as
    they give each thread the same rows as the result's. The reduction crosses a cluster's blocks
    where the layout does. All groups share one barrier, and none is needed where a row stays within
    a warp.

    Three more kinds, only in kernels, merge partial results that were each measured from their own
    centre. `exponentials` comes right after a `max` group, and each of its elements is a sum of
    `exp(x - m)`, where `m` is the same element of that group. `deviations` comes right after two
    `sum` groups, of counts and of sums, and each element is a sum of squared differences from that
    element's own mean. The result is the same sum over the whole row, from the row's maximum or
    mean. `first` comes right after a `max` group and has i32 or i64 elements. Its result is the
    least of those whose element of that group equals the row's maximum or is NaN. The groups of one
    such state have the same pieces, though an earlier one may have extent 1 along a dimension that
    is not reduced.

    ```mlir
    %mean = norm.reduce mean(%x) axes [1] : (tensor<?x?xf32>) -> tensor<?xf32>
    %sum, %top = norm.reduce sum(%body, %edge mask %m), max(%body) axes [1]
        : (tensor<4x512xf32, #l>, tensor<4x8xf32, #e>, tensor<4x512xf32, #l>)
        -> (tensor<4x1xf32, #l>, tensor<4x1xf32, #l>)
    %n, %s, %m2 = norm.reduce sum(%counts), sum(%sums), deviations(%squares) axes [0]
        : (tensor<128xf32>, tensor<128xf32>, tensor<128xf32>) -> (f32, f32, f32)
    %low, %any = norm.reduce combine(%x, %flags) identity [0x7F800000 : f32, false] axes [1]
        : (tensor<?x?xf32>, tensor<?x?xi1>) -> (tensor<?xf32>, tensor<?xi1>) {
    ^bb0(%x0: f32, %f0: i1, %x1: f32, %f1: i1):
      %x2 = arith.minimumf %x0, %x1 : f32
      %f2 = arith.ori %f0, %f1 : i1
      norm.yield %x2, %f2 : f32, i1
    }
    ```
  }];
  // `inputs` lists every group's pieces, and then the masks of those that are `masked`. Each value of
  // a combiner is stored as a group of the kind "combine".
  let arguments = (ins Variadic<Norm_Tensor>:$inputs, StrArrayAttr:$kinds,
                       DenseI32ArrayAttr:$pieces, DenseBoolArrayAttr:$masked,
                       DenseI64ArrayAttr:$axes, OptionalAttr<ArrayAttr>:$identity);
  let results = (outs Variadic<Norm_TensorOrScalar>:$outputs);
  let regions = (region VariadicRegion<SizedRegion<1>>:$combiner);
  let hasCustomAssemblyFormat = 1;
  let hasVerifier = 1;
  let useCustomPropertiesEncoding = 1;
}

def Norm_YieldOp : Norm_Op<"yield", [Pure, Terminator, HasParent<"ReduceOp">]> {
  let summary = "give the state that a combiner has made of two";
  let description = [{
    ```mlir
    norm.yield %value, %index : f32, i32
    ```
  }];
  let arguments = (ins Variadic<Norm_Element>:$values);
  let assemblyFormat = "$values attr-dict `:` type($values)";
}

def Norm_ScanOp : Norm_Op<"scan", [Pure]> {
  let summary = "combine each element with those before it";
  let description = [{
    The kinds are `sum`, `product`, `max` and `min` (signed; NaN propagates), and for floats
    `logsumexp`. `reverse` runs from the last element to the first. `exclusive` leaves each element
    out of its own result, so that the first result is the kind's identity.

    The result may have another float type if the source has one, or another integer type. Floats
    accumulate in the wider of the two, and at least in f32. Integers are first sign-extended or
    truncated to the result's type.

    **In a row program** there is one axis.

    **In a kernel** several axes are scanned as one, in row-major order. The optional `total` is the
    reduction of each row, with extent 1 along the axes, or a scalar if every other extent is 1;
    every thread of a row gets the same bits of it. All tiles have one layout. The scan crosses a
    cluster's blocks where the layout does.

    ```mlir
    %y = norm.scan sum(%x) axes [1] reverse exclusive : tensor<?x?xbf16> -> tensor<?x?xf32>
    %z, %top = norm.scan max(%t) axes [1, 2] : tensor<4x64x4xf32, #l> -> tensor<4x64x4xf32, #l>
        total(tensor<4x1x1xf32, #l>)
    ```
  }];
  let arguments = (ins StrAttr:$kind, Norm_Tensor:$source, DenseI64ArrayAttr:$axes,
                       UnitAttr:$reverse, UnitAttr:$exclusive);
  let results = (outs Norm_Tensor:$result, Optional<Norm_TensorOrScalar>:$total);
  let assemblyFormat = [{
    `` custom<Kind>($kind) `(` $source `)` `axes` $axes
    oilist(`reverse` $reverse | `exclusive` $exclusive)
    attr-dict `:` type($source) `->` type($result) (`total` `(` type($total)^ `)`)?
  }];
  let hasVerifier = 1;
}

#endif
