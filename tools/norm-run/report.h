// The line that norm-run prints for each shape and schedule.
#ifndef NORM_TOOLS_NORM_RUN_REPORT_H
#define NORM_TOOLS_NORM_RUN_REPORT_H

#include "tools/common/views.h"

#include <stdio.h>

typedef struct Report {
  const char *function;
  const char *device;
  ShapeText shape;
  const char *schedule;
  NormPlan plan; // Its executable is null if none was compiled.
  double compileMilliseconds;
  bool tunes;
  double tuneSeconds;
  size_t candidates;         // That the tuner tried,
  size_t losers;             // and that did not pass.
  double winnerMilliseconds; // To compile the best one.
  const char *check;         // "pass", "fail", or null
  NormTiming timing;         // Zero if nothing was timed.
  double copyMicroseconds;
  const char *error;
} Report;

void reportPrintText(const Report *report, bool showsSchedule);
void reportPrintJson(const Report *report);

// One row of the table of --bench; the first comes with the heading.
void reportPrintRow(const Report *report, bool isFirst);
void reportPrintCsv(const Report *report, bool isFirst);

void reportPrintJsonString(FILE *stream, const char *separator, const char *key, const char *value);

#endif
