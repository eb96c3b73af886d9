#include "runtime/tuner/trials.h"

#include "lib/support/integer.h"
#include "lib/support/parallel.h"

#include <string.h>
#include <time.h>

const char *normTrialOutcomeGetName(NormTrialOutcome outcome) {
  static const char *const names[] = {"not_tried",     "passed", "does_not_fit", "compile_failed",
                                      "launch_failed", "wrong",  "faulted",      "skipped"};
  return (size_t)outcome < COUNT_OF(names) ? names[outcome] : "unknown";
}

double trialsNow(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return (double)time.tv_sec + (double)time.tv_nsec * 1e-9;
}

bool normTrialsAdd(NormTrials *trials, const char *candidate) {
  for (size_t i = 0; i < trials->all.count; i++)
    if (!strcmp(trials->all.items[i].info.candidate, candidate))
      return false;
  const char *copy = arenaCopyString(&trials->arena, candidate, strlen(candidate));
  Trial *items = arenaGrow(&trials->arena, trials->all.items, trials->all.count, sizeof(Trial));
  trials->ranOutOfMemory |= !copy || !items;
  if (trials->ranOutOfMemory)
    return false;
  trials->all.items = items;
  items[trials->all.count++] = (Trial){.info = {.candidate = copy, .schedule = "", .reason = ""}};
  return true;
}

const NormTrial *normTrialsGet(const NormTrials *trials, size_t index) {
  return index < trials->all.count ? &trials->all.items[index].info : NULL;
}

void trialsDestroy(NormTrials *trials) {
  for (size_t i = 0; i < trials->all.count; i++) {
    Trial *trial = &trials->all.items[i];
    normStatusDestroy(trial->compileStatus);
    normFunctionDestroy(trial->function);
    normExecutableRelease(trial->executable);
  }
  arenaDestroy(&trials->arena);
}

//===-- Rounds ---------------------------------------------------------------------------------===

// The lock is held, but for the compile itself.
static void compileNext(Round *round) {
  Trial *trial = round->next++;
  pthread_mutex_unlock(&round->lock);
  double start = trialsNow();
  trial->compileStatus =
      round->search->compile(round->search->userData, trial->info.candidate, &trial->executable);
  trial->info.compileMilliseconds = (trialsNow() - start) * 1e3;
  pthread_mutex_lock(&round->lock);
  trial->isCompiled = true;
  pthread_cond_signal(&round->compiled);
}

static void *compileAll(void *argument) {
  Round *round = argument;
  pthread_mutex_lock(&round->lock);
  while (round->next < round->end)
    compileNext(round);
  pthread_mutex_unlock(&round->lock);
  return NULL;
}

static int spareProcessors(void) {
  int count = parallelProcessorCount();
  return count > 2 ? count - 1 : count;
}

void roundStart(Round *round, const NormSearch *search, Trial *first, Trial *end, int threads) {
  *round = (Round){.search = search, .first = first, .end = end, .next = first};
  pthread_mutex_init(&round->lock, NULL);
  pthread_cond_init(&round->compiled, NULL);
  int64_t wanted = minInt(threads ? threads : spareProcessors(), ROUND_MAX_THREADS);
  while (round->threadCount < minInt(wanted, end - first) &&
         !pthread_create(&round->threads[round->threadCount], NULL, compileAll, round))
    round->threadCount++;
}

static Trial *findReady(Round *round, bool inOrder) {
  for (Trial *trial = round->first; trial < (inOrder ? round->first + 1 : round->end); trial++)
    if (trial->isCompiled && !trial->isTaken)
      return trial;
  return NULL;
}

// Where no thread could be started, the caller compiles.
Trial *roundTake(Round *round, bool inOrder) {
  pthread_mutex_lock(&round->lock);
  while (round->first < round->end && round->first->isTaken)
    round->first++;
  Trial *trial = NULL;
  while (round->first < round->end && !(trial = findReady(round, inOrder))) {
    if (round->threadCount)
      pthread_cond_wait(&round->compiled, &round->lock);
    else
      compileNext(round);
  }
  if (trial)
    trial->isTaken = true;
  pthread_mutex_unlock(&round->lock);
  return trial;
}

void roundFinish(Round *round) {
  pthread_mutex_lock(&round->lock);
  round->next = round->end;
  pthread_mutex_unlock(&round->lock);
  for (int i = 0; i < round->threadCount; i++)
    pthread_join(round->threads[i], NULL);
  pthread_cond_destroy(&round->compiled);
  pthread_mutex_destroy(&round->lock);
}
