// libnorm and libnorm_mlir are also programs, which lib/pipeline/isolate.c starts to read bytecode
// for a host that has threads. This `main` is local to the library.
#include "lib/pipeline/bytecode.h"

int main(void) {
  bytecodeServe();
}
