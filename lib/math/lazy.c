#include "lib/math/lazy.h"

enum { MAX_OPERANDS = 3 };

typedef struct LazyStep {
  Arena *arena;
  Builder *builder;
  MlirType type;
  const char *name; // NULL for a constant or a given value.
  Lazy operands[MAX_OPERANDS];
  int operandCount;
  MlirAttribute attribute; // A constant's value or a comparison's predicate.
  bool approximate;
  MlirValue value; // Once emitted.
} LazyStep;

static Lazy createStep(Lazy model, MlirType element) {
  LazyStep *step = ARENA_NEW(model.step->arena, LazyStep, 1);
  step->arena = model.step->arena;
  step->builder = model.step->builder;
  step->type = typeWithElement(model.step->type, element);
  return (Lazy){.step = step};
}

Lazy lazyOfValue(Arena *arena, Builder *b, MlirValue value) {
  LazyStep *step = ARENA_NEW(arena, LazyStep, 1);
  *step = (LazyStep){.arena = arena, .builder = b, .type = mlirValueGetType(value), .value = value};
  return (Lazy){.step = step};
}

MlirType lazyElementType(Lazy lazy) {
  return typeElement(lazy.step->type);
}

Lazy lazyTyped(Lazy model, Lazy number) {
  if (number.step)
    return number;
  MlirType element = lazyElementType(model);
  Lazy lazy = createStep(model, element);
  lazy.step->attribute =
      mlirTypeIsAFloat(element)
          ? mlirFloatAttrDoubleGet(mlirTypeGetContext(element), element, number.real)
          : mlirIntegerAttrGet(element, number.integer);
  return lazy;
}

Lazy lazyApply(const char *name, const char *integerName, int count, const Lazy *operands) {
  // The last operand with a type decides, since a select's first is its condition.
  int last = count - 1;
  while (last > 0 && !operands[last].step)
    last--;
  Lazy model = operands[last];
  Lazy lazy = createStep(model, lazyElementType(model));
  lazy.step->name = mlirTypeIsAFloat(lazyElementType(model)) ? name : integerName;
  lazy.step->operandCount = count;
  for (int i = 0; i < count && i < MAX_OPERANDS; i++)
    lazy.step->operands[i] = lazyTyped(model, operands[i]);
  return lazy;
}

static Lazy compare(int predicate, Lazy x, Lazy y) {
  Lazy lazy = BINARY("arith.cmpf", "arith.cmpi", x, y);
  lazy.step->type = typeWithElement(lazy.step->type, lazy.step->builder->i1);
  lazy.step->attribute = attributeI64(lazy.step->builder, predicate);
  return lazy;
}

Lazy lazyCompare(FloatPredicate predicate, Lazy x, Lazy y) {
  return compare((int)predicate, x, y);
}

Lazy lazyCompareIntegers(IntPredicate predicate, Lazy x, Lazy y) {
  return compare((int)predicate, x, y);
}

Lazy lazyApproximate(Lazy lazy) {
  lazy.step->approximate = !lazyIsDouble(lazy);
  return lazy;
}

static Lazy cast(const char *name, Lazy x, MlirType element) {
  if (mlirTypeEqual(lazyElementType(x), element))
    return x;
  Lazy lazy = UNARY(name, x);
  lazy.step->type = typeWithElement(lazy.step->type, element);
  return lazy;
}

Lazy lazyToFloat(const char *name, Lazy x, int bits) {
  return cast(name, x, bits == 64 ? x.step->builder->f64 : x.step->builder->f32);
}

Lazy lazyToInteger(const char *name, Lazy x, int bits) {
  return cast(name, x, mlirIntegerTypeGet(x.step->builder->context, (unsigned)bits));
}

Lazy lazyPolynomial(Lazy x, const double *c, int count) {
  Lazy sum = LAZY(c[count - 1]);
  for (int k = count - 2; k >= 0; k--)
    sum = FMA(sum, x, c[k]);
  return sum;
}

Lazy lazySeries(Lazy x, double (*coefficient)(int), int count) {
  double *c = ARENA_NEW(x.step->arena, double, (size_t)count);
  for (int k = 0; k < count; k++)
    c[k] = coefficient(k);
  return lazyPolynomial(x, c, count);
}

MlirValue lazyEmit(Lazy lazy) {
  LazyStep *step = lazy.step;
  Builder *b = step->builder;
  if (step->value.ptr)
    return step->value;
  if (!step->name)
    return step->value = buildConstant(b, step->type, step->attribute);
  MlirValue operands[MAX_OPERANDS] = {0};
  for (int i = 0; i < step->operandCount; i++)
    operands[i] = lazyEmit(step->operands[i]);
  step->value = buildValue(b, step->name, step->type, (ValueList){operands, COUNT_OF(operands)},
                           ATTRIBUTES({"predicate", step->attribute}));
  return step->approximate ? withFastMath(b, step->value, "afn") : step->value;
}
