// Views of operands.
#include "lib/rows/program.h"

#include "lib/support/integer.h"

static int accessRank(const Access *access) {
  return access->operand ? access->operand->rank : 1;
}

Access accessWhole(RowProgram *program, Operand *operand, Axis *const *dimensions) {
  Access access = {.operand = operand};
  for (int i = 0; i < accessRank(&access); i++) {
    access.starts[i] = sizeConstant(&program->sizes, 0);
    if (dimensions[i])
      ARRAY_PUSH(program->arena, access.terms,
                 (Term){dimensions[i], i, sizeConstant(&program->sizes, 1)});
  }
  return access;
}

static void appendFlattened(RowProgram *program, Term term, Access *flat) {
  AxisArray leaves = {0};
  axisAppendLeaves(program, term.axis, &leaves);
  for (size_t i = 0; i < leaves.count; i++) {
    Size step = sizeResolve(&program->sizes, term.step);
    for (size_t inner = i + 1; inner < leaves.count; inner++)
      step = sizeMul(&program->sizes, step, leaves.items[inner]->size);
    ARRAY_PUSH(program->arena, flat->terms, (Term){leaves.items[i], term.dimension, step});
  }
}

Access accessFlatten(RowProgram *program, const Access *access) {
  Access flat = *access;
  flat.terms.items = NULL;
  flat.terms.count = 0;
  for (size_t i = 0; i < access->terms.count; i++)
    appendFlattened(program, access->terms.items[i], &flat);
  return flat;
}

static const Term *findTerm(const Access *access, const Axis *axis) {
  for (size_t i = 0; i < access->terms.count; i++)
    if (access->terms.items[i].axis == axis)
      return &access->terms.items[i];
  return NULL;
}

static const Operand *memoryOf(const Access *access) {
  return access->operand ? operandMemory(access->operand) : NULL;
}

bool accessEqual(RowProgram *program, const Access *a, const Access *b) {
  if (memoryOf(a) != memoryOf(b) || a->terms.count != b->terms.count)
    return false;
  for (int i = 0; i < accessRank(a); i++)
    if (!sizeEqual(&program->sizes, a->starts[i], b->starts[i]))
      return false;
  for (size_t i = 0; i < a->terms.count; i++) {
    const Term *term = &a->terms.items[i];
    const Term *other = findTerm(b, term->axis);
    if (!other || other->dimension != term->dimension ||
        !sizeEqual(&program->sizes, other->step, term->step))
      return false;
  }
  return true;
}

// Whether `a` ends along a dimension before `b` starts.
static bool endsBefore(RowProgram *program, const Access *a, const Access *b, int dimension) {
  Sizes *sizes = &program->sizes;
  Size last = a->starts[dimension];
  Size count = sizeConstant(sizes, 1);
  bool dense = true;
  for (size_t i = a->terms.count; i-- > 0;) {
    const Term *term = &a->terms.items[i];
    if (term->dimension != dimension)
      continue;
    Size steps = sizeApplyInt(sizes, EXPR_SUB, term->axis->size, 1);
    last = sizeAdd(sizes, last, sizeMul(sizes, steps, term->step));
    dense = dense && sizeEqual(sizes, term->step, count);
    count = sizeMul(sizes, count, term->axis->size);
  }
  if (dense && sizeEqual(sizes, sizeAdd(sizes, a->starts[dimension], count), b->starts[dimension]))
    return true;
  return sizeRange(sizes, last).max < sizeRange(sizes, b->starts[dimension]).min;
}

// Whether both move along a dimension in multiples of a number that their starts do not differ by.
static bool interleave(RowProgram *program, const Access *a, const Access *b, int dimension) {
  Sizes *sizes = &program->sizes;
  int64_t apart = 0;
  int64_t period = 0;
  if (!sizeIsConstant(sizes, sizeApply(sizes, EXPR_SUB, a->starts[dimension], b->starts[dimension]),
                      &apart))
    return false;
  for (size_t i = 0; i < a->terms.count + b->terms.count; i++) {
    const Term *term =
        i < a->terms.count ? &a->terms.items[i] : &b->terms.items[i - a->terms.count];
    if (term->dimension == dimension)
      period = gcdInt(period, sizeRange(sizes, term->step).divisor);
  }
  return period && apart % period;
}

bool accessDisjoint(RowProgram *program, const Access *a, const Access *b) {
  if (memoryOf(a) != memoryOf(b))
    return true;
  for (int i = 0; i < accessRank(a); i++)
    if (endsBefore(program, a, b, i) || endsBefore(program, b, a, i) ||
        interleave(program, a, b, i))
      return true;
  return false;
}

static Size alongDimension(RowProgram *program, const Access *access, int dimension, Size count) {
  if (!access->operand)
    return sizeResolve(&program->sizes, count);
  return sizeMul(&program->sizes, count, memoryOf(access)->strides[dimension]);
}

Size accessStride(RowProgram *program, const Access *access, const Axis *axis) {
  const Term *term = findTerm(access, axis);
  return term ? alongDimension(program, access, term->dimension, term->step)
              : sizeConstant(&program->sizes, 0);
}

Size accessOffset(RowProgram *program, const Access *access) {
  Size offset = sizeConstant(&program->sizes, 0);
  for (int i = 0; i < accessRank(access); i++)
    offset =
        sizeAdd(&program->sizes, offset, alongDimension(program, access, i, access->starts[i]));
  return offset;
}

AxisSet accessAxes(const Access *access) {
  AxisSet set = 0;
  for (size_t i = 0; i < access->terms.count; i++)
    set |= axisBit(access->terms.items[i].axis);
  return set;
}

AxisArray accessRun(RowProgram *program, const Access *access, AxisSet within) {
  AxisArray run = {0};
  Size span = sizeConstant(&program->sizes, 1);
  for (size_t i = access->terms.count; i-- > 0;) {
    Axis *axis = access->terms.items[i].axis;
    if (!(within & ~axesSet(run) & axisBit(axis)) || sizeIs(&program->sizes, axis->size, 1) ||
        !sizeEqual(&program->sizes, accessStride(program, access, axis), span))
      continue;
    ARRAY_PUSH(program->arena, run, axis);
    span = sizeMul(&program->sizes, span, axis->size);
    i = access->terms.count;
  }
  return run;
}

// Whether the terms from `first` on are `leaves`, each right above the next.
static bool runsThrough(RowProgram *program, const Access *access, size_t first, AxisArray leaves) {
  INVARIANT(leaves.count && access->terms.items[first].axis == leaves.items[0]);
  if (first + leaves.count > access->terms.count)
    return false;
  const Term *terms = access->terms.items + first;
  for (size_t i = 1; i < leaves.count; i++) {
    Size span = sizeMul(&program->sizes, terms[i].step, terms[i].axis->size);
    if (terms[i].axis != leaves.items[i] || terms[i].dimension != terms[0].dimension ||
        !sizeEqual(&program->sizes, terms[i - 1].step, span))
      return false;
  }
  return true;
}

bool accessCut(RowProgram *program, Access *access, const Cut *cut) {
  Sizes *sizes = &program->sizes;
  Access flat = accessFlatten(program, access);
  AxisArray leaves = {0};
  axisAppendLeaves(program, cut->from, &leaves);
  size_t present = 0;
  for (size_t i = 0; i < leaves.count; i++)
    present += findTerm(&flat, leaves.items[i]) != NULL;
  if (!present)
    return true;
  if (present < leaves.count)
    return false;
  size_t first = (size_t)(findTerm(&flat, leaves.items[0]) - flat.terms.items);
  if (!runsThrough(program, &flat, first, leaves))
    return false;
  Term inner = flat.terms.items[first + leaves.count - 1];
  flat.starts[inner.dimension] =
      sizeAdd(sizes, flat.starts[inner.dimension], sizeMul(sizes, cut->start, inner.step));
  for (size_t i = 0; i < leaves.count; i++)
    flat.terms.items[first + i].axis = NULL;
  flat.terms.items[first] = (Term){cut->to, inner.dimension, sizeMul(sizes, inner.step, cut->step)};
  *access = accessFlatten(program, &flat);
  return true;
}

void operandPack(RowProgram *program, Operand *operand) {
  Size stride = sizeConstant(&program->sizes, 1);
  for (int i = operand->rank - 1; i >= 0; i--) {
    operand->strides[i] = stride;
    stride = sizeMul(&program->sizes, stride, operand->sizes[i]);
  }
}

ElementSize operandElementSize(const Operand *operand) {
  return tileElementSize(operand->element);
}

Size operandBytes(RowProgram *program, const Operand *operand) {
  INVARIANT(operand->rank == 1);
  int64_t bits = operandElementSize(operand).bits, unit = gcdInt(bits, 8);
  Size units = sizeApplyInt(&program->sizes, EXPR_MUL, operand->sizes[0], bits / unit);
  return sizeApplyInt(&program->sizes, EXPR_CDIV, units, 8 / unit);
}
