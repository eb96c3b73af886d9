// A linalg structured op (generic, map, reduce, fill, a named elementwise op, ...) read as part of
// a row program: views of its operands, elementwise work over its loops, and reductions.
#ifndef NORM_FRONTEND_LINALG_STRUCTURED_H
#define NORM_FRONTEND_LINALG_STRUCTURED_H

#include "lib/frontend/linalg/accumulation.h"

/// How the loops index one operand. Each dimension follows one loop, or is `fixed` at an index.
typedef struct OperandAccess {
  DimMask loops;
  DimMask fixed;
  int64_t loopOrIndex[TENSOR_SHAPE_CAPACITY];
} OperandAccess;

/// Lives in the arena that it was read with, and until the op changes.
typedef struct Structured {
  MlirOperation op;
  MlirBlock body;
  TensorShape loops;
  DimMask reduced;
  intptr_t inputCount;
  OperandAccess *accesses;     ///< For each operand.
  intptr_t spanning;           ///< An operand that every loop longer than 1 indexes.
  Accumulation *accumulations; ///< For each used result, if the op reduces.
  Map varying;                 ///< The body's values that differ between iterations.
  Map needed;                  ///< The body's values that a used result depends on.
} Structured;

/// Returns NULL, or why the op has no row-level form; that follows the op's name in a message.
const char *structuredRead(Arena *arena, MlirOperation op, Structured *out_structured);

/// A tensor.extract in the body whose indices are loops or constants: torch-mlir's broadcast.
typedef struct ViewExtract {
  OperandAccess access;
  /// For a dimension indexed by `size == 1 ? 0 : loop`, that size; else null.
  MlirValue testedSizes[TENSOR_SHAPE_CAPACITY];
} ViewExtract;

bool structuredReadExtract(const Structured *structured, MlirOperation op, ViewExtract *out_view);

/// Builds the row-level form before the op, and replaces the uses of its results.
void structuredConvert(Arena *arena, Builder *b, const Structured *structured);

#endif
