#include "lib/frontend/linalg/windows.h"

#include "dialect/host_shims.h"
#include "lib/frontend/linalg/probes.h"
#include "lib/ir/arith_ops.h"
#include "lib/ir/row_ops.h"

#include <math.h>
#include <mlir-c/AffineExpr.h>
#include <mlir-c/AffineMap.h>

// The operands. The window only gives the reduced loops their sizes.
enum { PADDED, WINDOW, START };
enum { TRIALS = 256 };

typedef struct WindowScan {
  MlirValue source;
  int64_t axis;
  bool isReversed;
  ReduceKind kind;
  Formula *step; // From the total and an element.
} WindowScan;

static MlirAffineMap mapOf(MlirOperation op, intptr_t operand) {
  return mlirAffineMapAttrGetValue(mlirArrayAttrGetElement(shimLinalgIndexingMaps(op), operand));
}

// The size of a reduced loop that indexes the window; 0 for any other expression.
static int64_t windowSize(MlirOperation op, MlirAffineExpr loop) {
  if (!mlirAffineExprIsADim(loop) || !shimLinalgLoopReduces(op, mlirAffineDimExprGetPosition(loop)))
    return 0;
  TensorShape window = tensorShapeOf(mlirOperationGetOperand(op, WINDOW));
  for (int dim = 0; dim < window.rank; dim++)
    if (mlirAffineExprEqual(mlirAffineMapGetResult(mapOf(op, WINDOW), dim), loop))
      return window.sizes[dim];
  return 0;
}

// How many elements along a dimension each result covers, from its own index on; 0 if it is not so.
static int64_t reachAlong(MlirOperation op, int dim) {
  MlirAffineExpr read = mlirAffineMapGetResult(mapOf(op, PADDED), dim);
  MlirAffineExpr written = mlirAffineMapGetResult(mapOf(op, START), dim);
  if (!mlirAffineExprIsADim(written) ||
      shimLinalgLoopReduces(op, mlirAffineDimExprGetPosition(written)))
    return 0;
  if (!mlirAffineExprIsAAdd(read))
    return mlirAffineExprEqual(read, written);
  MlirAffineExpr left = mlirAffineBinaryOpExprGetLHS(read);
  MlirAffineExpr right = mlirAffineBinaryOpExprGetRHS(read);
  if (mlirAffineExprEqual(left, written))
    return windowSize(op, right);
  return mlirAffineExprEqual(right, written) ? windowSize(op, left) : 0;
}

static bool readGeometry(MlirOperation op, MlirOperation pad, WindowScan *scan) {
  TensorShape shape = tensorShapeOf(scan->source);
  TensorShape window = tensorShapeOf(mlirOperationGetOperand(op, WINDOW));
  if (!mlirTypeEqual(mlirValueGetType(scan->source), mlirValueGetType(opResult(op))) ||
      !mlirAffineMapIsProjectedPermutation(mapOf(op, START)) ||
      mlirAffineMapGetNumDims(mapOf(op, START)) != shape.rank + window.rank ||
      dimsCount(tensorShapeUnitDims(window)) != window.rank - 1)
    return false;
  int64_t low[TENSOR_SHAPE_CAPACITY], high[TENSOR_SHAPE_CAPACITY];
  attributeIntegers(opAttribute(pad, "static_low"), low, TENSOR_SHAPE_CAPACITY);
  attributeIntegers(opAttribute(pad, "static_high"), high, TENSOR_SHAPE_CAPACITY);
  int axes = 0;
  for (int dim = 0; dim < shape.rank; dim++) {
    int64_t reach = reachAlong(op, dim);
    if (reach == 1 && !low[dim] && !high[dim])
      continue;
    if (reach < 2 || reach != shape.sizes[dim] || (low[dim] && high[dim]) ||
        low[dim] + high[dim] != reach - 1)
      return false;
    axes++;
    scan->axis = dim;
    scan->isReversed = high[dim];
  }
  return axes == 1;
}

static bool isLogAddExp(Formula *step, MlirType type) {
  Probes probes = {.formula = step};
  for (int trial = 0; trial < TRIALS; trial++) {
    probesBeginTrial(&probes);
    Number pair[2], sum;
    for (int i = 0; i < 2; i++)
      pair[i] = probesChoose(&probes, 8) ? probesDraw(&probes, type) : (Number){.real = -INFINITY};
    double top = fmax(pair[0].real, pair[1].real);
    double rest = isinf(top) ? 0 : log1p(exp(-fabs(pair[0].real - pair[1].real)));
    if (!formulaEvaluate(step, pair, &sum) ||
        !probesAgree(&probes, sum, (Number){.real = top + rest}))
      return false;
  }
  return true;
}

static bool readKind(MlirType type, Number padding, WindowScan *scan) {
  int64_t largest = INT64_MAX >> (64 - typeBits(type));
  const struct {
    ReduceKind kind;
    Number identity;
  } kinds[] = {{REDUCE_SUM, {0, 0}},
               {REDUCE_PRODUCT, {1, 1}},
               {REDUCE_MAX, {-INFINITY, -largest - 1}},
               {REDUCE_MIN, {INFINITY, largest}}};
  bool isFloat = mlirTypeIsAFloat(type);
  const FormulaStep *last = &scan->step->steps.items[scan->step->outputs.items[0]];
  bool isOneOp = scan->step->steps.count == 3 && last->inputs[0] + last->inputs[1] == 1;
  for (size_t i = 0; isOneOp && i < COUNT_OF(kinds); i++) {
    scan->kind = kinds[i].kind;
    if (last->op == elementOpCombining(scan->kind, type))
      return isFloat ? padding.real == kinds[i].identity.real
                     : padding.integer == kinds[i].identity.integer;
  }
  scan->kind = REDUCE_LOGSUMEXP;
  return isFloat && padding.real == -INFINITY && isLogAddExp(scan->step, type);
}

static bool readScan(Arena *arena, MlirOperation op, WindowScan *scan) {
  if (!shimLinalgIndexingMaps(op).ptr || mlirOperationGetNumOperands(op) != 3 ||
      mlirOperationGetNumResults(op) != 1 || !opHasRowTypes(op) || !shimOpHasNoEffects(op))
    return false;
  MlirOperation pad = valueDefinition(mlirOperationGetOperand(op, PADDED));
  if (!opIs(pad, "tensor.pad") || !opHasRowTypes(pad) || mlirOperationGetNumOperands(pad) != 1 ||
      mlirAffineMapGetNumResults(mapOf(op, PADDED)) != typeRank(mlirValueGetType(opResult(op))))
    return false;
  MlirBlock body = opBlock(op, 0);
  MlirType type = valueElementType(opResult(op));
  MlirValue padding = mlirOperationGetOperand(mlirBlockGetTerminator(opBlock(pad, 0)), 0);
  Number identity = {0};
  scan->source = mlirOperationGetOperand(pad, 0);
  scan->step = formulaCreate(
      arena, VALUES(mlirBlockGetArgument(body, START), mlirBlockGetArgument(body, PADDED)),
      VALUES(mlirOperationGetOperand(mlirBlockGetTerminator(body), 0)));
  return scan->step && typeBits(type) >= (mlirTypeIsAFloat(type) ? 16 : 8) &&
         !mlirTypeIsAIndex(type) && readGeometry(op, pad, scan) &&
         formulaFindConstant(arena, padding, &identity) && readKind(type, identity, scan);
}

bool windowIsScan(Arena *arena, MlirOperation op) {
  return readScan(arena, op, &(WindowScan){0});
}

bool windowRewriteAsScan(Arena *arena, Builder *b, MlirOperation op) {
  WindowScan scan = {0};
  if (!readScan(arena, op, &scan))
    return false;
  MlirValue start = mlirOperationGetOperand(op, START);
  MlirValue scanned = opResult(buildScan(b, (ScanSpec){.kind = scan.kind,
                                                       .value = scan.source,
                                                       .axes = &scan.axis,
                                                       .axisCount = 1,
                                                       .reverse = scan.isReversed,
                                                       .result = mlirValueGetType(start)}));
  MlirOperation pad = valueDefinition(mlirOperationGetOperand(op, PADDED));
  MlirValue padding = mlirOperationGetOperand(mlirBlockGetTerminator(opBlock(pad, 0)), 0);
  Number first = {0}, identity = {0};
  if (!formulaFindConstant(arena, start, &first) ||
      !formulaFindConstant(arena, padding, &identity) || !numberEqual(first, identity))
    formulaBuild(arena, b, scan.step, (MlirValue[]){start, scanned}, &scanned);
  mlirValueReplaceAllUsesOfWith(opResult(op), scanned);
  return true;
}
