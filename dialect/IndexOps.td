// The ops of row programs that take or give indices, and random numbers.

#ifndef NORM_INDEX_OPS_TD
#define NORM_INDEX_OPS_TD

include "Types.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

def Norm_IndexElement : AnyTypeOf<[I8, I16, I32, I64, Index], "i8, i16, i32, i64 or index">;
def Norm_Indices : AnyTypeOf<[Norm_IndexElement, RankedTensorOf<[Norm_IndexElement]>],
                             "a scalar or a tensor of i8, i16, i32, i64 or index">;
def Norm_IndexedTensor : RankedTensorOf<[Norm_Element]>;
def Norm_IndexMask : AnyTypeOf<[I1, RankedTensorOf<[I1]>], "i1 or a tensor of i1">;
def Norm_Positions : RankedTensorOf<[Norm_Integer]>;
def Norm_RandomWord : AnyTypeOf<[I64, RankedTensorOf<[I64]>], "i64 or a tensor of one i64">;

class Norm_IndexOp<string mnemonic, list<Trait> traits = []>
    : Norm_Op<mnemonic, !listconcat([Pure], traits)> {
  let hasVerifier = 1;
}

def Norm_GatherOp : Norm_IndexOp<"gather", [AttrSizedOperandSegments]> {
  let summary = "read a tensor at indices";
  let description = [{
    There is one operand of signed indices for each of `axes`, an increasing list, and all have one
    shape. The result has the source's other dimensions, with those of the indices in the place of
    the first axis. So `axes [0]` takes rows of a table, and all axes take single elements.

    With `aligned`, the source's other dimensions are also those of the indices, so each row has
    indices of its own. The indices then have the source's rank, or else lack the axes. The result
    has their shape.

    An index out of range gives `fill`. Without one it is an error that the caller gets, as a failed
    assert is. Negative indices do not count from the end. `mask` has the shape of the indices.
    Where it is false the index does not matter, and the result is `fill`, or else zero.

    ```mlir
    %rows = norm.gather %table[%ids] axes [0] : tensor<?x64xbf16>, tensor<?xi64> -> tensor<?x64xbf16>
    %picked = norm.gather %logits[%labels] axes [1] aligned mask(%kept : tensor<?xi1>)
        : tensor<?x?xf32>, tensor<?xi64> -> tensor<?xf32>
    %safe = norm.gather %v[%i] axes [0] fill(%nan : f32) : tensor<?xf32>, tensor<8xi32> -> tensor<8xf32>
    ```
  }];
  let arguments = (ins Norm_IndexedTensor:$source, Variadic<Norm_Indices>:$indices,
                       Optional<Norm_IndexMask>:$mask, Optional<Norm_Element>:$fill,
                       DenseI64ArrayAttr:$axes, UnitAttr:$aligned);
  let results = (outs Norm_IndexedTensor:$result);
  let assemblyFormat = [{
    $source `[` $indices `]` `axes` $axes (`aligned` $aligned^)?
    (`mask` `(` $mask^ `:` type($mask) `)`)? (`fill` `(` $fill^ `:` type($fill) `)`)?
    attr-dict `:` type($source) `,` type($indices) `->` type($result)
  }];
}

def Norm_ScatterOp : Norm_IndexOp<"scatter", [AttrSizedOperandSegments,
                                              AllTypesMatch<["dest", "result"]>]> {
  let summary = "a tensor with some of its elements replaced at indices";
  let description = [{
    This writes `values` where `norm.gather` with the same indices and clauses would read, and
    `values` has the shape of that op's result. If the result overwrites `dest` in place, nothing
    else of it is touched.

    Nothing is written where `mask` is false. An index out of range writes nothing either, and
    without `skip` it is also an error that the caller gets. Where indices are equal, each element
    gets one of their values.

    ```mlir
    %new = norm.scatter %k into %cache[%slots] axes [0] mask(%real : tensor<?xi1>)
        : tensor<?x128xbf16> into tensor<?x128xbf16>, tensor<?xi64>
    ```
  }];
  let arguments = (ins Norm_IndexedTensor:$dest, Variadic<Norm_Indices>:$indices,
                       Optional<Norm_IndexMask>:$mask, Norm_IndexedTensor:$values,
                       DenseI64ArrayAttr:$axes, UnitAttr:$aligned, UnitAttr:$skip);
  let results = (outs Norm_IndexedTensor:$result);
  let assemblyFormat = [{
    $values `into` $dest `[` $indices `]` `axes` $axes (`aligned` $aligned^)?
    (`mask` `(` $mask^ `:` type($mask) `)`)? (`skip` $skip^)?
    attr-dict `:` type($values) `into` type($dest) `,` type($indices)
  }];
}

def Norm_ReverseOp : Norm_IndexOp<"reverse", [AllTypesMatch<["source", "result"]>]> {
  let summary = "a view that runs backwards along some axes";
  let description = [{
    `axes` is an increasing list.

    ```mlir
    %flipped = norm.reverse %x axes [1] : tensor<?x?xf32>
    ```
  }];
  let arguments = (ins Norm_IndexedTensor:$source, DenseI64ArrayAttr:$axes);
  let results = (outs Norm_IndexedTensor:$result);
  let assemblyFormat = "$source `axes` $axes attr-dict `:` type($source)";
}

class Norm_ArgOp<string mnemonic, string extreme> : Norm_IndexOp<mnemonic> {
  let summary = "the index of the " # extreme # " element";
  let description = [{
    `axes` is an increasing list that defaults to the last axis; over several, the index counts in
    row-major order. The results drop the axes or keep them with size 1, and `values` is optional.
    Integers are signed. NaN beats every number, the two zeros are equal, and the lowest index wins
    a tie. The axes must not be empty.

    ```mlir
    %i = norm.}] # mnemonic # [{ %x : tensor<?x?xbf16> -> tensor<?xi64>
    %j, %v = norm.}] # mnemonic # [{ %y axes [0] : tensor<8x4xf32> -> tensor<1x4xi32> values(tensor<1x4xf32>)
    ```
  }];
  let arguments = (ins Norm_IndexedTensor:$x, OptionalAttr<DenseI64ArrayAttr>:$axes);
  let results = (outs Norm_Positions:$indices, Optional<Norm_IndexedTensor>:$values);
  let assemblyFormat = [{
    $x (`axes` $axes^)? attr-dict `:` type($x) `->` type($indices)
    (`values` `(` type($values)^ `)`)?
  }];
}

def Norm_ArgmaxOp : Norm_ArgOp<"argmax", "largest">;
def Norm_ArgminOp : Norm_ArgOp<"argmin", "smallest">;

def Norm_TopKOp : Norm_IndexOp<"top_k"> {
  let summary = "the k largest elements along an axis, and their indices";
  let description = [{
    The results are the first k of a stable sort in descending order, or with `smallest` in
    ascending order. NaN ranks above every number, the two zeros are equal, and integers are signed.
    `axes` has one axis, by default the last. k is the results' static size along it, from 1 to 32.
    The axis must have from k to 2^31 elements.

    ```mlir
    %v, %i = norm.top_k %x : tensor<?x256xf32> -> tensor<?x8xf32>, tensor<?x8xi32>
    ```
  }];
  let arguments = (ins Norm_IndexedTensor:$x, OptionalAttr<DenseI64ArrayAttr>:$axes,
                       UnitAttr:$smallest);
  let results = (outs Norm_IndexedTensor:$values, Norm_Positions:$indices);
  let assemblyFormat = [{
    $x (`axes` $axes^)? (`smallest` $smallest^)? attr-dict
    `:` type($x) `->` type($values) `,` type($indices)
  }];
}

def Norm_RandomOp : Norm_IndexOp<"random", [AttrSizedOperandSegments]> {
  let summary = "random bits or uniform numbers, from Philox4x32-10";
  let description = [{
    Element i, counted in row-major order, is word `i % 4` of the block whose key is `seed` and
    whose counter has `offset + i / 4` for its low 64 bits and `stream` for its high 64 bits. In
    each 64 bits the low word comes first. `offset` and `stream` default to 0. So the numbers depend
    on neither strides nor the schedule.

    An i32 result has the words. An f32 result has `(word >> 8) * 2^-24`, which lies in [0, 1).
    Each operand but `like` is an i64 or a tensor of one; keep a seed in a tensor, so that a
    captured graph can get a new one. `like` supplies the result's dynamic sizes.

    ```mlir
    %u = norm.random %seed like %x : tensor<1xi64>, tensor<?x?xbf16> -> tensor<?x?xf32>
    %bits = norm.random %key offset(%n : i64) stream(%s : i64) : i64 -> tensor<4xi32>
    ```
  }];
  let arguments = (ins Norm_RandomWord:$seed, Optional<Norm_RandomWord>:$offset,
                       Optional<Norm_RandomWord>:$stream, Optional<AnyRankedTensor>:$like);
  let results = (outs RankedTensorOf<[I32, F32]>:$result);
  let assemblyFormat = [{
    $seed (`offset` `(` $offset^ `:` type($offset) `)`)? (`stream` `(` $stream^ `:` type($stream) `)`)?
    (`like` $like^)? attr-dict `:` type($seed) (`,` type($like)^)? `->` type($result)
  }];
}

#endif
