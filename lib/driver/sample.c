// The reference is evaluated once for a search, on a few windows of each result: its first rows,
// its last, and some between, or where a scatter writes. Each candidate then costs a short read and
// a comparison.
#include "lib/driver/search.h"

#include "lib/frontend/source/function.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

enum { WINDOW_ELEMENTS = 1 << 16, LONGEST_WHOLE_ROW = 1 << 18, WINDOWS = 5, HUGE_PAGE = 2 << 20 };

typedef struct Sample {
  size_t inputCount;
  NormArgument onHost[NORM_MAX_PARAMETERS];
  ReferenceWindow windows[NORM_MAX_PARAMETERS * WINDOWS];
  size_t windowCount;
  void *scratch;
  size_t scratchBytes;
} Sample;

void sampleDestroy(Sample *sample) {
  if (!sample)
    return;
  for (size_t i = 0; i < sample->inputCount; i++)
    if (sample->onHost[i].rank != NORM_RANK_SCALAR)
      free(sample->onHost[i].data);
  for (size_t i = 0; i < sample->windowCount; i++)
    free(sample->windows[i].bounds);
  free(sample->scratch);
  free(sample);
}

// Page faults would otherwise cost more than making the values does.
static void *allocateLarge(size_t bytes) {
  void *memory = NULL;
  if (bytes < HUGE_PAGE)
    return calloc(bytes + 1, 1);
  if (posix_memalign(&memory, HUGE_PAGE, bytes))
    return NULL;
  madvise(memory, bytes, MADV_HUGEPAGE);
  return memory;
}

// A window is one stretch of memory: whole in the dimensions with the smallest strides.
static int64_t shapeWindow(const NormArgument *tensor, int64_t *sizes) {
  bool isTaken[NORM_MAX_RANK] = {0};
  bool isWhole = normArgumentGetElementCount(tensor) <= (int64_t)WINDOWS * WINDOW_ELEMENTS;
  int64_t count = 1;
  for (int step = 0; step < tensor->rank; step++) {
    int next = -1;
    for (int d = 0; d < tensor->rank; d++)
      if (!isTaken[d] && (next < 0 || tensor->strides[d] < tensor->strides[next]))
        next = d;
    isTaken[next] = true;
    int64_t size = tensor->sizes[next];
    bool fits = isWhole || (count == 1 && size <= LONGEST_WHOLE_ROW);
    sizes[next] = fits ? size : minInt(size, maxInt(WINDOW_ELEMENTS / count, 1));
    count *= sizes[next];
  }
  return count;
}

static NormStatus addWindows(Sample *sample, size_t result, const NormArgument *tensor) {
  int64_t total = normArgumentGetElementCount(tensor);
  if (!total)
    return normStatusOk();
  ReferenceWindow window = {.result = result};
  int64_t elements = shapeWindow(tensor, window.sizes);
  int64_t count = minInt(ceilDiv(total, elements), WINDOWS);
  for (int64_t i = 0; i < count; i++) {
    for (int d = 0; i && d < tensor->rank; d++)
      window.start[d] = (tensor->sizes[d] - window.sizes[d]) * i / (count - 1);
    window.followsScatter = i % 2;
    window.bounds = malloc((size_t)elements * REFERENCE_BOUNDS_BYTES);
    if (!window.bounds)
      return statusOutOfMemory();
    sample->windows[sample->windowCount++] = window;
  }
  return normStatusOk();
}

static NormStatus layOut(Sample *sample, const Search *search) {
  size_t inputCount = normSignatureGetInputCount(normProgramGetSignature(search->program));
  memcpy(sample->onHost, search->arguments, search->count * sizeof(NormArgument));
  while (sample->inputCount < inputCount) {
    NormArgument *input = &sample->onHost[sample->inputCount++];
    if (input->rank == NORM_RANK_SCALAR)
      continue;
    input->data = allocateLarge((size_t)normArgumentGetSpanBytes(input));
    if (!input->data)
      return statusOutOfMemory();
  }
  for (size_t i = inputCount; i < search->count; i++)
    RETURN_IF_FAILED(addWindows(sample, i - inputCount, &search->arguments[i]));
  return normStatusOk();
}

// The scalars stay the caller's, since they may be sizes.
static NormStatus evaluate(Sample *sample, const Search *search, Unit *unit) {
  MlirOperation function = noOp;
  RETURN_IF_FAILED(programOpen(search->program, unit, &function));
  ReferenceCall call = {functionGetReference(function), sample->onHost, sample->inputCount,
                        search->count, search->options.tune->threads};
  bool isTensor[NORM_MAX_PARAMETERS];
  for (size_t i = 0; i < sample->inputCount; i++)
    isTensor[i] = sample->onHost[i].rank != NORM_RANK_SCALAR;
  RETURN_IF_FAILED(
      referenceFill(call.function, sample->onHost, sample->inputCount, isTensor, 0, call.threads));
  return referenceSample(&call, sample->windows, sample->windowCount);
}

static NormStatus createSample(Search *search) {
  search->sample = calloc(1, sizeof(Sample));
  if (!search->sample)
    return statusOutOfMemory();
  RETURN_IF_FAILED(layOut(search->sample, search));
  Unit unit;
  NormStatus status = evaluate(search->sample, search, &unit);
  unitDestroy(&unit);
  return status;
}

NormStatus sampleFill(void *data, const NormTuneTensors *tensors) {
  Search *search = data;
  if (!search->sample)
    RETURN_IF_FAILED(createSample(search));
  for (size_t i = 0; i < search->sample->inputCount; i++) {
    const NormArgument *input = &search->sample->onHost[i];
    size_t bytes = (size_t)normArgumentGetSpanBytes(input);
    if (bytes)
      RETURN_IF_FAILED(normDeviceWrite(tensors->device, tensors->stream, tensors->arguments[i].data,
                                       input->data, bytes));
  }
  return normStatusOk();
}

static NormStatus checkWindow(Sample *sample, const ReferenceWindow *window,
                              const NormTuneTensors *tensors, ReferenceReport *report) {
  NormArgument view = tensors->arguments[sample->inputCount + window->result];
  const char *first = view.data;
  for (int d = 0; d < view.rank; d++) {
    first += byteOfElement(elementSizeOf(view.element), window->start[d] * view.strides[d]);
    view.sizes[d] = window->sizes[d];
  }
  size_t bytes = (size_t)normArgumentGetSpanBytes(&view);
  if (bytes > sample->scratchBytes) {
    free(sample->scratch);
    sample->scratch = malloc(bytes);
    sample->scratchBytes = sample->scratch ? bytes : 0;
  }
  view.data = sample->scratch;
  if (!view.data)
    return statusOutOfMemory();
  RETURN_IF_FAILED(normDeviceRead(tensors->device, tensors->stream, view.data, first, bytes));
  return referenceCheckWindow(window, &view, report);
}

NormStatus sampleCheck(void *data, const NormTuneTensors *tensors) {
  const Search *search = data;
  Sample *sample = search->sample;
  ReferenceReport report = {0};
  for (size_t i = 0; i < sample->windowCount && !report.wrong; i++)
    RETURN_IF_FAILED(checkWindow(sample, &sample->windows[i], tensors, &report));
  return programJudge(search->program, &report);
}

NormStatus programJudge(const NormProgram *program, const ReferenceReport *report) {
  if (referenceReportPassed(report))
    return normStatusOk();
  const NormSignature *signature = normProgramGetSignature(program);
  size_t inputCount = normSignatureGetInputCount(signature);
  const char *names[NORM_MAX_PARAMETERS];
  for (size_t i = inputCount; i < normSignatureGetParameterCount(signature); i++)
    names[i - inputCount] = normSignatureGetParameter(signature, i)->name;
  char text[4096];
  referenceReportFormat(report, names, text, sizeof text);
  return normStatusCreate(NORM_CHECK_FAILED, "%s", text);
}
