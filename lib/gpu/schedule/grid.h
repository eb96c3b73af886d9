// kind=grid: as many blocks as are sure to be resident together, and what each of them holds.
#ifndef NORM_GPU_SCHEDULE_GRID_H
#define NORM_GPU_SCHEDULE_GRID_H

#include "lib/gpu/schedule/workload.h"

/// NULL if the plan can run in one cooperative kernel with this schedule; otherwise why not.
const char *gridProblem(const Plan *plan, const Schedule *schedule);

/// Fills in split, occupancy and held where they are open. `schedule` has its other fields.
void gridComplete(const Workload *work, Schedule *schedule);

#endif
