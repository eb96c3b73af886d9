// The statistics of a norm's rows, right for every row of finite numbers.
//
// The textbook formulas fail on two kinds of row: those whose squares overflow or vanish, and those
// whose mean is so far from zero that its rounding error rivals their spread, as in a constant row.
// So each statistic is computed quickly and carefully, and a shortcut (see buildShortcut) takes the
// quick one where it is sound. The careful formulas need no more rounds of reductions than the
// quick ones, so a kernel that takes only them still reads a row no more often.
#ifndef NORM_FRONTEND_DECOMPOSE_STATISTICS_H
#define NORM_FRONTEND_DECOMPOSE_STATISTICS_H

#include "lib/frontend/decompose/decompose.h"

typedef struct StatisticsRequest {
  bool centers;
  MlirValue eps; ///< The op's operand, if it has no such attribute.
  /// For a backward op that gives dx: g = dy * weight, and where it centers, the mean of g.
  MlirValue g, meanG;
} StatisticsRequest;

/// A number for each row, as a product, because it may be too large for its type. `boost` is null
/// where it cannot be.
typedef struct Boosted {
  MlirValue value, boost;
} Boosted;

typedef struct Statistics {
  MlirValue normalized; ///< (x - mean) * rstd, a whole value.
  MlirValue mean;       ///< Null unless the op centers.
  Boosted rstd;
  MlirValue projection; ///< mean(g * normalized), if there is a g.
} Statistics;

Statistics statisticsCompute(const Frame *f, const StatisticsRequest *request);

/// A whole value times a number for each row.
MlirValue statisticsTimes(const Frame *f, MlirValue whole, Boosted number);

#endif
