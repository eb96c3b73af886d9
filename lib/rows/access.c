// Views of operands.
#include "lib/rows/program.h"

#include "lib/rows/bounds.h"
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

Access accessFixedPart(const Access *access) {
  Access fixed = *access;
  fixed.jump = NULL;
  fixed.jumpedDimensions = 0;
  fixed.scattered = 0;
  return fixed;
}

Access accessWithin(RowProgram *program, const Access *access, unsigned dimensions) {
  Access within = {.operand = access->operand};
  for (int i = 0; i < accessRank(access); i++)
    within.starts[i] = dimensions >> i & 1 ? access->starts[i] : sizeConstant(&program->sizes, 0);
  for (size_t i = 0; i < access->terms.count; i++)
    if (dimensions >> access->terms.items[i].dimension & 1)
      ARRAY_PUSH(program->arena, within.terms, access->terms.items[i]);
  return within;
}

const Term *accessTerm(const Access *access, const Axis *axis) {
  for (size_t i = 0; i < access->terms.count; i++)
    if (access->terms.items[i].axis == axis)
      return &access->terms.items[i];
  return NULL;
}

// The new terms stand where the first dimension that jumps would have its own.
void accessSpread(RowProgram *program, Access *access, AxisArray axes) {
  INVARIANT(access->jump);
  int dimension = access->jumpedDimensions ? __builtin_ctz(access->jumpedDimensions) : 0;
  Access old = *access;
  access->terms.items = NULL;
  access->terms.count = 0;
  size_t next = 0;
  for (; next < old.terms.count && old.terms.items[next].dimension < dimension; next++)
    ARRAY_PUSH(program->arena, access->terms, old.terms.items[next]);
  for (size_t i = 0; i < axes.count; i++)
    if (!accessTerm(&old, axes.items[i]) && !accessTerm(access, axes.items[i]))
      ARRAY_PUSH(program->arena, access->terms,
                 (Term){axes.items[i], dimension, sizeConstant(&program->sizes, 0)});
  for (; next < old.terms.count; next++)
    ARRAY_PUSH(program->arena, access->terms, old.terms.items[next]);
}

static const Operand *memoryOf(const Access *access) {
  return access->operand ? operandMemory(access->operand) : NULL;
}

bool accessEqual(RowProgram *program, const Access *a, const Access *b) {
  if (memoryOf(a) != memoryOf(b) || a->terms.count != b->terms.count || a->jump || b->jump)
    return false;
  for (int i = 0; i < accessRank(a); i++)
    if (!sizeEqual(&program->sizes, a->starts[i], b->starts[i]))
      return false;
  for (size_t i = 0; i < a->terms.count; i++) {
    const Term *term = &a->terms.items[i];
    const Term *other = accessTerm(b, term->axis);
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
  if (sizeRange(sizes, last).max < sizeRange(sizes, b->starts[dimension]).min)
    return true;
  Size end =
      dense ? sizeAdd(sizes, a->starts[dimension], count) : sizeApplyInt(sizes, EXPR_ADD, last, 1);
  return boundsAtMost(&(Bounds){.sizes = sizes}, end, b->starts[dimension]);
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

// The normal form of a product ends with its constant.
static bool isBackwards(Size step) {
  step = step->kind == EXPR_MUL ? step->right : step;
  return step->kind == EXPR_CONSTANT && step->value < 0;
}

// The same elements, with no step backwards.
static Access turnedForwards(RowProgram *program, const Access *access) {
  Sizes *sizes = &program->sizes;
  Access turned = accessFlatten(program, access);
  for (size_t i = 0; i < turned.terms.count; i++) {
    Term *term = &turned.terms.items[i];
    if (!isBackwards(term->step))
      continue;
    term->step = sizeApplyInt(sizes, EXPR_MUL, term->step, -1);
    Size span = sizeMul(sizes, sizeApplyInt(sizes, EXPR_SUB, term->axis->size, 1), term->step);
    turned.starts[term->dimension] = sizeDifference(sizes, turned.starts[term->dimension], span);
  }
  return turned;
}

bool accessDisjoint(RowProgram *program, const Access *a, const Access *b) {
  if (memoryOf(a) != memoryOf(b))
    return true;
  Access x = turnedForwards(program, a), y = turnedForwards(program, b);
  for (int i = 0; i < accessRank(a); i++)
    if (!((a->jumpedDimensions | b->jumpedDimensions) >> i & 1) &&
        (endsBefore(program, &x, &y, i) || endsBefore(program, &y, &x, i) ||
         interleave(program, &x, &y, i)))
      return true;
  return false;
}

static Size alongDimension(RowProgram *program, const Access *access, int dimension, Size count) {
  if (!access->operand)
    return sizeResolve(&program->sizes, count);
  return sizeMul(&program->sizes, count, memoryOf(access)->strides[dimension]);
}

Size accessStride(RowProgram *program, const Access *access, const Axis *axis) {
  const Term *term = accessTerm(access, axis);
  Sizes *sizes = &program->sizes;
  Size stride =
      term ? alongDimension(program, access, term->dimension, term->step) : sizeConstant(sizes, 0);
  if (!access->scattered || !term || !(access->scattered & axisBit(axis)))
    return stride;
  Size steps = sizeName(sizes, arenaFormat(program->arena, "jumps along %d", axis->bit));
  return sizeAdd(sizes, stride, sizeMul(sizes, steps, access->jump));
}

Size accessOffset(RowProgram *program, const Access *access) {
  Size offset = access->jump ? access->jump : sizeConstant(&program->sizes, 0);
  for (int i = 0; i < accessRank(access); i++)
    offset =
        sizeAdd(&program->sizes, offset, alongDimension(program, access, i, access->starts[i]));
  return offset;
}

unsigned accessDimensions(const Access *access, AxisSet axes) {
  unsigned dimensions = 0;
  for (size_t i = 0; i < access->terms.count; i++)
    if (axisBit(access->terms.items[i].axis) & axes)
      dimensions |= 1U << access->terms.items[i].dimension;
  return dimensions;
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

void operandPack(RowProgram *program, Operand *operand) {
  Size stride = sizeConstant(&program->sizes, 1);
  for (int i = operand->rank - 1; i >= 0; i--) {
    operand->strides[i] = stride;
    stride = sizeMul(&program->sizes, stride, operand->sizes[i]);
  }
}

ElementSize operandElementSize(const Operand *operand) {
  ElementSize size = tileElementSize(operand->element);
  return operand->isTemporary ? elementUnpacked(size) : size;
}

bool operandSharesBytes(const Operand *operand) {
  return elementIsNibble(operandElementSize(operand));
}

Size operandBytes(RowProgram *program, const Operand *operand) {
  INVARIANT(operand->rank == 1);
  int64_t bits = operandElementSize(operand).bits, unit = gcdInt(bits, 8);
  Size units = sizeApplyInt(&program->sizes, EXPR_MUL, operand->sizes[0], bits / unit);
  return sizeApplyInt(&program->sizes, EXPR_CDIV, units, 8 / unit);
}
