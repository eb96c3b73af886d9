#include "lib/frontend/source/limits.h"

#include "lib/support/integer.h"
#include "lib/support/map.h"

#include <inttypes.h>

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
