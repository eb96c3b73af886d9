// The table of elementwise ops: all that the compiler knows of one. Its rows are in ops.def, whose
// last column lib/math and lib/gpu/lower read. The reference has its own definitions.
#ifndef NORM_IR_OPS_H
#define NORM_IR_OPS_H

#include "lib/abi/expr.h"
#include "lib/ir/tile_ops.h"

typedef enum ElementOp {
  OP_NONE,
#define ELEMENT_OP(id, ...) id,
#include "lib/ir/ops.def"
#undef ELEMENT_OP
  OP_COUNT,
} ElementOp;

typedef enum OpClass {
  OP_MIXES_TYPES = 1, // Its inputs and results need not all have one type.
  OP_CASTS_INDEX = 2, // The graph has i64 for index, so it becomes another cast, or none.
  OP_DIVIDES = 4,     // Its second input is a divisor, which is cheaper the more elements share it.
  OP_RAISES = 8,      // Its second input is an exponent, and a small whole one makes it a product.
  OP_LONG = 16,       // A plan counts it as many instructions, with registers for each in progress.
  OP_SLOW = 32,   // The forest's feature slow_operations counts it, so trained models fix these.
  OP_SIGNED = 64, // It takes its integers as signed.
} OpClass;

/// In the place of an operator of sizes, where the op is not one.
#define NO_SIZE EXPR_CONSTANT

typedef struct ElementOpInfo {
  const char *name;
  int arity;
  /// The instructions for one element: of up to 32 bits, the same with afn, and of 64 bits.
  int cost, approximateCost, wideCost;
  ExprKind sizeOperator;  // What it does to two sizes.
  unsigned classes;       // Of OpClass.
  const char *derivative; // As ops.def describes it; NULL if the op has none.
} ElementOpInfo;

const ElementOpInfo *elementOpInfo(ElementOp op);
/// OP_NONE for a name that has no row.
ElementOp elementOpNamed(const char *name);
/// The op that combines two partial results of a reduction.
ElementOp elementOpCombining(ReduceKind kind, MlirType element);

static inline bool elementOpHas(ElementOp op, OpClass wanted) {
  return elementOpInfo(op)->classes & wanted;
}

#endif
