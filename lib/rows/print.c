#include "lib/rows/print.h"

#include "lib/ir/arith_ops.h"

#include <string.h>

// Axes and sizes

void printAxis(Printer *p, const Axis *axis) {
  int *name = &p->axisNames[axis->bit - 1];
  if (!*name)
    *name = ++p->axisNameCount;
  textAppend(p->text, "i%d", *name - 1);
}

const char *printedSize(const Printer *p, Size size) {
  return sizeText(&p->program->sizes, size);
}

// Those of `order` that are in `set`.
static void printAxes(Printer *p, AxisArray order, AxisSet set) {
  const char *separator = "";
  for (size_t i = 0; i < order.count; i++) {
    if (!(set & axisBit(order.items[i])))
      continue;
    textAppend(p->text, "%s", separator);
    printAxis(p, order.items[i]);
    separator = ", ";
  }
}

static void printAxisSize(Printer *p, const Axis *axis) {
  printAxis(p, axis);
  textAppend(p->text, " < %s", printedSize(p, axis->size));
}

static void printType(Printer *p, MlirType type) {
  mlirTypePrint(type, irAppendToText, p->text);
}

// Accesses

static void printStep(Printer *p, Size step) {
  const char *text = printedSize(p, step);
  if (!sizeIs(&p->program->sizes, step, 1))
    textAppend(p->text, strchr(text, ' ') ? " * (%s)" : " * %s", text);
}

static void printIndex(Printer *p, const Access *access, int dimension) {
  const char *separator = "";
  for (size_t i = 0; i < access->terms.count; i++) {
    const Term *term = &access->terms.items[i];
    if (term->dimension != dimension || sizeIs(&p->program->sizes, term->step, 0))
      continue;
    textAppend(p->text, "%s", separator);
    printAxis(p, term->axis);
    printStep(p, term->step);
    separator = " + ";
  }
  if (!*separator || !sizeIs(&p->program->sizes, access->starts[dimension], 0))
    textAppend(p->text, "%s%s", separator, printedSize(p, access->starts[dimension]));
}

static void printAccess(Printer *p, const Access *access) {
  textAppend(p->text, "%s[", access->operand->name);
  for (int d = 0; d < access->operand->rank; d++) {
    textAppend(p->text, "%s", d ? ", " : "");
    printIndex(p, access, d);
  }
  textAppend(p->text, "]");
}

// Nodes

// Some nodes, which are numbered from 0.
typedef struct Listing {
  Printer *printer;
  AxisArray order; // Of all their axes.
  size_t *numbers; // By id.
} Listing;

static void printAttribute(Printer *p, MlirAttribute attribute) {
  Text text = {0};
  mlirAttributePrint(attribute, irAppendToText, &text);
  const char *string = textString(&text), *type = strstr(string, " : ");
  textAppendBytes(p->text, string, type ? (size_t)(type - string) : text.length);
  textDestroy(&text);
}

static void printPredicate(Printer *p, const Node *node) {
  static const char *const integers[] = {"eq",  "ne",  "slt", "sle", "sgt",
                                         "sge", "ult", "ule", "ugt", "uge"};
  static const char *const floats[] = {"false", "oeq", "ogt", "oge", "olt", "ole", "one", "ord",
                                       "ueq",   "ugt", "uge", "ult", "ule", "une", "uno", "true"};
  int64_t predicate = nodePredicate(node);
  textAppend(p->text, " %s", (nodeIs(node, OP_CMPI) ? integers : floats)[predicate]);
}

static void printInputs(const Listing *l, const Node *node, int first, int end) {
  for (int i = first; i < end; i++)
    textAppend(l->printer->text, "%s%%%zu", i > first ? ", " : " ",
               l->numbers[node->inputs[i]->id]);
}

static void printFastMath(Printer *p, const Node *node) {
  unsigned flags = node->source.ptr ? opFastMath(node->source) : 0;
  for (unsigned flag = 1; flag < FAST_MATH_ALL; flag *= 2)
    if (flags & flag)
      textAppend(p->text, " %s", fastMathName((FastMathFlag)flag));
}

static void printOp(const Listing *l, const Node *node) {
  Printer *p = l->printer;
  textAppend(p->text, "%s", nodeIsShortcut(node) ? "shortcut" : elementOpInfo(node->op)->name);
  if (node->source.ptr && mlirOperationGetNumResults(node->source) > 1)
    textAppend(p->text, "#%d", node->resultNumber);
  if (nodeIs(node, OP_CMPI) || nodeIs(node, OP_CMPF))
    printPredicate(p, node);
  printInputs(l, node, 0, node->inputCount);
}

static void printReduction(const Listing *l, const Node *node) {
  Printer *p = l->printer;
  textAppend(p->text, "%s%s%s%s", node->isReverse ? "reverse " : "",
             node->isExclusive ? "exclusive " : "",
             node->kind == NODE_SCAN ? "running "
             : node->isPrefix        ? "earlier shares' "
                                     : "",
             reduceKindName(node->reduction));
  printInputs(l, node, 0, 1);
  textAppend(p->text, " along ");
  printAxes(p, node->along, node->reduced | node->scanned);
  textAppend(p->text, "%s", node->inputCount > 1 ? " with" : "");
  printInputs(l, node, 1, node->inputCount);
}

static void printJump(const Listing *l, Node *const *inputs) {
  textAppend(l->printer->text, " + %%%zu if %%%zu", l->numbers[inputs[0]->id],
             l->numbers[inputs[1]->id]);
}

static void printDefinition(const Listing *l, const Node *node) {
  Printer *p = l->printer;
  switch (node->kind) {
  case NODE_UNDEFINED:
    textAppend(p->text, "undefined");
    break;
  case NODE_CONSTANT:
    printAttribute(p, node->attribute);
    break;
  case NODE_SCALAR:
    textAppend(p->text, "scalar %s", printedSize(p, node->size));
    break;
  case NODE_LOAD:
    printAccess(p, &node->access);
    if (node->access.jump)
      printJump(l, node->inputs);
    break;
  case NODE_INDEX:
    textAppend(p->text, "index ");
    printIndex(p, &node->access, 0);
    break;
  case NODE_OP:
    printOp(l, node);
    break;
  case NODE_REDUCE:
  case NODE_SCAN:
    printReduction(l, node);
    break;
  case NODE_RANDOM:
    textAppend(p->text, "random");
    printInputs(l, node, 0, node->inputCount);
    break;
  case NODE_BUNDLE:
    textAppend(p->text, "value %d of", node->resultNumber);
    printInputs(l, node, 0, node->inputCount);
    break;
  }
}

static void printNode(const Listing *l, const Node *node) {
  Printer *p = l->printer;
  textAppend(p->text, "    %%%zu: ", l->numbers[node->id]);
  printType(p, node->type);
  if (node->varies) {
    textAppend(p->text, "[");
    printAxes(p, l->order, node->varies);
    textAppend(p->text, "]");
  }
  textAppend(p->text, " = ");
  printDefinition(l, node);
  printFastMath(p, node);
  textAppend(p->text, "\n");
}

static Listing printNodes(Printer *p, NodeArray nodes, AxisArray order) {
  Listing listing = {p, order, ARENA_NEW(p->program->arena, size_t, p->program->nodes.count)};
  for (size_t i = 0; i < nodes.count; i++) {
    listing.numbers[nodes.items[i]->id] = i;
    printNode(&listing, nodes.items[i]);
  }
  return listing;
}

static void printStores(const Listing *l, StoreArray stores) {
  Printer *p = l->printer;
  for (const Store *store = stores.items; store != stores.items + stores.count; store++) {
    const char *failure = store->access.operand->failure;
    textAppend(p->text, "    ");
    if (failure) {
      textAppend(p->text, "assert %%%zu, \"%s\"", l->numbers[store->value->id], failure);
    } else {
      printAccess(p, &store->access);
      if (store->access.jump)
        printJump(l, store->value->inputs + SCATTER_DISTANCE);
      textAppend(p->text, " = %%%zu", l->numbers[store->value->id]);
    }
    if (store->layer)
      textAppend(p->text, ", in layer %d", store->layer);
    textAppend(p->text, "\n");
  }
}

// The whole graph

static void printOperand(Printer *p, const Operand *operand, const char *role) {
  textAppend(p->text, "    %s: ", operand->name);
  printType(p, operand->element);
  textAppend(p->text, "%s", operand->isTensor ? "[" : "");
  for (int d = 0; d < operand->rank; d++)
    textAppend(p->text, "%s%s", d ? ", " : "", printedSize(p, operand->sizes[d]));
  textAppend(p->text, "%s, %s", operand->isTensor ? "]" : "", role);
  if (operand->overwrites)
    textAppend(p->text, ", overwrites %s", operand->overwrites->name);
  textAppend(p->text, "\n");
}

static void appendNewAxis(RowProgram *program, AxisArray *axes, Axis *axis) {
  if (!(axesSet(*axes) & axisBit(axis)))
    ARRAY_PUSH(program->arena, *axes, axis);
}

static void appendNewAxes(RowProgram *program, AxisArray *axes, const Access *access) {
  for (size_t i = 0; i < access->terms.count; i++)
    appendNewAxis(program, axes, access->terms.items[i].axis);
}

// In the order in which the nodes, and then the stores, first use them.
static AxisArray findAxes(RowProgram *program, NodeArray nodes) {
  AxisArray axes = {0};
  for (size_t i = 0; i < nodes.count; i++) {
    appendNewAxes(program, &axes, &nodes.items[i]->access);
    for (size_t j = 0; j < nodes.items[i]->over.count; j++)
      appendNewAxis(program, &axes, nodes.items[i]->over.items[j]);
  }
  for (size_t i = 0; i < program->stores.count; i++)
    appendNewAxes(program, &axes, &program->stores.items[i].access);
  return axes;
}

void printGraph(Printer *p) {
  RowProgram *program = p->program;
  Part whole = {.stores = program->stores};
  partCollectNodes(program, &whole);
  textAppend(p->text, "graph of @%s\n  operands:\n", opString(program->function, "sym_name"));
  for (size_t i = 0; i < program->parameters.count; i++)
    printOperand(p, program->parameters.items[i],
                 i < program->argumentCount ? "argument" : "result");
  AxisArray axes = findAxes(program, whole.nodes);
  textAppend(p->text, "  axes:\n");
  for (size_t i = 0; i < axes.count; i++) {
    textAppend(p->text, "    ");
    printAxisSize(p, axes.items[i]);
    textAppend(p->text, "\n");
  }
  textAppend(p->text, "  nodes:\n");
  Listing listing = printNodes(p, whole.nodes, axes);
  textAppend(p->text, "  stores:\n");
  printStores(&listing, whole.stores);
}

// Parts

static void printRole(Printer *p, const Part *part, const char *title, AxisSet set) {
  if (!set)
    return;
  textAppend(p->text, "  %s: ", title);
  printAxes(p, part->order, set);
  textAppend(p->text, "\n");
}

static void printBlockAxis(Printer *p, const char *title, const Axis *axis) {
  if (!axis)
    return;
  textAppend(p->text, "  %s: ", title);
  printAxisSize(p, axis);
  textAppend(p->text, "\n");
}

void printPartHeader(Printer *p, const Part *part, size_t number) {
  textAppend(p->text, "\npart %zu, in stage %d%s\n  domain:", number, part->stage,
             part->isBackwards ? ", from the end backwards" : "");
  for (size_t i = 0; i < part->order.count; i++) {
    textAppend(p->text, "%s", i ? ", " : " ");
    printAxisSize(p, part->order.items[i]);
  }
  textAppend(p->text, "%s\n", part->order.count ? "" : " one element");
  for (int level = 0; level < part->levelCount; level++)
    printRole(p, part, level ? "and within that along" : "reduces along", part->levels[level]);
  printRole(p, part, "accumulates along", part->walked);
  printBlockAxis(p, "blocks that share the rows", part->walker);
  printBlockAxis(p, "blocks that share a row", part->sharer);
}

void printPartBody(Printer *p, const Part *part) {
  Listing listing = printNodes(p, part->nodes, part->order);
  for (size_t i = 0; i < part->conditions.count; i++)
    textAppend(p->text, "    right if %%%zu\n", listing.numbers[part->conditions.items[i]->id]);
  printStores(&listing, part->stores);
  for (size_t i = 0; i < part->accumulators.count; i++) {
    const Accumulator *accumulator = &part->accumulators.items[i];
    textAppend(p->text, "    ");
    printAccess(p, &accumulator->partials);
    textAppend(p->text, " = %s %%%zu along a block's rows\n",
               reduceKindName(accumulator->reduction), listing.numbers[accumulator->value->id]);
  }
}
