#include "lib/gpu/backend/tool.h"

#include "lib/support/file.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum { DEFAULT_TIMEOUT_SECONDS = 120, MAX_ARGUMENTS = 8, MAX_LOG_BYTES = 1 << 20 };

// Finding

static bool isProgram(const char *path) {
  struct stat file;
  return !stat(path, &file) && S_ISREG(file.st_mode) && !access(path, X_OK);
}

// Relative entries are skipped: a library must not run what lies in the working folder.
static const char *findOnPath(Arena *arena, const char *name) {
  for (const char *entry = getenv("PATH"); entry && *entry; entry += *entry == ':') {
    size_t length = strcspn(entry, ":");
    const char *path = arenaFormat(arena, "%.*s/%s", (int)length, entry, name);
    if (*entry == '/' && isProgram(path))
      return path;
    entry += length;
  }
  return NULL;
}

static const char *findInFolder(Arena *arena, const char *folder, const char *name) {
  const char *root = "";
  if (*folder == '$') {
    size_t length = strcspn(folder, "/");
    root = getenv(arenaCopyString(arena, folder + 1, length - 1));
    if (!root || !*root)
      return NULL;
    folder += length;
  }
  const char *path = arenaFormat(arena, "%s%s/%s", root, folder, name);
  return isProgram(path) ? path : NULL;
}

static const char *findAnywhere(const ToolSearch *search, Arena *arena) {
  const char *path = NULL;
  for (const char *const *name = search->names; *name && !path; name++) {
    path = findOnPath(arena, *name);
    for (const char *const *folder = search->folders; *folder && !path; folder++)
      path = findInFolder(arena, *folder, *name);
  }
  return path;
}

NormStatus toolFind(const ToolSearch *search, Arena *arena, const char **out_path) {
  const char *chosen = getenv(search->variable);
  if (chosen && *chosen) {
    *out_path = strchr(chosen, '/') ? chosen : findOnPath(arena, chosen);
    if (!*out_path || !isProgram(*out_path))
      return normStatusCreate(NORM_INVALID_ARGUMENT, "%s is '%s', which is not a program",
                              search->variable, chosen);
    return normStatusOk();
  }
  *out_path = chosen ? NULL : findAnywhere(search, arena);
  if (!*out_path)
    return normStatusCreate(NORM_UNAVAILABLE, "%s, or set %s to its path", search->advice,
                            search->variable);
  return normStatusOk();
}

// Files

static NormStatus adviseOnFolder(NormStatus cause) {
  NormStatus status = normStatusIsOk(cause)
                          ? cause
                          : normStatusCreate(NORM_IO_ERROR, "%s; TMPDIR chooses the folder",
                                             normStatusGetMessage(cause));
  normStatusDestroy(cause);
  return status;
}

// Returns false at the end of the file, or on an error.
static bool readSome(int file, Text *text) {
  char buffer[16384];
  ssize_t count = read(file, buffer, sizeof buffer);
  if (count > 0 && text->length < MAX_LOG_BYTES)
    textAppendBytes(text, buffer, (size_t)count);
  return count > 0 || (count < 0 && errno == EINTR);
}

static NormStatus readOutput(const char *program, const char *path, Text *output) {
  normStatusDestroy(fileRead(path, SIZE_MAX, output));
  if (output->failed)
    return statusOutOfMemory();
  if (output->length < 4 || memcmp(output->data, "\177ELF", 4) != 0)
    return normStatusCreate(NORM_IO_ERROR, "%s wrote no ELF file", program);
  return normStatusOk();
}

// Running

static double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

static double timeoutSeconds(void) {
  const char *text = getenv("NORM_TOOL_TIMEOUT");
  double seconds = text ? strtod(text, NULL) : 0;
  return seconds > 0 ? seconds : DEFAULT_TIMEOUT_SECONDS;
}

// Returns an errno value.
static int spawn(char *const *arguments, int logFile, pid_t *out_process) {
  posix_spawn_file_actions_t actions;
  int error = posix_spawn_file_actions_init(&actions);
  if (error)
    return error;
  error = posix_spawn_file_actions_adddup2(&actions, logFile, STDOUT_FILENO);
  if (!error)
    error = posix_spawn_file_actions_adddup2(&actions, logFile, STDERR_FILENO);
  if (!error)
    error = posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  if (!error)
    error = posix_spawn(out_process, arguments[0], &actions, NULL, arguments, environ);
  posix_spawn_file_actions_destroy(&actions);
  return error;
}

// Collects the log until the process ends. Returns false if the deadline comes first. A host that
// reaps its children leaves `*out_result` as it is, and the output file then has to tell.
static bool await(pid_t process, int logFile, double deadline, Text *log, int *out_result) {
  enum { POLL_MILLISECONDS = 20, PAUSE_MICROSECONDS = 100 };
  struct pollfd input = {.fd = logFile, .events = POLLIN};
  for (bool isOpen = true; now() < deadline;) {
    if (isOpen && poll(&input, 1, POLL_MILLISECONDS) > 0) {
      isOpen = readSome(logFile, log);
    } else if (waitpid(process, out_result, WNOHANG)) {
      while (isOpen && poll(&input, 1, 0) > 0)
        isOpen = readSome(logFile, log) && log->length < MAX_LOG_BYTES;
      return true;
    } else if (!isOpen) {
      usleep(PAUSE_MICROSECONDS);
    }
  }
  kill(process, SIGKILL);
  while (waitpid(process, out_result, 0) < 0 && errno == EINTR)
    continue;
  return false;
}

static NormStatus describeEnd(const char *program, int result, Text *log) {
  if (WIFSIGNALED(result))
    return normStatusCreate(NORM_IO_ERROR, "%s was ended by signal %d", program, WTERMSIG(result));
  if (WEXITSTATUS(result))
    return normStatusCreate(NORM_INVALID_PROGRAM, "%s failed with exit code %d:\n%.2000s", program,
                            WEXITSTATUS(result), textString(log));
  return normStatusOk();
}

static NormStatus execute(char *const *arguments, Text *log) {
  int ends[2], result = 0;
  pid_t process = 0;
  if (pipe2(ends, O_CLOEXEC))
    return normStatusCreate(NORM_IO_ERROR, "cannot run %s: %m", arguments[0]);
  int error = spawn(arguments, ends[1], &process);
  close(ends[1]);
  double timeout = timeoutSeconds();
  bool ended = !error && await(process, ends[0], now() + timeout, log, &result);
  close(ends[0]);
  errno = error;
  if (error)
    return normStatusCreate(NORM_IO_ERROR, "cannot run %s: %m", arguments[0]);
  if (!ended)
    return normStatusCreate(NORM_IO_ERROR,
                            "%s did not finish in %g s; NORM_TOOL_TIMEOUT sets that limit",
                            arguments[0], timeout);
  return describeEnd(arguments[0], result, log);
}

NormStatus toolAskVersion(const char *path, Text *version) {
  const char *line[] = {path, "--version", NULL};
  return execute((char *const *)line, version);
}

NormStatus toolRun(const char *const *arguments, const char *input, size_t inputSize, Text *output,
                   Text *log) {
  const char *root = getenv("TMPDIR");
  char folder[PATH_MAX - sizeof "/output"], inputPath[PATH_MAX], outputPath[PATH_MAX];
  snprintf(folder, sizeof folder, "%s/norm-XXXXXX", root && *root == '/' ? root : "/tmp");
  if (!mkdtemp(folder))
    return adviseOnFolder(fileError("create", folder));
  snprintf(inputPath, sizeof inputPath, "%s/input", folder);
  snprintf(outputPath, sizeof outputPath, "%s/output", folder);

  const char *line[MAX_ARGUMENTS + 4] = {0};
  size_t count = 0;
  for (; count < MAX_ARGUMENTS && arguments[count]; count++)
    line[count] = arguments[count];
  line[count++] = inputPath;
  line[count++] = "-o";
  line[count] = outputPath;

  NormStatus status = adviseOnFolder(fileReplace(inputPath, input, inputSize));
  if (normStatusIsOk(status))
    status = execute((char *const *)line, log);
  if (normStatusIsOk(status))
    status = readOutput(arguments[0], outputPath, output);
  unlink(inputPath);
  unlink(outputPath);
  rmdir(folder);
  return status;
}
