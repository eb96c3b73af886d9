// The line that norm-run prints for each shape and schedule.
#ifndef NORM_TOOLS_NORM_RUN_REPORT_H
#define NORM_TOOLS_NORM_RUN_REPORT_H

#include "tools/common/views.h"

typedef struct Report {
  const char *function;
  const char *device;
  ShapeText shape;
  const char *schedule;
  NormPlan plan; // Its executable is null if none was compiled.
  double compileMilliseconds;
  const char *check; // "pass", "fail", or null
  NormTiming timing; // Zero if nothing was timed.
  double copyMicroseconds;
  const char *error;
} Report;

void reportPrintText(const Report *report, bool showsSchedule);
void reportPrintJson(const Report *report);

#endif
