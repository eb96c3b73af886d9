// Checks that register and local layouts share. Each returns false on failure.

#ifndef NORM_LAYOUT_LAYOUT_CHECK_H
#define NORM_LAYOUT_LAYOUT_CHECK_H

#include "lib/layout/layout.h"

__attribute__((format(printf, 2, 3))) bool layoutFail(LayoutError *out_error, const char *format,
                                                      ...);
bool layoutCheckOrder(const int64_t *order, int rank, LayoutError *out_error);
bool layoutCheckExtents(int rank, const TileShape *shape, LayoutError *out_error);

#endif
