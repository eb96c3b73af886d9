#include "lib/gpu/tile/slot.h"

#include "lib/ir/arith_ops.h"
#include "lib/ir/scf_ops.h"

enum { MOST_STEPS = 2000, MOST_CARRIED = 8, LARGEST_EXACT = 1 << 20 };

// `slot.offset` is right modulo the buffer count; if `isExact`, it is the value itself.
typedef struct Form {
  Slot slot;
  bool isExact;
} Form;

typedef struct Evaluation {
  int64_t modulus;
  int stepsLeft;
  // Whether carried values are taken to repeat exactly, or only modulo the buffer count.
  bool carriedAreExact;
  // Carried values that are assumed to repeat, and whether any turned out not to.
  MlirValue assumed[MOST_CARRIED];
  int assumedCount;
  bool refuted;
} Evaluation;

static Form evaluate(Evaluation *e, MlirValue value, const Iteration *iteration);

static int64_t reduced(const Evaluation *e, int64_t n) {
  return (n % e->modulus + e->modulus) % e->modulus;
}

static Form number(const Evaluation *e, int64_t n, bool isExact) {
  isExact &= n >= 0 && n < LARGEST_EXACT;
  return (Form){{.isKnown = true, .offset = isExact ? n : reduced(e, n)}, isExact};
}

static Form opaque(MlirValue value) {
  MlirOperation anchor = valueDefinition(value);
  if (!anchor.ptr)
    anchor = mlirBlockGetFirstOperation(mlirBlockArgumentGetOwner(value));
  return (Form){.slot = {.isKnown = true, .symbol = value, .anchor = anchor}};
}

static Form shifted(const Evaluation *e, Form form, int64_t by, bool isExact) {
  if (!form.slot.symbol.ptr)
    return number(e, form.slot.offset + by, form.isExact && isExact);
  form.slot.offset = reduced(e, form.slot.offset + by);
  return form;
}

static const Iteration *iterationOf(const Evaluation *e, const Iteration *iteration,
                                    MlirOperation loop) {
  while (iteration && iteration->loop.ptr != loop.ptr)
    iteration = iteration->outer;
  return iteration && iteration->period % e->modulus == 0 ? iteration : NULL;
}

// Loops

static bool sameForm(const Evaluation *e, Form a, Form b) {
  if (e->carriedAreExact)
    return a.isExact && b.isExact && a.slot.offset == b.slot.offset;
  a.slot.offset = reduced(e, a.slot.offset);
  b.slot.offset = reduced(e, b.slot.offset);
  return slotsAreIdentical(a.slot, b.slot);
}

// By induction: if the carried values start a period with their initial values, and end it so.
static Form evaluateCarried(Evaluation *e, MlirValue argument, const Iteration *iteration) {
  MlirOperation loop = iteration->loop;
  bool isFor = opIs(loop, "scf.for");
  intptr_t position = mlirBlockArgumentGetArgNumber(argument) - isFor;
  MlirValue next = mlirOperationGetOperand(mlirBlockGetTerminator(opBlock(loop, !isFor)), position);
  Form initial =
      evaluate(e, mlirOperationGetOperand(loop, position + (isFor ? 3 : 0)), iteration->outer);
  initial.isExact &= e->carriedAreExact;
  Iteration previous = *iteration;
  bool isAssumed = false;
  for (int i = 0; i < e->assumedCount; i++)
    isAssumed |= e->assumed[i].ptr == argument.ptr;
  if (!isAssumed && e->assumedCount < MOST_CARRIED) {
    e->assumed[e->assumedCount++] = argument;
    previous.number = iteration->period - 1;
    isAssumed = sameForm(e, evaluate(e, next, &previous), initial);
  }
  e->refuted |= !isAssumed;
  if (iteration->number == 0)
    return initial;
  previous.number = iteration->number - 1;
  Form form = evaluate(e, next, &previous);
  e->refuted |= !slotAfterIteration(form.slot, loop).isKnown;
  return form;
}

static Form evaluateArgument(Evaluation *e, MlirValue value, const Iteration *iteration) {
  MlirBlock block = mlirBlockArgumentGetOwner(value);
  MlirOperation loop = mlirBlockGetParentOperation(block);
  intptr_t position = mlirBlockArgumentGetArgNumber(value);
  const Iteration *current = iterationOf(e, iteration, loop);
  if (!current)
    return opaque(value);
  if (opIs(loop, "scf.while") && block.ptr == opBlock(loop, 1).ptr)
    return evaluate(e,
                    mlirOperationGetOperand(mlirBlockGetTerminator(opBlock(loop, 0)), position + 1),
                    current);
  if (opIs(loop, "scf.while") || position > 0)
    return evaluateCarried(e, value, current);
  Form step = evaluate(e, mlirOperationGetOperand(loop, 2), current->outer);
  if (step.slot.symbol.ptr)
    return opaque(value);
  Form start = evaluate(e, mlirOperationGetOperand(loop, 0), current->outer);
  return shifted(e, start, step.slot.offset * current->number, false);
}

static bool areEqual(MlirValue a, MlirValue b) {
  int64_t x = 0, y = 0;
  return a.ptr == b.ptr || (matchInt(a, &x) && matchInt(b, &y) && x == y);
}

// index / step and (index - start) / step, which count iterations.
static Form evaluateQuotient(Evaluation *e, MlirOperation op, const Iteration *iteration) {
  MlirValue index = mlirOperationGetOperand(op, 0), subtracted = noValue;
  if (opIs(valueDefinition(index), "arith.subi")) {
    subtracted = mlirOperationGetOperand(valueDefinition(index), 1);
    index = mlirOperationGetOperand(valueDefinition(index), 0);
  }
  MlirOperation loop = valueDefinition(index).ptr
                           ? noOp
                           : mlirBlockGetParentOperation(mlirBlockArgumentGetOwner(index));
  const Iteration *current = opIs(loop, "scf.for") ? iterationOf(e, iteration, loop) : NULL;
  if (!current || forIndex(loop).ptr != index.ptr ||
      !areEqual(mlirOperationGetOperand(op, 1), mlirOperationGetOperand(loop, 2)))
    return opaque(opResult(op));
  MlirValue start = mlirOperationGetOperand(loop, 0);
  int64_t first = -1;
  if (subtracted.ptr ? areEqual(subtracted, start) : matchInt(start, &first) && first == 0)
    return number(e, current->number, false);
  if (subtracted.ptr)
    return opaque(opResult(op));
  return (Form){.slot = {true, index, loop, reduced(e, current->number)}};
}

// Arithmetic

static bool compare(IntPredicate predicate, int64_t x, int64_t y) {
  bool ifLess = predicate == INT_SLT || predicate == INT_ULT;
  bool ifAtMost = predicate == INT_SLE || predicate == INT_ULE;
  if (predicate == INT_EQ || predicate == INT_NE)
    return (x == y) == (predicate == INT_EQ);
  if (x == y)
    return ifAtMost || predicate == INT_SGE || predicate == INT_UGE;
  return (x < y) == (ifLess || ifAtMost);
}

static Form evaluateRemainder(const Evaluation *e, Form x, int64_t divisor, Form unknown) {
  if (divisor > 0 && x.isExact)
    return number(e, x.slot.offset % divisor, true);
  if (divisor <= 0 || divisor % e->modulus != 0)
    return unknown;
  if (divisor == e->modulus && !x.slot.symbol.ptr)
    return number(e, reduced(e, x.slot.offset), true);
  return x;
}

static Form evaluateBinary(const Evaluation *e, MlirOperation op, Form x, Form y) {
  Form unknown = opaque(opResult(op));
  bool commutes = opIs(op, "arith.addi") || opIs(op, "arith.andi") || opIs(op, "arith.xori");
  if (y.slot.symbol.ptr && commutes && !x.slot.symbol.ptr)
    return evaluateBinary(e, op, y, x);
  if (y.slot.symbol.ptr)
    return unknown;
  int64_t n = y.slot.offset;
  bool isExact = x.isExact && y.isExact;
  if (opIs(op, "arith.addi") || opIs(op, "arith.subi"))
    return shifted(e, x, commutes ? n : -n, y.isExact);
  if (opIs(op, "arith.muli") && !x.slot.symbol.ptr)
    return number(e, x.slot.offset * n, isExact);
  if (opIs(op, "arith.xori") && isExact)
    return number(e, x.slot.offset ^ n, true);
  if (opIs(op, "arith.xori") && e->modulus == 2)
    return shifted(e, x, n, false);
  if (opIs(op, "arith.cmpi") && isExact) {
    int64_t holds = compare((IntPredicate)opInteger(op, "predicate", 0), x.slot.offset, n);
    return number(e, holds, true);
  }
  if ((opIs(op, "arith.remui") || opIs(op, "arith.remsi")) && y.isExact)
    return evaluateRemainder(e, x, n, unknown);
  if (opIs(op, "arith.andi") && y.isExact && (n & (n + 1)) == 0)
    return evaluateRemainder(e, x, n + 1, unknown);
  return unknown;
}

static bool keepsValue(MlirOperation op) {
  return (opIs(op, "arith.index_cast") || opIs(op, "arith.index_castui") ||
          opIs(op, "arith.extsi") || opIs(op, "arith.extui") || opIs(op, "arith.trunci")) &&
         typeBits(mlirValueGetType(opResult(op))) >= 32 &&
         typeBits(mlirValueGetType(mlirOperationGetOperand(op, 0))) >= 32;
}

static Form evaluate(Evaluation *e, MlirValue value, const Iteration *iteration) {
  int64_t constant = 0;
  if (matchInt(value, &constant))
    return number(e, constant, true);
  MlirOperation op = valueDefinition(value);
  if (e->stepsLeft-- <= 0)
    return opaque(value);
  if (!op.ptr)
    return evaluateArgument(e, value, iteration);
  if (keepsValue(op))
    return evaluate(e, mlirOperationGetOperand(op, 0), iteration);
  if (opIs(op, "arith.divui") || opIs(op, "arith.divsi"))
    return evaluateQuotient(e, op, iteration);
  if (!opInDialect(op, "arith") || mlirOperationGetNumOperands(op) < 2 ||
      mlirOperationGetNumResults(op) != 1)
    return opaque(value);
  Form first = evaluate(e, mlirOperationGetOperand(op, 0), iteration);
  if (!opIs(op, "arith.select"))
    return evaluateBinary(e, op, first, evaluate(e, mlirOperationGetOperand(op, 1), iteration));
  if (!first.isExact)
    return opaque(value);
  return evaluate(e, mlirOperationGetOperand(op, first.slot.offset ? 1 : 2), iteration);
}

Slot slotOf(MlirValue index, int64_t bufferCount, const Iteration *iteration) {
  // Each attempt assumes less of the loops; the last knows nothing of them, and cannot be refuted.
  for (int attempt = 0;; attempt++) {
    Evaluation e = {.modulus = bufferCount, .stepsLeft = MOST_STEPS, .carriedAreExact = !attempt};
    Slot slot = evaluate(&e, index, attempt < 2 ? iteration : NULL).slot;
    slot.offset = reduced(&e, slot.offset);
    if (!e.refuted)
      return slot;
  }
}

Slot slotAfterIteration(Slot slot, MlirOperation loop) {
  return slot.symbol.ptr && opIsWithin(slot.anchor, loop) ? (Slot){0} : slot;
}

static bool shareSymbol(Slot a, Slot b) {
  return a.isKnown == b.isKnown && a.symbol.ptr == b.symbol.ptr && a.anchor.ptr == b.anchor.ptr;
}

bool slotsAreIdentical(Slot a, Slot b) {
  return shareSymbol(a, b) && a.offset == b.offset;
}

bool slotsAreDisjoint(Slot a, Slot b) {
  return a.isKnown && shareSymbol(a, b) && a.offset != b.offset;
}
