// norm-check-limits changes nothing. It refuses a kernel that is too large once its tiles are
// unrolled, or whose loops nest too deep, before any pass spends time on it.
#include "lib/gpu/tile/passes.h"
#include "lib/ir/combine_ops.h"
#include "lib/ir/tile_ops.h"
#include "lib/support/integer.h"

#include <inttypes.h>

enum {
  MAX_UNROLLED_OPS = 200000,
  MAX_LOOP_DEPTH = 8, // Placing barriers walks a loop's body a few times for each loop around it.
};

static int64_t registersOf(MlirValue value) {
  Distribution tile;
  return tileDistribution(mlirValueGetType(value), &tile) ? tile.registerCount : 1;
}

// An op becomes about one for each register of its largest tile, or of its combiner's operands.
static int64_t unrolledOps(MlirOperation op) {
  if (reduceHasCombiner(mlirOperationGetParentOperation(op)))
    op = mlirOperationGetParentOperation(op);
  int64_t most = 1;
  if (mlirOperationGetNumResults(op))
    most = registersOf(mlirOperationGetResult(op, 0));
  if (mlirOperationGetNumOperands(op))
    most = maxInt(most, registersOf(mlirOperationGetOperand(op, 0)));
  return most;
}

static bool isLoop(MlirOperation op) {
  return opIs(op, "scf.for") || opIs(op, "scf.while");
}

static bool checkLoopDepth(MlirOperation op) {
  int depth = 0;
  for (MlirOperation outer = op; outer.ptr; outer = mlirOperationGetParentOperation(outer))
    depth += isLoop(outer);
  return depth <= MAX_LOOP_DEPTH || irError(mlirOperationGetLocation(op),
                                            "loops are nested more than %d deep", MAX_LOOP_DEPTH);
}

static bool checkKernels(Pass *pass) {
  FOR_EACH_OP (kernel, opBlock(pass->module, 0)) {
    OpArray ops = opIs(kernel, "norm.kernel") ? opCollect(pass->arena, kernel, NULL) : (OpArray){0};
    int64_t total = 0;
    for (size_t i = 0; i < ops.count; i++) {
      if (isLoop(ops.items[i]) && !checkLoopDepth(ops.items[i]))
        return false;
      total += unrolledOps(ops.items[i]);
    }
    if (total > MAX_UNROLLED_OPS)
      return irError(mlirOperationGetLocation(kernel),
                     "the kernel has %" PRId64 " ops once its tiles are unrolled, and the limit is "
                     "%d; give each thread fewer elements, or split the program",
                     total, MAX_UNROLLED_OPS);
  }
  return true;
}

const PassInfo checkLimitsPass = {"norm-check-limits",
                                  "Refuse kernels that are too large to compile", checkKernels};
