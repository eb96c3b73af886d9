// norm-expand-math: rewrites the math ops of tile kernels into what every chip has, so that no
// vendor library is needed.
//
//   %y = math.exp %x fastmath<afn> : tensor<256xf32, #layout>
// becomes
//   %t = arith.mulf %x, %log2e : tensor<256xf32, #layout>
//   %y = math.exp2 %t fastmath<afn> : tensor<256xf32, #layout>
//
// and without the flag a longer formula that is accurate everywhere. What remains of the math
// dialect is exact (absf, ceil, copysign, floor, fma, roundeven, sqrt, trunc and the integer ops),
// or is exp2, log2 or rsqrt on f32 with afn, which stand for the hardware's instructions.
#include "lib/ir/ops.h"
#include "lib/math/functions.h"
#include "lib/math/passes.h"

#include <float.h>

static Lazy fastExp2(Lazy x) {
  return lazyApproximate(UNARY("math.exp2", x));
}

static Lazy fastExp(Lazy x) {
  return fastExp2(MUL(x, mathLog2E));
}

static Lazy fastLog2(Lazy x) {
  return lazyApproximate(UNARY("math.log2", x));
}

static Lazy fastLog(Lazy x) {
  return MUL(fastLog2(x), mathLn2);
}

static Lazy fastRsqrt(Lazy x) {
  return lazyApproximate(UNARY("math.rsqrt", x));
}

static Lazy roundAway(Lazy x) {
  double justUnderHalf = lazyIsDouble(x) ? 0x1.fffffffffffffp-2 : 0x1.fffffep-2;
  return TRUNC(ADD(x, COPY_SIGN(justUnderHalf, x)));
}

static Lazy isNan(Lazy x) {
  return DIFFERENT(x, x);
}

static Lazy isInfinite(Lazy x) {
  return EQUAL(ABS(x), INFINITY);
}

static Lazy isFinite(Lazy x) {
  return LESS(ABS(x), INFINITY);
}

/// An operand as a lazy value; floats narrower than f32 are widened to it.
static Lazy operandLazy(Pass *pass, MlirOperation op, intptr_t position) {
  Lazy lazy = lazyOfValue(pass->arena, pass->builder, mlirOperationGetOperand(op, position));
  MlirType element = lazyElementType(lazy);
  return mlirTypeIsAFloat(element) && typeBits(element) < 32 ? lazyToFloat("arith.extf", lazy, 32)
                                                             : lazy;
}

/// Twice a constant, which may have been broadcast, if that is a whole number from -8 to 8.
static bool matchHalves(MlirValue value, int *out_halves) {
  while (opIs(valueDefinition(value), "norm.broadcast"))
    value = mlirOperationGetOperand(valueDefinition(value), 0);
  int64_t integer = 0;
  double real = 0;
  if (matchInt(value, &integer))
    real = (double)integer;
  else if (!matchFloat(value, &real))
    return false;
  if (!(fabs(real) <= 4))
    return false;
  *out_halves = (int)(2 * real);
  return *out_halves == 2 * real;
}

static Lazy smallPower(Lazy x, int n) {
  if (n < 0)
    return smallPower(DIV(1, x), -n);
  if (n < 2)
    return n ? x : LIKE(x, 1);
  Lazy root = smallPower(x, n / 2);
  return n % 2 ? MUL(MUL(root, root), x) : MUL(root, root);
}

/// Wraps around on overflow. A negative exponent gives 0, unless the base is 1 or -1.
static Lazy integerPower(Lazy x, Lazy n) {
  Lazy result = SELECT(HAS_BIT(n, 1), x, 1);
  Lazy square = x;
  for (int bit = 1; bit < typeBits(lazyElementType(x)) - 1; bit++) {
    square = MUL(square, square);
    result = SELECT(HAS_BIT(n, INT64_C(1) << bit), MUL(result, square), result);
  }
  Lazy isUnit = OR(COMPARE_INTEGERS(INT_EQ, x, 1), COMPARE_INTEGERS(INT_EQ, x, -1));
  return SELECT(OR(isUnit, COMPARE_INTEGERS(INT_SGE, n, 0)), result, 0);
}

static Lazy expandPower(Pass *pass, MlirOperation op) {
  Lazy x = operandLazy(pass, op, 0);
  Lazy y = operandLazy(pass, op, 1);
  bool isInteger = opIs(op, "math.ipowi");
  int halves = 0;
  if (matchHalves(mlirOperationGetOperand(op, 1), &halves)) {
    if (halves % 2 == 0 && (halves >= 0 || !isInteger))
      return smallPower(x, halves / 2);
    if (halves % 2 && halves >= -3 && halves <= 3)
      return mathPowHalves(x, halves);
  }
  if (isInteger)
    return integerPower(x, y);
  return opIs(op, "math.powf") ? mathPow(x, y) : mathPowInteger(x, y);
}

static double leastNormal(MlirType type) {
  if (mlirTypeIsAF16(type) || mlirTypeIsAFloat8E5M2(type))
    return 0x1p-14;
  if (mlirTypeIsAFloat8E4M3FN(type))
    return 0x1p-6;
  if (mlirTypeIsAFloat8E4M3FNUZ(type))
    return 0x1p-7;
  if (mlirTypeIsAFloat8E8M0FNU(type))
    return 0x1p-127;
  if (mlirTypeIsAFloat4E2M1FN(type))
    return 1;
  return mlirTypeIsAF64(type) ? DBL_MIN : FLT_MIN;
}

static Lazy expandIsNormal(Pass *pass, MlirOperation op) {
  Lazy x = operandLazy(pass, op, 0);
  double least = leastNormal(valueElementType(mlirOperationGetOperand(op, 0)));
  return AND(isFinite(x), lazyCompare(FLOAT_OGE, ABS(x), LAZY(least)));
}

static Lazy expandClamp(Pass *pass, MlirOperation op) {
  return MAXIMUM(MINIMUM(operandLazy(pass, op, 0), operandLazy(pass, op, 2)),
                 operandLazy(pass, op, 1));
}

/// What the last column of lib/ir/ops.def says about expanding an op.
typedef struct Formula {
  ElementOp op;
  Lazy (*unary)(Lazy);
  Lazy (*fast)(Lazy);   // In the place of `unary`, for f32 with afn.
  Lazy (*second)(Lazy); // Likewise, for a second result.
  Lazy (*binary)(Lazy, Lazy);
  Lazy (*expand)(Pass *, MlirOperation); // For one that looks at the op itself.
} Formula;

static const Formula formulas[OP_COUNT] = {
#define ELEMENT_OP(id, name, arity, cost, afn, wide, size, classes, derivative, how)               \
  [id] = {.op = (id), how},
#define MATH(...) __VA_ARGS__,
#define LLVM(evaluator, name)
#define ROUND(evaluator, function)
#define HARDWARE(which, name)
#include "lib/ir/ops.def"
};

/// The formula for one result of `op`, or a lazy value with no step if the op stays.
static Lazy expandResult(Pass *pass, MlirOperation op, intptr_t result) {
  const Formula *formula = &formulas[elementOpNamed(opName(op))];
  if (formula->expand)
    return formula->expand(pass, op);
  if (!formula->unary && !formula->binary)
    return (Lazy){0};
  Lazy x = operandLazy(pass, op, 0);
  if (lazyIsDouble(x) && !elementOpInfo(formula->op)->wideCost) {
    builderFail(pass->builder, "'%s' is not supported on f64; compute it in f32", opName(op));
    return x;
  }
  if (formula->binary)
    return formula->binary(x, operandLazy(pass, op, 1));
  bool isFast = formula->fast && !lazyIsDouble(x) && (opFastMath(op) & FAST_MATH_AFN);
  return (result ? formula->second : isFast ? formula->fast : formula->unary)(x);
}

static void expandOp(Pass *pass, MlirOperation op) {
  builderSetBefore(pass->builder, op);
  MlirValue replacements[2] = {0};
  for (intptr_t i = 0; i < mlirOperationGetNumResults(op); i++) {
    Lazy lazy = expandResult(pass, op, i);
    if (!lazy.step)
      return;
    MlirType element = valueElementType(mlirOperationGetResult(op, i));
    replacements[i] = buildCast(pass->builder, "arith.truncf", lazyEmit(lazy), element);
  }
  opReplace(op, replacements);
}

static bool run(Pass *pass) {
  OpArray kernels = opCollect(pass->arena, pass->module, "norm.kernel");
  for (size_t k = 0; k < kernels.count; k++) {
    OpArray ops = opCollect(pass->arena, kernels.items[k], NULL);
    for (size_t i = 0; i < ops.count; i++)
      if (opInDialect(ops.items[i], "math"))
        expandOp(pass, ops.items[i]);
  }
  return true;
}

const PassInfo expandMathPass = {
    "norm-expand-math", "Expand math ops into arithmetic and hardware approximations", run};
