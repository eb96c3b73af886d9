// Where the compiler meets a device: just-in-time functions, and the simulator by name.
#include "capi/src/program.h"

#include "lib/pipeline/options.h"
#include "lib/sim/sim.h"

#include <stdlib.h>
#include <string.h>

typedef struct Jit {
  NormProgram *program;
  NormCompileOptions options;
  char schedule[]; // What the options point to.
} Jit;

static NormStatus compileVariant(void *data, const NormCompileRequest *request,
                                 NormExecutable **out_executable) {
  const Jit *jit = data;
  const NormDeviceInfo *device = normDeviceGetInfo(request->device);
  NormCompileOptions options = jit->options;
  options.structSize = sizeof options;
  options.target = device->target;
  options.simulate = device->kind == NORM_DEVICE_KIND_SIMULATOR;
  options.driverVersion = device->driverVersion;
  if (options.processors == 0)
    options.processors = device->processors;
  return normProgramCompile(jit->program, &options, request->arguments, request->argumentCount,
                            out_executable);
}

static void destroyJit(void *data) {
  Jit *jit = data;
  normProgramRelease(jit->program);
  free(jit);
}

static NormStatus createWithoutCompiler(NormDevice *device, const NormProgram *program,
                                        const NormCompileOptions *options,
                                        NormFunction **out_function) {
  if (options->schedule || options->maxLocalMemory || options->batchInvariant ||
      options->dependentLaunch)
    return normStatusCreate(NORM_INVALID_ARGUMENT,
                            "'%s' is compiled already, so the compiler's options cannot apply",
                            normProgramGetName(program));
  return normFunctionCreate(device, program->interface, NULL, out_function);
}

NormStatus normFunctionCreateFromProgram(NormDevice *device, NormProgram *program,
                                         const NormCompileOptions *options,
                                         NormFunction **out_function) {
  *out_function = NULL;
  NormCompileOptions own = {0};
  RETURN_IF_FAILED(OPTIONS_READ(NormCompileOptions, &own, options));
  RETURN_IF_FAILED(optionsCheck(&own));
  const NormDeviceInfo *info = normDeviceGetInfo(device);
  if (own.target && strcmp(own.target, info->target) != 0)
    return normStatusCreate(NORM_INVALID_ARGUMENT, "the target is %s, but that of %s is %s",
                            own.target, info->name, info->target);
  if (!program->source.bytes)
    return createWithoutCompiler(device, program, &own, out_function);
  size_t scheduleLength = own.schedule ? strlen(own.schedule) : 0;
  Jit *jit = calloc(1, sizeof *jit + scheduleLength + 1);
  if (!jit)
    return statusOutOfMemory();
  if (own.schedule)
    own.schedule = memcpy(jit->schedule, own.schedule, scheduleLength + 1);
  jit->program = normProgramRetain(program);
  jit->options = own;
  NormFunctionOptions callbacks = {.structSize = sizeof callbacks,
                                   .compile = compileVariant,
                                   .destroyUserData = destroyJit,
                                   .userData = jit};
  return normFunctionCreate(device, program->interface, &callbacks, out_function);
}

static NormStatus openSimulator(const char *target, NormDevice **out_device) {
  const Chip *chip = optionsDefaultChip(NORM_EMIT_NONE);
  if (target)
    RETURN_IF_FAILED(optionsFindChip(target, &chip));
  return simDeviceOpen(chip, out_device);
}

static bool isOfKind(const char *name, const char *kind) {
  return irStringIs(mlirStringRefCreate(name, strcspn(name, ":")), kind);
}

NormStatus normDeviceOpenOrSimulate(const char *name, NormDevice **out_device) {
  *out_device = NULL;
  if (name && isOfKind(name, "sim")) {
    const char *colon = strchr(name, ':');
    return openSimulator(colon ? colon + 1 : NULL, out_device);
  }
  if (name && !isOfKind(name, "cuda") && !isOfKind(name, "hip"))
    return normStatusCreate(NORM_INVALID_ARGUMENT,
                            "unknown device '%s'; the devices are cuda[:N], hip[:N], sim[:TARGET]",
                            name);
  NormStatus status = normDeviceOpen(name, out_device);
  if (name || normStatusGetCode(status) != NORM_UNAVAILABLE)
    return status;
  normStatusDestroy(status);
  return openSimulator(NULL, out_device);
}
