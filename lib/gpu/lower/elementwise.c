// arith, what norm-expand-math leaves of math, and norm.convert.
#include "lib/gpu/lower/lowering.h"
#include "lib/ir/ops.h"
#include "lib/support/integer.h"

typedef struct Rule Rule;

/// An op, and what was read from it once for all its elements.
typedef struct Site {
  const Rule *rule;
  unsigned fastMath;
  int operandCount;
  bool isSecondResult;
} Site;

/// Computes one register of a float result in f32 or f64, before it is rounded to its type.
typedef MlirValue (*Formula)(Lowering *l, Tile *tile, int64_t reg);

/// What the last column of lib/ir/ops.def says about lowering an op.
struct Rule {
  ElementOp op;
  Evaluator evaluate;
  const char *llvmName;
  Formula formula; // For evaluators that round.
  Approximation approximation;
};

static const Site *siteOf(const Tile *tile) {
  return tile->state;
}

static const Rule *ruleOf(const Tile *tile) {
  return siteOf(tile)->rule;
}

static bool opIsSigned(const Tile *tile) {
  return elementOpHas(ruleOf(tile)->op, OP_SIGNED);
}

static Element operandElement(Lowering *l, Tile *tile, int operand, int64_t reg) {
  return tileElement(l, tile->operands[operand], reg);
}

static MlirValue operandValue(Lowering *l, Tile *tile, int operand, int64_t reg) {
  return tileValue(l, tile->operands[operand], reg);
}

static MlirValue operandFloat(Lowering *l, Tile *tile, int operand, int64_t reg) {
  return floatWiden(l, tile->operands[operand]->type, operandElement(l, tile, operand, reg));
}

// Integers

/// The first operand of a cast, with an i4 extended to i8. LLVM may take an i4 through the stack.
static MlirValue castSource(Lowering *l, Tile *tile, int64_t reg) {
  if (typeBits(tile->operands[0]->type) != 4)
    return operandValue(l, tile, 0, reg);
  MlirValue top = elementWordAt(l, operandElement(l, tile, 0, reg), 28);
  MlirValue word = codeBinaryWith(l->c, opIsSigned(tile) ? "llvm.ashr" : "llvm.lshr", top, 28);
  return codeResize(l->c, word, l->b->i8, false);
}

static Element integerOp(Lowering *l, Tile *tile, int64_t reg) {
  MlirValue x = operandValue(l, tile, 0, reg);
  MlirValue y = operandValue(l, tile, 1, reg);
  return elementOfValue(l, tile->type, codeBinary(l->c, ruleOf(tile)->llvmName, x, y));
}

/// The ops that keep an element's constant apart.
static Element affineOp(Lowering *l, Tile *tile, int64_t reg) {
  if (!typeIsAffine(tile->type))
    return integerOp(l, tile, reg);
  Element x = operandElement(l, tile, 0, reg);
  Element y = operandElement(l, tile, 1, reg);
  ElementOp op = ruleOf(tile)->op;
  if (op == OP_ADDI || op == OP_SUBI)
    return affineAdd(l, tile->type, x, affineScale(l, tile->type, y, op == OP_ADDI ? 1 : -1));
  if (op == OP_SHLI && !y.value.ptr)
    return affineScale(l, tile->type, x, (int64_t)(UINT64_C(1) << (y.addend & 63)));
  if (op == OP_MULI && !y.value.ptr)
    return affineScale(l, tile->type, x, y.addend);
  if (op == OP_MULI && !x.value.ptr)
    return affineScale(l, tile->type, y, x.addend);
  return integerOp(l, tile, reg);
}

static Element integerFunction(Lowering *l, Tile *tile, int64_t reg) {
  ElementOp op = ruleOf(tile)->op;
  const char *flag = op == OP_ABSI                    ? "is_int_min_poison"
                     : op == OP_CTLZ || op == OP_CTTZ ? "is_zero_poison"
                                                      : NULL;
  MlirValue x = operandValue(l, tile, 0, reg);
  MlirAttribute no = flag ? mlirBoolAttrGet(l->b->context, false) : noAttribute;
  return elementOfValue(l, tile->type,
                        codePure(l->c, ruleOf(tile)->llvmName, mlirValueGetType(x), VALUES(x),
                                 ATTRIBUTES({flag, no})));
}

/// Masked-off lanes divide too, often by 0, so a divisor that is undefined in LLVM is replaced
/// by 1.
static MlirValue safeDivisor(Code *c, MlirValue x, MlirValue y, bool isSigned) {
  MlirType type = mlirValueGetType(y);
  int64_t constant = 0;
  if (codeMatchInt(y, &constant) && constant != 0 && constant != -1)
    return y;
  MlirValue isUndefined = codeCompareWith(c, INT_EQ, y, 0);
  if (isSigned) {
    MlirValue isLeast =
        codeCompareWith(c, INT_EQ, x, (int64_t)(UINT64_C(1) << (typeBits(type) - 1)));
    MlirValue overflows = codeBoth(c, isLeast, codeCompareWith(c, INT_EQ, y, -1));
    isUndefined = codeBinary(c, "llvm.or", isUndefined, overflows);
  }
  return codeSelect(c, isUndefined, codeInt(c, type, 1), y);
}

static Element division(Lowering *l, Tile *tile, int64_t reg) {
  Code *c = l->c;
  const Rule *rule = ruleOf(tile);
  MlirValue x = operandValue(l, tile, 0, reg);
  MlirValue y = safeDivisor(c, x, operandValue(l, tile, 1, reg), opIsSigned(tile));
  MlirValue result = codeBinary(c, rule->llvmName, x, y);
  bool isUp = rule->op == OP_CEILDIVSI || rule->op == OP_CEILDIVUI;
  if (isUp || rule->op == OP_FLOORDIVSI) {
    MlirValue isShort = codeCompare(c, INT_NE, codeBinary(c, "llvm.mul", result, y), x);
    if (opIsSigned(tile)) {
      MlirValue signs = codeBinary(c, "llvm.xor", x, y);
      isShort = codeBoth(c, isShort, codeCompareWith(c, isUp ? INT_SGE : INT_SLT, signs, 0));
    }
    result = codeBinary(c, isUp ? "llvm.add" : "llvm.sub", result,
                        codeResize(c, isShort, mlirValueGetType(x), false));
  }
  return elementOfValue(l, tile->type, result);
}

static Element extendedSum(Lowering *l, Tile *tile, int64_t reg) {
  MlirValue x = operandValue(l, tile, 0, reg);
  MlirValue sum = codeBinary(l->c, "llvm.add", x, operandValue(l, tile, 1, reg));
  return elementOfValue(l, tile->type,
                        siteOf(tile)->isSecondResult ? codeCompare(l->c, INT_ULT, sum, x) : sum);
}

/// The upper half of the product of two i64, from the products of their halves.
static MlirValue highProduct64(Code *c, MlirValue x, MlirValue y, bool isSigned) {
  const char *shift = isSigned ? "llvm.ashr" : "llvm.lshr";
  MlirValue xLow = codeBinaryWith(c, "llvm.and", x, UINT32_MAX);
  MlirValue xHigh = codeBinaryWith(c, shift, x, 32);
  MlirValue yLow = codeBinaryWith(c, "llvm.and", y, UINT32_MAX);
  MlirValue yHigh = codeBinaryWith(c, shift, y, 32);
  MlirValue carry = codeBinaryWith(c, "llvm.lshr", codeBinary(c, "llvm.mul", xLow, yLow), 32);
  MlirValue first = codeBinary(c, "llvm.add", codeBinary(c, "llvm.mul", xHigh, yLow), carry);
  carry = codeBinaryWith(c, "llvm.and", first, UINT32_MAX);
  MlirValue second = codeBinary(c, "llvm.add", codeBinary(c, "llvm.mul", xLow, yHigh), carry);
  MlirValue high = codeBinary(c, "llvm.mul", xHigh, yHigh);
  high = codeBinary(c, "llvm.add", high, codeBinaryWith(c, shift, first, 32));
  return codeBinary(c, "llvm.add", high, codeBinaryWith(c, shift, second, 32));
}

static Element extendedProduct(Lowering *l, Tile *tile, int64_t reg) {
  if (!siteOf(tile)->isSecondResult)
    return integerOp(l, tile, reg);
  Code *c = l->c;
  bool isSigned = opIsSigned(tile);
  MlirValue x = codeResize(c, operandValue(l, tile, 0, reg), l->b->i64, isSigned);
  MlirValue y = codeResize(c, operandValue(l, tile, 1, reg), l->b->i64, isSigned);
  int bits = typeBits(tile->type);
  MlirValue high = bits == 64
                       ? highProduct64(c, x, y, isSigned)
                       : codeBinaryWith(c, "llvm.lshr", codeBinary(c, "llvm.mul", x, y), bits);
  return elementOfValue(l, tile->type, codeResize(c, high, scalarType(l, tile->type), false));
}

static Element integerCast(Lowering *l, Tile *tile, int64_t reg) {
  MlirType from = tile->operands[0]->type;
  MlirType to = scalarType(l, tile->type);
  bool isSigned = opIsSigned(tile);
  Element x = operandElement(l, tile, 0, reg);
  if (typeBits(to) == 4 && typeIsPacked(from))
    return (Element){.value = x.value, .shift = x.shift};
  if (typeBits(to) == 4)
    return (Element){.value = codeResize(l->c, elementValue(l, from, x), l->b->i32, isSigned)};
  bool keepsAddend = typeBits(from) >= typeBits(to) || (isSigned && !x.value.ptr);
  if (!typeIsAffine(from) || !typeIsAffine(to) || !keepsAddend)
    return elementOfValue(l, to, codeResize(l->c, castSource(l, tile, reg), to, isSigned));
  Element result = affineConstant(to, x.addend);
  if (x.value.ptr)
    result.value = codeResize(l->c, x.value, to, isSigned);
  return result;
}

// Any type

/// Compares i64 elements that differ from their neighbours' by constants, such as an index and a
/// label, for equality. They share the difference of the rest, which is narrowed to 32 bits once.
/// Null for any other comparison.
static MlirValue compareNearby(Lowering *l, Tile *tile, int64_t reg) {
  Code *c = l->c;
  MlirType type = tile->operands[0]->type;
  IntPredicate predicate = (IntPredicate)opInteger(tile->op, "predicate", 0);
  if (tile->count == 1 || !typeIsAffine(type) || typeBits(type) != 64 ||
      (predicate != INT_EQ && predicate != INT_NE))
    return noValue;
  Element x = operandElement(l, tile, 0, reg);
  Element y = operandElement(l, tile, 1, reg);
  int64_t distance = (int64_t)((uint64_t)x.addend - (uint64_t)y.addend);
  if (!x.value.ptr || !y.value.ptr || !distance || distance <= INT32_MIN || distance > INT32_MAX)
    return noValue;
  MlirValue wide = codeBinary(c, "llvm.sub", y.value, x.value);
  MlirValue narrow = codeResize(c, wide, l->b->i32, true);
  MlirValue fits = codeCompare(c, INT_EQ, codeResize(c, narrow, l->b->i64, true), wide);
  narrow = hideWord(l, codeSelect(c, fits, narrow, codeI32(c, INT32_MIN)), false);
  return codeCompareWith(c, predicate, narrow, distance);
}

static Element comparison(Lowering *l, Tile *tile, int64_t reg) {
  MlirValue nearby = compareNearby(l, tile, reg);
  if (nearby.ptr)
    return (Element){.value = nearby};
  bool isFloat = mlirTypeIsAFloat(tile->operands[0]->type);
  MlirValue x = (isFloat ? operandFloat : operandValue)(l, tile, 0, reg);
  MlirValue y = (isFloat ? operandFloat : operandValue)(l, tile, 1, reg);
  // arith and llvm number their predicates alike.
  return (Element){.value =
                       codePure(l->c, ruleOf(tile)->llvmName, l->b->i1, VALUES(x, y),
                                ATTRIBUTES({"predicate", opAttribute(tile->op, "predicate")}))};
}

/// Packed neighbours with one condition share the select of their words.
static Element selection(Lowering *l, Tile *tile, int64_t reg) {
  MlirValue condition = operandValue(l, tile, 0, tile->operands[0]->count == 1 ? 0 : reg);
  int64_t constant = 0;
  if (codeMatchInt(condition, &constant))
    return operandElement(l, tile, constant ? 1 : 2, reg);
  Element x = operandElement(l, tile, 1, reg);
  Element y = operandElement(l, tile, 2, reg);
  if (!typeIsPacked(tile->type)) {
    MlirValue first = elementValue(l, tile->type, x);
    return (Element){.value = codeSelect(l->c, condition, first, elementValue(l, tile->type, y))};
  }
  int shift = x.repeats ? y.shift : x.shift;
  return (Element){.value = codeSelect(l->c, condition, x.value, elementWordAt(l, y, shift)),
                   .shift = shift,
                   .repeats = x.repeats && y.repeats};
}

static Element bitcast(Lowering *l, Tile *tile, int64_t reg) {
  if (typeIsPacked(tile->type))
    return operandElement(l, tile, 0, reg);
  return (Element){.value = codeBitcast(l->c, operandValue(l, tile, 0, reg), tile->type)};
}

// Floats

/// Packed floats are computed a few at a time, since they share the work of rounding.
typedef struct Neighbours {
  int64_t first, count;
} Neighbours;

static Neighbours neighboursOf(const Tile *tile, int64_t reg) {
  int64_t width = floatNarrowingWidth(tile->type), first = reg - reg % width;
  return (Neighbours){first, minInt(width, tile->count - first)};
}

static void setNeighbours(Tile *tile, Neighbours group, MlirValue word) {
  for (int i = 0; i < group.count; i++)
    tileSet(tile, group.first + i, (Element){.value = word, .shift = i * typeBits(tile->type)});
}

static void roundNeighbours(Lowering *l, Tile *tile, Neighbours group, const MlirValue *values,
                            bool saturate) {
  setNeighbours(tile, group,
                floatNarrow(l, tile->type, (ValueList){values, (size_t)group.count}, saturate));
}

static Element roundedWith(Lowering *l, Tile *tile, int64_t reg, bool saturate) {
  Formula formula = ruleOf(tile)->formula;
  if (typeIsPacked(tile->type)) {
    Neighbours group = neighboursOf(tile, reg);
    MlirValue values[MOST_NARROWED];
    for (int i = 0; i < group.count; i++)
      values[i] = formula(l, tile, group.first + i);
    roundNeighbours(l, tile, group, values, saturate);
    return tile->elements[reg];
  }
  MlirValue x = formula(l, tile, reg);
  if (mlirTypeIsAF64(tile->type))
    x = codeCast(l->c, "llvm.fpext", x, tile->type);
  if (saturate)
    x = floatClamp(l, x, tile->type);
  return (Element){.value = codeCast(l->c, "llvm.fptrunc", x, tile->type)};
}

static Element rounded(Lowering *l, Tile *tile, int64_t reg) {
  return roundedWith(l, tile, reg, false);
}

static MlirValue floatOp(Lowering *l, Tile *tile, int64_t reg) {
  const Site *site = siteOf(tile);
  MlirValue operands[3] = {0};
  for (int i = 0; i < site->operandCount; i++)
    operands[i] = operandFloat(l, tile, i, reg);
  return codePure(l->c, site->rule->llvmName, mlirValueGetType(operands[0]),
                  (ValueList){operands, COUNT_OF(operands)},
                  ATTRIBUTES({"fastmathFlags", codeFastMath(l->c, site->fastMath)}));
}

static bool mayApproximate(const Tile *tile) {
  return (siteOf(tile)->fastMath & FAST_MATH_AFN) && !mlirTypeIsAF64(tile->type);
}

static MlirValue approximate(Lowering *l, Approximation function, MlirValue x) {
  return codeIntrinsic(l->c, l->primitives->approximations[function], l->b->f32, VALUES(x));
}

static MlirValue floatFunction(Lowering *l, Tile *tile, int64_t reg) {
  if (!mayApproximate(tile))
    return floatOp(l, tile, reg);
  return approximate(l, ruleOf(tile)->approximation, operandFloat(l, tile, 0, reg));
}

static MlirValue floatQuotient(Lowering *l, Tile *tile, int64_t reg) {
  unsigned flags = siteOf(tile)->fastMath;
  MlirValue x = operandFloat(l, tile, 0, reg);
  MlirValue y = operandFloat(l, tile, 1, reg);
  MlirType type = mlirValueGetType(x);
  if (!mayApproximate(tile) && !(flags & FAST_MATH_ARCP))
    return codeBinary(l->c, "llvm.fdiv", x, y);
  MlirValue reciprocal = mayApproximate(tile)
                             ? approximate(l, APPROXIMATE_RECIPROCAL, y)
                             : codeBinary(l->c, "llvm.fdiv", codeFloat(l->c, type, 1), y);
  return codePure(l->c, "llvm.fmul", type, VALUES(x, reciprocal),
                  ATTRIBUTES({"fastmathFlags", codeFastMath(l->c, flags & FAST_MATH_CONTRACT)}));
}

/// Whether the result, clamped or not, is only ever rounded to types that tell neither tiny
/// values apart nor huge ones.
static bool endsInShortRange(MlirOperation op, int clamps) {
  MlirOpOperand use = mlirValueGetFirstUse(opResult(op));
  for (; !mlirOpOperandIsNull(use); use = mlirOpOperandGetNextUse(use)) {
    MlirOperation user = mlirOpOperandGetOwner(use);
    if (opIs(user, "norm.convert") || opIs(user, "arith.truncf")) {
      MlirType type = valueElementType(opResult(user));
      if (mlirTypeIsAFloat(type) && !floatHasShortRange(type))
        return false;
    } else if (!clamps || !(opIs(user, "arith.minimumf") || opIs(user, "arith.maximumf")) ||
               !endsInShortRange(user, clamps - 1)) {
      return false;
    }
  }
  return true;
}

/// Whether the tile's floats have 16 bits or fewer, or were widened from such.
static bool isNarrow(const Tile *tile) {
  return typeIsPacked((opIs(tile->op, "arith.extf") ? tile->operands[0] : tile)->type);
}

/// Neighbours are divided together, so that they share a branch, and what they can of a divisor.
static Element floatDivision(Lowering *l, Tile *tile, int64_t reg) {
  if (mlirTypeIsAF64(tile->type) || !codeCanBranch(l->c) ||
      siteOf(tile)->fastMath & (FAST_MATH_AFN | FAST_MATH_ARCP))
    return rounded(l, tile, reg);
  int64_t first = reg - reg % MOST_DIVISIONS;
  int64_t count = minInt(MOST_DIVISIONS, tile->count - first);
  Divisions divisions = {.count = (size_t)count,
                         .areNarrow = isNarrow(tile->operands[0]),
                         .isRangeShort =
                             floatHasShortRange(tile->type) || endsInShortRange(tile->op, 2)};
  for (int64_t i = 0; i < count; i++) {
    divisions.dividends[i] = operandFloat(l, tile, 0, first + i);
    divisions.divisors[i] = operandFloat(l, tile, 1, first + i);
  }
  MlirValue quotients[MOST_DIVISIONS];
  floatDivideAll(l, &divisions, quotients);
  for (int64_t i = 0; i < count; i++) {
    Neighbours group = neighboursOf(tile, first + i);
    if (!typeIsPacked(tile->type))
      tileSet(tile, first + i, (Element){.value = quotients[i]});
    else if (group.first == first + i)
      roundNeighbours(l, tile, group, quotients + i, false);
  }
  return tile->elements[reg];
}

static MlirValue remainderOp(Lowering *l, Tile *tile, int64_t reg) {
  MlirValue x = operandFloat(l, tile, 0, reg);
  return floatRemainder(l, x, operandFloat(l, tile, 1, reg));
}

static MlirValue floatSource(Lowering *l, Tile *tile, int64_t reg) {
  if (mlirTypeIsAFloat(tile->operands[0]->type))
    return operandFloat(l, tile, 0, reg);
  return floatOfInteger(l, castSource(l, tile, reg), opIsSigned(tile), tile->type);
}

/// Sums and products of 16-bit floats take one instruction for two, and never fuse.
static Element arithmetic(Lowering *l, Tile *tile, int64_t reg) {
  if (typeBits(tile->type) != 16)
    return rounded(l, tile, reg);
  Neighbours pair = neighboursOf(tile, reg);
  MlirValue operands[2];
  for (int i = 0; i < 2; i++) {
    Element elements[2];
    elements[0] = operandElement(l, tile, i, pair.first);
    elements[1] = operandElement(l, tile, i, pair.first + pair.count - 1);
    wordsFromElements(l, tile->type, elements, 2, &operands[i]);
    operands[i] = codeBitcast(l->c, operands[i], codeVectorType(tile->type, 2));
  }
  MlirValue result = codeBinary(l->c, ruleOf(tile)->llvmName, operands[0], operands[1]);
  setNeighbours(tile, pair, codeBitcast(l->c, result, l->b->i32));
  return tile->elements[reg];
}

static Element signOp(Lowering *l, Tile *tile, int64_t reg) {
  if (typeBits(tile->type) != 16)
    return rounded(l, tile, reg);
  Element x = operandElement(l, tile, 0, reg);
  x.value = ruleOf(tile)->op == OP_NEGF ? codeBinaryWith(l->c, "llvm.xor", x.value, 0x80008000)
                                        : codeBinaryWith(l->c, "llvm.and", x.value, 0x7fff7fff);
  return x;
}

static Element floatToInteger(Lowering *l, Tile *tile, int64_t reg) {
  // A value out of range is undefined; it must not spoil its neighbours in a packed word.
  MlirType type = typeBits(tile->type) > 32 ? l->b->i64 : l->b->i32;
  MlirValue x = codeCast(l->c, ruleOf(tile)->llvmName, operandFloat(l, tile, 0, reg), type);
  if (typeIsPacked(tile->type))
    return (Element){.value = codeUnary(l->c, "llvm.freeze", x)};
  return (Element){.value = codeResize(l->c, x, scalarType(l, tile->type), false)};
}

static Element conversion(Lowering *l, Tile *tile, int64_t reg) {
  if (mlirTypeIsAFloat(tile->type))
    return roundedWith(l, tile, reg, true);
  MlirValue x = mlirTypeIsAFloat(tile->operands[0]->type)
                    ? floatToNearestInteger(l, operandFloat(l, tile, 0, reg))
                    : codeResize(l->c, castSource(l, tile, reg), l->b->i32, true);
  if (typeIsPacked(tile->type)) {
    int64_t limit = INT64_C(1) << (typeBits(tile->type) - 1);
    x = codeBinaryWith(l->c, "llvm.intr.smin", x, limit - 1);
    x = codeBinaryWith(l->c, "llvm.intr.smax", x, -limit);
  }
  return (Element){.value = x};
}

static const Rule rules[OP_COUNT] = {
#define ELEMENT_OP(id, name, arity, cost, afn, wide, size, classes, derivative, how)               \
  [id] = {.op = (id), how},
#define LLVM(evaluator, name) .evaluate = (evaluator), .llvmName = (name), .formula = floatOp,
#define ROUND(evaluator, function) .evaluate = (evaluator), .formula = (function),
#define HARDWARE(which, name)                                                                      \
  .evaluate = rounded, .llvmName = (name), .formula = floatFunction, .approximation = (which),
#define MATH(...)
#include "lib/ir/ops.def"
};

static const Rule *findRule(MlirOperation op, unsigned fastMath) {
  const Rule *rule = &rules[elementOpNamed(opName(op))];
  if (rule->formula == floatFunction && !rule->llvmName &&
      (!(fastMath & FAST_MATH_AFN) || mlirTypeIsAF64(valueElementType(opResult(op)))))
    return NULL;
  return rule->evaluate ? rule : NULL;
}

bool lowerElementwise(Lowering *l, MlirOperation op) {
  unsigned fastMath = opFastMath(op);
  const Rule *rule = findRule(op, fastMath);
  if (!rule)
    return false;
  if (opInteger(op, "roundingmode", 0) != 0)
    builderFail(l->b, "'%s' can only round to nearest even", opName(op));
  for (intptr_t i = 0; i < mlirOperationGetNumResults(op); i++) {
    Site *site = ARENA_NEW(l->arena, Site, 1);
    *site = (Site){rule, fastMath, (int)mlirOperationGetNumOperands(op), i == 1};
    tileDefer(l, mlirOperationGetResult(op, i), rule->evaluate, site);
  }
  Tile *tile = tileOf(l, opResult(op));
  for (int64_t reg = 0; rule->formula == remainderOp && reg < tile->count; reg++)
    tileElement(l, tile, reg);
  if (rule->evaluate == floatDivision && !(fastMath & (FAST_MATH_AFN | FAST_MATH_ARCP)))
    ARRAY_PUSH(l->arena, l->divisions, tile);
  return true;
}

void floatFinishDivisions(Lowering *l) {
  for (size_t i = 0; i < l->divisions.count; i++) {
    Tile *tile = l->divisions.items[i];
    for (int64_t reg = 0; tile->scope == l->c->scope && reg < tile->count; reg++)
      tileElement(l, tile, reg);
  }
  l->divisions.count = 0;
}
