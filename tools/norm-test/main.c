// norm-test runs lists of execution tests on one device, several at a time.
//
// Starting a GPU driver takes longer than most cases, so each worker process keeps its device open
// and runs one case after another. A run that fails ends its worker, since a fault can leave a
// device unusable, and a new worker takes over.
#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tools/common/tool.h"
#include "tools/norm-run/run.h"
#include "tools/norm-test/cases.h"

enum { IDLE = -1, MAX_LOG_SIZE = 1 << 16, DEFAULT_TIMEOUT = 300 };

typedef struct {
  pid_t process; // 0 until it is started
  int socket;    // carries a case's index out, and a byte back when the run succeeds
  int log;       // what the current run has printed
  int caseIndex;
  double startTime;
} Worker;

typedef struct {
  const char *device;
  const char *filter;
  unsigned timeout;
  bool isVerbose;
  TestCaseList cases;
  int nextCase;
  Worker *workers;
  int workerCount;
  int passed, failed, skipped;
} Runner;

static int runCase(const Runner *runner, const TestCase *testCase) {
  WordList words = {0};
  wordListAppend(&words, "norm-run");
  wordListAppend(&words, "--device");
  wordListAppend(&words, runner->device);
  for (int i = 0; i < testCase->arguments.count; i++)
    wordListAppend(&words, testCase->arguments.items[i]);
  alarm(runner->timeout);
  int status = runMain(words.count, (char **)words.items);
  alarm(0);
  wordListFree(&words);
  return status;
}

static _Noreturn void serveCases(const Runner *runner, int socket, int log) {
  dup2(log, STDOUT_FILENO);
  dup2(log, STDERR_FILENO);
  setenv("NORM_CACHE_DIR", "off", 1);
  NormDevice *device = NULL;
  toolRequire(normDeviceOpenOrSimulate(runner->device, &device));
  int index = 0;
  while (read(socket, &index, sizeof index) == sizeof index && index != IDLE)
    if (runCase(runner, &runner->cases.items[index]) != 0 || write(socket, "", 1) != 1)
      exit(EXIT_FAILURE);
  _exit(0);
}

static void startWorker(const Runner *runner, Worker *worker) {
  int sockets[2];
  toolFlushOutput();
  worker->log = memfd_create("log", MFD_CLOEXEC);
  if (worker->log < 0 || socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, sockets) != 0)
    toolFail("cannot start a worker: %s", strerror(errno));
  worker->process = fork();
  if (worker->process < 0)
    toolFail("cannot start a worker: %s", strerror(errno));
  if (worker->process == 0) {
    close(sockets[0]);
    serveCases(runner, sockets[1], worker->log);
  }
  close(sockets[1]);
  worker->socket = sockets[0];
}

// Returns the worker's wait status.
static int reapWorker(Worker *worker) {
  int status = 0;
  waitpid(worker->process, &status, 0);
  close(worker->socket);
  close(worker->log);
  worker->process = 0;
  return status;
}

static int takeNextCase(Runner *runner) {
  while (runner->nextCase < runner->cases.count) {
    const TestCase *testCase = &runner->cases.items[runner->nextCase++];
    if (runner->filter && !strstr(testCase->text, runner->filter))
      continue;
    const char *reason = caseSkipReason(testCase, runner->device);
    if (!reason)
      return runner->nextCase - 1;
    runner->skipped++;
    if (runner->isVerbose)
      printf("SKIP %s: %s\n", testCase->place, reason);
  }
  return IDLE;
}

static void assignNextCase(Runner *runner, Worker *worker) {
  worker->caseIndex = takeNextCase(runner);
  worker->startTime = toolNow();
  if (worker->caseIndex != IDLE && !worker->process)
    startWorker(runner, worker);
  // A worker that has died shows as the end of its socket, so a failed send needs no handling.
  if (worker->process)
    send(worker->socket, &worker->caseIndex, sizeof worker->caseIndex, MSG_NOSIGNAL);
}

static char *takeLog(const Worker *worker) {
  char *text = toolAllocateZeroed(MAX_LOG_SIZE + 1, 1);
  if (pread(worker->log, text, MAX_LOG_SIZE, 0) < 0 || ftruncate(worker->log, 0) != 0)
    toolFail("cannot read a worker's output: %s", strerror(errno));
  lseek(worker->log, 0, SEEK_SET);
  return text;
}

// What is wrong with the way that a run ended, or null.
static const char *judge(const TestCase *testCase, bool succeeded, int status, const char *log) {
  if (WIFSIGNALED(status))
    return WTERMSIG(status) == SIGALRM ? "timed out" : strsignal(WTERMSIG(status));
  if (!testCase->failure)
    return succeeded ? NULL : "failed";
  if (succeeded)
    return "should have failed";
  return strstr(log, testCase->failure) ? NULL : "failed with another message";
}

static void finishCase(Runner *runner, Worker *worker) {
  const TestCase *testCase = &runner->cases.items[worker->caseIndex];
  char reply = 0;
  bool succeeded = read(worker->socket, &reply, 1) == 1;
  char *log = takeLog(worker);
  const char *problem = judge(testCase, succeeded, succeeded ? 0 : reapWorker(worker), log);
  if (problem)
    printf("FAIL %s: %s\n  %s\n%s\n", testCase->place, problem, testCase->text, log);
  else if (runner->isVerbose)
    printf("PASS %s (%.2f s): %s\n%s", testCase->place, toolNow() - worker->startTime,
           testCase->text, log);
  toolFlushOutput();
  ++*(problem ? &runner->failed : &runner->passed);
  free(log);
}

// Waits until some cases end, and starts others. False once none is running.
static bool advance(Runner *runner, struct pollfd *events) {
  bool isBusy = false;
  for (int i = 0; i < runner->workerCount; i++) {
    const Worker *worker = &runner->workers[i];
    events[i] = (struct pollfd){worker->caseIndex == IDLE ? -1 : worker->socket, POLLIN, 0};
    isBusy = isBusy || worker->caseIndex != IDLE;
  }
  if (isBusy && poll(events, (nfds_t)runner->workerCount, -1) < 0 && errno != EINTR)
    toolFail("cannot wait for the workers: %s", strerror(errno));
  for (int i = 0; i < runner->workerCount; i++) {
    if (events[i].revents) {
      finishCase(runner, &runner->workers[i]);
      assignNextCase(runner, &runner->workers[i]);
    }
  }
  return isBusy;
}

static void runCases(Runner *runner) {
  runner->workers = toolAllocateZeroed((size_t)runner->workerCount, sizeof(Worker));
  struct pollfd *events = toolAllocateZeroed((size_t)runner->workerCount, sizeof *events);
  for (int i = 0; i < runner->workerCount; i++)
    assignNextCase(runner, &runner->workers[i]);
  while (advance(runner, events))
    continue;
  for (int i = 0; i < runner->workerCount; i++)
    if (runner->workers[i].process)
      reapWorker(&runner->workers[i]);
  free(events);
  free(runner->workers);
}

// Returns false after printing the help.
static bool readCommandLine(int argc, char **argv, Runner *runner) {
  const char *jobs = NULL;
  const char *timeout = NULL;
  bool wantsHelp = false;
  const Flag flags[] = {
      {"device", "NAME", "cuda[:N] or sim:TARGET (default: sim:sm_90)", .value = &runner->device},
      {"jobs", "N", "cases to run at once (default: the processor count)", .value = &jobs},
      {"filter", "TEXT", "run only the cases whose line has this text", .value = &runner->filter},
      {"timeout", "SECONDS", "the limit for one case (default: 300)", .value = &timeout},
      {"verbose", NULL, "show every case, its time and its output", .isSet = &runner->isVerbose},
      {"help", NULL, "show this text", .isSet = &wantsHelp},
      {0}};
  const Flag *const tables[] = {flags, NULL};
  WordList paths = {0};
  flagsParse(tables, argc, argv, &paths);
  flagsRefuseUnknown(tables, &paths);
  if (wantsHelp) {
    puts("Usage: norm-test [flags] FILE.cases|FOLDER...\n"
         "Runs execution tests. Paths in a case are relative to the current folder.\n");
    flagsPrintHelp(tables);
  }
  for (int i = 0; i < paths.count && !wantsHelp; i++)
    casesRead(paths.items[i], &runner->cases);
  wordListFree(&paths);
  runner->device = runner->device ? runner->device : "sim:sm_90";
  runner->timeout = timeout ? (unsigned)flagsParseInteger("timeout", timeout, 1) : DEFAULT_TIMEOUT;
  int64_t jobCount = jobs ? flagsParseInteger("jobs", jobs, 1) : sysconf(_SC_NPROCESSORS_ONLN);
  runner->workerCount = jobCount < runner->cases.count ? (int)jobCount : runner->cases.count;
  return !wantsHelp;
}

int main(int argc, char **argv) {
  toolStart("norm-test");
  Runner runner = {0};
  if (!readCommandLine(argc, argv, &runner))
    return 0;
  runCases(&runner);
  casesFree(&runner.cases);
  if (runner.passed + runner.failed + runner.skipped == 0)
    toolFail("no cases; see --help");
  printf("%d passed, %d failed, %d skipped\n", runner.passed, runner.failed, runner.skipped);
  toolFlushOutput();
  return runner.failed == 0 ? 0 : 1;
}
