// libnorm and libnorm_mlir are also programs, which lib/frontend/source/isolate.c starts to read
// bytecode for a host that has threads. This `main` is local to the library.
#include "lib/frontend/source/bytecode.h"

int main(void) {
  bytecodeServe();
}
