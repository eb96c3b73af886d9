// What the compiler decided, as text for people.
#include "lib/driver/program.h"

#include <string.h>

static void appendField(Text *text, const char *name, const char *value) {
  if (value && *value)
    textAppend(text, "%s: %s\n", name, value);
}

static void appendKernel(Text *text, const NormKernelInfo *kernel, const NormResources *resources) {
  textAppend(text, "kernel %s: %d threads", kernel->name, kernel->threads);
  if (kernel->cluster > 1)
    textAppend(text, ", clusters of %d", kernel->cluster);
  textAppend(text, ", %d bytes of local memory", resources->localBytes);
  if (resources->registers > 0)
    textAppend(text, ", %d registers, %d bytes spilled", resources->registers,
               resources->spillBytes);
  if (resources->scalarRegisters > 0)
    textAppend(text, ", %d scalar registers", resources->scalarRegisters);
  if (resources->blocksPerProcessor > 0)
    textAppend(text, ", %d blocks a processor", resources->blocksPerProcessor);
  if (kernel->cooperative)
    textAppend(text, ", cooperative");
  textAppend(text, "%s\n", kernel->dependentLaunch ? ", dependent launch" : "");
}

static void appendLaunches(Text *text, const NormExecutable *executable, size_t variant,
                           const NormResources *resources) {
  const NormKernelInfo *kernel = NULL;
  for (size_t i = 0; (kernel = normExecutableGetKernel(executable, variant, i)); i++)
    appendKernel(text, kernel, resources ? &resources[i] : &kernel->resources);
  const NormLaunchInfo *launch = NULL;
  for (size_t i = 0; (launch = normExecutableGetLaunch(executable, variant, i)); i++)
    textAppend(text, "launch %s: grid [%s, %s, %s]\n", launch->kernel, launch->grid[0],
               launch->grid[1], launch->grid[2]);
}

NormStatus normExecutableExplain(const NormExecutable *executable, size_t variant,
                                 const NormResources *resources, NormWriteCallback write,
                                 void *userData) {
  const NormVariantInfo *info = normExecutableGetVariant(executable, variant);
  if (!info)
    return normStatusCreate(NORM_INVALID_ARGUMENT, "'%s' has no variant %zu",
                            normExecutableGetName(executable), variant);
  Text text = {0};
  textAppend(&text, "function: %s%s\n", normExecutableGetName(executable),
             normSignatureGetText(normExecutableGetSignature(executable)));
  appendField(&text, "target", info->target);
  appendField(&text, "schedule", info->schedule);
  // The reason's first line is the scheduler's. The rest are remarks, which read best at the end.
  int reasonLength = (int)strcspn(info->reason, "\n");
  if (reasonLength > 0)
    textAppend(&text, "reason: %.*s\n", reasonLength, info->reason);
  for (size_t i = 0; i < info->guardCount; i++)
    textAppend(&text, "%s%s%s", i == 0 ? "guard: " : ", ", info->guards[i],
               i + 1 == info->guardCount ? "\n" : "");
  appendField(&text, "workspace bytes", info->workspace);
  appendLaunches(&text, executable, variant, resources);
  for (size_t i = 0; i < info->assertCount; i++)
    appendField(&text, "assert", info->asserts[i]);
  if (info->reason[reasonLength])
    textAppend(&text, "%s\n", info->reason + reasonLength + 1);
  return textDeliver(&text, write, userData);
}
