// norm-lower-to-llvm: turns each tile kernel into the code of one thread, for the module's target.
//
//   norm.kernel @copy(%x: !norm.ptr<bf16>, %y: !norm.ptr<bf16>) threads 128 {
//     %i = norm.iota 0 : tensor<1024xi32, #eight_each>
//     %v = norm.load %x[%i] contiguity 8 alignment 16 : ... -> tensor<1024xbf16, #eight_each>
//     ...
// becomes
//   llvm.func @copy(%x: !llvm.ptr<1>, %y: !llvm.ptr<1>) attributes {nvvm.kernel, ...} {
//     %thread = nvvm.read.ptx.sreg.tid.x : i32
//     %i = llvm.mul %thread, %c8 : i32
//     %p = llvm.getelementptr %x[%i] : (!llvm.ptr<1>, i32) -> !llvm.ptr<1>, i16
//     %v = llvm.load %p {alignment = 16 : i64} : !llvm.ptr<1> -> vector<4xi32>
//     ...
//
// Layouts must be assigned, reductions, conversions and math expanded, and buffers placed.
#include "lib/gpu/lower/lowering.h"
#include "lib/gpu/lower/passes.h"

#include <ctype.h>
#include <inttypes.h>
#include <mlir-c/Dialect/LLVM.h>
#include <string.h>

static bool checkType(Lowering *l, MlirType type) {
  LocalTypeParts local;
  Distribution tile;
  bool isLocal = localTypeParts(type, &local);
  if (mlirTypeIsATensor(type) && !tileDistribution(type, &tile))
    return builderFail(l->b, "'%s' has no layout; run norm-assign-layouts first",
                       typeText(l->arena, type));
  if (isLocal || pointerTypeElement(type).ptr || typeToElementType(typeElement(type)))
    return true;
  return builderFail(l->b, "a kernel cannot compute with '%s'", typeText(l->arena, type));
}

static void failUnlowered(Lowering *l, MlirOperation op) {
  const char *pass = NULL;
  if (opInDialect(op, "math"))
    pass = "norm-expand-math";
  else if (opIs(op, "norm.reduce") || opIs(op, "norm.scan"))
    pass = "norm-expand-reductions";
  else if (opIs(op, "norm.convert_layout") || opIs(op, "norm.extract") || opIs(op, "norm.insert"))
    pass = "norm-expand-conversions";
  else if (opIs(op, "func.call"))
    pass = "norm-inline-helpers";
  if (pass)
    builderFail(l->b, "'%s' has no code of its own; run %s first", opName(op), pass);
  else
    builderFail(l->b, "'%s' is not supported in a kernel", opName(op));
}

void lowerOp(Lowering *l, MlirOperation op) {
  static bool (*const lowerings[])(Lowering *, MlirOperation) = {
      lowerConstant,    lowerElementwise,  lowerRegisterOp, lowerGlobalOp, lowerLocalOp,
      lowerControlFlow, lowerCollectiveOp, lowerAtomicOp,   lowerPrint};
  l->b->location = mlirOperationGetLocation(op);
  for (intptr_t i = 0; i < mlirOperationGetNumResults(op); i++)
    if (!checkType(l, mlirValueGetType(mlirOperationGetResult(op, i))))
      return;
  for (size_t i = 0; i < COUNT_OF(lowerings); i++)
    if (lowerings[i](l, op))
      return;
  failUnlowered(l, op);
}

static bool endsScope(MlirOperation op) {
  return mlirOperationGetNumRegions(op) || opIs(op, "norm.barrier") ||
         opIs(op, "norm.cluster_wait") || opIs(op, "norm.cluster_receive");
}

void lowerBlock(Lowering *l, MlirBlock block) {
  FOR_EACH_OP (op, block) {
    if (!l->b->failed && l->divisions.count && endsScope(op))
      floatFinishDivisions(l);
    if (!l->b->failed)
      lowerOp(l, op);
  }
}

/// Assemblers take fewer names than MLIR does, so a kernel may need another.
static const char *renameForAssembler(Lowering *l, MlirOperation kernel) {
  const char *old = opString(kernel, "sym_name");
  char *name = arenaFormat(l->arena, "%s%s", isalpha((unsigned char)*old) ? "" : "kernel", old);
  for (char *letter = name; *letter; letter++)
    if (!isalnum((unsigned char)*letter) || (unsigned char)*letter > 127)
      *letter = '_';
  if (strcmp(name, old) == 0)
    return old;
  const char *unused = unusedSymbol(l, name);
  if (mlirLogicalResultIsFailure(mlirSymbolTableReplaceAllSymbolUses(
          irString(old), irString(unused), mlirOperationGetParentOperation(kernel))))
    builderFail(l->b, "the kernel's name may hold only letters, digits and underscores");
  return unused;
}

/// A boolean or a nibble is passed as a byte.
static MlirType parameterType(Lowering *l, MlirType type) {
  return typeBits(type) == 1 || typeBits(type) == 4 ? l->b->i8 : scalarType(l, type);
}

static MlirBlock createFunction(Lowering *l, MlirOperation kernel) {
  Builder *b = l->b;
  MlirBlock source = opBlock(kernel, 0);
  intptr_t count = mlirBlockGetNumArguments(source);
  MlirType *types = ARENA_NEW(l->arena, MlirType, (size_t)count);
  for (intptr_t i = 0; i < count; i++)
    types[i] = parameterType(l, mlirValueGetType(mlirBlockGetArgument(source, i)));
  MlirType type = mlirLLVMFunctionTypeGet(mlirLLVMVoidTypeGet(b->context), count, types, false);
  l->function = buildOp(
      b, (OpSpec){.name = "llvm.func",
                  .regions = 1,
                  .attributes = ATTRIBUTES(
                      {"sym_name", attributeFromString(b, renameForAssembler(l, kernel))},
                      {"function_type", mlirTypeAttrGet(type)},
                      {"norm.threads", attributeI64(b, l->threads)},
                      {"norm.cluster", attributeI64(b, l->cluster)},
                      {"norm.local_bytes", attributeI64(b, opInteger(kernel, "local_bytes", 0))},
                      {"norm.dependent_launch", attributeUnit(b, l->isDependent)})});
  l->primitives->markKernel(l->c, l->function, kernel);
  return builderEnterNewBlock(b, l->function, 0, (TypeList){types, (size_t)count});
}

static void bindArguments(Lowering *l, MlirBlock source, MlirBlock entry) {
  for (intptr_t i = 0; i < mlirBlockGetNumArguments(source); i++) {
    MlirValue argument = mlirBlockGetArgument(source, i);
    MlirType type = mlirValueGetType(argument);
    MlirValue value = mlirBlockGetArgument(entry, i);
    if (typeBits(type) == 1)
      value = codeCompareWith(l->c, INT_NE, value, 0);
    tileBindUniform(l, argument, elementOfValue(l, type, value));
  }
}

/// Local memory is one array. Past what a kernel may declare, the launch supplies it.
static void declareLocalMemory(Lowering *l, int64_t bytes) {
  bool isDynamic = bytes > l->chip->staticLocalBytes;
  if (isDynamic)
    opSetAttribute(l->function, "norm.dynamic_local_bytes", attributeI64(l->b, bytes));
  l->localMemory = addGlobal(l, (GlobalSpec){.suffix = "local",
                                             .addressSpace = LOCAL_ADDRESS_SPACE,
                                             .bytes = isDynamic ? 0 : (size_t)bytes,
                                             .isExternal = isDynamic});
}

static bool checkFits(Lowering *l, int64_t localBytes) {
  const Chip *chip = l->chip;
  if (l->cluster > 1 && !chipHas(chip, ChipClusters))
    return builderFail(l->b,
                       "%s has no clusters, and the kernel asks for one of %" PRId64 " blocks",
                       chip->name, l->cluster);
  if (l->cluster > chip->maxClusterSize)
    return builderFail(l->b, "a cluster on %s has at most %d blocks, not %" PRId64, chip->name,
                       chip->maxClusterSize, l->cluster);
  if (localBytes > chip->maxLocalBytes)
    return builderFail(l->b, "the kernel needs %" PRId64 " bytes of local memory, and %s has %d",
                       localBytes, chip->name, chip->maxLocalBytes);
  return true;
}

static void lowerKernel(Lowering l, MlirOperation kernel) {
  builderSetBefore(l.b, kernel);
  Code code = {.arena = l.arena, .b = l.b};
  l.c = &code;
  l.original = kernel;
  l.threads = opInteger(kernel, "threads", 1);
  l.cluster = opInteger(kernel, "cluster", 1);
  l.isDependent =
      opHasAttribute(kernel, "dependent_launch") && chipHas(l.chip, ChipDependentLaunch);
  int64_t localBytes = opInteger(kernel, "local_bytes", 0);
  if (!checkFits(&l, localBytes))
    return;

  MlirBlock entry = createFunction(&l, kernel);
  code = codeCreate(l.arena, l.b, mlirOperationGetRegion(l.function, 0), l.b->at);
  l.threadId = l.primitives->threadId(l.c);
  if (localBytes)
    declareLocalMemory(&l, localBytes);
  bindArguments(&l, opBlock(kernel, 0), entry);
  countedDeclare(&l);
  gridBarrierDeclare(&l);
  printDeclare(&l);
  MlirBlock start = codeNewBlock(l.c, noTypes);
  codeEnter(l.c, codeJump(l.c, start, noValues), start);
  countedOpen(&l);
  lowerBlock(&l, opBlock(kernel, 0));
  l.b->location = mlirOperationGetLocation(kernel);
  gridBarrierClose(&l);
  codeOp(l.c, (OpSpec){.name = "llvm.return"});
  floatPinAtDivisions(&l);
  mlirOperationDestroy(l.b->failed ? l.function : kernel);
}

static OpArray collectHostOps(Pass *pass) {
  OpArray found = {0};
  OpArray ops = opCollect(pass->arena, pass->module, NULL);
  for (size_t i = 0; i < ops.count; i++) {
    MlirOperation op = ops.items[i];
    if (!opInDialect(op, "norm") || opIs(op, "norm.kernel") || enclosingKernel(op).ptr ||
        opIs(op, "norm.entry") || opIs(op, "norm.launch"))
      continue;
    MlirOperation parent = op;
    while (parent.ptr && !opIs(parent, "gpu.module") && !opIs(parent, "gpu.launch"))
      parent = mlirOperationGetParentOperation(parent);
    if (parent.ptr)
      ARRAY_PUSH(pass->arena, found, op);
  }
  return found;
}

static bool run(Pass *pass) {
  OpArray kernels = opCollect(pass->arena, pass->module, "norm.kernel");
  OpArray hostOps = collectHostOps(pass);
  if (!kernels.count && !hostOps.count)
    return true;
  const Chip *chip = passChip(pass);
  if (!chip)
    return false;
  Chip allowed = *chip;
  if (opHasAttribute(pass->module, "norm.portable"))
    allowed.features &= ~chip->exclusiveFeatures;
  Lowering l = {
      .b = pass->builder,
      .arena = pass->arena,
      .chip = &allowed,
      .primitives = primitivesOf(chip),
      .isChecked = opHasAttribute(pass->module, "norm.checked"),
  };
  for (size_t i = 0; i < kernels.count && !l.b->failed; i++)
    lowerKernel(l, kernels.items[i]);
  for (size_t i = 0; i < hostOps.count && !l.b->failed; i++)
    lowerHostOp(l, hostOps.items[i]);
  return true;
}

const PassInfo lowerToLlvmPass = {"norm-lower-to-llvm",
                                  "Lower tile kernels to llvm with nvvm or rocdl", run};
