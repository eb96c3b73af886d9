// Walks a function's live ops in order, building the graph.
#include "lib/ir/arith_ops.h"
#include "lib/rows/groups.h"
#include "lib/rows/tracer.h"

#include <string.h>

enum { MAX_PROGRAM_OPS = 20000, MAX_PROGRAM_NODES = 100000 };

void traceBind(Tracer *t, MlirValue value, Traced traced) {
  Traced *kept = ARENA_NEW(t->program->arena, Traced, 1);
  *kept = traced;
  if (!traced.node->isUniform || traced.patches.count)
    axesKeepApart(t->program, traced.dimensions, (size_t)traced.rank);
  mapSet(t->program->arena, &t->values, value.ptr, kept);
}

Traced *traceValue(Tracer *t, MlirValue value) {
  return mapGet(&t->values, value.ptr);
}

Traced *traceOperand(Tracer *t, intptr_t position) {
  return traceValue(t, mlirOperationGetOperand(t->op, position));
}

bool traceResult(Tracer *t, intptr_t position, Traced value) {
  MlirValue result = mlirOperationGetResult(t->op, position);
  MlirType type = mlirValueGetType(result);
  for (int i = 0; i < value.rank; i++) {
    if (mlirShapedTypeIsDynamicDim(type, i))
      continue;
    Size stated = sizeConstant(t->sizes, mlirShapedTypeGetDimSize(type, i));
    if (!programRequireEqual(t->program, stated, axisSize(t->program, value.dimensions[i]),
                             t->location))
      return false;
  }
  traceBind(t, result, value);
  return true;
}

Size traceSize(Tracer *t, intptr_t position) {
  Size size = traceOperand(t, position)->size;
  if (!size)
    irError(t->location,
            "not a row program: operand %d of '%s' must follow from sizes and integer arguments "
            "alone, not from a tensor's contents, and in at most %d terms",
            (int)position, opName(t->op), MAX_SIZE_WEIGHT);
  return size;
}

bool traceHasRoom(Tracer *t) {
  return t->program->nodes.count <= MAX_PROGRAM_NODES ||
         irError(t->location,
                 "computing values anew for each of their views takes more than %d ops; split the "
                 "function",
                 MAX_PROGRAM_NODES);
}

MlirType traceElement(Tracer *t, MlirType type) {
  return mlirTypeIsAIndex(typeElement(type)) ? t->program->builder->i64 : typeElement(type);
}

bool traceNewShape(Tracer *t, intptr_t first, Traced *value) {
  MlirType type = mlirValueGetType(opResult(t->op));
  value->rank = typeRank(type);
  for (int i = 0; i < value->rank; i++) {
    Size size = mlirShapedTypeIsDynamicDim(type, i)
                    ? traceSize(t, first++)
                    : sizeConstant(t->sizes, mlirShapedTypeGetDimSize(type, i));
    if (!size)
      return false;
    value->dimensions[i] = axisCreate(t->program, size);
  }
  return true;
}

static bool traceEmpty(Tracer *t) {
  Node undefined = {.kind = NODE_UNDEFINED,
                    .type = traceElement(t, mlirValueGetType(opResult(t->op))),
                    .location = t->location};
  Traced value = {.node = nodeAdd(t->program, undefined)};
  return traceNewShape(t, 0, &value) && traceResult(t, 0, value);
}

static bool traceSplat(Tracer *t) {
  Traced value = {.node = traceOperand(t, 0)->node};
  return traceNewShape(t, 1, &value) && traceResult(t, 0, value);
}

static bool traceFromElements(Tracer *t) {
  if (mlirOperationGetNumOperands(t->op) == 1)
    return traceSplat(t);
  return irError(t->location, "not a row program: 'tensor.from_elements' must have one element");
}

static bool traceCast(Tracer *t) {
  return traceResult(t, 0, *traceOperand(t, 0));
}

static bool traceDim(Tracer *t) {
  const Traced *source = traceOperand(t, 0);
  Size position = traceSize(t, 1);
  int64_t dimension = -1;
  if (!position)
    return false;
  if (!sizeIsConstant(t->sizes, position, &dimension) || dimension < 0 || dimension >= source->rank)
    return irError(t->location, "'tensor.dim' needs a constant dimension from 0 to %d",
                   source->rank - 1);
  Size size = axisSize(t->program, source->dimensions[dimension]);
  Node *scalar = nodeAddScalar(t->program, t->program->builder->i64, t->location, size);
  return traceResult(t, 0, (Traced){.node = scalar, .size = size});
}

// The launch checks what follows from sizes, and the kernel all else.
static bool traceAssert(Tracer *t) {
  Size condition = traceOperand(t, 0)->size;
  if (!condition)
    return traceElementAssert(t);
  condition = sizeResolve(t->sizes, condition);
  if (condition->kind == EXPR_EQ)
    return programRequireEqual(t->program, condition->left, condition->right, t->location);
  return programRequire(t->program, condition, t->location);
}

typedef struct Handler {
  const char *name;
  bool (*trace)(Tracer *t);
} Handler;

static const Handler handlers[] = {
    {"arith.constant", traceConstant},
    {"cf.assert", traceAssert},
    {"func.return", traceReturn},
    {"norm.assert", traceAssert},
    {"norm.broadcast", traceBroadcast},
    {"norm.gather", traceGather},
    {"norm.iota", traceIota},
    {"norm.random", traceRandom},
    {"norm.reduce", traceReduce},
    {"norm.reverse", traceReverse},
    {"norm.scan", traceScan},
    {"norm.scatter", traceScatter},
    {"norm.transpose", traceTranspose},
    {"tensor.cast", traceCast},
    {"tensor.collapse_shape", traceCollapse},
    {"tensor.concat", traceConcat},
    {"tensor.dim", traceDim},
    {"tensor.empty", traceEmpty},
    {"tensor.expand_shape", traceExpand},
    {"tensor.extract", traceExtract},
    {"tensor.extract_slice", traceExtractSlice},
    {"tensor.from_elements", traceFromElements},
    {"tensor.insert_slice", traceInsertSlice},
    {"tensor.splat", traceSplat},
};

static bool checkResultTypes(Tracer *t) {
  for (intptr_t i = 0; i < mlirOperationGetNumResults(t->op); i++) {
    MlirType type = mlirValueGetType(mlirOperationGetResult(t->op, i));
    bool plain = !mlirTypeIsAShaped(type) ||
                 (mlirTypeIsARankedTensor(type) && !mlirRankedTensorTypeGetEncoding(type).ptr &&
                  typeRank(type) <= MAX_VALUE_RANK);
    if (!plain || typeToElementType(type) == NORM_ELEMENT_INVALID)
      return irError(t->location, "'%s' gives the type %s, which row programs do not support",
                     opName(t->op), typeText(t->program->arena, type));
  }
  return true;
}

static bool traceOp(Tracer *t) {
  for (size_t i = 0; i < COUNT_OF(handlers); i++)
    if (opIs(t->op, handlers[i].name))
      return checkResultTypes(t) && handlers[i].trace(t);
  ElementOp op = elementOpNamed(opName(t->op));
  if (op)
    return checkResultTypes(t) && traceElementwise(t, op);
  if (opInDialect(t->op, "arith") || opInDialect(t->op, "math"))
    return irError(t->location, "row programs do not support '%s'", opName(t->op));
  return irError(t->location,
                 "not a row program: '%s' is not an elementwise op, a reduction, a broadcast or a "
                 "view",
                 opName(t->op));
}

// An op of a dialect that may have effects counts as live, so that it is refused, not dropped.
static bool isPure(MlirOperation op) {
  return opInDialect(op, "arith") || opInDialect(op, "math") || opInDialect(op, "tensor") ||
         (opInDialect(op, "norm") && mlirOperationGetNumResults(op));
}

static OpArray liveOpsBackwards(Arena *arena, MlirBlock body) {
  OpArray all = {0};
  FOR_EACH_OP (op, body)
    ARRAY_PUSH(arena, all, op);
  OpArray live = {0};
  Map used = {0};
  for (size_t i = all.count; i-- > 0;) {
    MlirOperation op = all.items[i];
    if (isPure(op) && !mapGet(&used, op.ptr))
      continue;
    ARRAY_PUSH(arena, live, op);
    // A region other than a combiner may use any value before it.
    bool captures = mlirOperationGetNumRegions(op) && !opIs(op, "norm.reduce");
    for (size_t earlier = 0; captures && earlier < i; earlier++)
      mapSet(arena, &used, all.items[earlier].ptr, op.ptr);
    for (intptr_t j = 0; j < mlirOperationGetNumOperands(op); j++) {
      MlirOperation definition = valueDefinition(mlirOperationGetOperand(op, j));
      if (definition.ptr)
        mapSet(arena, &used, definition.ptr, op.ptr);
    }
  }
  return live;
}

static bool traceBody(Tracer *t, MlirBlock body) {
  if (mlirBlockGetNextInRegion(body).ptr)
    return irError(t->location, "not a row program: the function has more than one block");
  OpArray live = liveOpsBackwards(t->program->arena, body);
  if (live.count > MAX_PROGRAM_OPS)
    return irError(t->location, "the function has %zu ops; a row program may have at most %d",
                   live.count, MAX_PROGRAM_OPS);
  if (!traceArguments(t))
    return false;
  for (size_t i = live.count; i-- > 0;) {
    t->op = live.items[i];
    t->location = mlirOperationGetLocation(t->op);
    if (!traceOp(t) || !traceHasRoom(t))
      return false;
  }
  return true;
}

RowProgram *programTrace(Pass *pass, MlirOperation function) {
  return programTraceStaged(pass, function, NULL);
}

static RowProgram *traceOnce(Pass *pass, MlirOperation function, const bool *isStaged,
                             RowProgram *general) {
  RowProgram *program = ARENA_NEW(pass->arena, RowProgram, 1);
  *program = (RowProgram){.arena = pass->arena,
                          .builder = pass->builder,
                          .function = function,
                          .sizes = {.arena = pass->arena},
                          .general = general};
  Tracer tracer = {.program = program,
                   .sizes = &program->sizes,
                   .location = mlirOperationGetLocation(function),
                   .isStaged = isStaged};
  return traceBody(&tracer, opBlock(function, 0)) ? program : NULL;
}

RowProgram *programTraceStaged(Pass *pass, MlirOperation function, const bool *isStaged) {
  RowProgram *program = traceOnce(pass, function, isStaged, NULL);
  if (program && program->hasOpenGroups) {
    program = groupsReadCall(program) ? traceOnce(pass, function, isStaged, program) : NULL;
    if (program)
      groupsFollowSignature(program);
  }
  return program && programFinish(program) && programUnroll(program) ? program : NULL;
}

static bool isReference(MlirBlock module, MlirOperation function) {
  FOR_EACH_OP (op, module) {
    MlirAttribute reference = opIs(op, "norm.entry") ? opAttribute(op, "reference") : noAttribute;
    if (reference.ptr &&
        irStringIs(mlirSymbolRefAttrGetRootReference(reference), opString(function, "sym_name")))
      return true;
  }
  return false;
}

static bool hasResults(MlirOperation function) {
  MlirType type = mlirTypeAttrGetValue(opAttribute(function, "function_type"));
  return mlirFunctionTypeGetNumResults(type) > 0;
}

OpArray programFunctions(Pass *pass) {
  OpArray functions = {0};
  MlirBlock module = opBlock(pass->module, 0);
  FOR_EACH_OP (op, module)
    if (opIs(op, "func.func") && opBlock(op, 0).ptr && hasResults(op) &&
        !opHasAttribute(op, "norm.host") && !isReference(module, op))
      ARRAY_PUSH(pass->arena, functions, op);
  return functions;
}
