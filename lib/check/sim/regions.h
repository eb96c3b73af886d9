// The global memory that a launch may touch: exactly the bytes of each operand's elements.
#ifndef NORM_CHECK_SIM_REGIONS_H
#define NORM_CHECK_SIM_REGIONS_H

#include "lib/support/text.h"
#include "norm/Signature.h"

typedef struct RegionAxis {
  uint64_t size;
  uint64_t stride; ///< In bytes.
  uint64_t span;   ///< The bytes from the first to the last of one step along this axis.
} RegionAxis;

typedef struct Region {
  const char *name;
  uint64_t base;
  uint64_t span; ///< From the first byte to past the last.
  uint64_t run;  ///< The bytes of each contiguous piece.
  int rank;
  RegionAxis axes[NORM_MAX_RANK]; ///< Largest stride first.
  bool isWritable;
  bool isConstant; ///< No earlier kernel can be writing it.
  bool isWatched;  ///< Accesses to it may race: it is writable, or overlaps a region that is.
} Region;

/// Neither copies `name`.
Region regionOfBytes(const char *name, const void *base, size_t bytes, bool isWritable);
Region regionOfTensor(const char *name, const NormArgument *tensor, bool isWritable);

bool regionContains(const Region *region, uint64_t address, uint64_t bytes);

/// Appends where an access that the region does not contain lies, relative to it.
void regionDescribeMiss(const Region *region, uint64_t address, uint64_t bytes, Text *text);

#endif
