// Values that depend on a running total have no vertex, which tells them from the terms.
#include "lib/check/reference/recurrence.h"

enum { MAX_CHOICE_DEPTH = 8, MAX_LINKS = 4096 };

const char notAReduction[] = "this is not a sum, product, maximum, minimum or logical reduction";

static MlirValue operandOf(MlirOperation op, intptr_t position) {
  return mlirOperationGetOperand(op, position);
}

// The condition and the two values of an arith.select or an scf.if.
static bool readChoice(MlirValue value, MlirValue *out_parts) {
  MlirOperation op = valueDefinition(value);
  bool branches = opIs(op, "scf.if");
  if (!branches && !opIs(op, "arith.select"))
    return false;
  out_parts[0] = operandOf(op, 0);
  for (int i = 1; i < 3; i++)
    out_parts[i] = branches ? operandOf(mlirBlockGetTerminator(opBlock(op, i - 1)),
                                        mlirOpResultGetResultNumber(value))
                            : operandOf(op, i);
  return true;
}

static bool isComparison(MlirOperation op) {
  return opIs(op, "arith.cmpf") || opIs(op, "arith.cmpi");
}

static bool isOnBooleans(MlirOperation op) {
  return (opIs(op, "arith.andi") || opIs(op, "arith.ori") || opIs(op, "arith.xori") ||
          opIs(op, "arith.constant")) &&
         importElement(opResult(op)) == NORM_I1;
}

// A choice that only compares a term with the total is tried on a pair of numbers of each kind.

typedef struct Trial {
  MlirValue total, term;
  double totalIs, termIs;
  bool isOpaque; ///< It depends on something else.
} Trial;

static bool findPair(const Importer *importer, MlirValue value, int depth, Trial *out_trial) {
  MlirOperation op = valueDefinition(value);
  MlirValue parts[3] = {0};
  if (depth > MAX_CHOICE_DEPTH || !value.ptr || !importHasFailed(importer, value))
    return false;
  if (isComparison(op)) {
    bool totalFirst = importHasFailed(importer, operandOf(op, 0));
    *out_trial = (Trial){.total = operandOf(op, !totalFirst), .term = operandOf(op, totalFirst)};
    return !importHasFailed(importer, out_trial->term);
  }
  if (!readChoice(value, parts) && isOnBooleans(op))
    for (intptr_t i = 0; i < mlirOperationGetNumOperands(op); i++)
      parts[i] = operandOf(op, i);
  for (int i = 0; i < 3 && parts[i].ptr; i++)
    if (findPair(importer, parts[i], depth + 1, out_trial))
      return true;
  return false;
}

static bool holds(Operator comparison, double a, double b) {
  if (comparison.isUnsigned) {
    a += a < 0 ? 256 : 0;
    b += b < 0 ? 256 : 0;
  }
  int outcome = a < b ? OUTCOME_LESS : a > b ? OUTCOME_GREATER : OUTCOME_EQUAL;
  return comparison.outcomes & (isnan(a) || isnan(b) ? OUTCOME_UNORDERED : outcome);
}

static double tryValue(Trial *trial, MlirValue value, int depth) {
  if (mlirValueEqual(value, trial->total) || mlirValueEqual(value, trial->term))
    return mlirValueEqual(value, trial->total) ? trial->totalIs : trial->termIs;
  MlirOperation op = valueDefinition(value);
  MlirValue parts[3];
  trial->isOpaque |= depth > MAX_CHOICE_DEPTH;
  if (!trial->isOpaque && readChoice(value, parts))
    return tryValue(trial, parts[tryValue(trial, parts[0], depth + 1) != 0 ? 1 : 2], depth + 1);
  trial->isOpaque |= !isComparison(op) && !isOnBooleans(op) && !opIs(op, "math.isnan");
  if (trial->isOpaque)
    return 0;
  if (opIs(op, "arith.constant"))
    return opInteger(op, "value", 0) != 0;
  double a = tryValue(trial, operandOf(op, 0), depth + 1);
  if (opIs(op, "math.isnan"))
    return isnan(a) != 0;
  double b = tryValue(trial, operandOf(op, 1), depth + 1);
  if (isComparison(op))
    return holds(importComparison(op), a, b);
  return opIs(op, "arith.andi") ? fmin(a, b) : opIs(op, "arith.ori") ? fmax(a, b) : a != b;
}

// The numbers are neither 0 nor 1, which are what conditions give.
static bool takesTerm(Trial *trial, MlirValue choice, double total, double term) {
  trial->totalIs = total;
  trial->termIs = term;
  double chosen = tryValue(trial, choice, 0);
  trial->isOpaque |= chosen == 0 || chosen == 1;
  return isnan(term) ? isnan(chosen) : chosen == term;
}

/// One op on the way from a running total to its next value.
typedef struct Link {
  MlirValue after;
  struct Link *before, *otherwise; ///< NULL for the total itself.
  Vertex *condition;               ///< Of a choice between those two.
  Vertex *term;                    ///< Of any other op.
  Vertex *isTaken;                 ///< The iterations whose next total is made from `after`.
} Link;

typedef struct Reader {
  Importer *importer;
  const Shape *loops;
  MlirValue total;
  Map linkOf;
  ARRAY(Link *) links; ///< Each comes after those that it uses.
  int visited;
  Recurrence recurrence;
  bool hasOperator;
} Reader;

__attribute__((noreturn)) static void refuse(const Reader *r, const char *reason) {
  MlirOperation op = mlirBlockGetParentOperation(mlirBlockArgumentGetOwner(r->total));
  graphFail(r->importer->graph, "%s: %s", opName(op), reason);
}

static void useOperator(Reader *r, Operator op, bool keepsFirstNan) {
  Recurrence *known = &r->recurrence;
  if (r->hasOperator && (op.code != known->op.code || op.isUnsigned != known->op.isUnsigned ||
                         keepsFirstNan != known->keepsFirstNan))
    refuse(r, notAReduction);
  r->hasOperator = true;
  known->op = op;
  known->keepsFirstNan = keepsFirstNan;
}

static Vertex *overLoops(const Reader *r, MlirValue value) {
  return graphBroadcast(r->importer->graph, importValue(r->importer, value), r->loops, NULL);
}

static Link *readLink(Reader *r, MlirValue after);

static bool readExtreme(Reader *r, Link *link) {
  Trial trial;
  if (!findPair(r->importer, link->after, 0, &trial))
    return false;
  bool real = normElementTypeIsFloat(importElement(trial.total));
  bool largest = takesTerm(&trial, link->after, 2, 3);
  bool takesNegative = takesTerm(&trial, link->after, 2, -2);
  bool takesNan = real && takesTerm(&trial, link->after, 2, NAN);
  bool dropsNan = real && takesTerm(&trial, link->after, NAN, 2);
  if (takesTerm(&trial, link->after, 3, 2) == largest ||
      takesTerm(&trial, link->after, -2, 2) == takesNegative || trial.isOpaque ||
      (takesNan && dropsNan))
    return false;
  Operator op = {largest ? OP_INT_MAX : OP_INT_MIN, .isUnsigned = takesNegative == largest};
  if (real && takesNan)
    op.code = largest ? OP_MAXIMUM : OP_MINIMUM;
  else if (real)
    op.code = largest ? OP_MAX_NUMBER : OP_MIN_NUMBER;
  useOperator(r, op, real && !takesNan && !dropsNan);
  link->term = overLoops(r, trial.term);
  link->before = readLink(r, trial.total);
  return true;
}

static void readMask(Reader *r, Link *link, const MlirValue *parts) {
  if (importHasFailed(r->importer, parts[0]))
    refuse(r, "its select does not give the same in every order");
  link->condition = overLoops(r, parts[0]);
  link->before = readLink(r, parts[1]);
  link->otherwise = readLink(r, parts[2]);
}

static void readArithmetic(Reader *r, Link *link) {
  Graph *graph = r->importer->graph;
  MlirOperation op = valueDefinition(link->after);
  bool fuses = opIs(op, "math.fma");
  bool subtracts = opIs(op, "arith.subf") || opIs(op, "arith.subi");
  Operator joins = {.code = opIs(op, "arith.subi") ? OP_INT_ADD : OP_ADD};
  if (!fuses && !subtracts && !importCombiner(op, &joins))
    refuse(r, notAReduction);
  useOperator(r, joins, false);
  bool totalFirst = subtracts || importHasFailed(r->importer, operandOf(op, 0));
  Vertex *term = overLoops(r, operandOf(op, totalFirst && !fuses));
  if (subtracts)
    term = joins.code == OP_ADD
               ? graphExact(graph, OP_NEGATE, term, NULL)
               : graphExact(graph, OP_INT_SUBTRACT, graphNumber(graph, term, 0), term);
  if (fuses)
    term = graphApply(graph, (Operator){.code = OP_MULTIPLY},
                      (Rounding){.rounds = true, .mayFuse = true}, term,
                      overLoops(r, operandOf(op, 1)), NULL);
  link->term = term;
  link->before = readLink(r, operandOf(op, fuses ? 2 : !totalFirst));
}

static Link *readLink(Reader *r, MlirValue after) {
  Graph *graph = r->importer->graph;
  Link *link = (Link *)mapGet(&r->linkOf, after.ptr);
  if (link || mlirValueEqual(after, r->total))
    return link;
  if (++r->visited > MAX_LINKS)
    graphFail(graph, "a reduction may take %d ops at most", MAX_LINKS);
  link = ARENA_NEW(&graph->arena, Link, 1);
  link->after = after;
  MlirValue parts[3];
  if (!readChoice(after, parts))
    readArithmetic(r, link);
  else if (!readExtreme(r, link))
    readMask(r, link, parts);
  mapSet(&graph->arena, &r->linkOf, after.ptr, link);
  ARRAY_PUSH(&graph->arena, r->links, link);
  return link;
}

static void alsoTake(Graph *graph, Link *link, Vertex *where) {
  if (link)
    link->isTaken = link->isTaken ? graphExact(graph, OP_INT_OR, link->isTaken, where) : where;
}

// The identity is what the reduction of no elements gives.
static Vertex *termWhereTaken(const Reader *r, const Link *link) {
  Graph *graph = r->importer->graph;
  if (link->isTaken->kind == VERTEX_SPLAT)
    return link->term;
  NormElementType element = link->term->element;
  Vertex *none = graphSplat(graph, element, &(Shape){1, {0}}, formatRange(element));
  Vertex *identity =
      arithmeticCast(graph, arithmeticReduce(graph, r->recurrence.op, none, 1), element);
  identity = graphBroadcast(graph, graphReshape(graph, identity, &(Shape){0}), r->loops, NULL);
  return graphApply(graph, (Operator){OP_SELECT, .result = element}, (Rounding){0}, link->isTaken,
                    link->term, identity);
}

Recurrence recurrenceImport(Importer *importer, const Shape *loops, MlirValue total,
                            MlirValue yielded) {
  Graph *graph = importer->graph;
  Reader r = {.importer = importer, .loops = loops, .total = total};
  Vertex *always = graphSplat(graph, NORM_I1, loops, intervalOfIntegers(-1, -1));
  alsoTake(graph, readLink(&r, yielded), always);
  for (size_t i = r.links.count; i-- > 0;) {
    Link *link = r.links.items[i];
    if (link->term) {
      ARRAY_PUSH(&graph->arena, r.recurrence.terms, termWhereTaken(&r, link));
      alsoTake(graph, link->before, link->isTaken);
      continue;
    }
    Vertex *chosen = graphExact(graph, OP_INT_AND, link->isTaken, link->condition);
    alsoTake(graph, link->before, chosen);
    alsoTake(graph, link->otherwise, graphExact(graph, OP_INT_XOR, link->isTaken, chosen));
  }
  return r.recurrence;
}
