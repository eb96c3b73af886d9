// norm-check-limits changes nothing. It refuses a kernel that is too large once its tiles are
// unrolled, or whose loops nest too deep, before any pass spends time on it.
#include "lib/pipeline/limits.h"

#include "lib/base/integer.h"
#include "lib/base/map.h"
#include "lib/ir/tile_ops.h"
#include "lib/pipeline/passes.h"

#include <inttypes.h>

enum {
  MAX_CALL_DEPTH = 128,
  MAX_INLINED_OPS = 200000,
  MAX_UNROLLED_OPS = 200000,
  MAX_LOOP_DEPTH = 8, // Placing barriers walks a loop's body a few times for each loop around it.
};

//===-- Calls ----------------------------------------------------------------------------------===

typedef struct Callee {
  MlirOperation function;
  int64_t ops; // with its calls inlined; 0 while it is being measured, so recursion adds nothing
  int depth;
  bool isVisited;
} Callee;

typedef struct CallGraph {
  Arena *arena;
  Map byName;
  int64_t inlinedOps;
} CallGraph;

// Names are uniqued, so the address of one serves as its key.
static Callee *findCallee(const CallGraph *graph, MlirOperation op) {
  if (!opIs(op, "func.call"))
    return NULL;
  return mapGet(&graph->byName, mlirSymbolRefAttrGetRootReference(opAttribute(op, "callee")).data);
}

static bool measure(CallGraph *graph, Callee *caller, int callsAbove) {
  if (caller->isVisited)
    return true;
  caller->isVisited = true;
  OpArray ops = opCollect(graph->arena, caller->function, NULL);
  int64_t total = (int64_t)ops.count;
  for (size_t i = 0; i < ops.count; i++) {
    Callee *callee = findCallee(graph, ops.items[i]);
    if (!callee)
      continue;
    MlirLocation location = mlirOperationGetLocation(ops.items[i]);
    if (callsAbove < MAX_CALL_DEPTH && !measure(graph, callee, callsAbove + 1))
      return false;
    caller->depth = (int)maxInt(caller->depth, callee->depth + 1);
    if (callsAbove + caller->depth > MAX_CALL_DEPTH)
      return irError(location, "calls are nested more than %d deep", MAX_CALL_DEPTH);
    total += callee->ops;
    graph->inlinedOps += callee->ops;
    if (graph->inlinedOps > MAX_INLINED_OPS)
      return irError(location, "inlining the calls would copy more than %d ops", MAX_INLINED_OPS);
  }
  caller->ops = total;
  return true;
}

static bool checkCalls(Pass *pass) {
  CallGraph graph = {.arena = pass->arena};
  OpArray functions = opCollect(pass->arena, pass->module, "func.func");
  Callee *callees = ARENA_NEW(pass->arena, Callee, functions.count);
  for (size_t i = 0; i < functions.count; i++) {
    callees[i].function = functions.items[i];
    MlirStringRef name = mlirStringAttrGetValue(opAttribute(functions.items[i], "sym_name"));
    if (name.data)
      mapSet(pass->arena, &graph.byName, name.data, &callees[i]);
  }
  for (size_t i = 0; i < functions.count; i++)
    if (!measure(&graph, &callees[i], 0))
      return false;
  return true;
}

bool limitsAllowInlining(MlirOperation module) {
  return passRun(&(PassInfo){.name = "inlining", .run = checkCalls}, module);
}

//===-- Kernels --------------------------------------------------------------------------------===

static int64_t registersOf(MlirValue value) {
  Distribution tile;
  return tileDistribution(mlirValueGetType(value), &tile) ? tile.registerCount : 1;
}

// An op becomes about one for each register of its largest tile.
static int64_t unrolledOps(MlirOperation op) {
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
