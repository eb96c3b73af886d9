// norm-inline-helpers: replaces each call in a kernel by the body of its function.
//
//   func.func private @twice(%v: tensor<64xf32>) -> tensor<64xf32> { ... arith.addf %v, %v ... }
//   norm.kernel @k(...) { %y = func.call @twice(%x) ... }
//
// becomes
//
//   norm.kernel @k(...) { %y = arith.addf %x, %x ... }
//
// It comes before layouts and barriers are chosen, so each call gets its own. MLIR's inliner does
// not serve, since it looks only into ops that can be called.
#include "dialect/dialect.h"
#include "lib/frontend/source/limits.h"
#include "lib/frontend/source/passes.h"
#include "lib/support/map.h"

typedef struct Inliner {
  Arena *arena;
  Map functions; // Names are uniqued, so the address of one serves as its key.
  MlirOperation active[MAX_CALL_DEPTH];
  int depth;
  size_t copiedOps;
} Inliner;

static MlirOperation functionNamed(const Inliner *inliner, MlirAttribute symbol) {
  return (MlirOperation){
      mapGet(&inliner->functions, mlirSymbolRefAttrGetRootReference(symbol).data)};
}

static bool checkCall(const Inliner *inliner, MlirOperation call, MlirOperation callee) {
  MlirLocation location = mlirOperationGetLocation(call);
  if (!callee.ptr || !opBlock(callee, 0).ptr)
    return irError(location, "a kernel can call only a function that has a body in its module");
  if (mlirBlockGetNextInRegion(opBlock(callee, 0)).ptr ||
      !opIs(mlirBlockGetTerminator(opBlock(callee, 0)), "func.return"))
    return irError(location, "@%s must be one block that returns; a kernel branches with scf ops",
                   opString(callee, "sym_name"));
  for (int i = 0; i < inliner->depth; i++)
    if (mlirOperationEqual(inliner->active[i], callee))
      return irError(location, "@%s calls itself, and a kernel has no recursion",
                     opString(callee, "sym_name"));
  if (inliner->depth == MAX_CALL_DEPTH)
    return irError(location, "calls are nested more than %d deep", MAX_CALL_DEPTH);
  if (inliner->copiedOps > MAX_INLINED_OPS)
    return irError(location, "inlining the calls would copy more than %d ops", MAX_INLINED_OPS);
  return true;
}

static bool inlineCallsIn(Inliner *inliner, MlirOperation root);

// Empties `body`, which is a copy, into the place of `call`.
static void replaceCall(Arena *arena, MlirOperation call, MlirBlock body) {
  for (intptr_t i = 0; i < mlirOperationGetNumOperands(call); i++)
    mlirValueReplaceAllUsesOfWith(mlirBlockGetArgument(body, i), mlirOperationGetOperand(call, i));
  MlirOperation end = mlirBlockGetTerminator(body);
  FOR_EACH_OP (op, body)
    if (!mlirOperationEqual(op, end))
      mlirOperationMoveBefore(op, call);
  MlirValue *results = ARENA_NEW(arena, MlirValue, (size_t)mlirOperationGetNumOperands(end) + 1);
  for (intptr_t i = 0; i < mlirOperationGetNumOperands(end); i++)
    results[i] = mlirOperationGetOperand(end, i);
  opReplace(call, results);
}

static bool inlineCall(Inliner *inliner, MlirOperation call) {
  MlirOperation callee = functionNamed(inliner, opAttribute(call, "callee"));
  if (!checkCall(inliner, call, callee))
    return false;
  MlirOperation copy = mlirOperationClone(callee);
  OpArray ops = opCollect(inliner->arena, copy, NULL);
  inliner->copiedOps += ops.count;
  for (size_t i = 0; i < ops.count; i++)
    mlirOperationSetLocation(ops.items[i],
                             mlirLocationCallSiteGet(mlirOperationGetLocation(ops.items[i]),
                                                     mlirOperationGetLocation(call)));
  inliner->active[inliner->depth++] = callee;
  bool succeeded = inlineCallsIn(inliner, copy);
  inliner->depth--;
  if (succeeded)
    replaceCall(inliner->arena, call, opBlock(copy, 0));
  mlirOperationDestroy(copy);
  return succeeded;
}

static bool inlineCallsIn(Inliner *inliner, MlirOperation root) {
  OpArray calls = opCollect(inliner->arena, root, "func.call");
  for (size_t i = 0; i < calls.count; i++)
    if (!inlineCall(inliner, calls.items[i]))
      return false;
  return true;
}

// A row program may share a helper, which then stays, with those that it calls.
static void keepUsed(const Inliner *inliner, MlirOperation user, Map *unused) {
  OpArray ops = opCollect(inliner->arena, user, "func.call");
  if (opIs(user, "norm.entry") && opHasAttribute(user, "reference"))
    ARRAY_PUSH(inliner->arena, ops, user);
  for (size_t i = 0; i < ops.count; i++) {
    const char *name = opIs(ops.items[i], "func.call") ? "callee" : "reference";
    MlirOperation used = functionNamed(inliner, opAttribute(ops.items[i], name));
    if (!used.ptr || !mapGet(unused, used.ptr))
      continue;
    mapSet(inliner->arena, unused, used.ptr, NULL);
    keepUsed(inliner, used, unused);
  }
}

static bool run(Pass *pass) {
  Inliner inliner = {.arena = pass->arena};
  MlirBlock module = opBlock(pass->module, 0);
  Map unused = {0};
  FOR_EACH_OP (op, module) {
    if (opIs(op, "func.func"))
      mapSet(pass->arena, &inliner.functions, opString(op, "sym_name"), op.ptr);
    if (shimIsHelper(op))
      mapSet(pass->arena, &unused, op.ptr, op.ptr);
  }
  if (!unused.count)
    return true;
  FOR_EACH_OP (op, module)
    if (opIs(op, "norm.kernel") && !inlineCallsIn(&inliner, op))
      return false;
  FOR_EACH_OP (op, module)
    if (!mapGet(&unused, op.ptr))
      keepUsed(&inliner, op, &unused);
  FOR_EACH_OP (op, module)
    if (mapGet(&unused, op.ptr))
      mlirOperationDestroy(op);
  return true;
}

const PassInfo inlineHelpersPass = {"norm-inline-helpers",
                                    "Replace each call in a kernel by its function's body", run};
