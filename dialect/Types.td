// Layout attributes, pointers and local buffers.

#ifndef NORM_TYPES_TD
#define NORM_TYPES_TD

include "NormBase.td"
include "mlir/IR/AttrTypeBase.td"

class Norm_Attr<string name, string attrMnemonic> : AttrDef<Norm_Dialect, name> {
  let mnemonic = attrMnemonic;
  let genVerifyDecl = 1;
  let genMnemonicAlias = 1;
}

class Norm_Type<string name, string typeMnemonic> : TypeDef<Norm_Dialect, name> {
  let mnemonic = typeMnemonic;
  let genVerifyDecl = 1;
}

def Norm_LayoutAttr : Norm_Attr<"Layout", "layout"> {
  let summary = "which thread holds which element of a tile";
  let description = [{
    Along each dimension a thread holds `elements` consecutive elements, `threads` threads lie side
    by side, and so do `blocks` blocks of a cluster (default 1). `order` lists the dimensions from
    the fastest to the slowest, and numbers the threads and the blocks. The thread counts multiply
    to the kernel's, and the block counts to 1 or to its cluster size. No count need be a power of
    two.

    A tile's extent is a multiple of `elements * threads * blocks`, and then the pattern repeats in
    registers; or a divisor, and then several threads hold each element and the first one stores it.

    ```mlir
    tensor<4x512xbf16, #norm.layout<elements = [1, 8], threads = [4, 32], order = [1, 0]>>
    ```
  }];
  let parameters = (ins ArrayRefParameter<"int64_t">:$elements,
                        ArrayRefParameter<"int64_t">:$threads,
                        ArrayRefParameter<"int64_t">:$blocks, ArrayRefParameter<"int64_t">:$order);
  let hasCustomAssemblyFormat = 1;
}

def Norm_PlainAttr : Norm_Attr<"Plain", "plain"> {
  let summary = "a dense local buffer";
  let description = [{
    `order` lists the dimensions from the fastest to the slowest.

    ```mlir
    !norm.local<64x32xf32, #norm.plain<order = [1, 0]>>
    ```
  }];
  let parameters = (ins ArrayRefParameter<"int64_t">:$order);
  let assemblyFormat = "`<` `order` `=` `[` $order `]` `>`";
}

def Norm_PaddedAttr : Norm_Attr<"Padded", "padded"> {
  let summary = "a local buffer with gaps";
  let description = [{
    The element that a plain layout puts at `i` lies at `i + i / interval * pad`.

    ```mlir
    !norm.local<32x32xf32, #norm.padded<interval = 32, pad = 1, order = [1, 0]>>
    ```
  }];
  let parameters = (ins "int64_t":$interval, "int64_t":$pad, ArrayRefParameter<"int64_t">:$order);
  let assemblyFormat = [{
    `<` `interval` `=` $interval `,` `pad` `=` $pad `,` `order` `=` `[` $order `]` `>`
  }];
}

def Norm_SwizzledAttr : Norm_Attr<"Swizzled", "swizzled"> {
  let summary = "a local buffer whose rows are permuted by xor";
  let description = [{
    Let `c` run along the fastest dimension, of extent `C`, and `r` count through the others. With
    `phase = r / per_phase % max_phase`, an element lies at `r * C + (c xor (vec * phase % C))`.
    `vec` and `max_phase` are powers of two, and `C` is a power of two or a multiple of their
    product.

    ```mlir
    !norm.local<64x64xbf16, #norm.swizzled<vec = 8, per_phase = 1, max_phase = 8, order = [1, 0]>>
    ```
  }];
  let parameters = (ins "int64_t":$vec, "int64_t":$per_phase, "int64_t":$max_phase,
                        ArrayRefParameter<"int64_t">:$order);
  let assemblyFormat = [{
    `<` `vec` `=` $vec `,` `per_phase` `=` $per_phase `,` `max_phase` `=` $max_phase `,`
    `order` `=` `[` $order `]` `>`
  }];
}

def Norm_LocalLayoutAttr : AnyAttrOf<[Norm_PlainAttr, Norm_PaddedAttr, Norm_SwizzledAttr],
                                     "a plain, padded or swizzled layout">;

def Norm_PointerType : Norm_Type<"Pointer", "ptr"> {
  let summary = "a pointer to global memory";
  let description = [{
    Offsets from a pointer count its elements. An i1 takes one byte.

    ```mlir
    !norm.ptr<bf16>
    ```
  }];
  let parameters = (ins "::mlir::Type":$elementType);
  let assemblyFormat = "`<` $elementType `>`";
}

def Norm_LocalType : Norm_Type<"Local", "local"> {
  let summary = "a buffer in a block's local memory, or a view of one";
  let description = [{
    The layout is plain, padded or swizzled; if it is left out, the compiler chooses one. It always
    describes the allocated buffer, so slices and transposes repeat their source's layout unchanged.
    With `buffers = n` the type stands for n buffers, of which `norm.local_view` selects one.

    ```mlir
    !norm.local<64x64xbf16>
    !norm.local<4x512xf32, #norm.plain<order = [1, 0]>, buffers = 3>
    ```
  }];
  // `buffers` is 0 where the type is a single buffer.
  let parameters = (ins ArrayRefParameter<"int64_t">:$shape, "::mlir::Type":$elementType,
                        "::mlir::Attribute":$layout, "int64_t":$buffers);
  let hasCustomAssemblyFormat = 1;
}

def Norm_Element : Type<CPred<"::mlir::norm::isElementType($_self)">,
                        "i1, i4, i8, i16, i32, i64, index, f16, bf16, f32, f64, fp8 or fp4">;
def Norm_Tile : RankedTensorOf<[Norm_Element], [HasStaticShapePred], "statically shaped tile">;
def Norm_TileOrScalar : AnyTypeOf<[Norm_Element, Norm_Tile], "a scalar or a tile">;
def Norm_Integer : AnyTypeOf<[I32, I64, Index], "i32, i64 or index">;
def Norm_Offsets : AnyTypeOf<[Norm_Integer, RankedTensorOf<[Norm_Integer], [HasStaticShapePred]>],
                             "a scalar or a tile of i32, i64 or index">;
def Norm_Mask : AnyTypeOf<[I1, RankedTensorOf<[I1]>], "i1 or a tile of i1">;

#endif
