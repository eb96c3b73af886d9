// What a schedule is expected to cost: roughly the fraction of time lost against a copy. The terms
// follow sweeps on an H100, and scale with the chip's table.
#ifndef NORM_GPU_SCHEDULE_COST_H
#define NORM_GPU_SCHEDULE_COST_H

#include "lib/gpu/schedule/geometry.h"

/// A plan's sizes as numbers. A size with no useful bound counts as large.
typedef struct Workload {
  const Plan *plan;
  int64_t rowSteps;     // All rows, kept ones included; vectors of them where those run along rows.
  int64_t width;        // Elements a row.
  int64_t vector;       // The one to reckon with, whatever a candidate has.
  int64_t elementBytes; // Loaded for each element.
  double bytes;         // Loaded in all.
  int passes;           // Over a resident row.
  int loopedPasses;     // Over one that is read again each time.
} Workload;

/// What one block of a schedule takes and holds.
typedef struct Footprint {
  Geometry geometry;
  int64_t chunks;    // In a row.
  int64_t registers; // An estimate, for a thread.
  int64_t resident;  // Blocks on a processor at once; 0 if there are too few registers for one.
  double filled;     // The share of a tile that lies inside the row, on average.
  double blockBytes; // What the block loads at once.
} Footprint;

/// `vector` is a pinned one, or 0.
Workload workloadOf(const Plan *plan, int64_t vector);

/// The processors that clusters of this size can cover.
int64_t reachableProcessors(const Plan *plan, int64_t cluster);

/// A block's local memory where rows wait in it. Else it has too little to limit occupancy: 0.
int stagedBytes(const Plan *plan, const Schedule *schedule);

/// `schedule` has its threads, rows, unroll and stages.
Footprint footprintOf(const Workload *work, const Schedule *schedule);

/// A thread that holds more elements than this makes code that is slow to compile.
enum { QUICK_ELEMENTS = 96 };

/// A schedule with too few registers or too little local memory costs at least this.
enum { COST_OF_MISFIT = 100000 };

/// `schedule` is complete and fits.
double costOf(const Workload *work, const Schedule *schedule);

/// The microseconds that a part is expected to take, which decide between forms.
double costTime(const Plan *plan, const Schedule *schedule);

/// Whether a part of the fused form is so far from a copy's time that phases are worth a look.
bool costInvitesPhases(const Plan *plan, const Schedule *schedule);

#endif
