// What is read back from a binary, and the way back to PTX where no cubin will do.
#include "test/gpu/backend/backend_harness.h"

// An array with a run-time index cannot live in registers.
static void testSpills(MlirContext context, const char *target, const char *pointer) {
  Text body = {0};
  textAppend(&body,
             "%%count = llvm.mlir.constant(500 : i32) : i32\n"
             "%%array = llvm.alloca %%count x i32 : (i32) -> %s\n"
             "%%i = llvm.load volatile %%p : !llvm.ptr<1> -> i32\n"
             "%%at = llvm.getelementptr %%array[%%i] : (%s, i32) -> %s, i32\n"
             "llvm.store volatile %%i, %%at : i32, %s\n"
             "%%first = llvm.load volatile %%array : %s -> i32\n"
             "llvm.store %%first, %%p : i32, !llvm.ptr<1>",
             pointer, pointer, pointer, pointer, pointer);
  BackendCode code;
  NormStatus status =
      compileBody(context, textString(&body), chipFind(target), BackendBinary, &code);
  textDestroy(&body);
  if (normStatusGetCode(status) == NORM_UNAVAILABLE) {
    printf("%s is skipped: %s\n", target, normStatusGetMessage(status));
    normStatusDestroy(status);
    return;
  }
  EXPECT_OK(status);
  const NormResources *resources = &code.kernels[0].info.resources;
  EXPECTF(resources->spillBytes >= 2000 && resources->spillBytes < 2100, "%d",
          resources->spillBytes);
  EXPECTF(resources->registers > 0 && resources->registers < 32, "%d", resources->registers);
  backendCodeDestroy(&code);
}

static void testWithoutPtxas(MlirContext context) {
  EXPECTF(!setenv("NORM_PTXAS", "", true), "setenv");
  BackendCode code;
  EXPECT_OK(compileBody(context, "", chipFind("sm_90"), BackendLoadable, &code));
  EXPECTF(code.format == NORM_CODE_PTX && strlen(code.bytes) == code.size, "%d", code.format);
  EXPECTF(backendDriverLoads(&code, 12010), "PTX suits an older driver");
  backendCodeDestroy(&code);
}

static void testDriverVersions(void) {
  char bytes[] = "\177ELF\0Cuda compilation tools, release 13.2, V13.2.1";
  BackendCode code = {.format = NORM_CODE_CUBIN, .bytes = bytes, .size = sizeof bytes - 1};
  EXPECTF(backendDriverLoads(&code, 13000) && !backendDriverLoads(&code, 12090), "CUDA 13's cubin");
}

static void testOccupancy(void) {
  const Chip *chip = chipFind("sm_90");
  EXPECTF(chipResidentBlocks(chip, 256, 32, 0) == 8, "bound by threads");
  EXPECTF(chipResidentBlocks(chip, 256, 33, 0) == 6, "bound by registers");
  EXPECTF(chipResidentBlocks(chip, 32, 32, 0) == 32, "bound by blocks");
  EXPECTF(chipResidentBlocks(chip, 32, 32, 57 * 1024) == 3, "bound by local memory");
  EXPECTF(chipResidentBlocks(chip, 1024, 65, 0) == 0, "does not fit");
}

int main(void) {
  MlirContext context = createContext();
  testSpills(context, "sm_90", "!llvm.ptr");
  testSpills(context, "gfx942", "!llvm.ptr<5>");
  testWithoutPtxas(context);
  testDriverVersions();
  testOccupancy();
  mlirContextDestroy(context);
  return 0;
}
