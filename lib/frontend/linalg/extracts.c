#include "lib/frontend/linalg/extracts.h"

#include "dialect/dialect.h"
#include "lib/ir/arith_ops.h"

#include <string.h>

enum { MAX_TABLE_ELEMENTS = 1 << 22 };

static const char guardMark[] = "norm.guard";

void extractGuard(Builder *b, MlirOperation op, MlirValue taken) {
  MlirValue zero = buildInt(b, b->index, 0);
  for (intptr_t i = 1; i < mlirOperationGetNumOperands(op); i++) {
    MlirValue guarded = buildSelect(b, taken, mlirOperationGetOperand(op, i), zero);
    opSetAttribute(valueDefinition(guarded), guardMark, attributeUnit(b, true));
    mlirOperationSetOperand(op, i, guarded);
  }
}

MlirValue extractUnguarded(Arena *arena, MlirValue index, Guards *guards) {
  for (MlirOperation op;
       opIs(op = valueDefinition(index), "arith.select") && opHasAttribute(op, guardMark);) {
    if (guards)
      ARRAY_PUSH(arena, *guards, mlirOperationGetOperand(op, 0));
    index = mlirOperationGetOperand(op, 1);
  }
  return index;
}

static bool varies(const Structured *s, MlirValue value) {
  return mapGet(&s->varying, value.ptr) != NULL;
}

// Loops and constants

// Looks through `size == 1 ? 0 : index`.
static MlirValue unstretched(const Structured *s, MlirValue index, MlirValue *out_size) {
  MlirOperation select = valueDefinition(index);
  if (!opIs(select, "arith.select"))
    return index;
  MlirOperation compare = valueDefinition(mlirOperationGetOperand(select, 0));
  int64_t one = 0;
  int64_t zero = 0;
  if (!opIs(compare, "arith.cmpi") || opInteger(compare, "predicate", 0) != INT_EQ ||
      varies(s, opResult(compare)) || !matchInt(mlirOperationGetOperand(compare, 1), &one) ||
      !matchInt(mlirOperationGetOperand(select, 1), &zero) || one != 1 || zero != 0)
    return index;
  *out_size = mlirOperationGetOperand(compare, 0);
  return mlirOperationGetOperand(select, 2);
}

// A guard that varies may be what keeps a loop within a shorter source.
static bool hasVaryingGuard(Arena *arena, const Structured *s, MlirOperation op) {
  Guards guards = {0};
  extractUnguarded(arena, mlirOperationGetOperand(op, 1), &guards);
  for (size_t i = 0; i < guards.count; i++)
    if (varies(s, guards.items[i]))
      return true;
  return false;
}

static bool readLoops(Arena *arena, const Structured *s, MlirOperation op, ViewExtract *view) {
  OperandAccess *access = &view->access;
  TensorShape shape = tensorShapeOf(mlirOperationGetOperand(op, 0));
  bool mayAssume = !hasVaryingGuard(arena, s, op);
  for (int dim = 0; dim < shape.rank; dim++) {
    MlirValue index = extractUnguarded(arena, mlirOperationGetOperand(op, dim + 1), NULL);
    int64_t size = shape.sizes[dim];
    int64_t *at = &access->loopOrIndex[dim];
    if (matchInt(index, at) && *at >= 0 && (size == DYNAMIC_SIZE ? mayAssume : *at < size)) {
      access->fixed |= dimBit(dim);
      continue;
    }
    MlirOperation loop = valueDefinition(unstretched(s, index, &view->testedSizes[dim]));
    if (!opIs(loop, "linalg.index"))
      return false;
    *at = opInteger(loop, "dim", 0);
    int64_t length = s->loops.sizes[*at];
    bool fits = size == DYNAMIC_SIZE || length == DYNAMIC_SIZE ? mayAssume : size == length;
    if (!fits || (access->loops & dimBit(*at)))
      return false;
    access->loops |= dimBit(*at);
  }
  return true;
}

// Tables

// An input of the op that is a constant tensor of i32 or i64.
typedef struct Table {
  const char *data;
  size_t elementBytes;
  TensorShape shape;
  const OperandAccess *access;
} Table;

typedef struct TableReader {
  const Structured *s;
  ARRAY(Table) tables;
  Formula *indices; // From an element of each table.
  Number *elements;
  TensorShape source;
} TableReader;

// -1 unless it is static and small enough to go through.
static int64_t elementCount(TensorShape shape) {
  int64_t count = 1;
  for (int dim = 0; dim < shape.rank; dim++)
    if (shape.sizes[dim] < 1 || shape.sizes[dim] > MAX_TABLE_ELEMENTS / count)
      return -1;
    else
      count *= shape.sizes[dim];
  return count;
}

static bool readTable(const Structured *s, intptr_t operand, Table *out_table) {
  MlirValue value = mlirOperationGetOperand(s->op, operand);
  int bits = typeBits(valueElementType(value));
  if (!opIs(valueDefinition(value), "arith.constant") || s->accesses[operand].computed.ptr ||
      mlirTypeIsAFloat(valueElementType(value)) || (bits != 32 && bits != 64))
    return false;
  size_t size = 0;
  *out_table = (Table){shimElementsData(opAttribute(valueDefinition(value), "value"), &size),
                       (size_t)bits / 8, tensorShapeOf(value), &s->accesses[operand]};
  return (int64_t)(size / out_table->elementBytes) == elementCount(out_table->shape);
}

static int64_t tableElement(const Table *table, const int64_t *loops) {
  int64_t offset = 0;
  for (int dim = 0; dim < table->shape.rank; dim++) {
    int64_t at = table->access->loopOrIndex[dim];
    offset =
        offset * table->shape.sizes[dim] + (table->access->fixed & dimBit(dim) ? at : loops[at]);
  }
  int64_t element = 0;
  memcpy(&element, table->data + (size_t)offset * table->elementBytes, table->elementBytes);
  return numberWrap(element, (int)table->elementBytes * 8);
}

// Which element of the source an iteration reads, in row-major order; -1 for none.
static int64_t offsetRead(const TableReader *r, const int64_t *loops) {
  Number indices[TENSOR_SHAPE_CAPACITY];
  for (size_t i = 0; i < r->tables.count; i++)
    r->elements[i].integer = tableElement(&r->tables.items[i], loops);
  if (!formulaEvaluate(r->indices, r->elements, indices))
    return -1;
  int64_t offset = 0;
  for (int dim = 0; dim < r->source.rank; dim++) {
    if (indices[dim].integer < 0 || indices[dim].integer >= r->source.sizes[dim])
      return -1;
    offset = offset * r->source.sizes[dim] + indices[dim].integer;
  }
  return offset;
}

static bool findStrides(const TableReader *r, int64_t *out_strides) {
  TensorShape loops = r->s->loops;
  int64_t at[TENSOR_SHAPE_CAPACITY] = {0};
  for (int loop = 0; loop < loops.rank; loop++) {
    at[loop] = loops.sizes[loop] > 1;
    out_strides[loop] = offsetRead(r, at);
    at[loop] = 0;
  }
  for (int64_t i = elementCount(loops); i-- > 0;) {
    int64_t expected = 0, rest = i;
    for (int loop = 0; loop < loops.rank; rest /= loops.sizes[loop++]) {
      at[loop] = rest % loops.sizes[loop];
      expected += at[loop] * out_strides[loop];
    }
    if (expected < 0 || offsetRead(r, at) != expected)
      return false;
  }
  return true;
}

// The loops that have a stride must be the dimensions of the whole source, in some order.
static bool arrangeLoops(TensorShape loops, const int64_t *strides, int64_t left,
                         ViewExtract *view) {
  DimMask moving = 0;
  for (int loop = 0; loop < loops.rank; loop++)
    moving |= strides[loop] ? dimBit(loop) : 0;
  for (int dim = 0; dim < dimsCount(moving); dim++) {
    int loop = 0;
    while (loop < loops.rank && strides[loop] * loops.sizes[loop] != left)
      loop++;
    if (loop == loops.rank)
      return false;
    view->access.loops |= dimBit(loop);
    view->access.loopOrIndex[dim] = loop;
    view->shape.sizes[view->shape.rank++] = loops.sizes[loop];
    left = strides[loop];
  }
  return view->isReshaped = moving && left == 1;
}

// A row program can regroup 2 x 6 as 4 x 3, but not as 3 x 4.
static bool regroupsEvenly(TensorShape from, TensorShape to) {
  int64_t outer = 1;
  for (int i = 0; i < from.rank; i++) {
    outer *= from.sizes[i];
    int64_t other = 1;
    for (int k = 0; k < to.rank; k++) {
      other *= to.sizes[k];
      if (outer % other && other % outer)
        return false;
    }
  }
  return true;
}

static bool readTables(Arena *arena, const Structured *s, MlirOperation op, ViewExtract *view) {
  TableReader r = {.s = s, .source = tensorShapeOf(mlirOperationGetOperand(op, 0))};
  if (elementCount(r.source) < 0 || elementCount(s->loops) < 0)
    return false;
  ARRAY(MlirValue) elements = {0};
  for (intptr_t i = 0; i < s->inputCount; i++) {
    Table table;
    if (!readTable(s, i, &table))
      continue;
    ARRAY_PUSH(arena, r.tables, table);
    ARRAY_PUSH(arena, elements, mlirBlockGetArgument(s->body, i));
  }
  MlirValue indices[TENSOR_SHAPE_CAPACITY];
  for (int dim = 0; dim < r.source.rank; dim++)
    indices[dim] = extractUnguarded(arena, mlirOperationGetOperand(op, dim + 1), NULL);
  r.indices = formulaCreate(arena, (ValueList){elements.items, elements.count},
                            (ValueList){indices, (size_t)r.source.rank});
  r.elements = ARENA_NEW(arena, Number, elements.count + 1);
  int64_t strides[TENSOR_SHAPE_CAPACITY] = {0};
  return r.indices && findStrides(&r, strides) &&
         arrangeLoops(s->loops, strides, elementCount(r.source), view) &&
         regroupsEvenly(r.source, view->shape);
}

const ViewExtract *extractReadView(Arena *arena, const Structured *s, MlirOperation op) {
  ViewExtract *view = ARENA_NEW(arena, ViewExtract, 1);
  if (readLoops(arena, s, op, view))
    return view;
  *view = (ViewExtract){0};
  return readTables(arena, s, op, view) ? view : NULL;
}
