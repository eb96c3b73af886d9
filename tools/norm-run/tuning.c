#include "tools/norm-run/tuning.h"

#include "tools/common/tool.h"

#include <errno.h>
#include <math.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

enum { EXIT_TO_RESUME = 75, LONGEST_CANDIDATE = 4096 };

typedef struct Progress {
  int64_t runsDone;
  bool hasFailed;
  char faulted[LONGEST_CANDIDATE];
} Progress;

void tuningInit(Tuning *tuning) {
  *tuning = (Tuning){
      .flags = {
          {"tune", NULL, "search for the fastest schedule, and remember it",
           .isSet = &tuning->isOn},
          {"tune-all", NULL, "the same, trying every candidate",
           .isSet = &tuning->options.exhaustive},
          {"candidate", "TEXT", "tune over these schedules only", .values = &tuning->candidates},
          {"tune-budget", "SECONDS", "start no candidate after this long (default: 4)",
           .value = &tuning->budget},
          {"tune-log", "FILE", "write one JSON object a line for each candidate",
           .value = &tuning->logPath},
          {"no-cache", NULL, "neither read nor write the cache", .isSet = &tuning->skipsCache},
      }};
}

//===-- Watching a search ----------------------------------------------------------------------===

static void logTrial(const Tuning *tuning, const NormTrial *trial) {
  FILE *log = tuning->log;
  reportPrintJsonString(log, "{", "function", tuning->report->function);
  reportPrintJsonString(log, ", ", "shape", tuning->report->shape.text);
  reportPrintJsonString(log, ", ", "candidate", trial->candidate);
  reportPrintJsonString(log, ", ", "schedule", trial->schedule);
  reportPrintJsonString(log, ", ", "outcome", normTrialOutcomeGetName(trial->outcome));
  if (*trial->reason)
    reportPrintJsonString(log, ", ", "reason", trial->reason);
  if (trial->microseconds > 0)
    fprintf(log, ", \"us\": %.3f, \"retimed\": %s", trial->microseconds,
            trial->retimed ? "true" : "false");
  fprintf(log, ", \"compile_ms\": %.2f, \"registers\": %d, \"spill_bytes\": %d}\n",
          trial->compileMilliseconds, trial->resources.registers, trial->resources.spillBytes);
  if (fflush(log) != 0)
    toolFail("cannot write %s: %s", tuning->logPath, strerror(errno));
}

static void showProgress(const Tuning *tuning, const NormTuneProgress *progress) {
  fprintf(stderr, "\r\033[Ktuning %.24s %.20s: %zu of %zu, %.1f s", tuning->report->function,
          tuning->report->shape.text, progress->finished, progress->proposed, progress->seconds);
  if (progress->best && progress->best->microseconds > 0)
    fprintf(stderr, ", best %.2f us", progress->best->microseconds);
}

static void observe(void *data, const NormTuneProgress *progress) {
  Tuning *tuning = data;
  const NormTrial *trial = progress->trial;
  tuning->report->candidates = progress->finished;
  tuning->report->losers += trial->outcome != NORM_TRIAL_PASSED;
  if (progress->best)
    tuning->report->winnerMilliseconds = progress->best->compileMilliseconds;
  if (trial->outcome == NORM_TRIAL_FAULTED && strlen(trial->candidate) < LONGEST_CANDIDATE) {
    tuning->hasFaulted = true;
    memcpy(tuning->progress->faulted, trial->candidate, strlen(trial->candidate) + 1);
  }
  if (tuning->log)
    logTrial(tuning, trial);
  if (isatty(STDERR_FILENO))
    showProgress(tuning, progress);
}

void tuningFinish(Tuning *tuning, bool canTime) {
  Report *report = tuning->report;
  if (report->candidates) {
    report->tuneSeconds = report->compileMilliseconds / 1e3;
    report->compileMilliseconds = report->winnerMilliseconds;
  }
  if (report->candidates && isatty(STDERR_FILENO))
    fputs("\r\033[K", stderr);
  if (!report->plan.compiled)
    return;
  if (!normExecutableGetVariant(report->plan.executable, report->plan.variant)->tuned)
    toolNote("%s is not tuned: there is no work to time, or no memory to time it in",
             report->shape.text);
  else if (!canTime && report->candidates)
    toolNote("the simulator cannot time kernels, so --tune only checked %zu candidates, of which "
             "%zu passed",
             report->candidates, report->candidates - report->losers);
  else if (report->losers)
    toolNote("%zu of %zu candidates failed; --tune-log says why", report->losers,
             report->candidates);
}

void tuningConfigure(Tuning *tuning) {
  NormTuneOptions *options = &tuning->options;
  tuning->isOn |= options->exhaustive;
  if (!tuning->isOn && (tuning->budget || tuning->logPath || tuning->candidates.count))
    toolFail("--candidate, --tune-budget and --tune-log need --tune");
  if (tuning->budget) {
    char *end = NULL;
    options->budgetSeconds = strtod(tuning->budget, &end);
    if (*end || !(options->budgetSeconds > 0))
      toolFail("--tune-budget takes a number of seconds above 0, not '%s'", tuning->budget);
  }
  options->structSize = sizeof *options;
  options->candidates = tuning->candidates.items;
  options->candidateCount = (size_t)tuning->candidates.count;
  options->observe = observe;
  options->userData = tuning;
  if (tuning->logPath && !(tuning->log = fopen(tuning->logPath, "we")))
    toolFail("cannot write %s: %s", tuning->logPath, strerror(errno));
}

static void forgetSkipped(Tuning *tuning) {
  for (int i = 0; i < tuning->skipped.count; i++)
    free((void *)tuning->skipped.items[i]);
  wordListFree(&tuning->skipped);
  tuning->skipped = (WordList){0};
}

void tuningFree(Tuning *tuning) {
  forgetSkipped(tuning);
  wordListFree(&tuning->candidates);
  if (tuning->log)
    (void)fclose(tuning->log);
  if (tuning->progress)
    munmap(tuning->progress, sizeof(Progress));
}

//===-- Going on after a fault -----------------------------------------------------------------===

// Returns the child's exit status, or -1 in the child.
static int runChild(void) {
  toolFlushOutput();
  pid_t child = fork();
  if (child == 0) {
    prctl(PR_SET_PDEATHSIG, SIGTERM);
    return -1;
  }
  int status = 0;
  while (child < 0 || waitpid(child, &status, 0) < 0)
    if (child < 0 || errno != EINTR)
      toolFail("cannot run a process to tune in: %s", strerror(errno));
  if (!WIFEXITED(status))
    toolFail("the tuning process was ended by signal %d", WTERMSIG(status));
  return WEXITSTATUS(status);
}

void tuningSupervise(Tuning *tuning) {
  Progress *progress =
      mmap(NULL, sizeof *progress, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (progress == MAP_FAILED)
    toolFail("out of memory");
  tuning->progress = progress;
  (void)signal(SIGCHLD, SIG_DFL);
  for (int status; (status = runChild()) >= 0;) {
    if (status != EXIT_TO_RESUME)
      _exit(status);
    toolNote("the candidate '%s' faulted the device; going on without it in a new process",
             progress->faulted);
    wordListAppend(&tuning->skipped, toolFormat("%s", progress->faulted));
  }
  tuning->options.skipped = tuning->skipped.items;
  tuning->options.skippedCount = (size_t)tuning->skipped.count;
}

// The output files stay as they are, for the next process.
void tuningResumeIfFaulted(const Tuning *tuning) {
  if (!tuning->hasFaulted)
    return;
  toolFlushOutput();
  _exit(EXIT_TO_RESUME);
}

bool tuningHasDone(const Tuning *tuning, int64_t run) {
  return tuning->progress && run < tuning->progress->runsDone;
}

bool tuningHasFailed(const Tuning *tuning) {
  return tuning->progress && tuning->progress->hasFailed;
}

void tuningMarkDone(Tuning *tuning, int64_t run, bool hasFailed) {
  if (!tuning->progress)
    return;
  tuning->progress->runsDone = run + 1;
  tuning->progress->hasFailed = hasFailed;
}
