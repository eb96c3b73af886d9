#include "lib/math/term.h"

enum { MAX_OPERANDS = 3 };

typedef struct TermNode {
  Arena *arena;
  Builder *builder;
  MlirType type;
  const char *name; // NULL for a constant or a given value.
  Term operands[MAX_OPERANDS];
  int operandCount;
  MlirAttribute attribute; // A constant's value or a comparison's predicate.
  bool approximate;
  MlirValue value; // Once emitted.
} TermNode;

static Term createNode(Term model, MlirType element) {
  TermNode *node = ARENA_NEW(model.node->arena, TermNode, 1);
  node->arena = model.node->arena;
  node->builder = model.node->builder;
  node->type = typeWithElement(model.node->type, element);
  return (Term){.node = node};
}

Term termOfValue(Arena *arena, Builder *b, MlirValue value) {
  TermNode *node = ARENA_NEW(arena, TermNode, 1);
  *node = (TermNode){.arena = arena, .builder = b, .type = mlirValueGetType(value), .value = value};
  return (Term){.node = node};
}

MlirType termElementType(Term term) {
  return typeElement(term.node->type);
}

Term termTyped(Term model, Term number) {
  if (number.node)
    return number;
  MlirType element = termElementType(model);
  Term term = createNode(model, element);
  term.node->attribute =
      mlirTypeIsAFloat(element)
          ? mlirFloatAttrDoubleGet(mlirTypeGetContext(element), element, number.real)
          : mlirIntegerAttrGet(element, number.integer);
  return term;
}

Term termApply(const char *name, const char *integerName, int count, const Term *operands) {
  // The last operand with a type decides, since a select's first is its condition.
  int last = count - 1;
  while (last > 0 && !operands[last].node)
    last--;
  Term model = operands[last];
  Term term = createNode(model, termElementType(model));
  term.node->name = mlirTypeIsAFloat(termElementType(model)) ? name : integerName;
  term.node->operandCount = count;
  for (int i = 0; i < count && i < MAX_OPERANDS; i++)
    term.node->operands[i] = termTyped(model, operands[i]);
  return term;
}

static Term compare(int predicate, Term x, Term y) {
  Term term = BINARY("arith.cmpf", "arith.cmpi", x, y);
  term.node->type = typeWithElement(term.node->type, term.node->builder->i1);
  term.node->attribute = attributeI64(term.node->builder, predicate);
  return term;
}

Term termCompare(FloatPredicate predicate, Term x, Term y) {
  return compare((int)predicate, x, y);
}

Term termCompareIntegers(IntPredicate predicate, Term x, Term y) {
  return compare((int)predicate, x, y);
}

Term termApproximate(Term term) {
  term.node->approximate = !termIsDouble(term);
  return term;
}

static Term cast(const char *name, Term x, MlirType element) {
  if (mlirTypeEqual(termElementType(x), element))
    return x;
  Term term = UNARY(name, x);
  term.node->type = typeWithElement(term.node->type, element);
  return term;
}

Term termToFloat(const char *name, Term x, int bits) {
  return cast(name, x, bits == 64 ? x.node->builder->f64 : x.node->builder->f32);
}

Term termToInteger(const char *name, Term x, int bits) {
  return cast(name, x, mlirIntegerTypeGet(x.node->builder->context, (unsigned)bits));
}

Term termPolynomial(Term x, const double *c, int count) {
  Term sum = TERM(c[count - 1]);
  for (int k = count - 2; k >= 0; k--)
    sum = FMA(sum, x, c[k]);
  return sum;
}

Term termSeries(Term x, double (*coefficient)(int), int count) {
  double *c = ARENA_NEW(x.node->arena, double, (size_t)count);
  for (int k = 0; k < count; k++)
    c[k] = coefficient(k);
  return termPolynomial(x, c, count);
}

MlirValue termEmit(Term term) {
  TermNode *node = term.node;
  Builder *b = node->builder;
  if (node->value.ptr)
    return node->value;
  if (!node->name)
    return node->value = buildConstant(b, node->type, node->attribute);
  MlirValue operands[MAX_OPERANDS] = {0};
  for (int i = 0; i < node->operandCount; i++)
    operands[i] = termEmit(node->operands[i]);
  node->value = buildValue(b, node->name, node->type, (ValueList){operands, COUNT_OF(operands)},
                           ATTRIBUTES({"predicate", node->attribute}));
  return node->approximate ? withFastMath(b, node->value, "afn") : node->value;
}
