// A step that combines two states becomes the region of a norm.reduce:
//
//   state = step(start, reduce combine(elements) { step })
//
// That it may be reordered is tested, by running rows of probes both ways. Where the step has no
// identity, the state gets one more member, which says whether it is set.
#include "lib/frontend/linalg/fold.h"
#include "lib/frontend/linalg/probes.h"
#include "lib/ir/arith_ops.h"

#include <math.h>

enum { TRIALS = 1024, SMALL_TRIALS = 64, ROW_LENGTH = 5, SPECIALS = 3 };

static const double specials[SPECIALS] = {-INFINITY, INFINITY, NAN};

typedef struct State {
  Number members[MAX_MEMBERS];
  bool isSet;
} State;

typedef struct Combination {
  /// An element with this number in this member leaves a state as it is. Two of them together may
  /// not, as when log-add-exp subtracts -inf from -inf, so they are left out.
  bool isNeutral[MAX_MEMBERS][SPECIALS];
  bool needsFlag;
  State identity;
} Combination;

typedef struct Tester {
  const Fold *fold;
  Combination found;
  Probes probes;
  bool isConstant[MAX_MEMBERS]; // Of each element, which then is `constants`.
  State constants;
  State start;      // Set if it is a constant.
  bool isUndefined; // Some step of this trial was.
} Tester;

static State drawElement(Tester *t) {
  State element = t->constants;
  for (size_t i = 0; i < t->fold->count; i++)
    if (!t->isConstant[i])
      element.members[i] = probesDraw(&t->probes, foldMemberType(t->fold, i));
  element.isSet = true;
  return element;
}

static bool mayBeSpecial(const Tester *t, size_t member) {
  return !t->isConstant[member] && mlirTypeIsAFloat(foldMemberType(t->fold, member));
}

static State merge(Tester *t, State a, State b) {
  if (!a.isSet || !b.isSet)
    return a.isSet ? a : b;
  t->isUndefined |= !foldEvaluate(t->fold, a.members, b.members, a.members);
  return a;
}

static bool isSame(const Tester *t, State a, State b) {
  for (size_t i = 0; i < t->fold->count; i++)
    if (!numberEqual(a.members[i], b.members[i]))
      return false;
  return true;
}

// Orders

static State unlessNeutral(const Tester *t, State element) {
  for (size_t i = 0; i < t->fold->count; i++)
    for (size_t k = 0; k < SPECIALS; k++)
      if (t->found.isNeutral[i][k] && numberEqual(element.members[i], (Number){specials[k], 0}))
        element.isSet = false;
  return element;
}

// Merges the elements in a random tree.
static State reorder(Tester *t, const State *row, size_t count) {
  State left[ROW_LENGTH] = {0};
  for (size_t i = 0; i < count; i++)
    left[i] = unlessNeutral(t, row[i]);
  while (count > 1) {
    size_t taken = probesChoose(&t->probes, count--);
    State one = left[taken];
    left[taken] = left[count];
    State *other = &left[probesChoose(&t->probes, count)];
    *other = merge(t, one, *other);
  }
  return left[0];
}

// As in a sum, the order may decide between an infinity and NaN. A NaN that the loop makes by
// itself need not come out, but one from the data must.
static bool isAcceptable(const Tester *t, Number inOrder, Number reordered, bool hasNan) {
  if (isnan(inOrder.real))
    return !hasNan || !isfinite(reordered.real);
  return probesAgree(&t->probes, inOrder, reordered);
}

// The second half of the trials puts one special number in some of the elements.
static bool passesTrial(Tester *t, int trial, int *finiteResults) {
  probesBeginTrial(&t->probes);
  size_t count = 1 + probesChoose(&t->probes, ROW_LENGTH);
  size_t member = probesChoose(&t->probes, t->fold->count);
  double special = specials[probesChoose(&t->probes, SPECIALS)];
  State start = t->start.isSet && probesChoose(&t->probes, 2) ? t->start : drawElement(t);
  State row[ROW_LENGTH] = {0};
  bool hasSpecials = trial >= TRIALS / 2 && mayBeSpecial(t, member);
  if (hasSpecials && !t->start.isSet && !probesChoose(&t->probes, 4))
    start.members[member].real = special;
  State inOrder = start;
  bool hasNan = isnan(start.members[member].real);
  t->isUndefined = false;
  for (size_t i = 0; i < count; i++) {
    row[i] = drawElement(t);
    if (hasSpecials && probesChoose(&t->probes, 2))
      row[i].members[member].real = special;
    hasNan |= isnan(row[i].members[member].real);
    inOrder = merge(t, inOrder, row[i]);
  }
  if (t->isUndefined)
    return true;
  State reordered = merge(t, start, reorder(t, row, count));
  bool isFinite = true;
  for (size_t i = 0; i < t->fold->count; i++) {
    isFinite &= isfinite(inOrder.members[i].real) != 0;
    if (t->isUndefined || !isAcceptable(t, inOrder.members[i], reordered.members[i], hasNan))
      return false;
  }
  *finiteResults += isFinite && count > 1;
  return true;
}

static bool canBeReordered(Tester *t) {
  int finiteResults = 0;
  for (int trial = 0; trial < TRIALS; trial++)
    if (!passesTrial(t, trial, &finiteResults))
      return false;
  return finiteResults >= SMALL_TRIALS;
}

static bool isNeutral(Tester *t, size_t member, double special) {
  for (int trial = 0; trial < SMALL_TRIALS; trial++) {
    probesBeginTrial(&t->probes);
    State state = drawElement(t);
    State element = drawElement(t);
    element.members[member].real = special;
    if (!isSame(t, merge(t, state, element), state))
      return false;
  }
  return true;
}

static bool findNeutrals(Tester *t) {
  for (size_t i = 0; i < t->fold->count; i++)
    for (size_t k = 0; k < SPECIALS && mayBeSpecial(t, i); k++)
      t->found.needsFlag |= t->found.isNeutral[i][k] = isNeutral(t, i, specials[k]);
  return t->found.needsFlag;
}

// The identity

static bool isIdentity(Tester *t, State identity) {
  t->isUndefined = false;
  for (int trial = 0; trial < SMALL_TRIALS; trial++) {
    probesBeginTrial(&t->probes);
    State state = trial ? drawElement(t) : identity;
    size_t member = probesChoose(&t->probes, t->fold->count);
    if (trial >= SMALL_TRIALS / 2 && mayBeSpecial(t, member))
      state.members[member].real = specials[trial % SPECIALS];
    if (!isSame(t, merge(t, identity, state), state) ||
        !isSame(t, merge(t, state, identity), state))
      return false;
  }
  return !t->isUndefined;
}

// Tries the start, and then zeros.
static bool findIdentity(Tester *t) {
  t->found.identity = t->start.isSet && isIdentity(t, t->start) ? t->start : (State){.isSet = true};
  return isIdentity(t, t->found.identity);
}

static const void *readCombiner(Arena *arena, const Fold *fold) {
  if (!foldHasEveryElement(fold))
    return NULL;
  Tester t = {.fold = fold, .probes = {.formula = fold->step}, .start = {.isSet = true}};
  for (size_t i = 0; i < fold->count; i++) {
    t.isConstant[i] = formulaFindConstant(arena, fold->elements[i], &t.constants.members[i]);
    t.start.isSet &= formulaFindConstant(arena, fold->starts[i], &t.start.members[i]);
  }
  if (!canBeReordered(&t) && !(findNeutrals(&t) && canBeReordered(&t)))
    return NULL;
  t.found.needsFlag = t.found.needsFlag || !findIdentity(&t);
  // The step also runs on a state that is not set, where it must not divide by zero.
  for (size_t i = 0; t.found.needsFlag && i < fold->count; i++)
    t.found.identity.members[i] = (Number){1, numberWrap(1, typeBits(foldMemberType(fold, i)))};
  if (fold->count + t.found.needsFlag > MAX_COMBINED_VALUES)
    return NULL;
  Combination *found = ARENA_NEW(arena, Combination, 1);
  *found = t.found;
  return found;
}

// Building

// Which elements count; null if all do.
static MlirValue buildCounted(Builder *b, const Fold *fold, const FoldOperands *operands) {
  const Combination *c = fold->details;
  MlirValue counted = operands->mask;
  for (size_t i = 0; i < fold->count; i++) {
    for (size_t k = 0; k < SPECIALS; k++) {
      if (!c->isNeutral[i][k])
        continue;
      MlirValue x = buildWidened(b, operands->elements[i]);
      MlirValue differs =
          isnan(specials[k])
              ? buildCompareFloat(b, FLOAT_ORD, x, x)
              : buildCompareFloat(b, FLOAT_UNE, x, buildNumberLike(b, (Number){specials[k], 0}, x));
      counted = buildBoth(b, counted, differs);
    }
  }
  return counted;
}

// The step from `left` where `right` is set, and else `left`.
static void buildStepIfSet(Arena *arena, Builder *b, const Fold *fold, const MlirValue *left,
                           const MlirValue *right, MlirValue *out) {
  const Combination *c = fold->details;
  foldBuildStep(arena, b, fold, left, right, out);
  for (size_t i = 0; c->needsFlag && i < fold->count; i++)
    out[i] = buildSelect(b, right[fold->count], out[i], left[i]);
}

static void buildRegion(Arena *arena, Builder *b, const Fold *fold, const CombinerSpec *spec,
                        MlirValue *out_total) {
  const Combination *c = fold->details;
  MlirValue left[MAX_MEMBERS] = {0}, right[MAX_MEMBERS] = {0}, state[MAX_MEMBERS] = {0};
  MlirOperation reduce = beginCombiner(b, spec, left, right);
  buildStepIfSet(arena, b, fold, left, right, state);
  for (size_t i = 0; c->needsFlag && i < fold->count; i++)
    state[i] = buildSelect(b, left[fold->count], state[i], right[i]);
  if (c->needsFlag)
    state[fold->count] = buildBinary(b, "arith.ori", left[fold->count], right[fold->count]);
  endCombiner(b, reduce, state);
  for (size_t i = 0; i < spec->inputs.count; i++)
    out_total[i] = mlirOperationGetResult(reduce, (intptr_t)i);
}

static void buildWithCombiner(Arena *arena, Builder *b, const Fold *fold,
                              const FoldOperands *operands, MlirValue *out_state) {
  const Combination *c = fold->details;
  MlirValue counted = buildCounted(b, fold, operands);
  MlirValue inputs[MAX_MEMBERS] = {0};
  for (size_t i = 0; i < fold->count; i++)
    inputs[i] = buildKept(b, counted, operands->elements[i], c->identity.members[i]);
  if (c->needsFlag)
    inputs[fold->count] =
        counted.ptr ? counted : buildBroadcastLike(b, buildInt(b, b->i1, 1), 0, operands->domain);
  size_t count = fold->count + c->needsFlag;
  MlirType types[MAX_MEMBERS];
  MlirAttribute identity[MAX_MEMBERS];
  for (size_t i = 0; i < count; i++) {
    MlirType element = valueElementType(inputs[i]);
    types[i] = tensorTypeOf(tensorShapeOf(operands->starts[0]), element);
    identity[i] =
        numberAttribute(b, i < fold->count ? c->identity.members[i] : (Number){0}, element);
  }
  int64_t axes[TENSOR_SHAPE_CAPACITY];
  size_t axisCount = (size_t)dimsList(operands->reduced, axes);
  MlirValue total[MAX_MEMBERS] = {0};
  buildRegion(arena, b, fold, &(CombinerSpec){{inputs, count}, types, identity, axes, axisCount},
              total);
  buildStepIfSet(arena, b, fold, operands->starts, total, out_state);
}

const FoldForm combinerForm = {readCombiner, buildWithCombiner};
