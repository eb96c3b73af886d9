// Opening a device by name, the simulator included.
#include "lib/check/sim/sim.h"
#include "lib/driver/options.h"

#include <string.h>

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
  return !name && statusCatch(status, NORM_UNAVAILABLE) ? openSimulator(NULL, out_device) : status;
}
