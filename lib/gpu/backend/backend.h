// lib/gpu/backend makes the code that a device loads. In comes a module in the llvm dialect, with
// nvvm or rocdl. Out goes PTX, a cubin, AMD's assembly, an hsaco or bitcode for the simulator, with
// each kernel's resources. What LLVM could not compile for the chip is refused first, so LLVM never
// aborts or prints.

#ifndef NORM_GPU_BACKEND_BACKEND_H
#define NORM_GPU_BACKEND_BACKEND_H

#include "lib/support/text.h"
#include "lib/target/chip.h"
#include "norm/Executable.h"

#include "mlir-c/IR.h"

typedef enum {
  BackendAssembly,  // PTX or amdgcn text
  BackendBinary,    // a cubin or hsaco; an error without ptxas or ld.lld
  BackendLoadable,  // a binary, or without ptxas the PTX, which the driver compiles
  BackendSimulator, // self-contained bitcode for lib/check/sim, with source locations
} BackendOutput;

typedef struct {
  const char *sourceName; // the llvm.func's name
  NormKernelInfo info;    // its name is the symbol in the code, which may be spelt otherwise
  size_t parameterCount;
} BackendKernel;

typedef struct {
  NormCodeFormat format; // 0 for amdgcn text, which no device loads
  char *bytes;           // followed by a 0 byte that `size` leaves out
  size_t size;
  BackendKernel *kernels; // registers and spills are known only in a binary
  size_t kernelCount;
  bool isExclusive; // it uses what no other chip runs, and was built for the chip's exclusiveName
} BackendCode;

// Compiles every kernel of `module`, which is not changed. Ops at its top level that are not in the
// llvm dialect, such as norm.entry, are skipped. Calls may run in parallel on different modules.
// On success the caller destroys `out_code`; on failure it is left empty.
NormStatus backendCompile(MlirModule module, const Chip *chip, BackendOutput output,
                          BackendCode *out_code);

// The same for BackendLoadable, but PTX where a driver of this version would refuse the cubin.
NormStatus backendCompileForDriver(MlirModule module, const Chip *chip, int driverVersion,
                                   BackendCode *out_code);

// False for a cubin from a CUDA Toolkit whose major version is past the driver's (12080 is 12.8).
// Such a driver still takes the PTX.
bool backendDriverLoads(const BackendCode *code, int driverVersion);

// Whether the ptxas or ld.lld that the chip needs is found.
bool backendHasTool(const Chip *chip);

// Appends what tells one ptxas or ld.lld from another: the version that it prints, or why it
// cannot.
void backendDescribeTool(const Chip *chip, Text *out_text);

// What `code` for `chip` was built for, such as sm_100 or sm_100a.
static inline const char *backendCodeTarget(const BackendCode *code, const Chip *chip) {
  return code->isExclusive ? chip->exclusiveName : chip->name;
}

void backendCodeDestroy(BackendCode *code);

// Returns NULL if no kernel had that name in the module. The result lives as long as `code`.
const BackendKernel *backendCodeFindKernel(const BackendCode *code, MlirStringRef sourceName);

#endif
