#include "lib/frontend/linalg/accumulation.h"

#include "lib/frontend/linalg/formula.h"
#include "lib/ir/arith_ops.h"

static const struct {
  const char *name;
  Combiner combiner;
} combiners[] = {
    {"arith.addf", {.kind = REDUCE_SUM}},
    {"arith.addi", {.kind = REDUCE_SUM}},
    {"arith.subf", {.kind = REDUCE_SUM}},
    {"arith.subi", {.kind = REDUCE_SUM}},
    {"math.fma", {.kind = REDUCE_SUM}},
    {"arith.mulf", {.kind = REDUCE_PRODUCT}},
    {"arith.muli", {.kind = REDUCE_PRODUCT}},
    {"arith.maximumf", {.kind = REDUCE_MAX}},
    {"arith.minimumf", {.kind = REDUCE_MIN}},
    {"arith.maxnumf", {REDUCE_MAX, .nan = NAN_SKIPPED}},
    {"arith.minnumf", {REDUCE_MIN, .nan = NAN_SKIPPED}},
    {"arith.maxsi", {.kind = REDUCE_MAX}},
    {"arith.minsi", {.kind = REDUCE_MIN}},
    {"arith.maxui", {REDUCE_MAX, .isUnsigned = true}},
    {"arith.minui", {REDUCE_MIN, .isUnsigned = true}},
    {"arith.ori", {.kind = REDUCE_OR}},
    {"arith.andi", {.kind = REDUCE_AND}},
};

static MlirValue operandOf(MlirOperation op, intptr_t position) {
  return mlirOperationGetOperand(op, position);
}

static bool isCarried(const Map *carried, MlirValue value) {
  return value.ptr && mapGet(carried, value.ptr);
}

// Selections. One that only compares an element with the accumulator sees two that differ in one
// of four ways, so what it picks in each says which reduction it is.

enum { MAX_SELECTION_DEPTH = 8 };

typedef enum Meeting { ELEMENT_LESS, ELEMENT_GREATER, ELEMENT_NAN, TOTAL_NAN } Meeting;
typedef enum Pick { PICK_UNKNOWN, PICK_ELEMENT, PICK_TOTAL, PICK_FALSE, PICK_TRUE } Pick;

typedef struct Selection {
  MlirValue element, total;
  bool isUnsigned;
} Selection;

static bool isComparison(MlirOperation op) {
  return opIs(op, "arith.cmpf") || opIs(op, "arith.cmpi");
}

static bool isLogic(MlirOperation op) {
  return (opIs(op, "arith.andi") || opIs(op, "arith.ori") || opIs(op, "arith.xori")) &&
         typeBits(mlirValueGetType(opResult(op))) == 1;
}

static int relationsOf(MlirOperation compare) {
  return comparisonRelations(opIs(compare, "arith.cmpi"), (int)opInteger(compare, "predicate", 0));
}

static bool tellsOrder(MlirOperation compare) {
  return !(relationsOf(compare) & IF_LESS) != !(relationsOf(compare) & IF_GREATER);
}

static bool comparesUnsigned(MlirOperation compare) {
  return opIs(compare, "arith.cmpi") && opInteger(compare, "predicate", 0) >= INT_ULT;
}

// Finds the first comparison that orders an element and an accumulator.
static bool findSelection(const Map *carried, MlirValue value, int depth, Selection *out_found) {
  MlirOperation op = valueDefinition(value);
  if (!isCarried(carried, value) || depth > MAX_SELECTION_DEPTH)
    return false;
  if (isComparison(op)) {
    bool totalFirst = isCarried(carried, operandOf(op, 0));
    *out_found =
        (Selection){operandOf(op, totalFirst), operandOf(op, !totalFirst), comparesUnsigned(op)};
    return tellsOrder(op) && !isCarried(carried, out_found->element);
  }
  if (!opIs(op, "arith.select") && !isLogic(op))
    return false;
  for (intptr_t i = 0; i < mlirOperationGetNumOperands(op); i++)
    if (findSelection(carried, operandOf(op, i), depth + 1, out_found))
      return true;
  return false;
}

static Pick truth(bool holds) {
  return holds ? PICK_TRUE : PICK_FALSE;
}

static Pick relate(int relations, Meeting meeting, Pick left, Pick right) {
  if (left > PICK_TOTAL || right > PICK_TOTAL)
    return PICK_UNKNOWN;
  Pick nan = meeting == ELEMENT_NAN ? PICK_ELEMENT : PICK_TOTAL;
  if (meeting >= ELEMENT_NAN && (left == nan || right == nan))
    return truth(relations & IF_UNORDERED);
  if (left == right)
    return truth(relations & IF_EQUAL);
  bool isLess = (meeting == ELEMENT_LESS) == (left == PICK_ELEMENT);
  return truth(relations & (isLess ? IF_LESS : IF_GREATER));
}

static Pick pickFrom(const Selection *s, Meeting meeting, MlirOperation op, const Pick *in) {
  if (opIs(op, "arith.select"))
    return in[0] < PICK_FALSE ? PICK_UNKNOWN : in[in[0] == PICK_TRUE ? 1 : 2];
  if (opIs(op, "math.isnan"))
    return relate(IF_UNORDERED, meeting, in[0], in[0]);
  if (isComparison(op))
    return tellsOrder(op) && comparesUnsigned(op) != s->isUnsigned
               ? PICK_UNKNOWN
               : relate(relationsOf(op), meeting, in[0], in[1]);
  if (in[0] < PICK_FALSE || in[1] < PICK_FALSE)
    return PICK_UNKNOWN;
  if (opIs(op, "arith.xori"))
    return truth(in[0] != in[1]);
  return in[0] == truth(opIs(op, "arith.ori")) ? in[0] : in[1];
}

static Pick pickOf(const Selection *s, Meeting meeting, MlirValue value, int depth) {
  if (mlirValueEqual(value, s->element) || mlirValueEqual(value, s->total))
    return mlirValueEqual(value, s->element) ? PICK_ELEMENT : PICK_TOTAL;
  int64_t constant = 0;
  if (typeBits(mlirValueGetType(value)) == 1 && matchInt(value, &constant))
    return truth(constant);
  MlirOperation op = valueDefinition(value);
  if (depth > MAX_SELECTION_DEPTH ||
      !(opIs(op, "arith.select") || opIs(op, "math.isnan") || isComparison(op) || isLogic(op)))
    return PICK_UNKNOWN;
  Pick in[3] = {0};
  for (intptr_t i = 0; i < mlirOperationGetNumOperands(op); i++)
    if (!(in[i] = pickOf(s, meeting, operandOf(op, i), depth + 1)))
      return PICK_UNKNOWN;
  return pickFrom(s, meeting, op, in);
}

static AccumulationVerdict readExtreme(const Map *carried, AccumulationStep *step,
                                       Combiner *combiner) {
  Selection s;
  if (!findSelection(carried, step->after, 0, &s))
    return ACCUMULATION_OTHER;
  bool takesElement[TOTAL_NAN + 1] = {0};
  Meeting last = mlirTypeIsAFloat(mlirValueGetType(s.total)) ? TOTAL_NAN : ELEMENT_GREATER;
  for (Meeting meeting = 0; meeting <= last; meeting++) {
    Pick pick = pickOf(&s, meeting, step->after, 0);
    if (pick != PICK_ELEMENT && pick != PICK_TOTAL)
      return ACCUMULATION_OTHER;
    takesElement[meeting] = pick == PICK_ELEMENT;
  }
  if (takesElement[ELEMENT_LESS] == takesElement[ELEMENT_GREATER])
    return ACCUMULATION_OTHER;
  if (takesElement[ELEMENT_NAN] && takesElement[TOTAL_NAN])
    return ACCUMULATION_FORGETS_NAN;
  *combiner = (Combiner){takesElement[ELEMENT_GREATER] ? REDUCE_MAX : REDUCE_MIN,
                         .isUnsigned = s.isUnsigned};
  if (last == TOTAL_NAN && !takesElement[ELEMENT_NAN])
    combiner->nan = takesElement[TOTAL_NAN] ? NAN_SKIPPED : NAN_SKIPPED_IN_DATA;
  step->before = s.total;
  step->value = s.element;
  return ACCUMULATION_PLAIN;
}

static AccumulationVerdict readSelect(const Map *carried, AccumulationStep *step,
                                      Combiner *combiner) {
  MlirOperation op = valueDefinition(step->after);
  AccumulationVerdict verdict = readExtreme(carried, step, combiner);
  if (!verdict || isCarried(carried, operandOf(op, 0)) || !isCarried(carried, operandOf(op, 1)) ||
      !isCarried(carried, operandOf(op, 2)))
    return verdict;
  step->condition = operandOf(op, 0);
  step->before = operandOf(op, 1);
  step->otherwise = operandOf(op, 2);
  return ACCUMULATION_PLAIN;
}

// Steps

static AccumulationVerdict readStep(const Map *carried, AccumulationStep *step,
                                    Combiner *combiner) {
  MlirOperation op = valueDefinition(step->after);
  if (opIs(op, "arith.select"))
    return readSelect(carried, step, combiner);
  size_t row = 0;
  while (row < COUNT_OF(combiners) && !opIs(op, combiners[row].name))
    row++;
  if (row == COUNT_OF(combiners))
    return ACCUMULATION_OTHER;
  *combiner = combiners[row].combiner;
  bool fuses = opIs(op, "math.fma");
  step->negated = opIs(op, "arith.subf") || opIs(op, "arith.subi");
  bool totalFirst = !fuses && (step->negated || isCarried(carried, operandOf(op, 0)));
  step->before = operandOf(op, fuses ? 2 : !totalFirst);
  step->value = operandOf(op, totalFirst);
  step->factor = fuses ? operandOf(op, 1) : noValue;
  return isCarried(carried, step->value) || isCarried(carried, step->factor) ? ACCUMULATION_OTHER
                                                                             : ACCUMULATION_PLAIN;
}

static bool isSameCombiner(Combiner a, Combiner b) {
  return a.kind == b.kind && a.nan == b.nan && a.isUnsigned == b.isUnsigned;
}

// Adds `value` to those that a step must give. False if none can.
static bool want(Arena *arena, Map *wanted, const Map *carried, MlirValue accumulator,
                 MlirValue value) {
  if (!value.ptr || mlirValueEqual(value, accumulator))
    return true;
  mapSet(arena, wanted, value.ptr, value.ptr);
  MlirOperation op = valueDefinition(value);
  return isCarried(carried, value) && op.ptr && mlirOperationGetNumResults(op) == 1;
}

AccumulationVerdict accumulationRead(Arena *arena, MlirValue accumulator, MlirValue yielded,
                                     const Map *carried, Accumulation *out_accumulation) {
  OpArray ops = {0};
  FOR_EACH_OP (op, mlirBlockArgumentGetOwner(accumulator))
    if (mlirOperationGetNumResults(op))
      ARRAY_PUSH(arena, ops, op);
  Map wanted = {0};
  bool combines = false;
  if (!want(arena, &wanted, carried, accumulator, yielded))
    return ACCUMULATION_OTHER;
  for (size_t i = ops.count; i-- > 0;) {
    AccumulationStep step = {.after = opResult(ops.items[i])};
    Combiner combiner = out_accumulation->combiner;
    if (!mapGet(&wanted, step.after.ptr))
      continue;
    AccumulationVerdict verdict = readStep(carried, &step, &combiner);
    if (verdict)
      return verdict;
    if ((combines && !isSameCombiner(combiner, out_accumulation->combiner)) ||
        !want(arena, &wanted, carried, accumulator, step.before) ||
        !want(arena, &wanted, carried, accumulator, step.otherwise))
      return ACCUMULATION_OTHER;
    combines |= step.value.ptr != NULL;
    out_accumulation->combiner = combiner;
    ARRAY_PUSH(arena, out_accumulation->steps, step);
  }
  return combines ? ACCUMULATION_PLAIN : ACCUMULATION_OTHER;
}
