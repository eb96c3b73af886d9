// Turns the tensors at hand into facts. Each fact names a class of calls exactly, so that a variant
// made for awkward tensors is never picked for better ones, and there are few classes, so that a
// varying batch costs a bounded number of compiles.
#include "lib/base/integer.h"
#include "lib/rows/facts.h"

#include <inttypes.h>

enum {
  WIDEST_ACCESS = 16,
  // With this many rows and elements, more of them change no schedule.
  PLENTY_OF_ROWS = 1 << 13,
  PLENTY_OF_ELEMENTS = 1 << 25,
  // Indices up to here are 32-bit.
  SMALL_INDEX = 1 << 30,
};

typedef struct Actual {
  bool isGiven;
  int64_t sizes[NORM_MAX_RANK];
  int64_t strides[NORM_MAX_RANK];
  int64_t alignment;
} Actual;

typedef struct Specializer {
  RowProgram *program;
  Sizes *sizes;
  Actual *actuals; // By parameter.
  Map values;      // From atoms to constants.
  Map exact;       // The atoms that the guard fixes.
  Map stated;      // The other sizes that it speaks of.
  StringArray *guard;
} Specializer;

#define ADD_FACT(s, ...)                                                                           \
  ARRAY_PUSH((s)->program->arena, *(s)->guard, arenaFormat((s)->program->arena, __VA_ARGS__))

// `size` with the atoms of `values` replaced.
static Size substitute(Sizes *sizes, const Map *values, Size size) {
  size = sizeResolve(sizes, size);
  Size value = mapGet(values, size);
  if (value || !size->left)
    return value ? value : size;
  Size left = substitute(sizes, values, size->left);
  return sizeApply(sizes, size->kind, left, substitute(sizes, values, size->right));
}

// -1 if the tensors at hand do not give it.
static int64_t actualValue(Specializer *s, Size size) {
  Size value = substitute(s->sizes, &s->values, size);
  return value->kind == EXPR_CONSTANT ? value->value : -1;
}

static void setActual(Specializer *s, Size atom, int64_t value) {
  atom = sizeResolve(s->sizes, atom);
  if (sizeIsAtom(atom) && !mapGet(&s->values, atom))
    mapSet(s->program->arena, &s->values, atom, sizeConstant(s->sizes, value));
}

static MlirAttribute field(MlirAttribute entry, const char *name) {
  return mlirDictionaryAttrGetElementByName(entry, irString(name));
}

static bool readActual(Specializer *s, const Operand *operand, MlirAttribute entry,
                       Actual *actual) {
  if (!operand->isTensor) {
    if (field(entry, "value").ptr && !mlirTypeIsAFloat(operand->element))
      setActual(s, operand->value, mlirIntegerAttrGetValueInt(field(entry, "value")));
    return true;
  }
  if (attributeIntegers(field(entry, "sizes"), actual->sizes, NORM_MAX_RANK) != operand->rank)
    return irError(operand->location, "the tensor given for '%s' does not have rank %d",
                   operand->name, operand->rank);
  bool strided =
      attributeIntegers(field(entry, "strides"), actual->strides, NORM_MAX_RANK) == operand->rank;
  MlirAttribute alignment = field(entry, "alignment");
  actual->alignment = alignment.ptr ? mlirIntegerAttrGetValueInt(alignment) : WIDEST_ACCESS;
  int64_t packed = 1;
  for (int i = operand->rank - 1; i >= 0; i--) {
    // As at launch, a dimension of one element or none counts as packed.
    if (!strided || actual->sizes[i] <= 1)
      actual->strides[i] = packed;
    if (actual->sizes[i] < 0 || actual->strides[i] < 0 ||
        !exprApply(EXPR_MUL, maxInt(actual->sizes[i], 1), actual->strides[i], &packed))
      return irError(operand->location, "the sizes and strides given for '%s' are out of range",
                     operand->name);
    setActual(s, operand->sizes[i], actual->sizes[i]);
    setActual(s, operand->strides[i], actual->strides[i]);
  }
  actual->isGiven = true;
  return true;
}

static bool checkActuals(Specializer *s) {
  RowProgram *program = s->program;
  for (size_t i = 0; i < program->parameters.count; i++) {
    const Operand *operand = program->parameters.items[i];
    for (int j = 0; j < operand->rank; j++)
      if (actualValue(s, operand->sizes[j]) != s->actuals[i].sizes[j])
        return irError(operand->location,
                       "dimension %d of '%s' must be %s, but the tensor given has %" PRId64, j,
                       operand->name,
                       sizeText(s->sizes, substitute(s->sizes, &s->values, operand->sizes[j])),
                       s->actuals[i].sizes[j]);
  }
  // An empty tensor has no strides to speak of, so the launch is left to judge those.
  for (size_t i = 0; i < program->symbols.count; i++)
    if (!actualValue(s, program->symbols.items[i]))
      return true;
  StringArray requirements = programRequirements(program);
  for (size_t i = 0; i < requirements.count; i++) {
    Size condition = factsParse(program, requirements.items[i]);
    if (!condition)
      return false;
    if (!actualValue(s, condition))
      return irError(mlirOperationGetLocation(program->function),
                     "the function requires '%s', which is false for the tensors given",
                     requirements.items[i]);
  }
  return true;
}

static bool readActuals(Specializer *s) {
  RowProgram *program = s->program;
  MlirAttribute entries = opAttribute(program->function, "norm.operands");
  if ((size_t)mlirArrayAttrGetNumElements(entries) != program->parameters.count)
    return irError(mlirOperationGetLocation(program->function),
                   "norm.operands must have %zu entries: the arguments, then the results",
                   program->parameters.count);
  s->actuals = ARENA_NEW(program->arena, Actual, program->parameters.count);
  for (size_t i = 0; i < program->parameters.count; i++)
    if (!readActual(s, program->parameters.items[i], mlirArrayAttrGetElement(entries, (intptr_t)i),
                    &s->actuals[i]))
      return false;
  return checkActuals(s);
}

static void fixAtoms(Specializer *s, Size size) {
  size = sizeResolve(s->sizes, size);
  if (size->left) {
    fixAtoms(s, size->left);
    fixAtoms(s, size->right);
  }
  Size value = mapGet(&s->values, size);
  if (!value || mapGet(&s->exact, size))
    return;
  mapSet(s->program->arena, &s->exact, size, value);
  ADD_FACT(s, "%s == %" PRId64, sizeText(s->sizes, size), value->value);
}

// States the largest power of two up to `most` that divides `value`.
static void addDivisor(Specializer *s, const char *text, int64_t value, int64_t least,
                       int64_t most) {
  int64_t divisor = gcdInt(value, most);
  if (divisor == most)
    ADD_FACT(s, "%s %% %" PRId64 " == 0", text, most);
  else if (divisor <= least)
    ADD_FACT(s, "%s %% %" PRId64 " != 0", text, 2 * divisor);
  else
    ADD_FACT(s, "%s %% %" PRId64 " == 0 && %s %% %" PRId64 " != 0", text, divisor, text,
             2 * divisor);
}

// The part of `size` that the guard does not fix, without a constant factor; NULL if there is none.
static Size openPart(Specializer *s, Size size) {
  size = substitute(s->sizes, &s->exact, size);
  if (size->kind == EXPR_MUL && size->right->kind == EXPR_CONSTANT)
    size = size->left;
  return size->kind != EXPR_CONSTANT && actualValue(s, size) >= 0 ? size : NULL;
}

static void addSizeDivisor(Specializer *s, Size size) {
  size = openPart(s, size);
  if (!size || !sizeIsAtom(size) || mapGet(&s->stated, size->name))
    return;
  mapSet(s->program->arena, &s->stated, size->name, size);
  addDivisor(s, sizeText(s->sizes, size), actualValue(s, size), 1, WIDEST_ACCESS);
}

// Buckets double, up to where neither the rows nor the elements leave a chip idle.
static void addBucket(Specializer *s, Size size, int64_t elements, int64_t plenty) {
  size = openPart(s, size);
  if (!size || mapGet(&s->stated, size))
    return;
  mapSet(s->program->arena, &s->stated, size, size);
  const char *text = sizeText(s->sizes, size);
  int64_t value = actualValue(s, size);
  int64_t each = value > 0 && elements > 0 ? maxInt(elements / value, 1) : 1;
  int64_t top = ceilPowerOfTwo(maxInt(plenty, PLENTY_OF_ELEMENTS / each));
  int64_t high = value > top ? SMALL_INDEX : ceilPowerOfTwo(value);
  int64_t low = value > top ? top : high / 2;
  if (value > SMALL_INDEX)
    ADD_FACT(s, "%s > %d", text, SMALL_INDEX);
  else if (value == 0)
    ADD_FACT(s, "%s <= 0", text);
  else
    ADD_FACT(s, "%s > %" PRId64 " && %s <= %" PRId64, text, low, text, high);
}

static bool isEmpty(const Actual *actual, int rank) {
  for (int i = 0; i < rank; i++)
    if (!actual->sizes[i])
      return true;
  return false;
}

static bool isPacked(const Actual *actual, int rank) {
  int64_t packed = 1;
  for (int i = rank - 1; i >= 0; i--) {
    if (actual->strides[i] != packed)
      return false;
    packed *= actual->sizes[i];
  }
  return true;
}

// The dimension that `dimension` lies right above in memory, or -1.
static int dimensionBeneath(const Actual *actual, int rank, int dimension) {
  int next = dimension + 1;
  if (next < rank && actual->strides[dimension] == actual->sizes[next] * actual->strides[next])
    return next;
  for (int i = 0; i < rank; i++)
    if (actual->sizes[i] > 1 && actual->sizes[dimension] > 1 &&
        actual->strides[dimension] == actual->sizes[i] * actual->strides[i])
      return i;
  return -1;
}

static void addStride(Specializer *s, const Operand *operand, const Actual *actual, int i) {
  const char *text = sizeText(s->sizes, operand->strides[i]);
  int64_t stride = actual->strides[i];
  int beneath = dimensionBeneath(actual, operand->rank, i);
  if (stride <= 1) {
    ADD_FACT(s, "%s == %" PRId64, text, stride);
  } else if (beneath >= 0) {
    ADD_FACT(
        s, "%s == %s", text,
        sizeText(s->sizes, sizeMul(s->sizes, operand->sizes[beneath], operand->strides[beneath])));
  } else {
    ADD_FACT(s, "%s > 1", text);
    addDivisor(s, text, stride, 1, WIDEST_ACCESS);
  }
}

static void addLayout(Specializer *s, const Operand *operand, const Actual *actual) {
  if (isPacked(actual, operand->rank)) {
    ADD_FACT(s, "contiguous(%s)", operand->name);
  } else {
    if (!isEmpty(actual, operand->rank))
      ADD_FACT(s, "!contiguous(%s)", operand->name);
    for (int i = operand->rank - 1; i >= 0; i--)
      addStride(s, operand, actual, i);
  }
  addDivisor(s, operand->name, actual->alignment, operandElementBytes(operand), WIDEST_ACCESS);
  // Vectors run along the dimension of stride 1, so it matters what divides its size.
  for (int i = 0; i < operand->rank; i++)
    if (actual->strides[i] == 1 && operand->rank > 1)
      addSizeDivisor(s, operand->sizes[i]);
}

// A part with no reduction takes its last axis for its columns, unless that is its only one.
static AxisSet fixedAxes(const Part *part) {
  if (part->levelCount || part->order.count < 2)
    return part->levels[0];
  return axisBit(part->order.items[part->order.count - 1]);
}

static void addRowFacts(Specializer *s, const Part *part) {
  RowProgram *program = s->program;
  AxisSet rows = part->domain & ~fixedAxes(part);
  int64_t elements = actualValue(s, axisSetSize(program, part->domain));
  addBucket(s, axisSetSize(program, rows & ~part->walked), elements, PLENTY_OF_ROWS);
  addBucket(s, axisSetSize(program, part->walked), elements, PLENTY_OF_ROWS);
  if (part->order.count == 1)
    addSizeDivisor(s, part->order.items[0]->size);
}

bool factsSpecialize(RowProgram *program, PartArray parts, StringArray *out_guard) {
  Specializer specializer = {.program = program, .sizes = &program->sizes, .guard = out_guard};
  Specializer *s = &specializer;
  if (!readActuals(s))
    return false;
  for (size_t i = 0; i < parts.count; i++)
    for (int j = 0; j < program->axisCount; j++)
      if (fixedAxes(parts.items[i]) & axisBit(program->axes[j]))
        fixAtoms(s, program->axes[j]->size);
  for (size_t i = 0; i < parts.count; i++)
    addRowFacts(s, parts.items[i]);
  for (size_t i = 0; i < program->parameters.count; i++)
    if (s->actuals[i].isGiven && !program->parameters.items[i]->overwrites)
      addLayout(s, program->parameters.items[i], &s->actuals[i]);
  return true;
}
