#include "lib/frontend/linalg/loops.h"

#include "dialect/host_shims.h"
#include "lib/frontend/linalg/formula.h"
#include "lib/ir/arith_ops.h"
#include "lib/support/map.h"

// Nested loops multiply. This counts the ops in linalg bodies too.
enum { MAX_UNROLLED_OPS = 100000 };

static const char advice[] = "Write a scan as norm.scan, a scatter as norm.scatter or "
                             "tensor.scatter, and a reduction as linalg.reduce; or leave the loop "
                             "to the host with --norm-outline";

typedef struct Unroller {
  Arena *arena;
  Builder *b;
  size_t copiedOps;
  bool hasUnrolled;
} Unroller;

typedef ARRAY(MlirValue) Values;

static bool findBounds(Arena *arena, MlirOperation loop, int64_t *out_bounds) {
  for (intptr_t i = 0; i < 3; i++) {
    Number bound = {0};
    if (!formulaFindConstant(arena, mlirOperationGetOperand(loop, i), &bound))
      return false;
    out_bounds[i] = bound.integer;
  }
  return out_bounds[2] > 0 &&
         !(opHasAttribute(loop, "unsignedCmp") && (out_bounds[0] < 0 || out_bounds[1] < 0));
}

int64_t loopCount(Arena *arena, MlirOperation loop) {
  int64_t bounds[3];
  if (!findBounds(arena, loop, bounds))
    return -1;
  if (bounds[1] <= bounds[0])
    return 0;
  uint64_t later = ((uint64_t)bounds[1] - (uint64_t)bounds[0] - 1) / (uint64_t)bounds[2];
  return later < INT64_MAX ? (int64_t)later + 1 : INT64_MAX;
}

static MlirValue copyOf(const Map *copies, MlirValue value) {
  MlirValue copy = {mapGet(copies, value.ptr)};
  return copy.ptr ? copy : value;
}

// Copies a region's ops ahead of the loop, and returns what its terminator would pass on.
static Values copyRegion(Unroller *u, MlirOperation loop, intptr_t region, Values arguments) {
  MlirBlock block = opBlock(loop, region);
  MlirOperation end = mlirBlockGetTerminator(block);
  Map copies = {0};
  for (size_t i = 0; i < arguments.count; i++)
    mapSet(u->arena, &copies, mlirBlockGetArgument(block, (intptr_t)i).ptr, arguments.items[i].ptr);
  for (MlirOperation op = mlirBlockGetFirstOperation(block); op.ptr != end.ptr; op = opNext(op)) {
    MlirOperation copy = mlirOperationClone(op);
    mlirBlockInsertOwnedOperationBefore(mlirOperationGetBlock(loop), loop, copy);
    OpArray users = opCollect(u->arena, copy, NULL);
    ARRAY_PUSH(u->arena, users, copy);
    for (size_t k = 0; k < users.count; k++)
      for (intptr_t i = 0; i < mlirOperationGetNumOperands(users.items[k]); i++)
        mlirOperationSetOperand(users.items[k], i,
                                copyOf(&copies, mlirOperationGetOperand(users.items[k], i)));
    for (intptr_t i = 0; i < mlirOperationGetNumResults(op); i++)
      mapSet(u->arena, &copies, mlirOperationGetResult(op, i).ptr,
             mlirOperationGetResult(copy, i).ptr);
    u->copiedOps += users.count;
  }
  if (u->copiedOps > MAX_UNROLLED_OPS)
    builderFail(u->b, "not a row program: unrolling the loops gives more than %d ops. %s",
                MAX_UNROLLED_OPS, advice);
  Values passed = {0};
  for (intptr_t i = 0; i < mlirOperationGetNumOperands(end); i++)
    ARRAY_PUSH(u->arena, passed, copyOf(&copies, mlirOperationGetOperand(end, i)));
  return passed;
}

static Values operandsFrom(Unroller *u, MlirOperation loop, intptr_t first) {
  Values values = {0};
  for (intptr_t i = first; i < mlirOperationGetNumOperands(loop); i++)
    ARRAY_PUSH(u->arena, values, mlirOperationGetOperand(loop, i));
  return values;
}

static bool failUnknownCount(Unroller *u, MlirOperation loop) {
  return builderFail(
      u->b,
      "not a row program: this %s cannot be unrolled, because its count is not a constant. %s",
      opName(loop), advice);
}

static bool failTooLong(Unroller *u, MlirOperation loop) {
  return builderFail(
      u->b,
      "not a row program: this %s runs more than %d times, which is the most that is unrolled. %s",
      opName(loop), MAX_UNROLLED_ITERATIONS, advice);
}

static bool unrollFor(Unroller *u, MlirOperation loop, Values *out_results) {
  int64_t bounds[3];
  int64_t count = loopCount(u->arena, loop);
  if (!findBounds(u->arena, loop, bounds))
    return failUnknownCount(u, loop);
  if (count > MAX_UNROLLED_ITERATIONS)
    return failTooLong(u, loop);
  MlirType type = mlirValueGetType(mlirOperationGetOperand(loop, 0));
  Values carried = operandsFrom(u, loop, 3);
  for (int64_t i = 0; i < count && !u->b->failed; i++) {
    Values arguments = {0};
    bounds[0] += i ? bounds[2] : 0;
    ARRAY_PUSH(u->arena, arguments, buildInt(u->b, type, bounds[0]));
    for (size_t k = 0; k < carried.count; k++)
      ARRAY_PUSH(u->arena, arguments, carried.items[k]);
    carried = copyRegion(u, loop, 0, arguments);
  }
  *out_results = carried;
  return !u->b->failed;
}

// The count is constant if each test of the condition is, as with a counter.
static bool unrollWhile(Unroller *u, MlirOperation loop, Values *out_results) {
  Values carried = operandsFrom(u, loop, 0);
  for (int done = 0; !u->b->failed; done++) {
    Values tested = copyRegion(u, loop, 0, carried);
    Number goesOn = {0};
    if (!formulaFindConstant(u->arena, tested.items[0], &goesOn))
      return failUnknownCount(u, loop);
    *out_results = (Values){tested.items + 1, tested.count - 1};
    if (!goesOn.integer)
      break;
    if (done == MAX_UNROLLED_ITERATIONS)
      return failTooLong(u, loop);
    carried = copyRegion(u, loop, 1, *out_results);
  }
  return !u->b->failed;
}

static bool unrollWithin(Unroller *u, MlirOperation parent);

// Outer loops go first, since an inner count may follow from their indices.
static bool unrollBlock(Unroller *u, MlirBlock block) {
  MlirOperation passed = noOp;
  for (MlirOperation op;
       (op = passed.ptr ? opNext(passed) : mlirBlockGetFirstOperation(block)).ptr;) {
    if (!opIs(op, "scf.for") && !opIs(op, "scf.while")) {
      if (!unrollWithin(u, passed = op))
        return false;
      continue;
    }
    Values results = {0};
    u->hasUnrolled = true;
    builderSetBefore(u->b, op);
    if (shimOpIsDead(op))
      mlirOperationDestroy(op);
    else if ((opIs(op, "scf.for") ? unrollFor : unrollWhile)(u, op, &results))
      opReplace(op, results.items);
    else
      return false;
  }
  return true;
}

static bool unrollWithin(Unroller *u, MlirOperation parent) {
  for (intptr_t i = 0; i < mlirOperationGetNumRegions(parent); i++)
    if (opBlock(parent, i).ptr && !unrollBlock(u, opBlock(parent, i)))
      return false;
  return true;
}

bool loopsUnroll(Arena *arena, Builder *b, MlirOperation function) {
  Unroller u = {.arena = arena, .b = b};
  unrollWithin(&u, function);
  return u.hasUnrolled;
}
