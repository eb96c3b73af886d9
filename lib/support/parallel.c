#include "lib/support/parallel.h"

#include "lib/support/integer.h"

#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>

enum { MOST_HELPERS = 63 };

typedef struct Tasks {
  void (*task)(void *data, size_t index);
  void *data;
  size_t count;
  atomic_size_t next;
} Tasks;

int parallelProcessorCount(void) {
  cpu_set_t processors;
  return sched_getaffinity(0, sizeof processors, &processors) ? 1 : CPU_COUNT(&processors);
}

static void *takeTasks(void *shared) {
  Tasks *tasks = shared;
  for (size_t index; (index = atomic_fetch_add(&tasks->next, 1)) < tasks->count;)
    tasks->task(tasks->data, index);
  return NULL;
}

void parallelFor(size_t count, void (*task)(void *data, size_t index), void *data) {
  Tasks tasks = {.task = task, .data = data, .count = count};
  pthread_t helpers[MOST_HELPERS];
  int64_t wanted = minInt(minInt((int64_t)count, parallelProcessorCount()) - 1, MOST_HELPERS);
  int started = 0;
  while (started < wanted && !pthread_create(&helpers[started], NULL, takeTasks, &tasks))
    started++;
  takeTasks(&tasks);
  while (started)
    pthread_join(helpers[--started], NULL);
}
