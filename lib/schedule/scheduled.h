// A row program with its facts learnt and a schedule for each of its parts: what norm-schedule
// works out and records, and norm-emit-tile reads back.
#ifndef NORM_SCHEDULE_SCHEDULED_H
#define NORM_SCHEDULE_SCHEDULED_H

#include "lib/schedule/geometry.h"

/// Parts that are alike in all but their rows. They share a schedule and, where it takes one
/// kernel with no clusters, that kernel too.
typedef struct Batch {
  ARRAY(const Plan *) plans;
  Schedule schedule;
  const char *reason;
} Batch;

typedef struct Scheduled {
  RowProgram *program;
  Target target;
  const struct Forest *forest; // May be NULL.
  const char *signature;
  StringArray requirements;
  StringArray guard;
  ARRAY(Batch) batches; // In the order of their launches.
  Size workspaceBytes;
} Scheduled;

/// With `mayChoose`, specializes on the tensors at hand and fills the open fields of the function's
/// norm.schedule; otherwise that must be complete. NULL after reporting an error.
Scheduled *scheduledCreate(Pass *pass, MlirOperation function, bool mayChoose);

/// Sets aside `bytes` of the workspace and returns their address.
Size scheduledReserve(Scheduled *scheduled, Size bytes);

#endif
