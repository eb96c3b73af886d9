// This host's back end. It runs a function op by op: its own ops on the processor, and each call of
// an outlined function as norm's kernels. Every value is a packed f32 tensor in host memory.
#ifndef HOST_COMPILER_EXECUTE_H
#define HOST_COMPILER_EXECUTE_H

#include <norm/Mlir.h>

enum { MOST_VALUES = 256 };

typedef struct Host {
  NormDevice *device;
  MlirModule module;
  MlirValue values[MOST_VALUES];
  NormArgument tensors[MOST_VALUES]; // Of those values.
  size_t valueCount;
} Host;

// These two print the message and end the process.
_Noreturn void fail(const char *format, ...);
void require(NormStatus status);

bool isNamed(MlirOperation op, const char *name);
size_t countElements(const NormArgument *tensor);

// Gives a value its tensor, which starts as zeros and lives until hostClear.
NormArgument *hostDefine(Host *host, MlirValue value);
NormArgument *hostFind(Host *host, MlirValue value);
void hostClear(Host *host);

// The program of the function that `call` names. The caller releases it.
NormProgram *hostProgramOf(const Host *host, MlirOperation call);
// Runs a program on the device. `arguments` are its inputs and results, in host memory.
void hostLaunch(const Host *host, NormProgram *program, const NormArgument *arguments);
// Runs a block whose arguments are defined, up to its terminator.
void hostExecute(Host *host, MlirBlock block);

#endif
