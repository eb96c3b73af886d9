#include "tools/norm-run/buffers.h"

#include "tools/common/tool.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

enum {
  GUARD_BYTES = 4096,
  // Reading a larger input back would take longer than all the rest of a check.
  MAX_WATCHED_INPUT_BYTES = 16 << 20,
};

// A NaN, for the types that have one; and for integers, nothing that looks like a mask or a count.
static uint8_t poisonOf(NormElementType element) {
  if (!normElementTypeIsFloat(element))
    return 0xa5;
  return element == NORM_F8E4M3FNUZ ? 0x80 : 0xff;
}

static const NormParameter *parameterOf(const Buffers *buffers, size_t index) {
  return normSignatureGetParameter(buffers->signature, index);
}

static size_t spanOf(const NormArgument *tensor) {
  return (size_t)normArgumentGetSpanBytes(tensor);
}

// Whether every byte from the first element to the last belongs to one.
static bool isDense(const NormArgument *tensor) {
  int64_t packedStride = 1;
  for (int found = 0; found < tensor->rank; found++)
    for (int d = 0; d < tensor->rank; d++)
      if (tensor->sizes[d] > 1 && tensor->strides[d] == packedStride)
        packedStride *= tensor->sizes[d];
  return (size_t)packedStride * (size_t)normElementTypeGetBits(tensor->element) / 8 >=
         spanOf(tensor);
}

static NormStatus allocateHost(size_t size, unsigned char **out_memory) {
  void *memory = mmap(NULL, size + 1, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED)
    return normStatusCreate(NORM_OUT_OF_MEMORY, "out of host memory: cannot allocate %zu bytes",
                            size);
  madvise(memory, size, MADV_HUGEPAGE);
  *out_memory = memory;
  return normStatusOk();
}

static void freeHost(unsigned char *memory, size_t size) {
  if (memory)
    munmap(memory, size + 1);
}

static void poisonAround(const Buffer *buffer, const NormArgument *tensor) {
  size_t end = buffer->start + (isDense(tensor) ? spanOf(tensor) : 0);
  memset(buffer->host, poisonOf(tensor->element), buffer->start);
  memset(buffer->host + end, poisonOf(tensor->element), buffer->size - end);
}

static unsigned char *deviceMemoryOf(const Buffers *buffers, size_t index) {
  int overwrites = parameterOf(buffers, index)->overwrites;
  return buffers->items[overwrites >= 0 ? (size_t)overwrites : index].device;
}

static NormStatus allocateBuffer(Buffers *buffers, size_t index, const NormArgument *view) {
  const NormParameter *parameter = parameterOf(buffers, index);
  bool isInput = index < buffers->inputCount;
  size_t guard = isInput && parameter->overwrittenBy < 0 ? 0 : GUARD_BYTES;
  Buffer *buffer = &buffers->items[index];
  buffer->start = guard + (uintptr_t)view->data;
  buffer->size = buffer->start + spanOf(view) + guard;
  if (parameter->overwrites < 0)
    TOOL_TRY(normDeviceAllocate(buffers->device, buffer->size, (void **)&buffer->device));
  TOOL_TRY(allocateHost(buffer->size, &buffer->host));
  unsigned char *device = deviceMemoryOf(buffers, index);
  buffers->onDevice[index].data = device ? device + buffer->start : NULL;
  buffers->onHost[index].data = buffer->host + buffer->start;
  if (isInput)
    poisonAround(buffer, view);
  return normStatusOk();
}

NormStatus buffersCreate(const NormSignature *signature, const NormArgument *views,
                         NormDevice *device, NormStream stream, Buffers **out_buffers) {
  Buffers *buffers = *out_buffers = toolAllocateZeroed(1, sizeof *buffers);
  buffers->signature = signature;
  buffers->device = device;
  buffers->stream = stream;
  buffers->count = normSignatureGetParameterCount(signature);
  buffers->inputCount = normSignatureGetInputCount(signature);
  for (size_t i = 0; i < buffers->count; i++) {
    buffers->onHost[i] = buffers->onDevice[i] = views[i];
    if (views[i].rank != NORM_RANK_SCALAR)
      TOOL_TRY(normStatusPrefix(allocateBuffer(buffers, i, &views[i]), "cannot allocate '%s'",
                                parameterOf(buffers, i)->name));
  }
  return normStatusOk();
}

void buffersDestroy(Buffers *buffers) {
  for (size_t i = 0; i < buffers->count; i++) {
    normDeviceFree(buffers->device, buffers->items[i].device);
    freeHost(buffers->items[i].host, buffers->items[i].size);
  }
  free(buffers);
}

static NormStatus resetBuffer(Buffers *buffers, size_t index) {
  const Buffer *buffer = &buffers->items[index];
  const NormArgument *view = &buffers->onHost[index];
  if (view->rank == NORM_RANK_SCALAR)
    buffers->onDevice[index] = *view;
  if (!buffer->device)
    return normStatusOk();
  if (index >= buffers->inputCount)
    return normDeviceFill(buffers->device, buffers->stream, buffer->device, poisonOf(view->element),
                          buffer->size);
  if (buffers->inputsAreOnDevice && parameterOf(buffers, index)->overwrittenBy < 0)
    return normStatusOk();
  return normDeviceWrite(buffers->device, buffers->stream, buffer->device, buffer->host,
                         buffer->size);
}

NormStatus buffersReset(Buffers *buffers) {
  for (size_t i = 0; i < buffers->count; i++)
    TOOL_TRY(resetBuffer(buffers, i));
  buffers->inputsAreOnDevice = true;
  return normStreamSynchronize(buffers->device, buffers->stream);
}

NormStatus buffersFetchResults(Buffers *buffers) {
  for (size_t i = buffers->inputCount; i < buffers->count; i++)
    TOOL_TRY(normDeviceRead(buffers->device, buffers->stream, buffers->items[i].host,
                            deviceMemoryOf(buffers, i), buffers->items[i].size));
  return normStatusOk();
}

static NormStatus describeStrayWrite(const Buffers *buffers, size_t index, size_t position) {
  ptrdiff_t distance = (ptrdiff_t)position - (ptrdiff_t)buffers->items[index].start;
  return normStatusCreate(NORM_CHECK_FAILED, "the kernel wrote %s '%s', at byte %td from its start",
                          index < buffers->inputCount ? "to the input" : "outside the elements of",
                          parameterOf(buffers, index)->name, distance);
}

static NormStatus checkPoison(const Buffers *buffers, size_t index, const unsigned char *bytes,
                              size_t from, size_t to) {
  int overwrites = parameterOf(buffers, index)->overwrites;
  uint8_t poison = poisonOf(buffers->onHost[overwrites >= 0 ? (size_t)overwrites : index].element);
  if (from == to ||
      (bytes[from] == poison && !memcmp(bytes + from, bytes + from + 1, to - from - 1)))
    return normStatusOk();
  while (bytes[from] == poison)
    from++;
  return describeStrayWrite(buffers, index, from);
}

// Poisons the elements in a copy of the buffer, after which all of it must be poison.
static NormStatus checkGaps(const Buffers *buffers, size_t index, unsigned char *copy) {
  static const NormElementType integers[] = {
      [1] = NORM_I8, [2] = NORM_I16, [4] = NORM_I32, [8] = NORM_I64};
  const Buffer *buffer = &buffers->items[index];
  memcpy(copy, buffer->host, buffer->size);
  NormArgument elements = buffers->onHost[index];
  if (normElementTypeGetBits(elements.element) == 4) // A result has them in pairs.
    for (int d = 0; d < elements.rank; d++)
      (d + 1 < elements.rank ? elements.strides : elements.sizes)[d] /= 2;
  elements.element = integers[normElementTypeGetSize(elements.element)];
  elements.data = copy + buffer->start;
  NormArgument guard = elements;
  guard.data = copy;
  memset(guard.strides, 0, sizeof guard.strides);
  TOOL_TRY(normArgumentConvert(&elements, &guard));
  return checkPoison(buffers, index, copy, 0, buffer->size);
}

static NormStatus checkInput(const Buffers *buffers, size_t index, unsigned char *copy) {
  const Buffer *buffer = &buffers->items[index];
  TOOL_TRY(normDeviceRead(buffers->device, buffers->stream, copy, buffer->device, buffer->size));
  if (memcmp(copy, buffer->host, buffer->size) == 0)
    return normStatusOk();
  size_t position = 0;
  while (copy[position] == buffer->host[position])
    position++;
  return describeStrayWrite(buffers, index, position);
}

static NormStatus checkOnCopy(const Buffers *buffers, size_t index,
                              NormStatus (*check)(const Buffers *, size_t, unsigned char *)) {
  unsigned char *copy = NULL;
  TOOL_TRY(allocateHost(buffers->items[index].size, &copy));
  NormStatus status = check(buffers, index, copy);
  freeHost(copy, buffers->items[index].size);
  return status;
}

static NormStatus checkResult(const Buffers *buffers, size_t index) {
  const Buffer *buffer = &buffers->items[index];
  const NormArgument *view = &buffers->onHost[index];
  TOOL_TRY(checkPoison(buffers, index, buffer->host, 0, buffer->start));
  TOOL_TRY(checkPoison(buffers, index, buffer->host, buffer->start + spanOf(view), buffer->size));
  return isDense(view) ? normStatusOk() : checkOnCopy(buffers, index, checkGaps);
}

NormStatus buffersCheckUntouched(const Buffers *buffers) {
  for (size_t i = 0; i < buffers->inputCount; i++)
    if (buffers->items[i].device && buffers->items[i].size <= MAX_WATCHED_INPUT_BYTES &&
        parameterOf(buffers, i)->overwrittenBy < 0)
      TOOL_TRY(checkOnCopy(buffers, i, checkInput));
  for (size_t i = buffers->inputCount; i < buffers->count; i++)
    TOOL_TRY(checkResult(buffers, i));
  return normStatusOk();
}
