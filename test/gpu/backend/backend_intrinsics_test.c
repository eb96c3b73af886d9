// Each vendor's intrinsic in the table is refused on a chip that lacks it; on one that has it, it
// compiles, down to a binary where the tools are there, and the simulator decodes it.
#include "test/gpu/backend/backend_harness.h"

static const char *const names[] = {
#define GENERIC(name, ...) "",
#define NVVM(name, ...) "llvm.nvvm." name,
#define ROCDL(name, ...) "llvm.amdgcn." name,
#include "lib/gpu/backend/intrinsics.def"
};

static void appendType(Text *text, LLVMTypeRef type) {
  switch (LLVMGetTypeKind(type)) {
  case LLVMIntegerTypeKind:
    textAppend(text, "i%u", LLVMGetIntTypeWidth(type));
    break;
  case LLVMPointerTypeKind:
    textAppend(text, "!llvm.ptr<%u>", LLVMGetPointerAddressSpace(type));
    break;
  case LLVMVectorTypeKind:
    textAppend(text, "vector<2x");
    appendType(text, LLVMGetElementType(type));
    textAppend(text, ">");
    break;
  case LLVMBFloatTypeKind:
    textAppend(text, "bf16");
    break;
  case LLVMHalfTypeKind:
    textAppend(text, "f16");
    break;
  default:
    textAppend(text, "f32");
  }
}

static LLVMValueRef declare(LLVMModuleRef module, const char *name) {
  LLVMContextRef context = LLVMGetModuleContext(module);
  unsigned id = LLVMLookupIntrinsicID(name, strlen(name));
  EXPECTF(id, "LLVM has no %s", name);
  LLVMTypeRef type = strstr(name, ".f32")
                         ? LLVMFloatTypeInContext(context)
                         : LLVMIntTypeInContext(context, strstr(name, ".i32") ? 32 : 64);
  return LLVMGetIntrinsicDeclaration(module, id, &type, LLVMIntrinsicIsOverloaded(id) ? 1 : 0);
}

static void appendArgument(Text *body, LLVMValueRef function, unsigned index, size_t row) {
  unsigned immediate = LLVMGetEnumAttributeKindForName("immarg", strlen("immarg"));
  bool isConstant = LLVMGetEnumAttributeAtIndex(function, index + 1, immediate) ||
                    strstr(names[row], "barrier.cta");
  textAppend(body, "%%a%zu_%u = %s", row, index,
             isConstant ? "llvm.mlir.zero : " : "llvm.load volatile %p : !llvm.ptr<1> -> ");
  appendType(body, LLVMTypeOf(LLVMGetParam(function, index)));
  textAppend(body, "\n");
}

static void appendCall(Text *body, LLVMValueRef function, size_t row) {
  Text values = {0}, types = {0}, result = {0};
  for (unsigned i = 0; i < LLVMCountParams(function); i++) {
    appendArgument(body, function, i, row);
    textAppend(&values, "%s%%a%zu_%u", i ? ", " : "", row, i);
    textAppend(&types, "%s", i ? ", " : "");
    appendType(&types, LLVMTypeOf(LLVMGetParam(function, i)));
  }
  LLVMTypeRef resultType = LLVMGetReturnType(LLVMGlobalGetValueType(function));
  if (LLVMGetTypeKind(resultType) != LLVMVoidTypeKind) {
    appendType(&result, resultType);
    textAppend(body, "%%r%zu = ", row);
  }
  textAppend(body, "llvm.call_intrinsic \"%s\"(%s) : (%s) -> (%s)\n", llvmName(function),
             textString(&values), textString(&types), textString(&result));
  if (result.length)
    textAppend(body, "llvm.store volatile %%r%zu, %%p : %s, !llvm.ptr<1>\n", row,
               textString(&result));
  textDestroy(&values);
  textDestroy(&types);
  textDestroy(&result);
}

static void expectRefusal(MlirContext context, const Chip *chip, LLVMValueRef function,
                          size_t row) {
  Text body = {0};
  appendCall(&body, function, row);
  BackendCode code;
  NormStatus status = compileBody(context, textString(&body), chip, BackendAssembly, &code);
  EXPECTF(strstr(normStatusGetMessage(status), chip->name), "%s on %s", names[row], chip->name);
  normStatusDestroy(status);
  textDestroy(&body);
}

static void expectSuccess(MlirContext context, const Chip *chip, const char *body) {
  BackendCode code;
  EXPECT_OK(compileBody(context, body, chip, BackendSimulator, &code));
  Arena arena = {0};
  ProgramArray programs;
  EXPECT_OK(programsDecode(code.bytes, code.size, chip, &arena, &programs));
  arenaDestroy(&arena);
  backendCodeDestroy(&code);

  NormStatus status = compileBody(context, body, chip, BackendBinary, &code);
  if (normStatusGetCode(status) == NORM_UNAVAILABLE) {
    printf("%s: assembly only: %s\n", chip->name, normStatusGetMessage(status));
    normStatusDestroy(status);
    EXPECT_OK(compileBody(context, body, chip, BackendAssembly, &code));
  } else {
    EXPECT_OK(status);
    EXPECTF(code.kernels[0].info.resources.registers > 0, "no registers on %s", chip->name);
  }
  backendCodeDestroy(&code);
}

static void testChip(MlirContext context, LLVMModuleRef module, const Chip *chip) {
  Text body = {0};
  for (size_t row = 0; row < COUNT_OF(names); row++) {
    if (!*names[row])
      continue;
    LLVMValueRef function = declare(module, names[row]);
    EXPECTF(llvmFindIntrinsic(function) == (int)row, "another row hides %s", names[row]);
    if (llvmChipHasIntrinsic(chip, (int)row) &&
        (chip->lanes == 32 || !strstr(names[row], "ballot.i32")))
      appendCall(&body, function, row);
    else
      expectRefusal(context, chip, function, row);
  }
  expectSuccess(context, chip, textString(&body));
  textDestroy(&body);
}

int main(void) {
  MlirContext context = createContext();
  LLVMContextRef llvm = LLVMContextCreate();
  LLVMModuleRef module = LLVMModuleCreateWithNameInContext("", llvm);
  for (size_t i = 0; chipAt(i); i++)
    testChip(context, module, chipAt(i));
  LLVMContextDispose(llvm);
  mlirContextDestroy(context);
  return 0;
}
