#include "lib/frontend/source/isolate.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <link.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#if __has_include(<sys/single_threaded.h>)
#include <sys/single_threaded.h>
#define IS_SINGLE_THREADED __libc_single_threaded
#else
#define IS_SINGLE_THREADED false
#endif

// The source's name with its zero byte, and then its bytes, follow this.
typedef struct Request {
  IsolatedLimits limits;
  size_t nameSize;
  size_t size;
} Request;

// The child sends one byte as it starts the work, and this once it is done. Both fit the socket's
// buffer. How the child ended is not asked, since a host may reap its children.
typedef struct Reply {
  NormStatusCode code;
  char message[16384];
} Reply;

static bool sendAll(int socket, const void *bytes, size_t size) {
  for (size_t done = 0; done < size;) {
    ssize_t count = send(socket, (const char *)bytes + done, size - done, MSG_NOSIGNAL);
    if (count < 0 && errno != EINTR)
      return false;
    done += count > 0 ? (size_t)count : 0;
  }
  return true;
}

static bool receiveAll(int socket, void *bytes, size_t size, int flags) {
  for (size_t done = 0; done < size;) {
    ssize_t count = recv(socket, (char *)bytes + done, size - done, flags);
    if (count == 0 || (count < 0 && errno != EINTR))
      return false;
    done += count > 0 ? (size_t)count : 0;
  }
  return true;
}

// The child

static void lowerLimit(int resource, rlim_t most) {
  struct rlimit limit;
  if (getrlimit(resource, &limit) == 0 && most < limit.rlim_cur)
    setrlimit(resource, &(struct rlimit){most, most});
}

static void limitMemory(size_t bytes) {
  char pages[32] = "";
  int file = open("/proc/self/statm", O_RDONLY);
  if (file >= 0 && read(file, pages, sizeof pages - 1) > 0)
    lowerLimit(RLIMIT_AS, strtoull(pages, NULL, 10) * (size_t)getpagesize() + bytes);
  close(file);
}

// A crash here runs none of the host's handlers, prints nothing and leaves no core file.
static _Noreturn void serve(IsolatedWork work, const Source *source, IsolatedLimits limits,
                            int socket) {
  for (int number = 1; number < NSIG; number++)
    (void)signal(number, SIG_DFL);
  socket = fcntl(socket, F_DUPFD, STDERR_FILENO + 1);
  int nowhere = open("/dev/null", O_WRONLY);
  if (nowhere >= 0)
    dup2(nowhere, STDERR_FILENO);
  lowerLimit(RLIMIT_CORE, 0);
  lowerLimit(RLIMIT_CPU, limits.seconds);
  limitMemory(limits.bytes);
  if (!sendAll(socket, "", 1))
    _exit(EXIT_FAILURE);
  NormStatus status = work(source);
  Reply reply = {.code = normStatusGetCode(status)};
  (void)snprintf(reply.message, sizeof reply.message, "%s", normStatusGetMessage(status));
  _exit(!sendAll(socket, &reply, sizeof reply));
}

void isolateServe(IsolatedWork work) {
  Request request;
  if (!receiveAll(STDIN_FILENO, &request, sizeof request, 0))
    _exit(EXIT_FAILURE);
  char *name = malloc(request.nameSize + request.size);
  Source source;
  if (!name || !receiveAll(STDIN_FILENO, name, request.nameSize + request.size, 0) ||
      !normStatusIsOk(sourceCreate(name + request.nameSize, request.size, name, &source)))
    _exit(EXIT_FAILURE);
  free(name);
  serve(work, &source, request.limits, STDIN_FILENO);
}

// The parent

static NormStatus cannotStart(int error) {
  errno = error;
  return normStatusCreate(NORM_IO_ERROR, "cannot start a child process to read it: %m");
}

// The folder is the one that the loader noted, so a later change of directory does no harm.
static bool findLibrary(char *out_path, size_t capacity) {
  static const char inThisLibrary = 0;
  Dl_info info;
  struct link_map *library = NULL;
  char folder[PATH_MAX];
  return dladdr1(&inThisLibrary, &info, (void **)&library, RTLD_DL_LINKMAP) && *library->l_name &&
         dlinfo(library, RTLD_DI_ORIGIN, folder) == 0 &&
         (size_t)snprintf(out_path, capacity, "%s/%s", folder, basename(library->l_name)) <
             capacity;
}

// Returns an errno value.
static int spawnLibrary(int socket, pid_t *out_child) {
  char library[PATH_MAX];
  Dl_info loader;
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  if (!findLibrary(library, sizeof library) || !dladdr((void *)_r_debug.r_ldbase, &loader))
    return ENOENT;
  char *arguments[] = {(char *)loader.dli_fname, library, NULL};
  posix_spawn_file_actions_t actions;
  int error = posix_spawn_file_actions_init(&actions);
  if (error)
    return error;
  error = posix_spawn_file_actions_adddup2(&actions, socket, STDIN_FILENO);
  if (!error)
    error = posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, "/dev/null", O_WRONLY, 0);
  if (!error)
    error = posix_spawn(out_child, arguments[0], &actions, NULL, arguments, environ);
  posix_spawn_file_actions_destroy(&actions);
  return error;
}

// If this fails, the child never starts the work, and that is what gets reported.
static void sendRequest(int socket, const Source *source, IsolatedLimits limits) {
  Request request = {limits, strlen(source->name) + 1, source->size};
  (void)(sendAll(socket, &request, sizeof request) &&
         sendAll(socket, source->name, request.nameSize) &&
         sendAll(socket, source->bytes, source->size));
  shutdown(socket, SHUT_WR);
}

// Closes the child's end, which is the second.
static NormStatus start(IsolatedWork work, const Source *source, IsolatedLimits limits,
                        const int ends[2], pid_t *out_child) {
  bool forks = IS_SINGLE_THREADED;
  int error = forks ? 0 : spawnLibrary(ends[1], out_child);
  if (forks && (*out_child = fork()) < 0)
    error = errno;
  if (forks && *out_child == 0)
    serve(work, source, limits, ends[1]);
  close(ends[1]);
  if (error)
    return cannotStart(error);
  if (!forks)
    sendRequest(ends[0], source, limits);
  return normStatusOk();
}

// This waits for the child and not for the socket's end, which another thread's fork may hold open.
static NormStatus finish(pid_t child, int socket, Reply *out_reply, bool *out_hasCrashed) {
  while (waitpid(child, NULL, 0) < 0 && errno == EINTR)
    continue;
  char started = 0;
  if (!receiveAll(socket, &started, 1, MSG_DONTWAIT))
    return normStatusCreate(NORM_IO_ERROR,
                            "the child process that reads it did not start; norm's library must "
                            "stay where it was loaded from");
  *out_hasCrashed = !receiveAll(socket, out_reply, sizeof *out_reply, MSG_DONTWAIT);
  return normStatusOk();
}

NormStatus isolateRun(IsolatedWork work, const Source *source, IsolatedLimits limits,
                      bool *out_hasCrashed) {
  *out_hasCrashed = false;
  int ends[2];
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
    return normStatusPrefix(cannotStart(errno), "%s: error", source->name);
  pid_t child = 0;
  Reply reply = {0};
  NormStatus status = start(work, source, limits, ends, &child);
  if (normStatusIsOk(status))
    status = finish(child, ends[0], &reply, out_hasCrashed);
  close(ends[0]);
  RETURN_IF_FAILED(normStatusPrefix(status, "%s: error", source->name));
  if (*out_hasCrashed || reply.code == NORM_OK)
    return normStatusOk();
  return normStatusCreate(reply.code, "%.*s", (int)sizeof reply.message, reply.message);
}
