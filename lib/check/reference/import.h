// From a func.func and its arguments to a graph. An op that cannot be evaluated is an error only if
// a result depends on it.
#ifndef NORM_CHECK_REFERENCE_IMPORT_H
#define NORM_CHECK_REFERENCE_IMPORT_H

#include "lib/check/reference/arithmetic.h"
#include "lib/check/reference/indexed.h"
#include "lib/ir/ir.h"

#include <mlir-c/AffineExpr.h>

/// A gather or a scatter of the function.
typedef struct IndexUse {
  MlirOperation op;
  Indexed indexed;
  bool isStrict; ///< An index out of range is an error.
} IndexUse;
typedef ARRAY(IndexUse) IndexUses;

/// Which end of its bounds each shared value gets. See estimate.h.
typedef enum Ends {
  ENDS_BOTH,
  ENDS_LOW,
  ENDS_HIGH,
  ENDS_RANDOM,
  ENDS_OTHER_RANDOM,
  ENDS_COUNT
} Ends;

/// What the importers of a function and of its callees share.
typedef struct ImportLog {
  IndexUses indexUses;
  int64_t mostRounds; ///< Of any loop.
  Ends ends;
  int64_t endsTaken;
} ImportLog;

typedef struct Importer {
  Graph *graph;
  Map bindings;        ///< From each value to its vertex, or to why it has none.
  const Shape *domain; ///< The loops of the linalg op whose body is being read, if any.
  Vertex *taken;       ///< Where the branch that is being read is taken; NULL for everywhere.
  /// In a reduction's body that a kernel may run in another order: the half-ulps that each term of
  /// a sum is allowed. Otherwise 0.
  double reordering;
  ImportLog *log;
  int callDepth;
  struct Constants *constants; ///< Of an ideal graph.
  Vertex **inputs;
  MlirOperation terminator; ///< The function's.
} Importer;

/// Everything lives in the graph's arena.
Importer *importFunction(Graph *graph, MlirOperation function, const NormArgument *inputs,
                         size_t inputCount);
/// The same with a vertex for each input.
Importer *importFunctionOn(Graph *graph, MlirOperation function, Vertex **inputs,
                           struct Constants *constants);
/// The same function on the same inputs.
Importer *importAgain(const Importer *first, Ends ends);
size_t importResultCount(const Importer *importer);
Vertex *importResult(Importer *importer, size_t index);

/// Fails the graph if a result depends on an index that is out of range, where that is an error.
void importRequireIndices(Importer *importer);

// For the importers of each dialect

/// Imports the ops of a block whose arguments are bound, and returns its terminator.
MlirOperation importBlock(Importer *importer, MlirBlock block);

/// Puts the op's place and name before a message.
const char *importLocate(Arena *arena, MlirOperation op, const char *failure);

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
/// A scalar constant.
Interval importNumber(MlirAttribute number, NormElementType element);
/// A type's shape; its dynamic sizes come from `like`, which may be NULL if it has none.
Shape importShape(Importer *importer, MlirType type, const Shape *like);
NormElementType importElement(MlirValue value);
/// The `axes` of `op`, or else the last.
Axes importAxes(MlirOperation op, int rank);
/// Gives a reduction the rank of `value`: its axes stay, or go.
Vertex *importReduced(Importer *importer, Vertex *reduced, Axes axes, MlirValue value);

/// `inputs` are the expression's dimensions, and then its symbols.
Vertex *importAffine(Graph *graph, MlirAffineExpr expr, Vertex *const *inputs, intptr_t dims);

/// These note the use of the indices. A gather with no `fill` is strict.
Vertex *importGather(Importer *importer, MlirOperation op, Vertex *source, Indexing indexing,
                     Vertex *fill);
Vertex *importScatter(Importer *importer, MlirOperation op, Vertex *dest, Indexing indexing,
                      Vertex *values, bool skips);

/// Each of these returns false for an op that it does not know.
bool importElementwise(Importer *importer, MlirOperation op);
bool importTensorOp(Importer *importer, MlirOperation op);
bool importIndexOp(Importer *importer, MlirOperation op);
bool importCombinerRegion(Importer *importer, MlirOperation op);
bool importLoop(Importer *importer, MlirOperation op);
bool importLinalg(Importer *importer, MlirOperation op);
bool importNormOp(Importer *importer, MlirOperation op);

/// Whether `op` is associative and commutative, and if so its operator.
bool importCombiner(MlirOperation op, Operator *out_op);
/// The operator of an arith.cmpf or arith.cmpi.
Operator importComparison(MlirOperation op);

/// The opcode of `sum`, `product` and the like, for this type.
Opcode importKind(Graph *graph, const char *kind, NormElementType element);

/// Softmax or its logarithm, in the compute type.
Vertex *defineSoftmax(Graph *graph, Vertex *x, Axes axes, bool logarithm);

#endif
