#include "lib/frontend/linalg/fold.h"

#include "lib/frontend/linalg/probes.h"
#include "lib/ir/arith_ops.h"

#include <math.h>
#include <string.h>

// Bounds on the search for the place where the prelude ends.
enum { MAX_CANDIDATES = 24, MAX_CUTS = 4000 };
enum { MAX_INPUTS = 2 * MAX_MEMBERS + 1, MASK_TRIALS = 512 };

typedef struct Search {
  Arena *arena;
  Fold *fold;
  MlirValue yielded[MAX_MEMBERS];
  ARRAY(MlirValue) candidates; // Values of the prelude, the latest first.
  ARRAY(MlirValue) conditions;
  int cuts;
  bool hasStep; // Some cut has left one that needs nothing else.
} Search;

// The state

static void addSources(Arena *arena, MlirBlock body, Map *set) {
  OpArray ops = opCollect(arena, mlirBlockGetParentOperation(body), NULL);
  for (size_t i = ops.count; i-- > 0;) {
    bool isSource = false;
    for (intptr_t k = 0; k < mlirOperationGetNumResults(ops.items[i]); k++)
      isSource |= mapGet(set, mlirOperationGetResult(ops.items[i], k).ptr) != NULL;
    for (intptr_t k = 0; isSource && k < mlirOperationGetNumOperands(ops.items[i]); k++)
      mapSet(arena, set, mlirOperationGetOperand(ops.items[i], k).ptr, set);
  }
}

// Fills `sources` with all that the state is computed from. False if it has too many members.
static bool findMembers(Search *s, MlirOperation op, intptr_t result, Map *sources) {
  MlirBlock body = opBlock(op, 0);
  MlirOperation yield = mlirBlockGetTerminator(body);
  intptr_t first = mlirOperationGetNumOperands(op) - mlirOperationGetNumResults(op);
  Fold *fold = s->fold;
  mapSet(s->arena, sources, mlirBlockGetArgument(body, first + result).ptr, sources);
  for (size_t known = 0; known != sources->count;) {
    known = sources->count;
    fold->count = 0;
    for (intptr_t i = 0; i < mlirOperationGetNumResults(op); i++) {
      MlirValue accumulator = mlirBlockGetArgument(body, first + i);
      if (!mapGet(sources, accumulator.ptr))
        continue;
      if (fold->count == MAX_MEMBERS)
        return false;
      fold->results[fold->count] = i;
      fold->accumulators[fold->count] = accumulator;
      fold->starts[fold->count] = mlirOperationGetOperand(op, first + i);
      s->yielded[fold->count++] = mlirOperationGetOperand(yield, i);
      mapSet(s->arena, sources, mlirOperationGetOperand(yield, i).ptr, sources);
    }
    addSources(s->arena, body, sources);
  }
  return true;
}

// The mask

// The conditions of the prelude that the step reads.
static void findConditions(Search *s, MlirBlock body, const Map *sources, const Map *carried) {
  Map seen = {0};
  FOR_EACH_OP (op, body) {
    if (mlirOperationGetNumResults(op) != 1 || !mapGet(carried, opResult(op).ptr) ||
        !mapGet(sources, opResult(op).ptr))
      continue;
    for (intptr_t i = 0; i < mlirOperationGetNumOperands(op); i++) {
      MlirValue value = mlirOperationGetOperand(op, i);
      if (typeBits(mlirValueGetType(value)) != 1 || valueIsTensor(value) ||
          mapGet(carried, value.ptr) || mapGet(&seen, value.ptr))
        continue;
      mapSet(s->arena, &seen, value.ptr, value.ptr);
      ARRAY_PUSH(s->arena, s->conditions, value);
    }
  }
}

// Whether the state stays as it is wherever the mask does not pass.
static bool isMask(const Fold *fold) {
  static const double specials[] = {-INFINITY, INFINITY, NAN};
  Probes probes = {.formula = fold->step};
  for (int trial = 0; trial < MASK_TRIALS; trial++) {
    probesBeginTrial(&probes);
    Number inputs[MAX_INPUTS] = {0}, next[MAX_MEMBERS] = {0};
    for (size_t i = 0; i < 2 * fold->count; i++) {
      MlirType type = fold->step->steps.items[i < fold->count ? i : i - fold->count].type;
      inputs[i] = probesDraw(&probes, type);
      if (mlirTypeIsAFloat(type) && !probesChoose(&probes, 4))
        inputs[i].real = specials[probesChoose(&probes, COUNT_OF(specials))];
    }
    inputs[2 * fold->count].integer = fold->maskPasses ? 0 : -1;
    if (!formulaEvaluate(fold->step, inputs, next))
      return false;
    for (size_t i = 0; i < fold->count; i++)
      if (!numberEqual(next[i], inputs[i]))
        return false;
  }
  return true;
}

// The elements

static void findCandidates(Search *s, MlirBlock body, const Map *sources, const Map *carried,
                           const Map *varying) {
  ARRAY(MlirValue) values = {0};
  for (intptr_t i = mlirBlockGetNumArguments(body); i-- > 0;)
    ARRAY_PUSH(s->arena, values, mlirBlockGetArgument(body, i));
  FOR_EACH_OP (op, body)
    for (intptr_t k = 0; k < mlirOperationGetNumResults(op); k++)
      ARRAY_PUSH(s->arena, values, mlirOperationGetResult(op, k));
  for (size_t i = values.count; i-- > 0 && s->candidates.count < MAX_CANDIDATES;) {
    const void *key = values.items[i].ptr;
    if (mapGet(sources, key) && mapGet(varying, key) && !mapGet(carried, key))
      ARRAY_PUSH(s->arena, s->candidates, values.items[i]);
  }
}

static bool findForm(Search *s) {
  static const FoldForm *const forms[] = {&extremeForm, &momentsForm, &exponentialsForm,
                                          &combinerForm};
  s->hasStep = true;
  for (size_t i = 0; i < COUNT_OF(forms); i++) {
    s->fold->form = forms[i];
    if ((s->fold->details = forms[i]->read(s->arena, s->fold)))
      return true;
  }
  return false;
}

// Whether the state, the elements and this mask, which may be null, are all that the step needs.
static bool cutStep(Search *s, MlirValue mask) {
  Fold *fold = s->fold;
  MlirValue inputs[MAX_INPUTS];
  memcpy(inputs, fold->accumulators, fold->count * sizeof *inputs);
  memcpy(inputs + fold->count, fold->elements, fold->count * sizeof *inputs);
  inputs[2 * fold->count] = fold->mask = mask;
  s->cuts++;
  fold->step = formulaCreate(s->arena, (ValueList){inputs, 2 * fold->count + 1},
                             (ValueList){s->yielded, fold->count});
  return fold->step;
}

static bool tryCut(Search *s) {
  if (cutStep(s, noValue) && findForm(s))
    return true;
  for (size_t i = 0; i < s->conditions.count; i++) {
    if (!cutStep(s, s->conditions.items[i]))
      continue;
    for (int passes = 0; passes < 2; passes++) {
      s->fold->maskPasses = passes;
      if (isMask(s->fold) && findForm(s))
        return true;
    }
  }
  return false;
}

static bool canTake(const Fold *fold, size_t member, MlirValue candidate) {
  for (size_t i = 0; i < member; i++)
    if (mlirValueEqual(fold->elements[i], candidate))
      return false;
  return mlirTypeEqual(mlirValueGetType(candidate), foldMemberType(fold, member));
}

// Inputs are tried in their order, so the first cut of a variadic reduction pairs each with its own
// accumulator.
static bool searchFrom(Search *s, size_t member) {
  if (member == s->fold->count)
    return tryCut(s);
  for (size_t i = 0; i <= s->candidates.count && s->cuts < MAX_CUTS; i++) {
    MlirValue candidate = i < s->candidates.count ? s->candidates.items[i] : noValue;
    s->fold->elements[member] = candidate;
    if ((!candidate.ptr || canTake(s->fold, member, candidate)) && searchFrom(s, member + 1))
      return true;
  }
  return false;
}

const char *foldRead(Arena *arena, MlirOperation op, intptr_t result, const Map *carried,
                     const Map *varying, Fold *out_fold) {
  *out_fold = (Fold){0};
  Search s = {.arena = arena, .fold = out_fold};
  Map sources = {0};
  if (!findMembers(&s, op, result, &sources))
    return arenaFormat(arena, "depends on more than %d accumulators", MAX_MEMBERS);
  findConditions(&s, opBlock(op, 0), &sources, carried);
  findCandidates(&s, opBlock(op, 0), &sources, carried, varying);
  if (searchFrom(&s, 0))
    return NULL;
  return arenaFormat(
      arena, "may depend on the order of its elements, which a kernel changes: %s",
      s.hasStep ? "its body is not an associative and commutative way to combine two states"
                : "its body updates the state from more than constants and one element for each "
                  "accumulator");
}

// For the forms

MlirType foldMemberType(const Fold *fold, size_t member) {
  return mlirValueGetType(fold->accumulators[member]);
}

bool foldHasEveryElement(const Fold *fold) {
  for (size_t i = 0; i < fold->count; i++)
    if (!fold->elements[i].ptr)
      return false;
  return true;
}

bool foldEvaluate(const Fold *fold, const Number *state, const Number *elements, Number *out) {
  Number inputs[MAX_INPUTS];
  memcpy(inputs, state, fold->count * sizeof *inputs);
  memcpy(inputs + fold->count, elements, fold->count * sizeof *inputs);
  inputs[2 * fold->count] = (Number){.integer = fold->maskPasses ? -1 : 0};
  return formulaEvaluate(fold->step, inputs, out);
}

void foldBuildStep(Arena *arena, Builder *b, const Fold *fold, const MlirValue *state,
                   const MlirValue *elements, MlirValue *out) {
  MlirValue inputs[MAX_INPUTS] = {0};
  memcpy(inputs, state, fold->count * sizeof *inputs);
  memcpy(inputs + fold->count, elements, fold->count * sizeof *inputs);
  if (fold->mask.ptr) {
    MlirValue passes = buildInt(b, b->i1, fold->maskPasses);
    inputs[2 * fold->count] =
        valueIsTensor(state[0]) ? buildBroadcastLike(b, passes, 0, state[0]) : passes;
  }
  formulaBuild(arena, b, fold->step, inputs, out);
}

MlirValue foldSpread(Builder *b, const FoldOperands *operands, MlirValue perRow) {
  DimMask kept = dimsBelow(tensorShapeOf(operands->domain).rank) & ~operands->reduced;
  return buildBroadcastLike(b, perRow, kept, operands->domain);
}

MlirValue buildBoth(Builder *b, MlirValue a, MlirValue c) {
  return !a.ptr ? c : !c.ptr ? a : buildBinary(b, "arith.andi", a, c);
}

MlirValue buildKept(Builder *b, MlirValue keep, MlirValue x, Number otherwise) {
  return keep.ptr ? buildSelect(b, keep, x, buildNumberLike(b, otherwise, x)) : x;
}

MlirValue buildWidened(Builder *b, MlirValue x) {
  MlirType element = valueElementType(x);
  return mlirTypeIsAFloat(element) && typeBits(element) < 32 ? buildFloatCast(b, x, b->f32) : x;
}
