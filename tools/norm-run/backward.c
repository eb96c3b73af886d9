#include "tools/norm-run/backward.h"

#include "tools/common/tool.h"

#include <string.h>

void backwardDestroy(Backward *backward) {
  normFunctionDestroy(backward->forward);
  normGradientDestroy(backward->gradient);
}

static const NormSignature *forwardSignature(const Backward *backward) {
  return normProgramGetSignature(normGradientGetForward(backward->gradient));
}

size_t backwardCountGiven(const Backward *backward) {
  size_t count = normSignatureGetInputCount(forwardSignature(backward));
  while (normGradientGetLink(backward->gradient, count)->kind == NORM_LINK_RESULT_GRADIENT)
    count++;
  return count;
}

// Its tensors are packed, since one that it overwrites cannot be any view.
static NormStatus createBuffers(const Backward *backward, const Buffers *ours,
                                Buffers **out_buffers) {
  const NormSignature *signature = forwardSignature(backward);
  NormArgument views[NORM_MAX_PARAMETERS] = {0};
  for (size_t i = 0; i < normSignatureGetInputCount(signature); i++) {
    const NormArgument *input = &ours->onHost[i];
    views[i] = input->rank == NORM_RANK_SCALAR
                   ? *input
                   : normArgumentTensor(NULL, input->element, input->rank, input->sizes, NULL);
  }
  TOOL_TRY(normSignatureInferResults(signature, views, normSignatureGetParameterCount(signature)));
  return buffersCreate(signature, views, ours->device, ours->stream, out_buffers);
}

// The forward knows what values suit the program.
static NormStatus fillInputs(const Backward *backward, const NormCheckOptions *options,
                             const bool *isRandom, Buffers *ours, Buffers *theirs) {
  NormArgument arguments[NORM_MAX_PARAMETERS];
  memcpy(arguments, theirs->onHost, sizeof arguments);
  memcpy(arguments, ours->onHost, theirs->inputCount * sizeof *arguments);
  TOOL_TRY(normProgramFillInputs(normGradientGetForward(backward->gradient), options, arguments,
                                 theirs->count, isRandom));
  for (size_t i = 0; i < theirs->inputCount; i++) {
    if (arguments[i].rank == NORM_RANK_SCALAR)
      ours->onHost[i] = theirs->onHost[i] = arguments[i];
    else
      TOOL_TRY(normArgumentConvert(&theirs->onHost[i], &arguments[i]));
  }
  return normStatusOk();
}

static NormStatus runForward(Backward *backward, const RunOptions *options, NormCache *cache,
                             Buffers *buffers) {
  NormProgram *program = normGradientGetForward(backward->gradient);
  NormCompileOptions compileOptions = {.structSize = sizeof compileOptions, .cache = cache};
  if (!backward->forward)
    TOOL_TRY(normFunctionCreateFromProgram(buffers->device, program, &compileOptions,
                                           &backward->forward));
  TOOL_TRY(buffersReset(buffers));
  TOOL_TRY(
      normFunctionLaunch(backward->forward, buffers->stream, buffers->onDevice, buffers->count));
  TOOL_TRY(normStreamSynchronize(buffers->device, buffers->stream));
  TOOL_TRY(buffersFetchResults(buffers));
  if (!options->check)
    return normStatusOk();
  // The statistics of empty rows are all NaN, and that is no fault.
  NormStatus status =
      normProgramCheck(program, &options->checkOptions, buffers->onHost, buffers->count);
  if (normStatusIsOk(status) || !strstr(normStatusGetMessage(status), "nothing was checked"))
    return status;
  normStatusDestroy(status);
  return normStatusOk();
}

static NormStatus fillSaved(Backward *backward, const RunOptions *options, NormCache *cache,
                            Buffers *ours, Buffers *theirs) {
  size_t first = backwardCountGiven(backward);
  if (first < ours->inputCount || options->check)
    TOOL_TRY(normStatusPrefix(runForward(backward, options, cache, theirs), "the forward"));
  for (size_t i = first; i < ours->inputCount; i++)
    TOOL_TRY(normArgumentConvert(
        &ours->onHost[i], &theirs->onHost[normGradientGetLink(backward->gradient, i)->parameter]));
  return normStatusOk();
}

NormStatus backwardFill(Backward *backward, const RunOptions *options, NormCache *cache,
                        const Values *values, Buffers *buffers) {
  bool isRandom[NORM_MAX_PARAMETERS] = {0};
  TOOL_TRY(valuesFillGiven(values, buffers->onHost, isRandom));
  Buffers *theirs = NULL;
  NormStatus status = createBuffers(backward, buffers, &theirs);
  if (normStatusIsOk(status))
    status = fillInputs(backward, &options->checkOptions, isRandom, buffers, theirs);
  if (normStatusIsOk(status))
    status = fillSaved(backward, options, cache, buffers, theirs);
  if (theirs)
    buffersDestroy(theirs);
  TOOL_TRY(status);
  for (size_t i = 0; i < buffers->inputCount; i++)
    isRandom[i] &= normGradientGetLink(backward->gradient, i)->kind == NORM_LINK_RESULT_GRADIENT;
  return normProgramFillInputs(normGradientGetBackward(backward->gradient), &options->checkOptions,
                               buffers->onHost, buffers->count, isRandom);
}
