// norm-run's side of the tuner: its flags, the progress line, the log, and going on after a fault.
#ifndef NORM_TOOLS_NORM_RUN_TUNING_H
#define NORM_TOOLS_NORM_RUN_TUNING_H

#include "tools/norm-run/report.h"

#include <stdio.h>

enum { TUNING_FLAG_COUNT = 7 };

typedef struct Tuning {
  bool isOn;
  const char *budget;
  const char *logPath;
  WordList candidates;
  bool skipsCache;
  Flag flags[TUNING_FLAG_COUNT]; // The table that fills the fields above.

  NormTuneOptions options;
  FILE *log;
  struct Progress *progress; // Shared with the processes before and after this one.
  WordList skipped;
  Report *report; // Of the run that is being tuned.
  bool hasFaulted;
} Tuning;

// `tuning` must not move afterwards.
void tuningInit(Tuning *tuning);
// Checks the flags, and sets `options` but for its check.
void tuningConfigure(Tuning *tuning);
void tuningFree(Tuning *tuning);

// Call it before a device is opened. It returns in a new process, and again in another each time
// that one ends with tuningResumeIfFaulted. The calling process ends as the last of them does.
void tuningSupervise(Tuning *tuning);
void tuningResumeIfFaulted(const Tuning *tuning);

// Runs are numbered in their order. These say what earlier processes did, and tell later ones.
bool tuningHasDone(const Tuning *tuning, int64_t run);
bool tuningHasFailed(const Tuning *tuning);
void tuningMarkDone(Tuning *tuning, int64_t run, bool hasFailed);

// Ends the progress line, and says what the search did.
void tuningFinish(Tuning *tuning, bool canTime);

#endif
