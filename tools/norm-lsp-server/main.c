// norm-lsp-server: MLIR's language server with norm's dialect, also for files with tunable
// parameters. Those are not MLIR until they are expanded, so the server runs in a child process and
// sees expanded text. This process passes messages both ways, and moves their columns.
#include "norm/Opt.h"
#include "tools/common/tool.h"
#include "tools/norm-lsp-server/relay.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static void *runRequests(void *data) {
  Relay *relay = data;
  relayRequests(relay);
  fclose(relay->toServer);
  return NULL;
}

static pid_t startServer(Relay *relay, char **argv) {
  int requests[2], replies[2];
  pid_t server = pipe(requests) || pipe(replies) ? -1 : fork();
  if (server < 0)
    toolFail("cannot start the server: %s", strerror(errno));
  if (server == 0) {
    dup2(requests[0], STDIN_FILENO);
    dup2(replies[1], STDOUT_FILENO);
    close(requests[1]);
    close(replies[0]);
    char quiet[] = "--log=error";
    exit(normOptServeLanguage(2, (char *[]){argv[0], quiet, NULL}) ? EXIT_SUCCESS : EXIT_FAILURE);
  }
  close(requests[0]);
  close(replies[1]);
  relay->toServer = fdopen(requests[1], "w");
  relay->fromServer = fdopen(replies[0], "r");
  if (!relay->toServer || !relay->fromServer)
    toolFail("out of memory");
  return server;
}

static void readFlags(int argc, char **argv) {
  for (int i = 1; i < argc; i++) {
    if (!strcmp(argv[i], "--stdio"))
      continue;
    if (!strcmp(argv[i], "--version"))
      printf("norm-lsp-server %s\n", normGetVersion());
    else if (!strcmp(argv[i], "--help"))
      puts("Usage: norm-lsp-server [--stdio]\n"
           "Speaks the Language Server Protocol on the standard streams, for an editor.");
    else
      toolFail("unknown flag '%s'; see --help", argv[i]);
    toolFlushOutput();
    exit(EXIT_SUCCESS);
  }
}

int main(int argc, char **argv) {
  toolStart("norm-lsp-server");
  readFlags(argc, argv);
  static Relay relay = {.lock = PTHREAD_MUTEX_INITIALIZER};
  relay.fromEditor = stdin;
  relay.toEditor = stdout;
  relay.subjects = json_object();
  pid_t server = startServer(&relay, argv);
  pthread_t requests;
  if (pthread_create(&requests, NULL, runRequests, &relay))
    toolFail("cannot start a thread");
  relayReplies(&relay);
  int status = 0;
  waitpid(server, &status, 0);
  if (WIFSIGNALED(status))
    toolError("MLIR's server ended with signal %d", WTERMSIG(status));
  // The other thread may still be reading, and exit would wait for its stream.
  _exit(WIFEXITED(status) ? WEXITSTATUS(status) : EXIT_FAILURE);
}
