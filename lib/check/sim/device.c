// The simulator behind the runtime's device table.
#include "lib/check/sim/machine.h"
#include "lib/check/sim/sim.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { MEMORY_ALIGNMENT = 256 };

typedef struct Module {
  Arena arena;
  ProgramArray programs;
} Module;

static int64_t hostMemoryBytes(void) {
  return (int64_t)sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
}

// The device's `self` is its row of the chip table, so there is nothing to free.
static void closeDevice(void *self) {
  (void)self;
}

// New memory is all ones, a NaN, so that a read of what nothing wrote shows in the result.
static NormStatus allocate(void *self, size_t bytes, void **out_memory) {
  (void)self;
  if (bytes > (size_t)hostMemoryBytes() || posix_memalign(out_memory, MEMORY_ALIGNMENT, bytes))
    return normStatusCreate(NORM_OUT_OF_MEMORY, "out of memory: the simulator cannot get %zu bytes",
                            bytes);
  memset(*out_memory, 0xff, bytes);
  return normStatusOk();
}

static void freeMemory(void *self, void *memory) {
  (void)self;
  free(memory);
}

static NormStatus copy(void *self, NormStream stream, NormCopyKind kind, void *destination,
                       const void *source, size_t bytes) {
  (void)self, (void)stream, (void)kind;
  memmove(destination, source, bytes);
  return normStatusOk();
}

static NormStatus fill(void *self, NormStream stream, void *destination, uint8_t byte,
                       size_t bytes) {
  (void)self, (void)stream;
  memset(destination, byte, bytes);
  return normStatusOk();
}

static void unloadModule(void *self, void *module) {
  (void)self;
  arenaDestroy(&((Module *)module)->arena);
  free(module);
}

static NormStatus loadModule(void *self, const NormVariantInfo *variant, void **out_module) {
  if (variant->format != NORM_CODE_SIMULATOR)
    return normStatusCreate(NORM_INVALID_ARGUMENT,
                            "the simulator cannot run code that was compiled for a GPU");
  Module *module = calloc(1, sizeof(Module));
  if (!module)
    return statusOutOfMemory();
  NormStatus status =
      programsDecode(variant->code, variant->codeBytes, self, &module->arena, &module->programs);
  if (normStatusIsOk(status))
    *out_module = module;
  else
    unloadModule(self, module);
  return status;
}

static NormStatus getKernel(void *self, void *module, const NormKernelInfo *info, void **out_kernel,
                            NormResources *resources) {
  const Chip *chip = self;
  ProgramArray programs = ((Module *)module)->programs;
  for (size_t i = 0; i < programs.count; i++) {
    if (strcmp(programs.items[i].name, info->name) != 0)
      continue;
    *out_kernel = &programs.items[i];
    resources->blocksPerProcessor =
        chipResidentBlocks(chip, info->threads, 0, resources->localBytes);
    int blocks = resources->blocksPerProcessor * chip->processors;
    resources->residentBlocks = info->cluster > 1 ? blocks - blocks % info->cluster : blocks;
    return normStatusOk();
  }
  return normStatusCreate(NORM_INVALID_ARGUMENT, "the code has no kernel @%s", info->name);
}

static NormStatus launch(void *self, NormStream stream, const NormDispatch *dispatch) {
  (void)self, (void)stream;
  return launchRun(dispatch->kernel, dispatch);
}

NormStatus simDeviceOpen(const Chip *chip, NormDevice **out_device) {
  static const NormDeviceTable table = {.structSize = sizeof(NormDeviceTable),
                                        .close = closeDevice,
                                        .allocate = allocate,
                                        .free = freeMemory,
                                        .copy = copy,
                                        .fill = fill,
                                        .loadModule = loadModule,
                                        .unloadModule = unloadModule,
                                        .getKernel = getKernel,
                                        .launch = launch};
  NormDeviceInfo info = {.structSize = sizeof(NormDeviceInfo),
                         .kind = NORM_DEVICE_KIND_SIMULATOR,
                         .processors = chip->processors,
                         .maxLocalBytes = chip->maxLocalBytes,
                         .memoryBytes = hostMemoryBytes()};
  snprintf(info.name, sizeof info.name, "sim:%s", chip->name);
  snprintf(info.target, sizeof info.target, "%s", chip->name);
  snprintf(info.product, sizeof info.product, "simulated %s", chip->name);
  return normDeviceCreate(&table, (void *)chip, &info, out_device);
}
