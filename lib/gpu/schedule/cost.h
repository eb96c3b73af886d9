// What a schedule is expected to cost: roughly the fraction of time lost against a copy. Every
// figure comes from the chip: see lib/target/figures.h.
#ifndef NORM_GPU_SCHEDULE_COST_H
#define NORM_GPU_SCHEDULE_COST_H

#include "lib/gpu/schedule/workload.h" // IWYU pragma: export

/// A thread that holds more elements than this makes code that is slow to compile.
enum { QUICK_ELEMENTS = 96 };

/// A schedule with too few registers or too little local memory costs at least this.
enum { COST_OF_MISFIT = 100000 };

/// The causes of a loss.
typedef enum Cause {
  CAUSE_SHAPE,
  CAUSE_SEGMENTS,
  CAUSE_FLIGHT,
  CAUSE_LATENCY,
  CAUSE_REREADS,
  CAUSE_EXCHANGE,
  CAUSE_ARITHMETIC,
  CAUSE_REGISTERS,
  CAUSE_COUNT,
} Cause;

typedef struct Losses {
  double of[CAUSE_COUNT];
  double total;
  double issueShare; // The time that its instructions take, as a share of the copy's.
} Losses;

/// `schedule` is complete and fits.
Losses costLosses(const Workload *work, const Schedule *schedule);

static inline double costOf(const Workload *work, const Schedule *schedule) {
  return costLosses(work, schedule).total;
}

/// How much more than its own bytes a part moves under any plain tile, as a factor.
double costWaste(const Workload *work);

/// The microseconds that a part is expected to take, which decide between forms.
double costTime(const Workload *work, const Schedule *schedule);

/// Whether a part of the fused form is so far from a copy's time that phases are worth a look.
bool costInvitesPhases(const Workload *work, const Schedule *schedule);

/// What is slow about a schedule that is far from a copy's time, as a phrase; otherwise NULL.
const char *costExplain(const Workload *work, const Schedule *schedule);

#endif
