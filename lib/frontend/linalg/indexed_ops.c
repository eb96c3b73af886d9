// Upstream keeps all coordinates in the last dimension of one tensor, and puts its other
// dimensions, the batch, first. norm has a tensor for each axis, and the batch in the place of the
// first axis.
#include "lib/frontend/linalg/indexed_ops.h"

#include "lib/ir/arith_ops.h"
#include "lib/ir/index_ops.h"
#include "lib/ir/row_ops.h"

typedef struct Coordinates {
  Indexing indexing;
  int batchRank, firstAxis;
  TensorShape moved; // What norm's op reads or writes.
} Coordinates;

static Coordinates splitCoordinates(Builder *b, MlirValue tensor, MlirValue all,
                                    MlirAttribute dims) {
  Coordinates c = {.indexing = {.tensor = tensor}, .batchRank = tensorShapeOf(all).rank - 1};
  int64_t axes[TENSOR_SHAPE_CAPACITY];
  intptr_t count = attributeIntegers(dims, axes, TENSOR_SHAPE_CAPACITY);
  for (intptr_t i = 0; i < count; i++) {
    MlirValue one = buildTensorSliceAt(b, all, c.batchRank, i);
    c.indexing.indices[i] = buildDropUnitDims(b, one, dimBit(c.batchRank));
    c.indexing.axes |= dimBit(axes[i]);
  }
  c.firstAxis = (int)axes[0];
  TensorShape shape = tensorShapeOf(tensor);
  for (int dim = 0; dim < shape.rank; dim++) {
    for (int i = 0; dim == c.firstAxis && i < c.batchRank; i++)
      c.moved.sizes[c.moved.rank++] = tensorShapeOf(all).sizes[i];
    if (!(c.indexing.axes & dimBit(dim)))
      c.moved.sizes[c.moved.rank++] = shape.sizes[dim];
  }
  return c;
}

// Exchanges the first `leading` dimensions with the `following` ones after them.
static MlirValue swapRuns(Builder *b, MlirValue x, int leading, int following) {
  int64_t order[TENSOR_SHAPE_CAPACITY];
  for (int dim = 0; dim < TENSOR_SHAPE_CAPACITY; dim++)
    order[dim] = dim < leading + following ? (dim + leading) % (leading + following) : dim;
  return buildTranspose(b, x, order);
}

// Where upstream's form keeps a dimension of size 1 for each axis, if it does.
static DimMask keptAxes(const Coordinates *c, MlirValue upstream) {
  return tensorShapeOf(upstream).rank == c->moved.rank ? 0 : c->indexing.axes << c->batchRank;
}

bool rewriteTensorGather(Arena *arena, Builder *b, MlirOperation op) {
  (void)arena;
  if (!opHasRowTypes(op))
    return false;
  MlirValue source = mlirOperationGetOperand(op, 0);
  Coordinates c =
      splitCoordinates(b, source, mlirOperationGetOperand(op, 1), opAttribute(op, "gather_dims"));
  MlirValue read = buildGather(b, &c.indexing, tensorTypeOf(c.moved, valueElementType(source)));
  read = swapRuns(b, read, c.firstAxis, c.batchRank);
  read = buildInsertUnitDims(b, read, keptAxes(&c, opResult(op)));
  mlirValueReplaceAllUsesOfWith(opResult(op),
                                buildTensorCast(b, read, tensorShapeOf(opResult(op))));
  return true;
}

bool rewriteTensorScatter(Arena *arena, Builder *b, MlirOperation op) {
  (void)arena;
  if (!opHasRowTypes(op))
    return false;
  MlirValue values = mlirOperationGetOperand(op, 0);
  Coordinates c = splitCoordinates(b, mlirOperationGetOperand(op, 1),
                                   mlirOperationGetOperand(op, 2), opAttribute(op, "scatter_dims"));
  values = buildDropUnitDims(b, values, keptAxes(&c, values));
  c.indexing.other = swapRuns(b, values, c.batchRank, c.firstAxis);
  mlirValueReplaceAllUsesOfWith(opResult(op), buildScatter(b, &c.indexing));
  return true;
}

// insert_slice(splat(value))
bool rewriteTensorInsert(Arena *arena, Builder *b, MlirOperation op) {
  (void)arena;
  if (!opHasRowTypes(op))
    return false;
  TensorShape one = tensorShapeOf(opResult(op));
  MlirValue starts[TENSOR_SHAPE_CAPACITY];
  for (int dim = 0; dim < one.rank; dim++) {
    one.sizes[dim] = 1;
    starts[dim] = mlirOperationGetOperand(op, 2 + dim);
  }
  MlirValue element = buildTensorSplat(b, mlirOperationGetOperand(op, 0), one, NULL);
  MlirValue whole = mlirOperationGetOperand(op, 1);
  mlirValueReplaceAllUsesOfWith(opResult(op),
                                one.rank ? buildTensorInsert(b, element, whole, starts) : element);
  return true;
}
