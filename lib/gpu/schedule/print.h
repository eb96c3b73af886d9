// The parts of a scheduled program as text for people, each with the dimensions that its axes merge
// into.
#ifndef NORM_GPU_SCHEDULE_PRINT_H
#define NORM_GPU_SCHEDULE_PRINT_H

#include "lib/gpu/schedule/scheduled.h"
#include "lib/rows/print.h"

/// The printer moves on to the scheduled program.
void printScheduled(Printer *p, const Scheduled *scheduled);

#endif
