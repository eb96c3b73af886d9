#include "lib/gpu/tile/uniformity.h"

#include "lib/ir/arith_ops.h"
#include "lib/ir/scf_ops.h"
#include "lib/ir/tile_ops.h"

typedef struct Analysis {
  Arena *arena;
  Uniformity result;
  bool isOneWarp;
  bool changed;
} Analysis;

Variation variationOf(const Uniformity *uniformity, MlirValue value) {
  const Variation *found = mapGet(&uniformity->variations, value.ptr);
  return found ? *found : UNIFORM;
}

static Variation widest(Variation a, Variation b) {
  return a > b ? a : b;
}

static Variation ofOperands(const Uniformity *uniformity, MlirOperation op, intptr_t count) {
  Variation variation = UNIFORM;
  for (intptr_t i = 0; i < count; i++)
    variation = widest(variation, variationOf(uniformity, mlirOperationGetOperand(op, i)));
  return variation;
}

Variation variationOfControl(const Uniformity *uniformity, MlirOperation op) {
  if (opIs(op, "scf.while"))
    return ofOperands(uniformity, mlirBlockGetTerminator(opBlock(op, 0)), 1);
  return ofOperands(uniformity, op, opIs(op, "scf.for") ? 3 : 1);
}

static void widenTo(Analysis *analysis, MlirValue value, Variation variation) {
  static const Variation all[] = {UNIFORM, VARIES_BY_BLOCK, VARIES_BY_THREAD};
  if (variation <= variationOf(&analysis->result, value))
    return;
  mapSet(analysis->arena, &analysis->result.variations, value.ptr, &all[variation]);
  analysis->changed = true;
}

static bool isDefinedBy(MlirOperation op, intptr_t operand, const char *name) {
  return opIs(valueDefinition(mlirOperationGetOperand(op, operand)), name);
}

static Variation ofResults(const Analysis *analysis, MlirOperation op) {
  if (opIs(op, "norm.thread_id") || opIs(op, "norm.lane_id") || opIs(op, "norm.unpack") ||
      opIs(op, "norm.lane_rank"))
    return VARIES_BY_THREAD;
  if ((opIs(op, "norm.atomic") || opIs(op, "norm.atomic_load") || opIs(op, "norm.local_atomic")) &&
      !mlirTypeIsARankedTensor(mlirValueGetType(opResult(op))))
    return VARIES_BY_THREAD;
  if (opIs(op, "norm.cluster_rank"))
    return VARIES_BY_BLOCK;
  int64_t mask = 0;
  if (opIsVote(op))
    return analysis->isOneWarp && matchInt(mlirOperationGetOperand(op, 0), &mask) && mask == -1
               ? UNIFORM
               : VARIES_BY_THREAD;
  if (opIs(op, "norm.reduce") || opIs(op, "norm.scan") ||
      (opIs(op, "norm.pack") && mlirTypeIsARankedTensor(mlirValueGetType(opResult(op)))))
    return UNIFORM;
  // The id of the cluster's first block.
  if (opIs(op, "arith.subi") && isDefinedBy(op, 0, "norm.block_id") &&
      isDefinedBy(op, 1, "norm.cluster_rank"))
    return UNIFORM;
  return ofOperands(&analysis->result, op, mlirOperationGetNumOperands(op));
}

static void visitOp(Analysis *analysis, MlirOperation op) {
  intptr_t count = mlirOperationGetNumResults(op);
  if (!mlirOperationGetNumRegions(op) || opIs(op, "norm.reduce")) {
    Variation variation = count ? ofResults(analysis, op) : UNIFORM;
    for (intptr_t i = 0; i < count; i++)
      widenTo(analysis, mlirOperationGetResult(op, i), variation);
    return;
  }
  Variation control = variationOfControl(&analysis->result, op);
  for (intptr_t i = 0; i < count; i++)
    widenTo(analysis, mlirOperationGetResult(op, i), control);
  if (opIs(op, "scf.for"))
    widenTo(analysis, forIndex(op), control);
}

Uniformity uniformityAnalyze(Arena *arena, MlirOperation kernel, int laneCount) {
  Analysis analysis = {.arena = arena, .isOneWarp = opInteger(kernel, "threads", 0) <= laneCount};
  OpArray ops = opCollect(arena, kernel, NULL);
  ValueEdges edges = controlEdges(arena, ops);
  do {
    analysis.changed = false;
    for (size_t i = 0; i < ops.count; i++)
      visitOp(&analysis, ops.items[i]);
    for (size_t i = 0; i < edges.count; i++)
      widenTo(&analysis, edges.items[i].to, variationOf(&analysis.result, edges.items[i].from));
  } while (analysis.changed);
  return analysis.result;
}
