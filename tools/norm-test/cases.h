// Lists of execution tests. Each line of a .cases file is one run of norm-run:
//
//   [gpu:] [only(DEVICE,...):] [fails(TEXT):] FILE ARGUMENT...
#ifndef NORM_TOOLS_NORM_TEST_CASES_H
#define NORM_TOOLS_NORM_TEST_CASES_H

#include <stdbool.h>

#include "tools/common/flags.h"

typedef struct {
  char *place;         // "file:line"
  char *text;          // the line as written
  char *storage;       // what the fields below point into
  bool needsGpu;       // too large for the simulator
  const char *devices; // comma-separated prefixes of device names, or null for any device
  const char *failure; // what the run must fail with, or null if it must pass
  WordList arguments;  // for norm-run, starting with the file
} TestCase;

typedef struct {
  TestCase *items;
  int count;
} TestCaseList;

// Appends the cases of a file, or of every .cases file under a folder. A malformed line is fatal.
void casesRead(const char *path, TestCaseList *cases);
void casesFree(TestCaseList *cases);

// Why the case does not apply to `device`, or null if it does.
const char *caseSkipReason(const TestCase *testCase, const char *device);

#endif
