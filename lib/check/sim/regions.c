#include "lib/check/sim/regions.h"

#include <inttypes.h>

Region regionOfBytes(const char *name, const void *base, size_t bytes, bool isWritable) {
  return (Region){name, (uintptr_t)base, bytes, bytes, .isWritable = isWritable};
}

static void insertAxis(Region *region, RegionAxis axis) {
  int at = region->rank++;
  for (; at > 0 && region->axes[at - 1].stride < axis.stride; at--)
    region->axes[at] = region->axes[at - 1];
  region->axes[at] = axis;
}

// The bytes of nibbles whose stride is 1 along one dimension and even along the others.
static bool viewAsBytes(const NormArgument *nibbles, NormArgument *out_bytes) {
  *out_bytes = *nibbles;
  out_bytes->element = NORM_I8;
  bool hasPairs = false;
  for (int d = 0; d < nibbles->rank; d++) {
    if (nibbles->sizes[d] > 1 && nibbles->strides[d] == 1 && !hasPairs) {
      out_bytes->sizes[d] = (nibbles->sizes[d] + 1) / 2;
      hasPairs = true;
    } else if (nibbles->sizes[d] > 1 && nibbles->strides[d] % 2) {
      return false;
    } else {
      out_bytes->strides[d] /= 2;
    }
  }
  return true;
}

Region regionOfTensor(const char *name, const NormArgument *tensor, bool isWritable) {
  if (normArgumentGetElementCount(tensor) <= 0)
    return regionOfBytes(name, tensor->data, 0, isWritable);
  NormArgument bytes;
  if (normElementTypeGetBits(tensor->element) == 4)
    return viewAsBytes(tensor, &bytes)
               ? regionOfTensor(name, &bytes, isWritable)
               : regionOfBytes(name, tensor->data, (size_t)normArgumentGetSpanBytes(tensor),
                               isWritable);
  size_t elementBytes = normElementTypeGetSize(tensor->element);
  Region region = regionOfBytes(name, tensor->data, elementBytes, isWritable);
  for (int d = 0; d < tensor->rank; d++)
    if (tensor->sizes[d] > 1 && tensor->strides[d] > 0)
      insertAxis(&region, (RegionAxis){.size = (uint64_t)tensor->sizes[d],
                                       .stride = (uint64_t)tensor->strides[d] * elementBytes});
  // An axis whose steps leave no gap only lengthens the run.
  while (region.rank && region.axes[region.rank - 1].stride <= region.run) {
    const RegionAxis *axis = &region.axes[--region.rank];
    region.run += (axis->size - 1) * axis->stride;
  }
  region.span = region.run;
  for (int d = region.rank - 1; d >= 0; d--) {
    region.axes[d].span = region.span;
    region.span += (region.axes[d].size - 1) * region.axes[d].stride;
  }
  return region;
}

// The bytes that are left of the run that holds `offset`; 0 in a gap. Only where a view overlaps
// itself does an axis have more than one step to try.
static uint64_t restOfRun(const Region *region, int depth, uint64_t offset) {
  if (depth == region->rank)
    return region->run - offset;
  const RegionAxis *axis = &region->axes[depth];
  uint64_t step = offset / axis->stride;
  for (step = step < axis->size ? step + 1 : axis->size; step--;) {
    uint64_t inner = offset - step * axis->stride;
    if (inner >= axis->span)
      break;
    uint64_t rest = restOfRun(region, depth + 1, inner);
    if (rest)
      return rest;
  }
  return 0;
}

bool regionContains(const Region *region, uint64_t address, uint64_t bytes) {
  uint64_t offset = address - region->base;
  if (offset >= region->span || bytes > region->span - offset)
    return false;
  for (uint64_t end = offset + bytes, rest; region->rank && offset < end; offset += rest) {
    rest = restOfRun(region, 0, offset);
    if (!rest)
      return false;
  }
  return true;
}

void regionDescribeMiss(const Region *region, uint64_t address, uint64_t bytes, Text *text) {
  uint64_t offset = address - region->base;
  textAppend(text, "at byte %" PRId64 " of %s, ", (int64_t)offset, region->name);
  if (offset < region->span && bytes <= region->span - offset)
    textAppend(text, "in a gap between its elements");
  else
    textAppend(text, "which spans %" PRIu64 " bytes", region->span);
}
