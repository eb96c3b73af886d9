// Makes a program of standard input in a host that has a second thread, reaps its own children and
// has left the folder that it started in. It prints what came of it.
#include <norm/Norm.h>

#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

static void *idle(void *data) {
  pause();
  return data;
}

int main(void) {
  static char source[1 << 22];
  size_t size = fread(source, 1, sizeof source, stdin);
  pthread_t thread;
  if (pthread_create(&thread, NULL, idle, NULL) || signal(SIGCHLD, SIG_IGN) == SIG_ERR ||
      chdir("/"))
    return 1;
  NormProgram *program = NULL;
  NormStatus status = normProgramCreate(source, size, NULL, &program);
  printf("status %d: %s\n", (int)normStatusGetCode(status),
         program ? normSignatureGetText(normProgramGetSignature(program))
                 : normStatusGetMessage(status));
  normStatusDestroy(status);
  normProgramRelease(program);
  return 0;
}
