// From a func.func and its arguments to a graph. An op that cannot be evaluated is an error only if
// a result depends on it.
#ifndef NORM_CHECK_REFERENCE_IMPORT_H
#define NORM_CHECK_REFERENCE_IMPORT_H

#include "lib/check/reference/arithmetic.h"
#include "lib/ir/ir.h"
#include "lib/support/map.h"

typedef struct Importer {
  Graph *graph;
  Map bindings;        ///< From each value to its vertex, or to why it has none.
  const Shape *domain; ///< The loops of the linalg op whose body is being read, if any.
  int callDepth;
  Vertex **inputs;
  MlirOperation terminator; ///< The function's.
} Importer;

/// Everything lives in the graph's arena.
Importer *importFunction(Graph *graph, MlirOperation function, const NormArgument *inputs,
                         size_t inputCount);
size_t importResultCount(const Importer *importer);
Vertex *importResult(Importer *importer, size_t index);

// For the importers of each dialect

/// Imports the ops of a block whose arguments are bound, and returns its terminator.
MlirOperation importBlock(Importer *importer, MlirBlock block);

void importBind(Importer *importer, MlirValue value, Vertex *vertex);
/// Binds `value` to what `make` returns, or to its failure.
void importBindAttempt(Importer *importer, MlirValue value, Vertex *(*make)(Importer *, void *),
                       void *context);
bool importHasFailed(const Importer *importer, MlirValue value);
Vertex *importValue(Importer *importer, MlirValue value);
Vertex *importOperand(Importer *importer, MlirOperation op, intptr_t position);

/// The value of an integer scalar that sizes or offsets depend on.
int64_t importIndex(Importer *importer, MlirValue value);
int64_t importIndexOf(Importer *importer, Vertex *vertex);
/// A type's shape; its dynamic sizes come from `like`, which may be NULL if it has none.
Shape importShape(Importer *importer, MlirType type, const Shape *like);
NormElementType importElement(MlirValue value);
/// The `axes` of `op`, or else the last.
Axes importAxes(MlirOperation op, int rank);
/// Gives a reduction the rank of `value`: its axes stay, or go.
Vertex *importReduced(Importer *importer, Vertex *reduced, Axes axes, MlirValue value);

/// Each of these returns false for an op that it does not know.
bool importElementwise(Importer *importer, MlirOperation op);
bool importTensorOp(Importer *importer, MlirOperation op);
bool importLinalg(Importer *importer, MlirOperation op);
bool importNormOp(Importer *importer, MlirOperation op);

/// Whether `op` is associative and commutative, and if so its operator.
bool importCombiner(MlirOperation op, Operator *out_op);
/// The operator of an arith.cmpf or arith.cmpi.
Operator importComparison(MlirOperation op);

/// Softmax or its logarithm, in the compute type.
Vertex *defineSoftmax(Graph *graph, Vertex *x, Axes axes, bool logarithm);

#endif
