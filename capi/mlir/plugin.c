// The entry points of an mlir-opt plugin.
#include "norm/Mlir.h"

#include "lib/driver/passes.h"

#include <llvm/Config/llvm-config.h>

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

// These follow DialectPluginLibraryInfo and PassPluginLibraryInfo, whose headers are C++.

enum { PLUGIN_API_VERSION = 1 };

typedef struct DialectPluginInfo {
  uint32_t apiVersion;
  const char *name;
  const char *version;
  void (*registerDialects)(void *registry);
} DialectPluginInfo;

typedef struct PassPluginInfo {
  uint32_t apiVersion;
  const char *name;
  const char *version;
  void (*registerPasses)(void);
} PassPluginInfo;

// MLIR has no stable ABI, and mlir-opt checks no version. The host's LLVM was loaded before ours,
// so the lookup finds its function. Going on would crash, even if only as the process ends.
static void requireSameVersion(void) {
  void (*getVersion)(unsigned *major, unsigned *minor, unsigned *patch) = NULL;
  *(void **)&getVersion = dlsym(RTLD_DEFAULT, "LLVMGetVersion");
  unsigned major = 0, minor = 0, patch = 0;
  getVersion(&major, &minor, &patch);
  if (major == LLVM_VERSION_MAJOR && minor == LLVM_VERSION_MINOR)
    return;
  (void)fprintf(stderr,
                "error: norm's plugin was built for MLIR %s, and this program has MLIR %u.%u.%u; "
                "use the mlir-opt of MLIR %d.%d, or norm-opt\n",
                LLVM_VERSION_STRING, major, minor, patch, LLVM_VERSION_MAJOR, LLVM_VERSION_MINOR);
  _Exit(EXIT_FAILURE);
}

static void registerPluginDialect(void *registry) {
  mlirDialectHandleInsertDialect(mlirGetDialectHandle__norm__(), (MlirDialectRegistry){registry});
  passesRegister();
}

NORM_EXPORT DialectPluginInfo mlirGetDialectPluginInfo(void) {
  requireSameVersion();
  return (DialectPluginInfo){PLUGIN_API_VERSION, "norm", normGetVersion(), registerPluginDialect};
}

NORM_EXPORT PassPluginInfo mlirGetPassPluginInfo(void) {
  requireSameVersion();
  return (PassPluginInfo){PLUGIN_API_VERSION, "norm", normGetVersion(), passesRegister};
}
