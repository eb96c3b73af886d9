#include "lib/gpu/backend/llvm_ir.h"

#include "lib/support/arena.h"

#include <string.h>

static LLVMValueRef firstFrom(LLVMBasicBlockRef block) {
  return block ? LLVMGetFirstInstruction(block) : NULL;
}

LLVMValueRef llvmFirstInstruction(LLVMValueRef function) {
  return firstFrom(LLVMGetFirstBasicBlock(function));
}

LLVMValueRef llvmNextInstruction(LLVMValueRef instruction) {
  LLVMValueRef next = LLVMGetNextInstruction(instruction);
  return next ? next : firstFrom(LLVMGetNextBasicBlock(LLVMGetInstructionParent(instruction)));
}

static void keepError(LLVMDiagnosticInfoRef diagnostic, void *errors) {
  if (LLVMGetDiagInfoSeverity(diagnostic) != LLVMDSError || ((Text *)errors)->length)
    return;
  char *description = LLVMGetDiagInfoDescription(diagnostic);
  textAppend(errors, "%.*s", (int)strcspn(description, "\n"), description);
  LLVMDisposeMessage(description);
}

LLVMContextRef llvmContextCreate(Text *errors) {
  LLVMContextRef context = LLVMContextCreate();
  LLVMContextSetDiagnosticHandler(context, keepError, errors);
  return context;
}

const char *llvmName(LLVMValueRef value) {
  size_t length;
  const char *name = LLVMGetValueName2(value, &length);
  return length ? name : "";
}

bool llvmIsKernel(LLVMValueRef function) {
  unsigned convention = LLVMGetFunctionCallConv(function);
  return !LLVMIsDeclaration(function) &&
         (convention == LLVMPTXKernelCallConv || convention == LLVMAMDGPUKERNELCallConv);
}

void llvmSetAttribute(LLVMValueRef function, const char *name, const char *value) {
  LLVMAddAttributeAtIndex(function, LLVMAttributeFunctionIndex,
                          LLVMCreateStringAttribute(LLVMGetTypeContext(LLVMTypeOf(function)), name,
                                                    (unsigned)strlen(name), value,
                                                    (unsigned)strlen(value)));
}

bool llvmIsUsedIn(LLVMValueRef value, LLVMValueRef function) {
  for (LLVMUseRef use = LLVMGetFirstUse(value); use; use = LLVMGetNextUse(use)) {
    LLVMValueRef user = LLVMGetUser(use);
    if (LLVMIsAInstruction(user)
            ? LLVMGetBasicBlockParent(LLVMGetInstructionParent(user)) == function
            : !LLVMIsAGlobalValue(user) && llvmIsUsedIn(user, function))
      return true;
  }
  return false;
}

LLVMTypeRef llvmScalarType(LLVMTypeRef type) {
  return LLVMGetTypeKind(type) == LLVMVectorTypeKind ? LLVMGetElementType(type) : type;
}

unsigned llvmSpaceOf(LLVMValueRef pointer) {
  return LLVMGetPointerAddressSpace(llvmScalarType(LLVMTypeOf(pointer)));
}

void llvmAddStrings(LLVMModuleRef module, const char *name, const char *first, const char *second) {
  LLVMContextRef context = LLVMGetModuleContext(module);
  LLVMMetadataRef strings[] = {LLVMMDStringInContext2(context, first, strlen(first)),
                               LLVMMDStringInContext2(context, second, strlen(second))};
  LLVMMetadataRef tuple = LLVMMDNodeInContext2(context, strings, COUNT_OF(strings));
  LLVMAddNamedMetadataOperand(module, name, LLVMMetadataAsValue(context, tuple));
}

StringPair *llvmGetStrings(Arena *arena, LLVMModuleRef module, const char *name,
                           size_t *out_count) {
  *out_count = LLVMGetNamedMetadataNumOperands(module, name);
  LLVMValueRef *tuples = ARENA_NEW(arena, LLVMValueRef, *out_count);
  StringPair *pairs = ARENA_NEW(arena, StringPair, *out_count);
  LLVMGetNamedMetadataOperands(module, name, tuples);
  for (size_t i = 0; i < *out_count; i++) {
    LLVMValueRef operands[2] = {0};
    if (LLVMGetMDNodeNumOperands(tuples[i]) == COUNT_OF(operands))
      LLVMGetMDNodeOperands(tuples[i], operands);
    for (int k = 0; k < 2; k++) {
      unsigned length = 0;
      const char *bytes = operands[k] ? LLVMGetMDString(operands[k], &length) : NULL;
      pairs[i][k] = arenaCopyString(arena, bytes ? bytes : "", length);
    }
  }
  return pairs;
}

typedef struct Intrinsic {
  const char *name;
  size_t length;
  int primitives; ///< ChipPrimitives, or -1 for any.
  unsigned features;
} Intrinsic;

static const Intrinsic intrinsics[] = {
#define ROW(name, primitives, features) {name, sizeof(name) - 1, primitives, features},
#define GENERIC(name, features, ...) ROW("llvm." name, -1, features)
#define NVVM(name, features, ...) ROW("llvm.nvvm." name, ChipPrimitivesNvvm, features)
#define ROCDL(name, features, ...) ROW("llvm.amdgcn." name, ChipPrimitivesRocdl, features)
#include "lib/gpu/backend/intrinsics.def"
};

int llvmFindIntrinsic(LLVMValueRef function) {
  unsigned id = LLVMGetIntrinsicID(function);
  size_t length;
  const char *name = LLVMGetValueName2(function, &length);
  for (size_t i = 0; id && i < COUNT_OF(intrinsics); i++) {
    const Intrinsic *row = &intrinsics[i];
    // What follows the row's name may be overloaded types, or the rest of another intrinsic's.
    if (length >= row->length && (name[row->length] == '.' || length == row->length) &&
        !memcmp(name, row->name, row->length) &&
        LLVMLookupIntrinsicID(row->name, row->length) == id)
      return (int)i;
  }
  return -1;
}

bool llvmChipHasIntrinsic(const Chip *chip, int row) {
  const Intrinsic *intrinsic = &intrinsics[row];
  return (intrinsic->primitives < 0 || intrinsic->primitives == (int)chip->primitives) &&
         (!intrinsic->features || intrinsic->features & chip->features);
}

bool llvmUsesFeatures(LLVMModuleRef module, unsigned features) {
  for (LLVMValueRef function = LLVMGetFirstFunction(module); features && function;
       function = LLVMGetNextFunction(function)) {
    int row = LLVMGetFirstUse(function) ? llvmFindIntrinsic(function) : -1;
    if (row >= 0 && intrinsics[row].features & features)
      return true;
  }
  return false;
}

AssemblyKind llvmFindAssembly(LLVMValueRef call) {
  LLVMValueRef callee = LLVMGetCalledValue(call);
  LLVMTypeRef word = LLVMInt32TypeInContext(LLVMGetTypeContext(LLVMTypeOf(call)));
  unsigned count = LLVMGetNumArgOperands(call);
  bool takesWords = LLVMGetTypeKind(LLVMTypeOf(call)) == LLVMVoidTypeKind;
  for (unsigned i = 0; i < count; i++)
    takesWords &= LLVMTypeOf(LLVMGetOperand(call, i)) == word;
  size_t length;
  const char *constraints = LLVMGetInlineAsmConstraintString(callee, &length);
  const char *text = LLVMGetInlineAsmAsmString(callee, &length);
  for (AssemblyKind kind = 0; takesWords && kind < ASSEMBLY_COUNT; kind++) {
    Assembly known = assemblyGet(kind);
    if (count == known.operandCount && length == strlen(known.text) && !strcmp(text, known.text) &&
        !strcmp(constraints, known.constraints))
      return kind;
  }
  return ASSEMBLY_COUNT;
}

bool llvmIsPrint(LLVMValueRef call) {
  LLVMValueRef callee = LLVMGetCalledValue(call);
  if (!LLVMIsAFunction(callee) || strcmp(llvmName(callee), "vprintf") != 0)
    return false;
  LLVMContextRef context = LLVMGetTypeContext(LLVMTypeOf(call));
  LLVMTypeRef pointer = LLVMPointerTypeInContext(context, SPACE_GENERIC);
  LLVMTypeRef type = LLVMFunctionType(LLVMInt32TypeInContext(context),
                                      (LLVMTypeRef[]){pointer, pointer}, 2, false);
  return LLVMGetCalledFunctionType(call) == type && LLVMGlobalGetValueType(callee) == type;
}
