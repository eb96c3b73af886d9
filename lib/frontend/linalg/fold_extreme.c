// A maximum or a minimum that carries a payload, which usually is its index. Of all the elements of
// a row only one, the winner, can be left in the state, so
//
//   state = step(start, winner)
//
// and the step itself settles whatever involves the start. Such a step only compares and selects.
// A few numbers in every order therefore show all that it does, and so which element wins.
#include "lib/frontend/linalg/fold.h"
#include "lib/ir/arith_ops.h"
#include "lib/ir/index_ops.h"

#include <math.h>

// Which of two equal values keeps its payload.
typedef enum Tie { TIE_FIRST, TIE_LAST, TIE_LEAST, TIE_GREATEST, TIE_COUNT } Tie;

typedef enum NanRole {
  NAN_WINS,
  NAN_FREEZES, // The value becomes NaN, and the payload stays that of the best before it.
  NAN_IGNORED, // But a start that is NaN stays.
  NAN_LOSES,   // Also as the start.
  NAN_ROLE_COUNT,
} NanRole;

typedef struct Extreme {
  size_t value, payload; // The members.
  bool isGreatest, isUnsigned, hasUnsignedPayload;
  Tie tie, tieOfNans;
  NanRole nan;
} Extreme;

// Reading

static bool onlyCompares(const Formula *step) {
  static const bool isAllowed[OP_COUNT] = {
      [OP_CMPF] = true,     [OP_CMPI] = true,     [OP_SELECT] = true,  [OP_ISNAN] = true,
      [OP_MAXIMUMF] = true, [OP_MINIMUMF] = true, [OP_MAXNUMF] = true, [OP_MINNUMF] = true,
      [OP_MAXSI] = true,    [OP_MINSI] = true,    [OP_MAXUI] = true,   [OP_MINUI] = true,
      [OP_EXTF] = true};
  for (size_t i = step->inputCount; i < step->steps.count; i++) {
    ElementOp op = step->steps.items[i].op;
    bool isLogic = !op || op == OP_ANDI || op == OP_ORI || op == OP_XORI;
    if (!isAllowed[op] && !(isLogic && step->steps.items[i].bits == 1))
      return false;
  }
  return true;
}

static bool isLess(Number a, Number b, bool isUnsigned) {
  return a.real < b.real ||
         (isUnsigned ? (uint64_t)a.integer < (uint64_t)b.integer : a.integer < b.integer);
}

static bool takesTie(const Extreme *e, Tie tie, Number held, Number offered) {
  if (tie == TIE_FIRST || tie == TIE_LAST)
    return tie == TIE_LAST;
  return tie == TIE_LEAST ? isLess(offered, held, e->hasUnsignedPayload)
                          : isLess(held, offered, e->hasUnsignedPayload);
}

static bool takesElement(const Extreme *e, const Number *state, const Number *element) {
  Number best = state[e->value], x = element[e->value];
  if (isnan(best.real) && isnan(x.real))
    return e->nan == NAN_WINS && takesTie(e, e->tieOfNans, state[e->payload], element[e->payload]);
  if (isnan(best.real) || isnan(x.real))
    return e->nan == (isnan(x.real) ? NAN_WINS : NAN_LOSES);
  if (numberEqual(best, x))
    return takesTie(e, e->tie, state[e->payload], element[e->payload]);
  return isLess(best, x, e->isUnsigned) == e->isGreatest;
}

enum { PROBE_COUNT = 5 };

// Integers have both signs twice, to tell the signed order from the unsigned one.
static Number probe(MlirType type, int which) {
  if (mlirTypeIsAFloat(type))
    return (Number){.real = which ? (double)which - 2 : NAN};
  return (Number){.integer = numberWrap(which - 2, typeBits(type))};
}

static bool describesStep(const Fold *fold, const Extreme *e, bool startsAsNumber) {
  for (int all = 0; all < PROBE_COUNT * PROBE_COUNT * PROBE_COUNT * PROBE_COUNT; all++) {
    Number numbers[4], next[2];
    for (int i = 0, rest = all; i < 4; i++, rest /= PROBE_COUNT)
      numbers[i] = probe(foldMemberType(fold, (size_t)i % 2), rest % PROBE_COUNT);
    const Number *state = numbers, *element = numbers + 2;
    if (startsAsNumber && e->nan == NAN_IGNORED && isnan(state[e->value].real))
      continue;
    const Number *kept = takesElement(e, state, element) ? element : state;
    bool freezes = e->nan == NAN_FREEZES && isnan(element[e->value].real);
    if (!foldEvaluate(fold, state, element, next) ||
        !numberEqual(next[e->value], (freezes ? element : kept)[e->value]) ||
        !numberEqual(next[e->payload], kept[e->payload]))
      return false;
  }
  return true;
}

static bool findRules(const Fold *fold, Extreme *e, bool startsAsNumber) {
  Tie ties = mlirTypeIsAFloat(foldMemberType(fold, e->payload)) ? TIE_LEAST : TIE_COUNT;
  for (e->nan = 0; e->nan < NAN_ROLE_COUNT; e->nan++)
    for (e->tie = 0; e->tie < ties; e->tie++)
      for (e->tieOfNans = 0; e->tieOfNans < (e->nan == NAN_WINS ? ties : 1); e->tieOfNans++)
        if (describesStep(fold, e, startsAsNumber))
          return true;
  return false;
}

static const void *readExtreme(Arena *arena, const Fold *fold) {
  if (fold->count != 2 || !foldHasEveryElement(fold) || !onlyCompares(fold->step))
    return NULL;
  Extreme *e = ARENA_NEW(arena, Extreme, 1);
  for (unsigned choices = 0; choices < 16; choices++) {
    *e = (Extreme){.value = choices & 1,
                   .payload = !(choices & 1),
                   .isGreatest = choices & 2,
                   .isUnsigned = choices & 4,
                   .hasUnsignedPayload = choices & 8};
    Number start = {0};
    bool isNumber =
        formulaFindConstant(arena, fold->starts[e->value], &start) && !isnan(start.real);
    if (findRules(fold, e, isNumber))
      return e;
  }
  return NULL;
}

// Building

typedef struct Contest {
  Arena *arena;
  Builder *b;
  const Fold *fold;
  const Extreme *e;
  const FoldOperands *operands;
  MlirValue keys; // The values, as numbers in the same order that norm's reductions can compare.
  MlirValue payloads;
  bool isFloat, payloadIsPosition;
} Contest;

// The dimension along which `value` counts from 0, or -1.
static int64_t countedDim(MlirValue value) {
  MlirOperation op = valueDefinition(value);
  if (opIs(op, "norm.iota"))
    return opInteger(op, "dim", 0);
  bool keepsDims = opIs(op, "tensor.cast") || opIs(op, "arith.extsi") ||
                   (opIs(op, "arith.trunci") && typeBits(valueElementType(value)) >= 32);
  if (!keepsDims && !opIs(op, "norm.transpose") && !opIs(op, "norm.broadcast"))
    return -1;
  MlirValue source = mlirOperationGetOperand(op, 0);
  int64_t from = countedDim(source);
  if (keepsDims || from < 0)
    return from;
  int64_t list[TENSOR_SHAPE_CAPACITY];
  intptr_t count =
      attributeIntegers(opAttribute(op, opIs(op, "norm.broadcast") ? "dims" : "permutation"), list,
                        TENSOR_SHAPE_CAPACITY);
  if (opIs(op, "norm.broadcast") && tensorShapeOf(source).sizes[from] != 1)
    return count ? list[from] : from + tensorShapeOf(value).rank - tensorShapeOf(source).rank;
  for (intptr_t dim = 0; opIs(op, "norm.transpose") && dim < count; dim++)
    if (list[dim] == from)
      return dim;
  return -1;
}

// The number of each iteration within its row.
static MlirValue positions(const Contest *c) {
  Builder *b = c->b;
  MlirValue domain = c->operands->domain;
  MlirValue position = noValue;
  for (int dim = 0; dim < TENSOR_MAX_RANK; dim++) {
    if (!(c->operands->reduced & dimBit(dim)))
      continue;
    MlirValue inner = buildIotaLike(b, dim, domain);
    if (position.ptr) {
      MlirValue size = buildIntCast(b, buildTensorDim(b, domain, dim), b->i64);
      inner = buildAdd(b, buildMul(b, position, buildBroadcastLike(b, size, 0, domain)), inner);
    }
    position = inner;
  }
  return position;
}

static Number identityOf(ReduceKind kind, MlirValue x) {
  int64_t largest = INT64_MAX >> (64 - typeBits(valueElementType(x)));
  return kind == REDUCE_MAX ? (Number){-INFINITY, -largest - 1} : (Number){INFINITY, largest};
}

static MlirValue reduceAmong(const Contest *c, ReduceKind kind, MlirValue among, MlirValue x) {
  MlirValue kept = buildKept(c->b, among, x, identityOf(kind, x));
  return buildReduceOver(c->b, kind, kept, c->operands->reduced);
}

// Turns the unsigned order into the signed one, and back.
static MlirValue flipIf(Builder *b, bool isUnsigned, MlirValue x) {
  return isUnsigned
             ? buildBinary(b, "arith.xori", x, buildNumberLike(b, identityOf(REDUCE_MAX, x), x))
             : x;
}

static MlirValue toKey(Builder *b, bool isUnsigned, MlirValue x) {
  if (mlirTypeIsAFloat(valueElementType(x)))
    return buildWidened(b, x);
  x = flipIf(b, isUnsigned, x);
  return typeBits(valueElementType(x)) < 32 ? buildIntCast(b, x, b->i32) : x;
}

static MlirValue fromKey(Builder *b, bool isUnsigned, MlirValue key, MlirType type) {
  return mlirTypeIsAFloat(type) ? buildFloatCast(b, key, type)
                                : flipIf(b, isUnsigned, buildIntCast(b, key, type));
}

static MlirValue extremePayload(const Contest *c, ReduceKind kind, MlirValue among) {
  bool isUnsigned = c->e->hasUnsignedPayload;
  MlirValue key = reduceAmong(c, kind, among, toKey(c->b, isUnsigned, c->payloads));
  return fromKey(c->b, isUnsigned, key, valueElementType(c->payloads));
}

static MlirValue payloadAt(const Contest *c, MlirValue position) {
  if (c->payloadIsPosition)
    return buildIntCast(c->b, position, valueElementType(c->payloads));
  MlirValue wanted = foldSpread(c->b, c->operands, position);
  return extremePayload(c, REDUCE_MAX, buildCompareInt(c->b, INT_EQ, positions(c), wanted));
}

static Tie simplestTie(const Contest *c, Tie tie) {
  return !c->payloadIsPosition ? tie : tie == TIE_FIRST || tie == TIE_LEAST ? TIE_FIRST : TIE_LAST;
}

static MlirValue breakTie(const Contest *c, Tie tie, MlirValue tied) {
  ReduceKind kind = tie == TIE_FIRST || tie == TIE_LEAST ? REDUCE_MIN : REDUCE_MAX;
  return simplestTie(c, tie) >= TIE_LEAST ? extremePayload(c, kind, tied)
                                          : payloadAt(c, reduceAmong(c, kind, tied, positions(c)));
}

static MlirValue isNan(Builder *b, MlirValue x) {
  return buildCompareFloat(b, FLOAT_UNO, x, x);
}

// The elements that can win; null if all can.
static MlirValue eligible(const Contest *c) {
  Builder *b = c->b;
  MlirValue mask = c->operands->mask;
  if (!c->isFloat || c->e->nan == NAN_WINS)
    return mask;
  if (c->e->nan != NAN_FREEZES)
    return buildBoth(b, mask, buildCompareFloat(b, FLOAT_ORD, c->keys, c->keys));
  MlirValue position = positions(c);
  MlirValue firstNan = reduceAmong(c, REDUCE_MIN, buildBoth(b, mask, isNan(b, c->keys)), position);
  MlirValue end = foldSpread(b, c->operands, firstNan);
  return buildBoth(b, mask, buildCompareInt(b, INT_SLT, position, end));
}

static ReduceKind kindOf(const Extreme *e) {
  return e->isGreatest ? REDUCE_MAX : REDUCE_MIN;
}

static void stepWithWinner(const Contest *c, MlirValue key, MlirValue payload, MlirValue *out) {
  const Extreme *e = c->e;
  out[e->value] =
      fromKey(c->b, e->isUnsigned, key, valueElementType(c->operands->starts[e->value]));
  out[e->payload] = payload;
  foldBuildStep(c->arena, c->b, c->fold, c->operands->starts, out, out);
}

// An element that is not eligible stands in as the worst of all. It wins only a tie for that, and
// `canTakeFirst` has seen to it that the step then keeps the start.
static void takeFirst(const Contest *c, MlirValue among, MlirValue *out) {
  MlirValue keys = buildKept(c->b, among, c->keys, identityOf(kindOf(c->e), c->keys));
  MlirOperation best = buildArgExtreme(c->b, c->e->isGreatest, keys, c->operands->reduced);
  stepWithWinner(c, mlirOperationGetResult(best, 1), payloadAt(c, opResult(best)), out);
}

static bool canTakeFirst(const Contest *c) {
  const Extreme *e = c->e;
  TensorShape row = tensorShapeSelect(tensorShapeOf(c->keys), c->operands->reduced);
  for (int dim = 0; dim < row.rank; dim++)
    if (!row.sizes[dim])
      return false;
  if (c->operands->mask.ptr || (c->isFloat && e->nan != NAN_WINS))
    return e->tie == TIE_FIRST && e->nan != NAN_LOSES &&
           !(c->operands->mask.ptr && e->nan == NAN_FREEZES) && e->tieOfNans == TIE_FIRST;
  return simplestTie(c, e->tie) == TIE_FIRST && simplestTie(c, e->tieOfNans) == TIE_FIRST;
}

// Finds the best value, and then the winner among the elements that have it.
static void takeAny(const Contest *c, MlirValue *out) {
  Builder *b = c->b;
  const Extreme *e = c->e;
  MlirValue among = eligible(c);
  MlirValue best = reduceAmong(c, kindOf(e), among, c->keys);
  MlirValue wanted = foldSpread(b, c->operands, best);
  MlirValue tied = c->isFloat ? buildCompareFloat(b, FLOAT_OEQ, c->keys, wanted)
                              : buildCompareInt(b, INT_EQ, c->keys, wanted);
  bool nanWins = c->isFloat && e->nan == NAN_WINS;
  if (nanWins)
    tied = buildBinary(b, "arith.ori", tied, isNan(b, c->keys));
  tied = buildBoth(b, among, tied);
  MlirValue payload = breakTie(c, e->tie, tied);
  if (nanWins && simplestTie(c, e->tieOfNans) != simplestTie(c, e->tie)) {
    MlirValue ofNans = breakTie(c, e->tieOfNans, tied);
    payload = buildSelect(b, isNan(b, best), ofNans, payload);
  }
  stepWithWinner(c, best, payload, out);
  MlirValue hasWinner = buildReduceOver(b, REDUCE_OR, tied, c->operands->reduced);
  for (size_t i = 0; i < 2; i++)
    out[i] = buildSelect(b, hasWinner, out[i], c->operands->starts[i]);
  if (c->isFloat && e->nan == NAN_FREEZES) {
    MlirValue ofAll = reduceAmong(c, kindOf(e), c->operands->mask, c->keys);
    MlirValue hasNoNan = buildCompareFloat(b, FLOAT_ORD, ofAll, ofAll);
    out[e->value] = buildKept(b, hasNoNan, out[e->value], (Number){.real = NAN});
  }
}

// Only a row with a NaN needs to know where that is.
static void takeFirstBeforeNan(const Contest *c, MlirValue *out) {
  MlirValue careful[2];
  takeFirst(c, noValue, out);
  takeFirst(c, eligible(c), careful);
  MlirValue value = out[c->e->value];
  MlirValue hasNoNan = buildCompareFloat(c->b, FLOAT_ORD, value, value);
  size_t payload = c->e->payload;
  out[payload] = buildShortcut(c->b, hasNoNan, out[payload], careful[payload]);
}

static void buildExtreme(Arena *arena, Builder *b, const Fold *fold, const FoldOperands *operands,
                         MlirValue *out_state) {
  const Extreme *e = fold->details;
  Contest c = {arena, b, fold, e, operands, .payloads = operands->elements[e->payload]};
  c.keys = toKey(b, e->isUnsigned, operands->elements[e->value]);
  c.isFloat = mlirTypeIsAFloat(valueElementType(c.keys));
  int64_t counted = countedDim(c.payloads);
  c.payloadIsPosition = counted >= 0 && dimBit(counted) == operands->reduced;
  if (!canTakeFirst(&c))
    takeAny(&c, out_state);
  else if (c.isFloat && e->nan == NAN_FREEZES)
    takeFirstBeforeNan(&c, out_state);
  else
    takeFirst(&c, eligible(&c), out_state);
}

const FoldForm extremeForm = {readExtreme, buildExtreme};
