// norm-outlined-to-gpu: compiles each outlined row program, and hands it to the host as upstream's
// gpu dialect.
//
//   func.func private @f(%x: tensor<?x64xf32>) -> tensor<?x64xf32> attributes {norm.outlined}
//
// becomes
//
//   gpu.module @f_kernels [#nvvm.target<chip = "sm_90">] { llvm.func @f_packed ... @f_strided ... }
//   func.func private @f(%x: tensor<?x64xf32>) -> tensor<?x64xf32> attributes {norm.host} {
//     %in = bufferization.to_buffer %x read_only
//     %out = memref.alloc(%rows)
//     scf.if %contiguous_and_aligned {
//       gpu.launch_func @f_kernels::@f_packed ... args(%in, %out, ...)
//     } else {
//       gpu.launch_func @f_kernels::@f_strided ... args(%in, %out, ...)
//     }
//     %y = bufferization.to_tensor %out restrict writable
//
// Strides and addresses are not known before the host bufferizes, hence the two variants.
#include "lib/driver/kernel_abi.h"
#include "lib/driver/passes.h"
#include "lib/frontend/outline/declarations.h"
#include "lib/gpu/backend/toolchain.h"
#include "lib/ir/arith_ops.h"
#include "lib/ir/scf_ops.h"
#include "lib/target/chip.h"

enum { ACCESS_BYTES = 16, ALLOCATION_ALIGNMENT = 256 };

typedef enum Variant { VARIANT_PACKED, VARIANT_STRIDED, VARIANT_COUNT } Variant;

static const char *const variantSuffixes[VARIANT_COUNT] = {"packed", "strided"};

// The module's attributes that steer compilation. gpu.launch_func cannot ask for a dependent
// launch.
static const char *const options[] = {"norm.target", "norm.max_local_memory", "norm.processors",
                                      "norm.model", "norm.batch_invariant"};

typedef struct Handover {
  Pass *pass;
  MlirOperation function;
  MlirOperation scratch; // A module in which the variants are compiled.
  MlirOperation gpuModule;
  Bindings bindings;
} Handover;

static MlirType functionType(MlirOperation function) {
  return mlirTypeAttrGetValue(opAttribute(function, "function_type"));
}

static const char *variantName(const Handover *h, Variant variant) {
  return arenaFormat(h->pass->arena, "%s_%s", opString(h->function, "sym_name"),
                     variantSuffixes[variant]);
}

static MlirOperation findVariant(const Handover *h, const char *kind, Variant variant) {
  FOR_EACH_OP (op, opBlock(h->scratch, 0))
    if (opIs(op, kind) && irStringIs(irString(opString(op, "sym_name")), variantName(h, variant)))
      return op;
  return noOp;
}

// Compiling

// Declares that new results, and in the packed variant the arguments too, are packed and aligned.
static void declareFacts(Handover *h, Variant variant) {
  Arena *arena = h->pass->arena;
  MlirOperation function = findVariant(h, "func.func", variant);
  MlirAttribute declared = opAttribute(function, "norm.facts");
  ARRAY(const char *) facts = {0};
  for (intptr_t i = 0; declared.ptr && i < mlirArrayAttrGetNumElements(declared); i++)
    ARRAY_PUSH(arena, facts, attributeString(mlirArrayAttrGetElement(declared, i)));
  const Signature *signature = &h->bindings.signature;
  for (int i = variant == VARIANT_PACKED ? 0 : signature->inputCount; i < signature->count; i++) {
    const char *name = signature->parameters[i].name;
    if (signature->parameters[i].rank < 1 || signature->parameters[i].overwrites >= 0)
      continue;
    ARRAY_PUSH(arena, facts, arenaFormat(arena, "contiguous(%s)", name));
    ARRAY_PUSH(arena, facts, arenaFormat(arena, "%s %% %d == 0", name, ACCESS_BYTES));
  }
  opSetAttribute(function, "norm.facts",
                 attributeFromStrings(h->pass->builder, facts.items, facts.count));
}

static bool compileVariants(Handover *h) {
  Builder *b = h->pass->builder;
  for (size_t i = 0; i < COUNT_OF(options); i++)
    opSetAttribute(h->scratch, options[i], opAttribute(h->pass->module, options[i]));
  // The gpu.module names the plain chip.
  opSetAttribute(h->scratch, "norm.portable", attributeUnit(b, true));
  for (Variant variant = 0; variant < VARIANT_COUNT; variant++) {
    MlirOperation copy = mlirOperationClone(h->function);
    mlirBlockAppendOwnedOperation(opBlock(h->scratch, 0), copy);
    opSetAttribute(copy, "sym_name", attributeFromString(b, variantName(h, variant)));
  }
  if (passesRun(h->scratch, STAGE_SIGNATURE) != NORM_OK)
    return false;
  const char *signature = opString(findVariant(h, "func.func", 0), "norm.signature");
  if (!bindingsCreate(h->pass->arena, b, signature, &h->bindings))
    return false;
  for (Variant variant = 0; variant < VARIANT_COUNT; variant++)
    declareFacts(h, variant);
  return passesRun(h->scratch, STAGE_LLVM) == NORM_OK;
}

static void moveKernels(Handover *h, const Chip *chip, MlirSymbolTable symbols) {
  Arena *arena = h->pass->arena;
  builderSetBefore(h->pass->builder, h->function);
  const char *name = arenaFormat(arena, "%s_kernels", opString(h->function, "sym_name"));
  h->gpuModule = buildGpuModule(h->pass->builder, name, toolchainOf(chip)->gpuTarget(arena, chip));
  mlirSymbolTableInsert(symbols, h->gpuModule);
  FOR_EACH_OP (op, opBlock(h->scratch, 0))
    if (!opIs(op, "norm.entry")) {
      mlirOperationRemoveFromParent(op);
      mlirBlockAppendOwnedOperation(opBlock(h->gpuModule, 0), op);
    }
}

// The host's side

static MlirValue evaluateSize(Handover *h, const Expr *size) {
  Builder *b = h->pass->builder;
  return buildIntCast(b, bindingsEvaluate(&h->bindings, size), b->index);
}

static void require(Handover *h, const Expr *condition) {
  Text text = {0};
  textAppend(&text, "%s needs ", opString(h->function, "sym_name"));
  exprPrint(condition, &text);
  buildAssert(h->pass->builder, bindingsTest(&h->bindings, condition), textString(&text));
  textDestroy(&text);
}

static bool isOverwritten(const Signature *signature, int input) {
  for (int i = signature->inputCount; i < signature->count; i++)
    if (signature->parameters[i].overwrites == input)
      return true;
  return false;
}

static void bindArguments(Handover *h) {
  const Signature *signature = &h->bindings.signature;
  for (int i = 0; i < signature->inputCount; i++) {
    MlirValue argument = mlirBlockGetArgument(opBlock(h->function, 0), i);
    if (valueIsTensor(argument))
      argument = buildToBuffer(h->pass->builder, argument, isOverwritten(signature, i));
    bindingsSet(&h->bindings, i, argument);
  }
  for (int i = 0; i < signature->inputCount; i++) {
    const SignatureParameter *parameter = &signature->parameters[i];
    TensorShape declared = tensorShapeOf(h->bindings.parameters[i].value);
    for (int dim = 0; dim < parameter->rank; dim++) {
      Expr size = {.kind = EXPR_SIZE, .name = parameter->name, .value = dim};
      if (!parameter->binds[dim] && declared.sizes[dim] == DYNAMIC_SIZE)
        require(h, &(Expr){.kind = EXPR_EQ, .left = &size, .right = parameter->sizes[dim]});
    }
  }
}

static void allocateResults(Handover *h) {
  const Signature *signature = &h->bindings.signature;
  for (int i = signature->inputCount; i < signature->count; i++) {
    if (signature->parameters[i].overwrites >= 0) {
      h->bindings.parameters[i] = h->bindings.parameters[signature->parameters[i].overwrites];
      continue;
    }
    MlirType type = mlirFunctionTypeGetResult(functionType(h->function), i - signature->inputCount);
    TensorShape shape = {0};
    MlirValue sizes[TENSOR_SHAPE_CAPACITY];
    shape.rank = typeShape(type, shape.sizes);
    for (int dim = 0; dim < shape.rank; dim++)
      if (shape.sizes[dim] == DYNAMIC_SIZE)
        sizes[dim] = evaluateSize(h, signature->parameters[i].sizes[dim]);
    bindingsSet(
        &h->bindings, i,
        buildAllocation(h->pass->builder, shape, sizes, typeElement(type), ALLOCATION_ALIGNMENT));
  }
}

typedef ARRAY(const Expr *) ExprArray;

static ExprArray conditionsOf(Handover *h, MlirOperation entry) {
  const char *const names[] = {"requires", "guard"};
  ExprArray conditions = {0};
  for (size_t k = 0; k < COUNT_OF(names); k++) {
    MlirAttribute list = opAttribute(entry, names[k]);
    for (intptr_t i = 0; list.ptr && i < mlirArrayAttrGetNumElements(list); i++)
      ARRAY_PUSH(h->pass->arena, conditions,
                 bindingsParse(&h->bindings, attributeString(mlirArrayAttrGetElement(list, i))));
  }
  return conditions;
}

// See NormFailureRecord. It serves one call, so any ticket will do.
static MlirValue makeFailureRecord(Handover *h) {
  Builder *b = h->pass->builder;
  TensorShape shape = {.rank = 1, .sizes = {sizeof(NormFailureRecord) / sizeof(uint64_t)}};
  MlirValue record = buildAllocation(b, shape, NULL, b->i64, ALLOCATION_ALIGNMENT);
  for (int64_t i = 0; i < shape.sizes[0]; i++)
    buildBufferStore(b, buildInt(b, b->i64, 0), record, i);
  int first = h->bindings.signature.count;
  bindingsSet(&h->bindings, first + BINDING_RECORD, record);
  bindingsSet(&h->bindings, first + BINDING_TICKET, buildInt(b, b->i64, NORM_MAX_ASSERTS));
  return record;
}

static void checkFailureRecord(Builder *b, MlirValue record, MlirAttribute messages) {
  MlirValue failed = buildBufferLoad(b, record, 0);
  for (intptr_t i = 0; i < mlirArrayAttrGetNumElements(messages); i++) {
    MlirValue number = buildInt(b, b->i64, NORM_MAX_ASSERTS + i);
    buildAssert(b, buildCompareInt(b, INT_NE, failed, number),
                attributeString(mlirArrayAttrGetElement(messages, i)));
  }
}

static void launchVariant(Handover *h, MlirOperation entry) {
  Builder *b = h->pass->builder;
  const char *workspace = opString(entry, "workspace");
  if (workspace) {
    MlirValue bytes = evaluateSize(h, bindingsParse(&h->bindings, workspace));
    TensorShape shape = {.rank = 1, .sizes = {DYNAMIC_SIZE}};
    bindingsSet(&h->bindings, h->bindings.signature.count + BINDING_WORKSPACE,
                buildAllocation(b, shape, &bytes, b->i8, ALLOCATION_ALIGNMENT));
  }
  MlirAttribute asserts = opAttribute(entry, "asserts");
  MlirValue record = asserts.ptr ? makeFailureRecord(h) : noValue;
  FOR_EACH_OP (launch, opBlock(entry, 0))
    kernelBuildLaunch(&h->bindings, launch, h->gpuModule);
  if (asserts.ptr)
    checkFailureRecord(b, record, asserts);
}

static void launchEitherVariant(Handover *h) {
  Builder *b = h->pass->builder;
  MlirOperation packed = findVariant(h, "norm.entry", VARIANT_PACKED);
  MlirOperation strided = findVariant(h, "norm.entry", VARIANT_STRIDED);
  ExprArray conditions = conditionsOf(h, packed);
  MlirValue fits = buildInt(b, b->i1, 1);
  for (size_t i = 0; i < conditions.count; i++)
    fits = buildBinary(b, "arith.andi", fits, bindingsTest(&h->bindings, conditions.items[i]));
  MlirOperation choice = beginIf(b, fits, noTypes);
  launchVariant(h, packed);
  beginElse(b, choice, noValues);
  conditions = conditionsOf(h, strided);
  for (size_t i = 0; i < conditions.count; i++)
    require(h, conditions.items[i]);
  launchVariant(h, strided);
  endRegion(b, choice, noValues);
}

// The host's bufferization must learn that a result in place shares its argument's memory, or it
// might use that memory again.
static MlirValue buildResult(Handover *h, int result) {
  Builder *b = h->pass->builder;
  int position = h->bindings.signature.inputCount + result;
  int overwritten = h->bindings.signature.parameters[position].overwrites;
  MlirValue buffer = h->bindings.parameters[position].value;
  MlirType type = mlirFunctionTypeGetResult(functionType(h->function), result);
  if (overwritten < 0)
    return buildToTensor(b, buffer, type);
  MlirValue argument = mlirBlockGetArgument(opBlock(h->function, 0), overwritten);
  MlirValue written = buildToTensor(b, buffer, mlirValueGetType(argument));
  TensorShape shape = {0};
  shape.rank = typeShape(type, shape.sizes);
  return buildTensorCast(b, buildMaterializeIn(b, written, argument), shape);
}

static void replaceBody(Handover *h) {
  Builder *b = h->pass->builder;
  MlirBlock body = opBlock(h->function, 0);
  OpArray old = {0};
  FOR_EACH_OP (op, body)
    ARRAY_PUSH(h->pass->arena, old, op);
  for (size_t i = old.count; i-- > 0;)
    mlirOperationDestroy(old.items[i]);
  builderSetAtEnd(b, body);
  bindArguments(h);
  allocateResults(h);
  launchEitherVariant(h);
  int count = h->bindings.signature.count - h->bindings.signature.inputCount;
  MlirValue results[SIGNATURE_MAX_PARAMETERS];
  for (int i = 0; i < count; i++)
    results[i] = buildResult(h, i);
  buildFunctionReturn(b, (ValueList){results, (size_t)count});
  declarationsRemove(h->function);
  opSetAttribute(h->function, "norm.outlined", noAttribute);
  opSetAttribute(h->function, "norm.host", attributeUnit(b, true));
}

// The pass

static bool givesTensors(MlirOperation function) {
  MlirType type = functionType(function);
  for (intptr_t i = 0; i < mlirFunctionTypeGetNumResults(type); i++)
    if (!mlirTypeIsARankedTensor(mlirFunctionTypeGetResult(type, i)))
      return false;
  return mlirFunctionTypeGetNumResults(type) > 0;
}

static bool passesNibbles(MlirOperation function) {
  MlirType type = functionType(function);
  intptr_t inputs = mlirFunctionTypeGetNumInputs(type);
  for (intptr_t i = 0; i < inputs + mlirFunctionTypeGetNumResults(type); i++)
    if (typeBits(i < inputs ? mlirFunctionTypeGetInput(type, i)
                            : mlirFunctionTypeGetResult(type, i - inputs)) == 4)
      return true;
  return false;
}

static bool handOver(Pass *pass, MlirOperation function, MlirSymbolTable symbols) {
  Builder *b = pass->builder;
  builderSetBefore(b, function);
  const Chip *chip = passChip(pass);
  if (!chip)
    return false;
  if (!opBlock(function, 0).ptr || !givesTensors(function) || opHasAttribute(function, "norm.host"))
    return builderFail(b, "a norm.outlined function must be a row program that returns tensors");
  if (passesNibbles(function))
    return builderFail(b, "a norm.outlined function cannot take or return 4-bit elements, which a "
                          "host's buffers do not pack");
  MlirModule scratch = mlirModuleCreateEmpty(b->location);
  Handover h = {.pass = pass, .function = function, .scratch = mlirModuleGetOperation(scratch)};
  bool compiled = compileVariants(&h);
  if (compiled) {
    moveKernels(&h, chip, symbols);
    replaceBody(&h);
    opSetAttribute(pass->module, "gpu.container_module", attributeUnit(b, true));
  }
  mlirModuleDestroy(scratch);
  return compiled && !b->failed;
}

static bool run(Pass *pass) {
  MlirSymbolTable symbols = mlirSymbolTableCreate(pass->module);
  bool succeeded = true;
  FOR_EACH_OP (op, opBlock(pass->module, 0))
    if (succeeded && opIs(op, "func.func") && opHasAttribute(op, "norm.outlined"))
      succeeded = handOver(pass, op, symbols);
  mlirSymbolTableDestroy(symbols);
  return succeeded;
}

const PassInfo outlinedToGpuPass = {
    "norm-outlined-to-gpu", "Turn outlined row programs into gpu.module kernels and launches", run};
