// A linalg structured op (generic, map, reduce, fill, a named elementwise op, ...) read as part of
// a row program: views of its operands, elementwise work over its loops, and reductions.
#ifndef NORM_FRONTEND_LINALG_STRUCTURED_H
#define NORM_FRONTEND_LINALG_STRUCTURED_H

#include "lib/frontend/linalg/accumulation.h"
#include "lib/frontend/linalg/fold.h"

#include <mlir-c/AffineMap.h>

/// How the loops index one operand. Each dimension follows one loop, or is `fixed` at an index.
typedef struct OperandAccess {
  DimMask loops;
  DimMask fixed;
  int64_t loopOrIndex[TENSOR_SHAPE_CAPACITY];
  /// If some index is more than that, the whole map, and the rest is empty.
  MlirAffineMap computed;
} OperandAccess;

/// Lives in the arena that it was read with, and until the op changes.
typedef struct Structured {
  MlirOperation op;
  MlirBlock body;
  TensorShape loops;
  DimMask reduced;
  intptr_t inputCount;
  OperandAccess *accesses; ///< For each operand.
  intptr_t spanning;       ///< An operand that every loop longer than 1 indexes, or -1.
  /// If the op reduces, each used result has a fold, which it may share, or else an accumulation.
  const Fold **folds;
  Accumulation *accumulations;
  Map views;    ///< From each tensor.extract that is a view to its ViewExtract.
  bool gathers; ///< Some other one has an index that varies.
  Map varying;  ///< The body's values that differ between iterations.
  Map needed;   ///< The body's values that a used result depends on.
} Structured;

/// Returns NULL, or why the op has no row-level form; that follows the op's name in a message.
const char *structuredRead(Arena *arena, MlirOperation op, Structured *out_structured);

/// Builds the row-level form before the op, and replaces the uses of its results.
void structuredConvert(Arena *arena, Builder *b, const Structured *structured);

#endif
