// A plan's sizes as numbers, and what one block of a schedule takes and holds.
#ifndef NORM_GPU_SCHEDULE_WORKLOAD_H
#define NORM_GPU_SCHEDULE_WORKLOAD_H

#include "lib/gpu/schedule/geometry.h" // IWYU pragma: export

/// What each element of a resident row takes where nothing is computed twice.
typedef struct Keeping {
  double instructions;
  int64_t bytes; // The most that wait in registers between two passes.
} Keeping;

/// A size with no useful bound counts as large.
typedef struct Workload {
  const Plan *plan;
  const CostFigures *figures;
  int64_t rowSteps;     // All rows, kept ones included; vectors of them where those run along rows.
  double walkedSteps;   // Of those, what the blocks that share one kept row walk over.
  int64_t width;        // Elements a row.
  double narrowest;     // The share of that which the narrowest row of a range has.
  int64_t vector;       // The one to reckon with, whatever a candidate has.
  int64_t elementBytes; // Loaded for each element.
  double widestBytes;   // Of one element of the widest full-size operand.
  double bytes;         // Loaded in all.
  int passes;           // Over a resident row.
  int loopedPasses;     // Over one that is read again each time.
  int splitPasses;      // The same where blocks share it.
  bool keepsIndices;    // What is made from an index is used in several passes.
  double instructions, loopedInstructions; // For each element, in all of those passes.
  Keeping keeping;
  double run, crossingRun; // The plan's, in elements; 0 where it has none.
  bool isAwkward;          // Its operands lie so, and it is so large, that a box may pay.
} Workload;

typedef struct Footprint {
  Geometry geometry;
  double steps;         // That it takes to cover all rows.
  int64_t chunks;       // In a row.
  int64_t registers;    // An estimate, for a thread.
  int64_t resident;     // Blocks on a processor at once; 0 if there are too few registers for one.
  int64_t safeResident; // The same, with a margin where the estimate tends to be low.
  double filled;        // The share of a tile that lies inside the row, on average.
  double blockBytes;    // What the block loads at once.
  double shares;        // The blocks of a row, those of a cluster aside.
  double blocks;        // In the grid.
} Footprint;

/// `vector` is a pinned one, or 0.
Workload workloadOf(const Plan *plan, int64_t vector);

/// Whether the width of a row has a bound.
bool workloadIsBounded(const Workload *work);

/// Whether a thread holds a place for each of its vectors, beside their data.
static inline bool workloadIsRagged(const Workload *work) {
  return work->plan->groups[GROUP_COLUMNS].dimensions.count > 1 &&
         !work->plan->target->batchInvariant;
}

/// The same work, to be judged as if it were not awkward.
static inline Workload workloadAsPlain(Workload work) {
  work.isAwkward = false;
  return work;
}

/// Whether `keep` would save a resident schedule a fair share of its instructions, and its values
/// would fit in registers.
bool workloadGainsByKeeping(const Workload *work, const Schedule *schedule);

/// The processors that clusters of this size can cover.
int64_t reachableProcessors(const Plan *plan, int64_t cluster);

/// A block's local memory where rows wait in it. Else it has too little to limit occupancy: 0.
int stagedBytes(const Plan *plan, const Schedule *schedule);

/// `schedule` has its threads, rows, unroll and stages.
Footprint footprintOf(const Workload *work, const Schedule *schedule);

#endif
