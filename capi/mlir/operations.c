#include "norm/Mlir.h"

#include "capi/mlir/capture.h"
#include "lib/ir/tile_ops.h"
#include "lib/support/growable.h"

#include <string.h>

enum { MAX_SEGMENTS = 16 };

typedef struct Creation {
  Capture capture;
  Builder builder;
} Creation;

static void creationBegin(NormInsertionPoint at, Creation *out_creation) {
  MlirContext context = mlirLocationGetContext(at.location);
  captureBegin(context, &out_creation->capture);
  out_creation->builder = builderCreate(context);
  out_creation->builder.location = at.location;
  out_creation->builder.at = (InsertionPoint){at.block, at.before};
}

// `op` is null, or the builder has failed, after an error.
static NormStatus creationEnd(Creation *creation, MlirOperation op, MlirOperation *out_op) {
  bool isValid = op.ptr && !creation->builder.failed && mlirOperationVerify(op);
  if (op.ptr && !isValid)
    mlirOperationDestroy(op);
  *out_op = isValid ? op : noOp;
  return captureEnd(&creation->capture, isValid);
}

// A new op has its segment sizes, all zero, if it needs them. Each handle is a segment of its own.
static void setSegments(Builder *b, MlirOperation op, const char *name, const bool *isPresent) {
  MlirAttribute zeros = opAttribute(op, name);
  if (!zeros.ptr)
    return;
  int32_t sizes[MAX_SEGMENTS] = {0};
  size_t count = (size_t)mlirDenseArrayGetNumElements(zeros);
  for (size_t i = 0; i < count && i < MAX_SEGMENTS; i++)
    sizes[i] = isPresent[i];
  opSetAttribute(op, name, attributeI32Array(b, sizes, count));
}

static void setAllSegments(Builder *b, MlirOperation op, const NormOperationInfo *info) {
  bool hasOperand[MAX_SEGMENTS];
  bool hasResult[MAX_SEGMENTS];
  for (size_t i = 0; i < MAX_SEGMENTS; i++) {
    hasOperand[i] = i < info->operandCount && info->operands[i].ptr;
    hasResult[i] = i < info->resultCount && info->resultTypes[i].ptr;
  }
  setSegments(b, op, "operandSegmentSizes", hasOperand);
  setSegments(b, op, "resultSegmentSizes", hasResult);
}

static MlirOperation buildFromInfo(Builder *b, const NormOperationInfo *info) {
  const char *name = info->name ? info->name : "";
  if (strncmp(name, "norm.", strlen("norm.")) != 0 ||
      !mlirContextIsRegisteredOperation(b->context, irString(name))) {
    builderFail(b, "'%s' is not one of norm's ops", name);
    return noOp;
  }
  MlirOperation op = buildOp(b, (OpSpec){.name = name,
                                         .operands = {info->operands, info->operandCount},
                                         .results = {info->resultTypes, info->resultCount}});
  setAllSegments(b, op, info);
  for (size_t i = 0; i < info->attributeCount; i++) {
    const MlirNamedAttribute *named = &info->attributes[i];
    MlirStringRef key = mlirIdentifierStr(named->name);
    mlirOperationSetAttributeByName(op, key, named->attribute);
    // An op drops an attribute of its own that is of the wrong kind.
    if (!mlirOperationGetAttributeByName(op, key).ptr)
      builderFail(b, "the attribute '%.*s' of '%s' has the wrong type", (int)key.length, key.data,
                  name);
  }
  return op;
}

NormStatus normOperationCreate(NormInsertionPoint at, const NormOperationInfo *info,
                               MlirOperation *out_op) {
  NormOperationInfo given;
  RETURN_IF_FAILED(GROWABLE_READ(NormOperationInfo, &given, info));
  Creation creation;
  creationBegin(at, &creation);
  return creationEnd(&creation, buildFromInfo(&creation.builder, &given), out_op);
}

NormStatus normReduceOpCreate(NormInsertionPoint at, const char *kind, MlirValue value,
                              MlirValue mask, size_t axisCount, const int64_t *axes,
                              MlirType resultType, MlirOperation *out_op) {
  static const char *const kinds[] = {[REDUCE_SUM] = "sum",        [REDUCE_MEAN] = "mean",
                                      [REDUCE_MAX] = "max",        [REDUCE_MIN] = "min",
                                      [REDUCE_OR] = "or",          [REDUCE_AND] = "and",
                                      [REDUCE_PRODUCT] = "product"};
  size_t index = 0;
  while (index < COUNT_OF(kinds) && strcmp(kinds[index], kind) != 0)
    index++;
  if (index == COUNT_OF(kinds))
    return normStatusCreate(NORM_INVALID_ARGUMENT, "'%s' is not a kind of reduction", kind);
  Creation creation;
  creationBegin(at, &creation);
  ReduceGroup group = {(ReduceKind)index, &(ReducePiece){value, mask}, 1, resultType};
  return creationEnd(&creation, buildReduce(&creation.builder, &group, 1, axes, axisCount), out_op);
}

NormStatus normKernelOpCreate(NormInsertionPoint at, const char *name, size_t argumentCount,
                              const MlirType *argumentTypes, int64_t threads,
                              MlirOperation *out_op) {
  Creation creation;
  creationBegin(at, &creation);
  KernelSpec spec = {.name = name, .arguments = {argumentTypes, argumentCount}, .threads = threads};
  return creationEnd(&creation, beginKernel(&creation.builder, &spec), out_op);
}

NormStatus normEntryOpCreate(NormInsertionPoint at, const char *name, const char *signature,
                             MlirOperation *out_op) {
  Creation creation;
  creationBegin(at, &creation);
  EntrySpec spec = {.name = name, .signature = signature};
  return creationEnd(&creation, beginEntry(&creation.builder, &spec), out_op);
}
