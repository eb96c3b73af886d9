// The last step, in which the toolchain's outside program makes a binary.
#include "lib/gpu/backend/job.h"

bool backendHasTool(const Chip *chip) {
  Arena arena = {0};
  const char *path = NULL;
  bool isFound = statusSucceeds(toolFind(&toolchainOf(chip)->tool, &arena, &path));
  arenaDestroy(&arena);
  return isFound;
}

void backendDescribeTool(const Chip *chip, Text *out_text) {
  Arena arena = {0};
  const char *path = NULL;
  NormStatus status = toolFind(&toolchainOf(chip)->tool, &arena, &path);
  if (normStatusIsOk(status))
    status = toolAskVersion(path, out_text);
  if (!normStatusIsOk(status))
    textAppend(out_text, "%s", normStatusGetMessage(status));
  normStatusDestroy(status);
  arenaDestroy(&arena);
}

NormStatus jobRunTool(Job *job, const char *const *arguments, NormCodeFormat format, Text *log) {
  Text output = {0};
  NormStatus status = toolRun(arguments, LLVMGetBufferStart(job->emitted),
                              LLVMGetBufferSize(job->emitted), &output, log);
  if (normStatusIsOk(status)) {
    job->code->format = format;
    job->code->size = output.length;
    job->code->bytes = textTake(&output);
  }
  textDestroy(&output);
  return status;
}

// On CDNA the count includes accumulation registers, so it may pass the most that we plan for.
void kernelSetOccupancy(const Chip *chip, NormKernelInfo *info) {
  NormResources *resources = &info->resources;
  Chip roomy = *chip;
  roomy.maxRegistersPerThread = resources->registers;
  resources->blocksPerProcessor =
      chipResidentBlocks(&roomy, info->threads, resources->registers, resources->localBytes);
}
