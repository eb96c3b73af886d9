// Turns the tensors at hand into facts. Each fact names a class of calls exactly, so that a variant
// made for awkward tensors is never picked for better ones, and there are few classes, so that a
// varying batch costs a bounded number of compiles.
//
//   a fixed width              d1 == 900
//   one that keeps changing    d1 > 775 && d1 <= 1031    d1 % 8 != 0
//   fixed, batch-invariant     d1 > 775 && d1 <= 1031    d1 % 4 == 0 && d1 % 8 != 0    d1 == 900
//
// In the last case the equality is only checked. So the kernel is laid out as that of the whole
// range is, and adds a row up in the same order.
#include "lib/rows/actuals.h"
#include "lib/rows/facts.h"
#include "lib/support/integer.h"

#include <math.h>
#include <string.h>

enum {
  // With this many rows and elements, more of them change no schedule.
  PLENTY_OF_ROWS = 1 << 13,
  PLENTY_OF_ELEMENTS = 1 << 25,
  // Indices up to here are 32-bit.
  SMALL_INDEX = 1 << 30,
  // A wider row can be an aligned body between edges, so it only matters whether it needs those.
  NARROW_ROW = 32,
  // A block takes a whole row up to this width, so the number of rows counts for little,
  MODEST_ROW = 4096,
  FEW_ROWS = 128, // and for nothing up to here.
  // Rows up to this width are bound by their instructions, so idle threads show
  BUSY_ROW = 256,
  LARGE_CALL = 1 << 24, // in a call of this many elements.
  EXACT_ROW = 48,       // Up to here, so does every mask.
  // From this many elements on, a tile is fitted to each axis that operands have in another order,
  FITTED_CALL = 1 << 19,
  LONG_AXIS = 1024, // up to this size,
  SHORT_RUN = 64,   // and to a fastest axis beneath this.
};

typedef struct Specializer {
  RowProgram *program;
  Sizes *sizes;
  Actuals call;
  Map exact;  // The atoms that the guard fixes.
  Map stated; // The other sizes that it speaks of.
  Map ranged; // The widths that it gives a range.
  StringArray *guard;
  double shrinkage, growth; // How far the widths at hand can go within their ranges, as factors.
} Specializer;

// Facts are plain trees over resolved sizes, so that nothing is folded out of a guard.
#define TREE(op, a, b) (&(Expr){.kind = (op), .left = (a), .right = (b)})
#define NUMBER(n) (&(Expr){.kind = EXPR_CONSTANT, .value = (n)})
#define REMAINDER_IS(op, a, n) TREE(op, TREE(EXPR_MOD, a, NUMBER(n)), NUMBER(0))

static void addFact(Specializer *s, const Expr *fact) {
  ARRAY_PUSH(s->program->arena, *s->guard, sizeTextOfTree(s->sizes, fact));
}

static void addComparison(Specializer *s, Size size, ExprKind kind, int64_t value) {
  addFact(s, TREE(kind, size, NUMBER(value)));
}

static void addBounds(Specializer *s, Size size, int64_t low, int64_t high) {
  addFact(s, TREE(EXPR_AND, TREE(EXPR_GT, size, NUMBER(low)), TREE(EXPR_LE, size, NUMBER(high))));
}

static void fixAtoms(Specializer *s, Size size) {
  size = sizeResolve(s->sizes, size);
  if (size->left) {
    fixAtoms(s, size->left);
    fixAtoms(s, size->right);
  }
  Size value = mapGet(&s->call.values, size);
  if (!value || mapGet(&s->exact, size))
    return;
  mapSet(s->program->arena, &s->exact, size, value);
  addFact(s, TREE(EXPR_EQ, size, value));
}

// States the largest power of two up to `most` that divides `value`.
static void addDivisor(Specializer *s, const Expr *subject, int64_t value, int64_t least,
                       int64_t most) {
  int64_t divisor = gcdInt(value, most);
  if (divisor == most)
    addFact(s, REMAINDER_IS(EXPR_EQ, subject, most));
  else if (divisor <= least)
    addFact(s, REMAINDER_IS(EXPR_NE, subject, 2 * divisor));
  else
    addFact(s, TREE(EXPR_AND, REMAINDER_IS(EXPR_EQ, subject, divisor),
                    REMAINDER_IS(EXPR_NE, subject, 2 * divisor)));
}

// States only whether `most` divides `value`.
static void addWhetherDivides(Specializer *s, const Expr *subject, int64_t value, int64_t most) {
  addFact(s, REMAINDER_IS(value % most ? EXPR_NE : EXPR_EQ, subject, most));
}

// The part of `size` that the guard does not fix, without a constant factor; NULL if there is none.
static Size openPart(Specializer *s, Size size) {
  size = sizeSubstitute(s->sizes, &s->exact, size);
  if (size->kind == EXPR_MUL && size->right->kind == EXPR_CONSTANT)
    size = size->left;
  return size->kind != EXPR_CONSTANT && actualValue(&s->call, size) >= 0 ? size : NULL;
}

// The elements in a vector of the widest tensor that `size` is a dimension of. Weights count only
// where there is nothing else.
static int64_t vectorAlong(Specializer *s, Size size) {
  ElementSize widths[2] = {{8}, {0}};
  bool storesPairs = false;
  for (size_t i = 0; i < s->program->parameters.count; i++) {
    const Operand *operand = s->program->parameters.items[i];
    ElementSize *widest = &widths[operand->rank > 1];
    storesPairs |= operand->isWritten && operandSharesBytes(operand);
    for (int j = 0; j < operand->rank; j++)
      if (sizeContains(sizeResolve(s->sizes, operand->sizes[j]), sizeNewestAtom(size)))
        widest->bits = (int)maxInt(widest->bits, operandElementSize(operand).bits);
  }
  return vectorElements(widths[widths[1].bits != 0], storesPairs);
}

static void addSizeDivisor(Specializer *s, Size size) {
  size = openPart(s, size);
  if (!size || !sizeIsAtom(size) || mapGet(&s->stated, size->name))
    return;
  mapSet(s->program->arena, &s->stated, size->name, size);
  addDivisor(s, size, actualValue(&s->call, size), 1, vectorAlong(s, size));
}

// The rows often grow and shrink with the widths, as those of attention scores do, so the bucket
// leaves them the room to.
static void widenBucket(const Specializer *s, int64_t rows, int64_t *low, int64_t *high) {
  *low = minInt(*low, ceilPowerOfTwo((int64_t)((double)rows * s->shrinkage)) / 2);
  *high = maxInt(ceilPowerOfTwo((int64_t)((double)rows * s->growth)), FEW_ROWS);
  if (*low < FEW_ROWS)
    *low = 0;
}

// Buckets double, up to where neither the rows nor the elements leave a chip idle.
static void addBucket(Specializer *s, Size size, int64_t elements, int64_t plenty) {
  size = openPart(s, size);
  if (!size || mapGet(&s->stated, size))
    return;
  mapSet(s->program->arena, &s->stated, size, size);
  int64_t value = actualValue(&s->call, size);
  int64_t each = value > 0 && elements > 0 ? maxInt(elements / value, 1) : 1;
  int64_t top = ceilPowerOfTwo(maxInt(plenty, PLENTY_OF_ELEMENTS / each));
  int64_t high = ceilPowerOfTwo(minInt(value, SMALL_INDEX));
  int64_t low = minInt(high / 2, top);
  if (s->call.widthsChange && each <= MODEST_ROW)
    widenBucket(s, minInt(value, SMALL_INDEX), &low, &high);
  high = high > top ? SMALL_INDEX : high;
  if (value > SMALL_INDEX)
    addComparison(s, size, EXPR_GT, SMALL_INDEX);
  else if (value == 0)
    addComparison(s, size, EXPR_LE, 0);
  else
    addBounds(s, size, low, high);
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
  Size subject = sizeResolve(s->sizes, operand->strides[i]);
  int64_t stride = actual->strides[i];
  int beneath = dimensionBeneath(actual, operand->rank, i);
  if (stride <= 1) {
    addComparison(s, subject, EXPR_EQ, stride);
  } else if (beneath >= 0) {
    addFact(s, TREE(EXPR_EQ, subject,
                    sizeMul(s->sizes, operand->sizes[beneath], operand->strides[beneath])));
  } else {
    addComparison(s, subject, EXPR_GT, 1);
    if (s->call.widthsChange)
      addWhetherDivides(s, subject, stride,
                        elementsInBytes(operandElementSize(operand), WIDEST_ACCESS));
    else
      addDivisor(s, subject, stride, 1, WIDEST_ACCESS);
  }
}

static void addLayout(Specializer *s, const Operand *operand, const Actual *actual) {
  Expr address = {.kind = EXPR_NAME, .name = operand->name};
  Expr contiguous = {.kind = EXPR_CONTIGUOUS, .name = operand->name};
  if (isPacked(actual, operand->rank)) {
    addFact(s, &contiguous);
  } else if (!isEmpty(actual, operand->rank) || !operandSharesBytes(operand)) {
    if (!isEmpty(actual, operand->rank))
      addFact(s, TREE(EXPR_NOT, &contiguous, NULL));
    for (int i = operand->rank - 1; i >= 0; i--)
      addStride(s, operand, actual, i);
  }
  if (s->call.widthsChange)
    addWhetherDivides(s, &address, actual->alignment, WIDEST_ACCESS);
  else
    addDivisor(s, &address, actual->alignment, elementAlignment(operandElementSize(operand)),
               WIDEST_ACCESS);
  // Vectors run along the dimension of stride 1, so it matters what divides its size.
  for (int i = 0; i < operand->rank; i++)
    if (actual->strides[i] == 1 && operand->rank > 1)
      addSizeDivisor(s, operand->sizes[i]);
}

// The axes of a full-size access that have more than one element, from the fastest to the slowest.
// None for any other access.
static AxisArray actualOrder(Specializer *s, const Part *part, const Access *access) {
  RowProgram *program = s->program;
  AxisArray order = {0};
  for (size_t i = 0; access->operand && accessAxes(access) == part->domain && i < part->order.count;
       i++) {
    Axis *axis = part->order.items[i];
    int64_t stride = actualValue(&s->call, accessStride(program, access, axis));
    if (actualValue(&s->call, axis->size) <= 1 || stride <= 0)
      continue;
    ARRAY_PUSH(program->arena, order, axis);
    size_t at = order.count - 1;
    for (; at && actualValue(&s->call, accessStride(program, access, order.items[at - 1])) > stride;
         at--)
      order.items[at] = order.items[at - 1];
    order.items[at] = axis;
  }
  return order;
}

// False if the full-size accesses lie in different orders.
static bool findCommonOrder(Specializer *s, const Part *part, AxisArray *first) {
  for (size_t i = 0; i < part->nodes.count + part->stores.count; i++) {
    AxisArray order =
        actualOrder(s, part,
                    i < part->nodes.count ? &part->nodes.items[i]->access
                                          : &part->stores.items[i - part->nodes.count].access);
    *first = first->count ? *first : order;
    if (order.count && order.count == first->count &&
        memcmp(order.items, first->items, order.count * sizeof(Axis *)) != 0)
      return false;
  }
  return true;
}

// A part with no reduction takes one axis for its columns, unless that is its only one. It is the
// last, but for images whose channels lie innermost.
static AxisSet fixedAxes(Specializer *s, const Part *part) {
  if (part->levelCount || part->order.count < 2)
    return part->levels[0];
  AxisArray order = {0};
  bool isImage = part->order.count > 3 && findCommonOrder(s, part, &order) && order.count &&
                 order.items[0] == part->order.items[1] &&
                 actualValue(&s->call, order.items[0]->size) >= SHORT_RUN;
  return axisBit(part->order.items[isImage ? 1 : part->order.count - 1]);
}

static void fixAxes(Specializer *s, AxisSet axes) {
  for (int i = 0; i < s->program->axisCount; i++)
    if (axes & axisBit(s->program->axes[i]))
      fixAtoms(s, s->program->axes[i]->size);
}

// Where the last dimension is cut into blocks, their number is a width too. Knowing it saves each
// thread a division.
static AxisSet blockAxis(Specializer *s, const Part *part) {
  size_t count = part->order.count;
  if (count < 3 || !(fixedAxes(s, part) & axisBit(part->order.items[count - 1])))
    return 0;
  const Axis *axis = part->order.items[count - 2];
  Size size = sizeResolve(s->sizes, axis->size);
  bool isCut = size->kind == EXPR_DIV &&
               size->right == sizeResolve(s->sizes, part->order.items[count - 1]->size);
  return isCut ? axisBit(axis) : 0;
}

// Whether the columns are the last axis alone, which vectors then need not divide.
static bool isPlainRow(Specializer *s, const Part *part) {
  return part->order.count &&
         fixedAxes(s, part) == axisBit(part->order.items[part->order.count - 1]);
}

// The ranges in each doubling of the width: as few as stay close to a specialized kernel on an
// H100, where a row at the low end leaves part of its tile idle. A wider row has more, since a
// width that grows is slow to cross them.
static int64_t rangesInDoubling(int64_t width, bool hasEdges) {
  static const struct {
    int64_t most, withoutEdges, withEdges;
  } steps[] = {{64, 1, 1}, {256, 1, 2}, {512, 2, 2}, {2048, 1, 2}, {4096, 4, 4}, {UNBOUNDED, 8, 8}};
  size_t i = 0;
  while (width > steps[i].most)
    i++;
  return hasEdges ? steps[i].withEdges : steps[i].withoutEdges;
}

static void addWidthBounds(Specializer *s, Size size, int64_t low, int64_t high) {
  s->shrinkage = fmin(s->shrinkage, (double)low / (double)actualValue(&s->call, size));
  s->growth = fmax(s->growth, (double)high / (double)actualValue(&s->call, size));
  addBounds(s, size, low, high);
}

// The order of a batch-invariant sum follows its range, which the rows must not decide.
static bool needsFineRange(Specializer *s, const Part *part, int64_t width) {
  return isPlainRow(s, part) && width <= BUSY_ROW && !factsAreBatchInvariant(s->program) &&
         actualValue(&s->call, axisSetSize(s->program, part->domain)) >= LARGE_CALL;
}

// A width with edges is no multiple of the vector, so its range ends just before one.
static void addFineRange(Specializer *s, Size size, int64_t vector, bool hasEdges) {
  int64_t value = actualValue(&s->call, size);
  if (value <= EXACT_ROW) {
    fixAtoms(s, size);
    return;
  }
  int64_t step = maxInt(ceilPowerOfTwo(value) / 16, vector);
  int64_t high = roundUp(value, step);
  addWidthBounds(s, size, maxInt(high - step, EXACT_ROW), high - (hasEdges && high % vector == 0));
}

// Rows that are not plain have more classes of divisors, so they get fewer ranges.
static void addRange(Specializer *s, const Part *part, AxisSet axes) {
  Size size = openPart(s, axisSetSize(s->program, axes));
  if (!size || mapGet(&s->ranged, size))
    return;
  mapSet(s->program->arena, &s->ranged, size, size);
  int64_t value = actualValue(&s->call, size);
  if (value <= 1) {
    fixAtoms(s, size);
    return;
  }
  if (value > SMALL_INDEX) {
    addComparison(s, size, EXPR_GT, SMALL_INDEX);
    return;
  }
  int64_t vector = vectorAlong(s, size);
  bool hasEdges = isPlainRow(s, part) && value > NARROW_ROW && value % vector;
  if (needsFineRange(s, part, value)) {
    addFineRange(s, size, vector, hasEdges);
    return;
  }
  // The edges take the elements past the last whole vector, so those need no larger tile.
  int64_t spare = hasEdges ? vector - 1 : 0;
  int64_t body = hasEdges ? maxInt(value - spare, NARROW_ROW + 1) : value;
  int64_t step =
      ceilPowerOfTwo(body) / 2 / (isPlainRow(s, part) ? rangesInDoubling(body, hasEdges) : 1);
  int64_t high = roundUp(body, step) + spare;
  int64_t low = high - step == NARROW_ROW + spare ? NARROW_ROW : high - step;
  addWidthBounds(s, size, low, high);
}

// From the innermost axis outwards, until their product is whole vectors.
static void addWidthDivisors(Specializer *s, const Part *part) {
  int64_t product = 1;
  for (size_t i = part->order.count; i-- > 0;) {
    const Axis *axis = part->order.items[i];
    if (!(fixedAxes(s, part) & axisBit(axis)))
      continue;
    Size size = openPart(s, axis->size);
    int64_t vector = size ? vectorAlong(s, size) : 1;
    const void *key = size && sizeIsAtom(size) ? (const void *)size->name : size;
    if (size && !mapGet(&s->stated, key)) {
      mapSet(s->program->arena, &s->stated, key, size);
      int64_t value = actualValue(&s->call, size);
      if (s->call.widthsChange && isPlainRow(s, part) && value > NARROW_ROW &&
          !needsFineRange(s, part, value))
        addWhetherDivides(s, size, value, vector);
      else if (product % vector)
        addDivisor(s, size, value, 1, vector);
    }
    product *= gcdInt(actualValue(&s->call, axis->size), WIDEST_ACCESS);
  }
}

// Each group of nested reductions has a range of its own.
static void addWidthRanges(Specializer *s, const Part *part) {
  for (int level = 0; level < maxInt(part->levelCount, 1); level++) {
    AxisSet inner = level + 1 < part->levelCount ? part->levels[level + 1] : 0;
    addRange(s, part, (level ? part->levels[level] : fixedAxes(s, part)) & ~inner);
  }
  addWidthDivisors(s, part);
}

// The rest of the guard must not build on these equalities, since the kernel does not learn them.
static void addCheckedWidths(Specializer *s, PartArray parts) {
  for (size_t i = 0; i < parts.count; i++)
    fixAxes(s, fixedAxes(s, parts.items[i]));
}

// Phases run their vectors across inner axes that are not whole vectors, so it matters what divides
// the next ones. The outermost is left out, since it changes from call to call.
static void addRunDivisors(Specializer *s, const Part *part) {
  if (!part->levelCount && !isPlainRow(s, part))
    return;
  int64_t product = 1;
  for (size_t i = part->order.count;
       i-- > 1 && product % (WIDEST_ACCESS / 2) && !s->call.widthsChange;) {
    Size size = part->order.items[i]->size;
    if (i + 1 < part->order.count)
      addSizeDivisor(s, size);
    product *= gcdInt(actualValue(&s->call, size), WIDEST_ACCESS);
  }
}

// Whether the full-size accesses lie in different orders, or run along a short axis of the rows.
static bool liesAwkwardly(Specializer *s, const Part *part) {
  AxisArray order = {0};
  if (!findCommonOrder(s, part, &order))
    return true;
  return order.count && !(axisBit(order.items[0]) & fixedAxes(s, part)) &&
         actualValue(&s->call, order.items[0]->size) < SHORT_RUN;
}

static void addAxisBuckets(Specializer *s, const Part *part) {
  for (size_t i = 0; i < part->order.count; i++) {
    Size size = openPart(s, part->order.items[i]->size);
    if (!size || mapGet(&s->stated, size))
      continue;
    mapSet(s->program->arena, &s->stated, size, size);
    int64_t high = ceilPowerOfTwo(minInt(actualValue(&s->call, size), 2 * LONG_AXIS));
    if (high > LONG_AXIS)
      addComparison(s, size, EXPR_GT, LONG_AXIS);
    else
      addBounds(s, size, high / 2, high);
  }
}

static void addRowFacts(Specializer *s, const Part *part) {
  RowProgram *program = s->program;
  AxisSet rows = part->domain & ~fixedAxes(s, part);
  int64_t elements = actualValue(&s->call, axisSetSize(program, part->domain));
  addBucket(s, axisSetSize(program, rows & ~part->walked), elements, PLENTY_OF_ROWS);
  addBucket(s, axisSetSize(program, part->walked), elements, PLENTY_OF_ROWS);
  if (part->order.count == 1)
    addSizeDivisor(s, part->order.items[0]->size);
  if (factsAreBatchInvariant(program))
    return;
  addRunDivisors(s, part);
  if (elements >= FITTED_CALL && !s->call.widthsChange && liesAwkwardly(s, part))
    addAxisBuckets(s, part);
}

static void addRowsAndLayouts(Specializer *s, PartArray parts) {
  const RowProgram *program = s->program;
  for (size_t i = 0; i < parts.count; i++)
    addRowFacts(s, parts.items[i]);
  for (size_t i = 0; i < program->parameters.count; i++)
    if (s->call.operands[i].isGiven && !program->parameters.items[i]->overwrites)
      addLayout(s, program->parameters.items[i], &s->call.operands[i]);
}

bool factsSpecialize(RowProgram *program, PartArray parts, StringArray *out_guard) {
  Specializer specializer = {.program = program,
                             .sizes = &program->sizes,
                             .guard = out_guard,
                             .shrinkage = 1,
                             .growth = 1};
  Specializer *s = &specializer;
  if (!actualsRead(program, &s->call))
    return false;
  for (size_t i = 0; i < program->assumptions.count; i++)
    ARRAY_PUSH(program->arena, *out_guard, program->assumptions.items[i]);
  // A pinned schedule is outside the promise of batch invariance, and may fit only this width.
  const char *pins = opString(program->function, "norm.schedule");
  bool keepsOrder = factsAreBatchInvariant(program) && (s->call.isSearch || !pins || !*pins);
  for (size_t i = 0; i < parts.count; i++)
    if (s->call.widthsChange || keepsOrder)
      addWidthRanges(s, parts.items[i]);
    else
      fixAxes(s, fixedAxes(s, parts.items[i]) | blockAxis(s, parts.items[i]));
  if (!s->call.onlyWidths)
    addRowsAndLayouts(s, parts);
  if (keepsOrder && !s->call.widthsChange)
    addCheckedWidths(s, parts);
  return true;
}
