// What the reference's tests share: a parsed function with host tensors for its arguments.
#ifndef NORM_TEST_CHECK_REFERENCE_REFERENCE_HARNESS_H
#define NORM_TEST_CHECK_REFERENCE_REFERENCE_HARNESS_H

#include "dialect/dialect.h"
#include "lib/check/reference/formats.h"
#include "lib/check/reference/reference.h"
#include "lib/ir/ir.h"
#include "test/expect.h"

#include <mlir-c/Dialect/Arith.h>
#include <mlir-c/Dialect/Func.h>
#include <mlir-c/Dialect/Linalg.h>
#include <mlir-c/Dialect/Math.h>
#include <mlir-c/Dialect/SCF.h>
#include <mlir-c/Dialect/Tensor.h>
#include <stdio.h>
#include <stdlib.h>

static inline MlirContext createContext(void) {
  MlirContext context = mlirContextCreateWithThreading(false);
  MlirDialectHandle dialects[] = {
      mlirGetDialectHandle__norm__(),   mlirGetDialectHandle__arith__(),
      mlirGetDialectHandle__math__(),   mlirGetDialectHandle__func__(),
      mlirGetDialectHandle__tensor__(), mlirGetDialectHandle__linalg__(),
      mlirGetDialectHandle__scf__(),
  };
  for (size_t i = 0; i < COUNT_OF(dialects); i++)
    mlirDialectHandleLoadDialect(dialects[i], context);
  return context;
}

typedef struct Case {
  Arena arena;
  MlirModule module;
  ReferenceCall call;
  NormArgument arguments[32];
} Case;

static inline int64_t countOf(const NormArgument *tensor) {
  int64_t count = 1;
  for (int d = 0; d < tensor->rank; d++)
    count *= tensor->sizes[d];
  return count;
}

static inline NormArgument allocateArgument(Arena *arena, MlirType type) {
  NormArgument argument = {.element = typeToElementType(type), .rank = NORM_RANK_SCALAR};
  if (!mlirTypeIsARankedTensor(type))
    return argument;
  argument.rank = typeShape(type, argument.sizes);
  for (int64_t d = argument.rank - 1, stride = 1; d >= 0; stride *= argument.sizes[d--])
    argument.strides[d] = stride;
  argument.data = arenaAllocate(arena, (size_t)countOf(&argument) + 1,
                                normElementTypeGetSize(argument.element));
  return argument;
}

/// The first function of `text`, whose arguments and results have static shapes; all are zero.
static inline Case *caseOpen(MlirContext context, const char *text) {
  Case *c = calloc(1, sizeof *c);
  EXPECTF(c, "out of memory");
  c->module = mlirModuleCreateParse(context, irString(text));
  EXPECTF(c->module.ptr, "%s", text);
  c->call.function = mlirBlockGetFirstOperation(mlirModuleGetBody(c->module));
  c->call.arguments = c->arguments;
  MlirType type = mlirTypeAttrGetValue(opAttribute(c->call.function, "function_type"));
  for (intptr_t i = 0; i < mlirFunctionTypeGetNumInputs(type); i++)
    c->arguments[c->call.inputCount++] =
        allocateArgument(&c->arena, mlirFunctionTypeGetInput(type, i));
  c->call.argumentCount = c->call.inputCount;
  for (intptr_t i = 0; i < mlirFunctionTypeGetNumResults(type); i++)
    c->arguments[c->call.argumentCount++] =
        allocateArgument(&c->arena, mlirFunctionTypeGetResult(type, i));
  return c;
}

static inline void caseClose(Case *c) {
  mlirModuleDestroy(c->module);
  arenaDestroy(&c->arena);
  free(c);
}

static inline void caseFill(Case *c, uint64_t seed) {
  EXPECT_OK(referenceFill(c->call.function, c->arguments, c->call.inputCount, NULL, seed, 0));
}

static inline ReferenceReport caseCheck(const Case *c) {
  ReferenceReport report = {0};
  EXPECT_OK(referenceCheck(&c->call, &report));
  return report;
}

/// Elements by their place in memory.
static inline double getElement(const NormArgument *argument, int64_t place) {
  if (argument->rank == NORM_RANK_SCALAR)
    return normElementTypeIsFloat(argument->element) ? argument->real : (double)argument->integer;
  Cell cell;
  formatLoad(argument->element, argument->data, place, 1, &cell, 1);
  if (normElementTypeIsFloat(argument->element))
    return cell.real;
  return (double)(argument->element == NORM_I1 ? -cell.integer : cell.integer);
}

static inline void setElement(NormArgument *argument, int64_t place, double value) {
  Cell cell = {.real = value};
  if (!normElementTypeIsFloat(argument->element))
    cell.integer = (int64_t)value;
  if (argument->rank == NORM_RANK_SCALAR)
    argument->integer = cell.integer;
  else
    formatStore(argument->element, argument->data, place, 1, &cell, 1);
}

#endif
