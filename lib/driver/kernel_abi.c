// Upstream's lowering of gpu.launch_func passes a memref as the fields of its descriptor, so
//
//   llvm.func @k(%x: !llvm.ptr<1>, %n: i64)
//
// launched with a rank-1 buffer for x becomes
//
//   llvm.func @k(%allocated: !llvm.ptr, %aligned: !llvm.ptr, %offset: i64, %size: i64,
//                %stride: i64, %n: i64) attributes {gpu.kernel}
//
// A pointer into the middle of a buffer adds one i64 after the descriptor: its distance in bytes.
#include "lib/driver/kernel_abi.h"

#include "lib/ir/arith_ops.h"
#include "lib/ir/scf_ops.h"
#include "lib/ir/tile_ops.h"

#include <mlir-c/Dialect/LLVM.h>

typedef struct Adapter {
  const Bindings *bindings;
  Builder *host;
  Builder device; // At the start of the kernel.
  MlirBlock entry;
  ARRAY(MlirValue) arguments;
  ARRAY(MlirType) parameters;
} Adapter;

static MlirValue addParameter(Adapter *a, MlirType type) {
  ARRAY_PUSH(a->bindings->arena, a->parameters, type);
  return mlirBlockAddArgument(a->entry, type, a->device.location);
}

static MlirValue advance(Builder *b, MlirValue pointer, MlirValue count, ElementSize size) {
  const int32_t dynamicIndex = INT32_MIN;
  MlirType element = mlirIntegerTypeGet(b->context, 8 * (unsigned)elementWholeBytes(size));
  return buildValue(b, "llvm.getelementptr", mlirValueGetType(pointer), VALUES(pointer, count),
                    ATTRIBUTES({"rawConstantIndices", attributeI32Array(b, &dynamicIndex, 1)},
                               {"elem_type", mlirTypeAttrGet(element)}));
}

static MlirValue passBuffer(Adapter *a, const Expr *address, MlirType type) {
  Builder *b = &a->device;
  const Binding *base = bindingsFindBase(a->bindings, address);
  if (!base) {
    builderFail(a->host, "a kernel takes a pointer that lies in none of the function's buffers");
    return addParameter(a, type);
  }
  MlirType buffer = mlirValueGetType(base->value);
  MlirType generic = mlirLLVMPointerTypeGet(b->context, 0);
  ARRAY_PUSH(a->bindings->arena, a->arguments, base->value);
  addParameter(a, generic);
  MlirValue aligned = addParameter(a, generic);
  MlirValue offset = addParameter(a, b->i64);
  for (int i = 0; i < 2 * typeRank(buffer); i++)
    addParameter(a, b->i64);
  MlirValue pointer = buildCast(b, "llvm.addrspacecast", aligned, type);
  pointer = advance(b, pointer, offset, tileElementSize(buffer));
  if (address->kind == EXPR_NAME)
    return pointer;
  MlirValue distance = buildSub(a->host, bindingsEvaluate(a->bindings, address), base->number);
  ARRAY_PUSH(a->bindings->arena, a->arguments, distance);
  return advance(b, pointer, addParameter(a, b->i64), (ElementSize){8});
}

static MlirValue passScalar(Adapter *a, const Expr *expr, MlirType type) {
  Builder *b = a->host;
  MlirType word = mlirIntegerTypeGet(b->context, (unsigned)typeBits(type));
  MlirValue bits = buildIntCast(b, bindingsEvaluate(a->bindings, expr), word);
  ARRAY_PUSH(a->bindings->arena, a->arguments, buildCast(b, "arith.bitcast", bits, type));
  return addParameter(a, type);
}

static const Expr *expressionAt(const Bindings *bindings, MlirAttribute list, intptr_t position) {
  return bindingsParse(bindings, attributeString(mlirArrayAttrGetElement(list, position)));
}

static ValueList adaptKernel(const Bindings *bindings, MlirOperation kernel, MlirAttribute list) {
  Adapter a = {.bindings = bindings, .host = bindings->b, .entry = opBlock(kernel, 0)};
  a.device = builderCreate(a.host->context);
  a.device.location = mlirOperationGetLocation(kernel);
  builderSetAtStart(&a.device, a.entry);
  for (intptr_t i = 0; i < mlirArrayAttrGetNumElements(list); i++) {
    MlirValue old = mlirBlockGetArgument(a.entry, 0);
    MlirType type = mlirValueGetType(old);
    const Expr *expr = expressionAt(bindings, list, i);
    mlirValueReplaceAllUsesOfWith(old, typeBits(type) ? passScalar(&a, expr, type)
                                                      : passBuffer(&a, expr, type));
    mlirBlockEraseArgument(a.entry, 0);
  }
  MlirType type = mlirLLVMFunctionTypeGet(mlirLLVMVoidTypeGet(a.host->context),
                                          (intptr_t)a.parameters.count, a.parameters.items, false);
  opSetAttribute(kernel, "function_type", mlirTypeAttrGet(type));
  opSetAttribute(kernel, "arg_attrs", noAttribute);
  opSetAttribute(kernel, "gpu.kernel", attributeUnit(a.host, true));
  return (ValueList){a.arguments.items, a.arguments.count};
}

static MlirOperation findKernel(MlirOperation gpuModule, MlirStringRef name) {
  FOR_EACH_OP (op, opBlock(gpuModule, 0))
    if (opIs(op, "llvm.func") && irStringIs(name, opString(op, "sym_name")))
      return op;
  return noOp;
}

// Returns whether the grid has any block.
static MlirValue evaluateGrid(const Bindings *bindings, MlirAttribute list, MlirValue *out_grid) {
  Builder *b = bindings->b;
  MlirValue least = buildInt(b, b->i64, 1);
  for (intptr_t i = 0; i < 3; i++) {
    MlirValue count = i < mlirArrayAttrGetNumElements(list)
                          ? bindingsEvaluate(bindings, expressionAt(bindings, list, i))
                          : buildInt(b, b->i64, 1);
    least = buildBinary(b, "arith.minsi", least, count);
    out_grid[i] = buildIntCast(b, count, b->index);
  }
  return buildCompareInt(b, INT_SGT, least, buildInt(b, b->i64, 0));
}

void kernelBuildLaunch(const Bindings *bindings, MlirOperation launch, MlirOperation gpuModule) {
  Builder *b = bindings->b;
  MlirOperation kernel =
      findKernel(gpuModule, mlirFlatSymbolRefAttrGetValue(opAttribute(launch, "kernel")));
  if (!kernel.ptr || opHasAttribute(kernel, "gpu.kernel")) {
    builderFail(b, "a kernel is missing or is launched twice");
    return;
  }
  GpuLaunch spec = {.module = opString(gpuModule, "sym_name"),
                    .kernel = opString(kernel, "sym_name"),
                    .threads = opInteger(kernel, "norm.threads", 1),
                    .dynamicLocalBytes = opInteger(kernel, "norm.dynamic_local_bytes", 0)};
  MlirOperation ifAny =
      beginIf(b, evaluateGrid(bindings, opAttribute(launch, "grid"), spec.grid), noTypes);
  spec.arguments = adaptKernel(bindings, kernel, opAttribute(launch, "arguments"));
  buildGpuLaunch(b, &spec);
  endRegion(b, ifAny, noValues);
}
