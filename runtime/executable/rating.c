#include "runtime/executable/rating.h"

#include <stdlib.h>
#include <string.h>

// 90 for "sm_90". 0 for any other form, such as "sm_90a", which suits its own chip alone.
static long plainSmNumber(const char *target) {
  char *end = NULL;
  long number = strncmp(target, "sm_", 3) == 0 ? strtol(target + 3, &end, 10) : 0;
  return number > 0 && number < INT16_MAX && !*end ? number : 0;
}

static bool isTegra(long number) {
  return number == 87 || number == 88 || number == 101 || number == 110;
}

// A cubin runs on later chips of its generation, unless either is a Tegra, and PTX on every later
// chip.
static int rateForCuda(const char *chip, const NormVariantInfo *variant) {
  size_t length = strlen(chip);
  if (strncmp(variant->target, chip, length) == 0 &&
      (!variant->target[length] || !strcmp(variant->target + length, "a")))
    return INT16_MAX;
  long have = plainSmNumber(chip);
  long built = plainSmNumber(variant->target);
  bool sharesCubins = built / 10 == have / 10 && !isTegra(built) && !isTegra(have);
  bool runs = built <= have && (variant->format == NORM_CODE_PTX || sharesCubins);
  return runs ? (int)built : 0;
}

int deviceRateVariant(const NormDevice *device, const NormVariantInfo *variant) {
  const NormDeviceInfo *info = &device->info;
  NormCodeFormat format = variant->format;
  if (info->kind == NORM_DEVICE_KIND_CUDA)
    return format == NORM_CODE_PTX || format == NORM_CODE_CUBIN ? rateForCuda(info->target, variant)
                                                                : 0;
  NormCodeFormat loads = info->kind == NORM_DEVICE_KIND_HIP ? NORM_CODE_HSACO : NORM_CODE_SIMULATOR;
  return format == loads && !strcmp(variant->target, info->target);
}

int deviceRateExecutable(const NormDevice *device, const NormExecutable *executable) {
  int best = 0;
  for (size_t i = 0; i < normExecutableGetVariantCount(executable); i++) {
    int rating = deviceRateVariant(device, normExecutableGetVariant(executable, i));
    best = rating > best ? rating : best;
  }
  return best;
}

NormStatus deviceHasNoCode(const NormDevice *device, const char *name, Text *targets) {
  NormStatus status = normStatusCreate(
      NORM_INVALID_ARGUMENT, "'%s' has no code for %s (%s); it has code for %s", name,
      device->info.name, device->info.target, targets->length ? textString(targets) : "no target");
  textDestroy(targets);
  return status;
}
