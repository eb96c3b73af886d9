#include "execute.h"

#include <mlir-c/BuiltinAttributes.h>
#include <mlir-c/BuiltinTypes.h>

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

void fail(const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  vfprintf(stderr, format, arguments);
  va_end(arguments);
  fputc('\n', stderr);
  exit(EXIT_FAILURE);
}

void require(NormStatus status) {
  if (!normStatusIsOk(status))
    fail("%s", normStatusGetMessage(status));
}

static MlirStringRef nameOf(MlirOperation op) {
  return mlirIdentifierStr(mlirOperationGetName(op));
}

bool isNamed(MlirOperation op, const char *name) {
  return mlirStringRefEqual(nameOf(op), mlirStringRefCreateFromCString(name));
}

static MlirAttribute attributeOf(MlirOperation op, const char *name) {
  return mlirOperationGetAttributeByName(op, mlirStringRefCreateFromCString(name));
}

// Values

size_t countElements(const NormArgument *tensor) {
  size_t count = 1;
  for (int dim = 0; dim < tensor->rank; dim++)
    count *= (size_t)tensor->sizes[dim];
  return count;
}

static size_t countBytes(const NormArgument *tensor) {
  return countElements(tensor) * sizeof(float);
}

NormArgument *hostDefine(Host *host, MlirValue value) {
  MlirType type = mlirValueGetType(value);
  bool isTensor = mlirTypeIsARankedTensor(type) && mlirShapedTypeHasStaticShape(type);
  int rank = isTensor ? (int)mlirShapedTypeGetRank(type) : 0;
  if (!mlirTypeIsAF32(isTensor ? mlirShapedTypeGetElementType(type) : type) || rank > 2 ||
      host->valueCount == MOST_VALUES)
    fail("a function may have 256 values, each an f32 or a vector or matrix of them");
  int64_t sizes[2] = {0};
  for (int dim = 0; dim < rank; dim++)
    sizes[dim] = mlirShapedTypeGetDimSize(type, dim);
  NormArgument *tensor = &host->tensors[host->valueCount];
  *tensor = normArgumentTensor(NULL, NORM_F32, rank, sizes, NULL);
  tensor->data = calloc(countElements(tensor) + 1, sizeof(float));
  if (!tensor->data)
    fail("out of memory");
  host->values[host->valueCount++] = value;
  return tensor;
}

NormArgument *hostFind(Host *host, MlirValue value) {
  size_t i = 0;
  while (!mlirValueEqual(host->values[i], value))
    i++;
  return &host->tensors[i];
}

void hostClear(Host *host) {
  while (host->valueCount)
    free(host->tensors[--host->valueCount].data);
}

// norm's part

NormProgram *hostProgramOf(const Host *host, MlirOperation call) {
  MlirStringRef callee = mlirFlatSymbolRefAttrGetValue(attributeOf(call, "callee"));
  char name[256];
  snprintf(name, sizeof name, "%.*s", (int)callee.length, callee.data);
  NormProgramOptions options = {.structSize = sizeof options, .function = name};
  NormProgram *program = NULL;
  require(normProgramCreateFromModule(host->module, &options, &program));
  return program;
}

// A real host would keep its tensors on the device, and the function for later calls.
void hostLaunch(const Host *host, NormProgram *program, const NormArgument *arguments) {
  const NormSignature *signature = normProgramGetSignature(program);
  size_t inputs = normSignatureGetInputCount(signature);
  size_t count = normSignatureGetParameterCount(signature);
  NormArgument onDevice[NORM_MAX_PARAMETERS];
  for (size_t i = 0; i < count; i++) {
    onDevice[i] = arguments[i];
    require(normDeviceAllocate(host->device, countBytes(&arguments[i]), &onDevice[i].data));
    if (i < inputs)
      require(normDeviceWrite(host->device, NULL, onDevice[i].data, arguments[i].data,
                              countBytes(&arguments[i])));
  }
  NormFunction *function = NULL;
  require(normFunctionCreateFromProgram(host->device, program, NULL, &function));
  require(normFunctionLaunch(function, NULL, onDevice, count));
  for (size_t i = inputs; i < count; i++)
    require(normDeviceRead(host->device, NULL, arguments[i].data, onDevice[i].data,
                           countBytes(&arguments[i])));
  for (size_t i = 0; i < count; i++)
    normDeviceFree(host->device, onDevice[i].data);
  normFunctionDestroy(function);
}

static void executeCall(Host *host, MlirOperation call) {
  NormProgram *program = hostProgramOf(host, call);
  NormArgument arguments[NORM_MAX_PARAMETERS];
  size_t count = 0;
  for (intptr_t i = 0; i < mlirOperationGetNumOperands(call); i++)
    arguments[count++] = *hostFind(host, mlirOperationGetOperand(call, i));
  for (intptr_t i = 0; i < mlirOperationGetNumResults(call); i++)
    arguments[count++] = *hostDefine(host, mlirOperationGetResult(call, i));
  hostLaunch(host, program, arguments);
  printf("launched %s %s\n", normProgramGetName(program),
         normSignatureGetText(normProgramGetSignature(program)));
  normProgramRelease(program);
}

// The host's part

// One element of the op's result, which has `columns` of them in a row.
typedef float Formula(const NormArgument *const *operands, size_t row, size_t column,
                      size_t columns);

static float at(const NormArgument *tensor, size_t index) {
  return ((const float *)tensor->data)[index];
}

static float fill(const NormArgument *const *operands, size_t row, size_t column, size_t columns) {
  (void)row, (void)column, (void)columns;
  return at(operands[0], 0);
}

static float maximum(const NormArgument *const *operands, size_t row, size_t column,
                     size_t columns) {
  float x = at(operands[0], row * columns + column), y = at(operands[1], row * columns + column);
  return x > y || x != x ? x : y;
}

static float transpose(const NormArgument *const *operands, size_t row, size_t column,
                       size_t columns) {
  (void)columns;
  return at(operands[0], column * (size_t)operands[0]->sizes[1] + row);
}

static float product(const NormArgument *const *operands, size_t row, size_t column,
                     size_t columns) {
  size_t depth = (size_t)operands[0]->sizes[1];
  float sum = at(operands[2], row * columns + column);
  for (size_t k = 0; k < depth; k++)
    sum += at(operands[0], row * depth + k) * at(operands[1], k * columns + column);
  return sum;
}

static bool isAttribute(MlirAttribute attribute, const char *text) {
  MlirContext context = mlirAttributeGetContext(attribute);
  return mlirAttributeEqual(attribute,
                            mlirAttributeParseGet(context, mlirStringRefCreateFromCString(text)));
}

static Formula *formulaOf(MlirOperation op) {
  static const char plainProduct[] =
      "[affine_map<(i, j, k) -> (i, k)>, affine_map<(i, j, k) -> (k, j)>, "
      "affine_map<(i, j, k) -> (i, j)>]";
  if (isNamed(op, "linalg.fill"))
    return fill;
  if (isNamed(op, "linalg.max"))
    return maximum;
  if (isNamed(op, "linalg.transpose") &&
      isAttribute(attributeOf(op, "permutation"), "array<i64: 1, 0>"))
    return transpose;
  if (isNamed(op, "linalg.matmul") && isAttribute(attributeOf(op, "indexing_maps"), plainProduct))
    return product;
  fail("this host cannot run %.*s", (int)nameOf(op).length, nameOf(op).data);
}

static void executeFormula(Host *host, MlirOperation op) {
  Formula *formula = formulaOf(op);
  const NormArgument *operands[3] = {0};
  for (intptr_t i = 0; i < mlirOperationGetNumOperands(op); i++)
    operands[i] = hostFind(host, mlirOperationGetOperand(op, i));
  NormArgument *result = hostDefine(host, mlirOperationGetResult(op, 0));
  size_t columns = result->rank ? (size_t)result->sizes[result->rank - 1] : 1;
  for (size_t i = 0; i < countElements(result); i++)
    ((float *)result->data)[i] = formula(operands, i / columns, i % columns, columns);
}

void hostExecute(Host *host, MlirBlock block) {
  for (MlirOperation op = mlirBlockGetFirstOperation(block); !isNamed(op, "func.return");
       op = mlirOperationGetNextInBlock(op)) {
    if (isNamed(op, "func.call"))
      executeCall(host, op);
    else if (isNamed(op, "tensor.empty"))
      hostDefine(host, mlirOperationGetResult(op, 0));
    else if (isNamed(op, "arith.constant") && mlirAttributeIsAFloat(attributeOf(op, "value")))
      *(float *)hostDefine(host, mlirOperationGetResult(op, 0))->data =
          (float)mlirFloatAttrGetValueDouble(attributeOf(op, "value"));
    else
      executeFormula(host, op);
  }
}
