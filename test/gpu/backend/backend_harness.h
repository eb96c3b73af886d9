// What the tests of the back end and the simulator share: llvm-level text in, code and results out.
#ifndef NORM_TEST_GPU_BACKEND_BACKEND_HARNESS_H
#define NORM_TEST_GPU_BACKEND_BACKEND_HARNESS_H

#include "lib/check/sim/machine.h"
#include "lib/gpu/backend/backend.h"
#include "lib/gpu/backend/toolchain.h"
#include "lib/ir/ir.h"
#include "test/expect.h"

#include <mlir-c/Dialect/LLVM.h>
#include <mlir-c/Dialect/NVVM.h>
#include <mlir-c/Dialect/ROCDL.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static inline MlirContext createContext(void) {
  MlirContext context = mlirContextCreateWithThreading(false);
  mlirDialectHandleLoadDialect(mlirGetDialectHandle__llvm__(), context);
  mlirDialectHandleLoadDialect(mlirGetDialectHandle__nvvm__(), context);
  mlirDialectHandleLoadDialect(mlirGetDialectHandle__rocdl__(), context);
  return context;
}

/// Compiles a kernel of one thread around `body`, which may use the global pointer %p.
static inline NormStatus compileBody(MlirContext context, const char *body, const Chip *chip,
                                     BackendOutput output, BackendCode *out_code) {
  Text text = {0};
  textAppend(&text,
             "llvm.func @k(%%p: !llvm.ptr<1>) attributes {%s.kernel, norm.threads = 1} {\n"
             "%s\nllvm.return\n}",
             toolchainOf(chip)->dialect, body);
  MlirModule module = mlirModuleCreateParse(context, irString(textString(&text)));
  EXPECTF(module.ptr, "%s", textString(&text));
  NormStatus status = backendCompile(module, chip, output, out_code);
  mlirModuleDestroy(module);
  textDestroy(&text);
  return status;
}

/// Runs such a kernel on the simulator, with %p at `memory`.
static inline void simulate(const void *code, size_t size, const Chip *chip, void *memory,
                            size_t bytes) {
  Arena arena = {0};
  ProgramArray programs;
  EXPECT_OK(programsDecode(code, size, chip, &arena, &programs));
  NormKernelInfo info = {.threads = 1};
  uint64_t slot = (uintptr_t)memory;
  NormDispatch dispatch = {.info = &info,
                           .grid = {1, 1, 1},
                           .slots = &slot,
                           .slotCount = 1,
                           .workspace = memory,
                           .workspaceBytes = bytes};
  EXPECT_OK(launchRun(&programs.items[0], &dispatch));
  arenaDestroy(&arena);
}

/// Both vendors' oldest and newest chips, and those whose features differ most.
static const char *const testedChips[] = {"sm_80",  "sm_90",  "sm_120",
                                          "gfx942", "gfx950", "gfx1100"};

#endif
