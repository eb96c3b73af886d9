// Runs a case. Each tensor has an allocation of its own, with poison around and between its
// elements, and a host copy of that from before and after the launch.
#include "case.h"

#include "tools/common/tool.h"

#include <stdlib.h>
#include <string.h>

enum { POISON = 0xff, TRAILING_BYTES = 64, VARIATIONS = 6 };

typedef struct Buffer {
  size_t size; ///< 0 for a scalar, and for a result that overwrites an input.
  char *before;
  char *after;
  void *device;
} Buffer;

typedef struct Run {
  const Case *c;
  NormDevice *device;
  NormStream stream;
  NormFunction *function;
  Buffer buffers[MAX_ARGUMENTS];
  NormArgument host[MAX_ARGUMENTS]; ///< The inputs from before, and the results from after.
  NormArgument onDevice[MAX_ARGUMENTS];
} Run;

static const NormParameter *parameterOf(const Run *run, size_t index) {
  return normSignatureGetParameter(normProgramGetSignature(run->c->program), index);
}

static Buffer *bufferOf(Run *run, size_t index) {
  int32_t overwritten = parameterOf(run, index)->overwrites;
  return &run->buffers[overwritten >= 0 ? (size_t)overwritten : index];
}

static NormStatus allocate(Run *run, size_t index) {
  const NormArgument *tensor = &run->c->arguments[index];
  run->host[index] = run->onDevice[index] = *tensor;
  if (tensor->rank == NORM_RANK_SCALAR)
    return normStatusOk();
  size_t offset = (size_t)(run->c->offsets[index] * normElementTypeGetBits(tensor->element) / 8);
  Buffer *buffer = bufferOf(run, index);
  if (!buffer->size) {
    buffer->size = offset + (size_t)normArgumentGetSpanBytes(tensor) + TRAILING_BYTES;
    buffer->before = memset(toolAllocateZeroed(buffer->size, 1), POISON, buffer->size);
    buffer->after = toolAllocateZeroed(buffer->size, 1);
    TOOL_TRY(normDeviceAllocate(run->device, buffer->size, &buffer->device));
  }
  run->host[index].data = (index < run->c->inputCount ? buffer->before : buffer->after) + offset;
  run->onDevice[index].data = (char *)buffer->device + offset;
  return normStatusOk();
}

static NormStatus compile(Run *run) {
  const Case *c = run->c;
  NormExecutable *executable = NULL;
  TOOL_TRY(normProgramCompile(c->program, &c->options, c->forAnyArguments ? NULL : run->onDevice,
                              c->forAnyArguments ? 0 : c->argumentCount, &executable));
  NormStatus status = normFunctionCreate(run->device, executable, NULL, &run->function);
  normExecutableRelease(executable);
  return status;
}

static NormStatus launch(Run *run) {
  size_t count = run->c->argumentCount;
  for (size_t i = 0; i < count; i++) {
    const Buffer *buffer = &run->buffers[i];
    if (run->host[i].rank == NORM_RANK_SCALAR)
      run->onDevice[i] = run->host[i];
    if (buffer->size)
      TOOL_TRY(
          normDeviceWrite(run->device, run->stream, buffer->device, buffer->before, buffer->size));
  }
  TOOL_TRY(normFunctionLaunch(run->function, run->stream, run->onDevice, count));
  TOOL_TRY(normStreamSynchronize(run->device, run->stream));
  for (const Buffer *buffer = run->buffers; buffer < run->buffers + count; buffer++)
    if (buffer->size)
      TOOL_TRY(
          normDeviceRead(run->device, run->stream, buffer->after, buffer->device, buffer->size));
  return normStatusOk();
}

// Puts the bytes of a result's elements back as they were before the launch.
static void undoWrites(Buffer *buffer, const NormArgument *result) {
  int64_t count = normArgumentGetElementCount(result);
  for (int64_t i = 0; i < count; i++) {
    int64_t offset = 0, rest = i;
    for (int d = result->rank - 1; d >= 0; rest /= result->sizes[d--])
      offset += rest % result->sizes[d] * result->strides[d];
    int64_t place =
        (char *)result->data - buffer->after + offset * normElementTypeGetBits(result->element) / 8;
    memcpy(buffer->after + place, buffer->before + place, normElementTypeGetSize(result->element));
  }
}

static NormStatus checkOtherBytes(Run *run) {
  for (size_t i = run->c->inputCount; i < run->c->argumentCount; i++)
    undoWrites(bufferOf(run, i), &run->host[i]);
  for (size_t i = 0; i < run->c->argumentCount; i++) {
    const Buffer *buffer = &run->buffers[i];
    if (buffer->size && memcmp(buffer->before, buffer->after, buffer->size) != 0)
      return normStatusCreate(NORM_CHECK_FAILED,
                              "bytes that belong to no result changed in the allocation of %s",
                              parameterOf(run, i)->name);
  }
  return normStatusOk();
}

static NormStatus allocateAll(Run *run) {
  for (size_t i = 0; i < run->c->argumentCount; i++)
    TOOL_TRY(allocate(run, i));
  return normStatusOk();
}

static void freeAll(Run *run) {
  for (size_t i = 0; i < run->c->argumentCount; i++) {
    normDeviceFree(run->device, run->buffers[i].device);
    free(run->buffers[i].before);
    free(run->buffers[i].after);
  }
}

// Gives the first half of a tensor one value. A norm goes back over such rows the careful way.
static void levelFirstRows(const NormArgument *tensor) {
  size_t bytes = normElementTypeGetSize(tensor->element);
  int64_t count = tensor->rank > 0;
  for (int d = 0; d < tensor->rank; d++)
    count *= tensor->sizes[d];
  for (int64_t i = 1; i < (count + 1) / 2; i++) {
    int64_t offset = 0, rest = i;
    for (int d = tensor->rank; d-- > 0; rest /= tensor->sizes[d])
      offset += rest % tensor->sizes[d] * tensor->strides[d];
    memmove((char *)tensor->data + offset * normElementTypeGetBits(tensor->element) / 8,
            tensor->data, bytes);
  }
}

static NormStatus launchAndCheck(Run *run) {
  const Case *c = run->c;
  NormCheckOptions options = {.structSize = sizeof options, .seed = c->recipe.seed, .threads = 1};
  TOOL_TRY(c->gradient
               ? caseFillBackward(c, &options, run->host)
               : normProgramFillInputs(c->program, &options, run->host, c->argumentCount, NULL));
  if (c->recipe.seed % 4 == 0 && !c->gradient)
    levelFirstRows(&run->host[0]);
  TOOL_TRY(launch(run));
  TOOL_TRY(normProgramCheck(c->program, &options, run->host, c->argumentCount));
  if (c->gradient)
    TOOL_TRY(normGradientCheck(c->gradient, &options, run->host, c->argumentCount));
  return checkOtherBytes(run);
}

static bool differ(const Case *a, const Case *b) {
  for (size_t i = 0; i < a->argumentCount; i++)
    for (int d = 0; d < a->arguments[i].rank; d++)
      if (a->arguments[i].sizes[d] != b->arguments[i].sizes[d] ||
          a->arguments[i].strides[d] != b->arguments[i].strides[d] ||
          a->offsets[i] != b->offsets[i])
        return true;
  return false;
}

static bool isAccepted(const Run *run) {
  size_t bytes = 0;
  NormStatus status =
      normFunctionGetWorkspaceSize(run->function, run->onDevice, run->c->argumentCount, &bytes);
  bool accepted = normStatusIsOk(status);
  normStatusDestroy(status);
  return accepted;
}

static NormStatus callWithVariation(const Run *first, int attempt, bool *out_called) {
  Case varied;
  NormStatus status = caseVary(first->c, attempt, &varied);
  if (!normStatusIsOk(status)) {
    normStatusDestroy(status);
    return normStatusOk();
  }
  Run run = {
      .c = &varied, .device = first->device, .stream = first->stream, .function = first->function};
  status = allocateAll(&run);
  *out_called = normStatusIsOk(status) && differ(first->c, &varied) && isAccepted(&run);
  if (*out_called)
    status = launchAndCheck(&run);
  freeAll(&run);
  if (normStatusIsOk(status))
    return status;
  char *flags = caseDescribeArguments(&varied);
  status = normStatusPrefix(status, "the same kernels, called again with%s", flags);
  free(flags);
  return status;
}

static NormStatus perform(Run *run, bool *out_calledAgain) {
  TOOL_TRY(allocateAll(run));
  TOOL_TRY(compile(run));
  TOOL_TRY(launchAndCheck(run));
  int variations = recipeHas(&run->c->recipe, PART_SECOND_CALL) ? VARIATIONS : 0;
  for (int attempt = 0; !*out_calledAgain && attempt < variations; attempt++)
    TOOL_TRY(callWithVariation(run, attempt, out_calledAgain));
  return normStatusOk();
}

NormStatus caseRun(const Case *c, NormDevice *device, NormStream stream, bool *out_calledAgain) {
  if (c->gradient) {
    Case forward;
    TOOL_TRY(caseTakeForward(c, &forward));
    TOOL_TRY(normStatusPrefix(caseRun(&forward, device, stream, out_calledAgain), "the forward"));
  }
  Run run = {.c = c, .device = device, .stream = stream};
  *out_calledAgain = false;
  NormStatus status = perform(&run, out_calledAgain);
  normFunctionDestroy(run.function);
  freeAll(&run);
  return status;
}
