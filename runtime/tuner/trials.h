// The candidates of a search, and the threads that compile them.
#ifndef NORM_RUNTIME_TUNER_TRIALS_H
#define NORM_RUNTIME_TUNER_TRIALS_H

#include "lib/support/arena.h"
#include "lib/support/status.h"
#include "norm/Tuner.h"

#include <pthread.h>

typedef struct Trial {
  NormTrial info;
  NormStatus compileStatus;
  NormExecutable *executable;
  NormFunction *function;
  bool isCompiled;
  bool isTaken;
} Trial;

struct NormTrials {
  Arena arena;
  ARRAY(Trial) all;
  bool ranOutOfMemory;
};

void trialsDestroy(NormTrials *trials);

enum { ROUND_MAX_THREADS = 64 };

/// Compiles a run of trials in the background. None may be added meanwhile.
typedef struct Round {
  const NormSearch *search;
  Trial *first;
  Trial *end;
  Trial *next; // To be compiled.
  pthread_mutex_t lock;
  pthread_cond_t compiled;
  pthread_t threads[ROUND_MAX_THREADS];
  int threadCount;
} Round;

/// `threads` of 0 means one for each processor, less the caller's.
void roundStart(Round *round, const NormSearch *search, Trial *first, Trial *end, int threads);

/// Waits for a compiled trial that has not been taken yet: any, or with `inOrder` the earliest.
/// NULL when all have been taken.
Trial *roundTake(Round *round, bool inOrder);

/// Starts no more compiles, and waits for those that have begun.
void roundFinish(Round *round);

/// On a monotonic clock.
double trialsNow(void);

#endif
