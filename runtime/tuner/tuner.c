// A search: rounds of candidates that are compiled in the background, then checked and roughly
// timed one by one; and a final, in which the close rivals take turns on a quiet host.

#include "runtime/tuner/tuner.h"

#include "lib/support/growable.h"
#include "runtime/cache/cache.h"
#include "runtime/tuner/rig.h"
#include "runtime/tuner/trials.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum {
  DEFAULT_BUDGET_SECONDS = 4,
  FIRST_REPLAYS = 3,
  FINAL_REPLAYS = 9,
  MOST_RIVALS = 6,
  REASONS_SHOWN = 3,
};

static const double rivalMargin = 1.05;
// Whatever disturbs a replay only slows it, so the quicker ones say the most.
static const double finalQuantile = 0.25;

typedef struct Tuner {
  const NormCompileRequest *request;
  NormSearch search;
  NormTuneOptions options;
  void *checkData;
  bool canTime;
  double start;
  NormTrials trials;
  size_t finished;
  Rig rig;
} Tuner;

static double elapsed(const Tuner *tuner) {
  return trialsNow() - tuner->start;
}

// A time from the final outranks a rough one. With no times, the earliest trial is the best.
static bool beats(const Trial *trial, const Trial *other) {
  if (trial->info.outcome != NORM_TRIAL_PASSED || !other)
    return trial->info.outcome == NORM_TRIAL_PASSED;
  if (trial->info.retimed != other->info.retimed)
    return trial->info.retimed;
  return trial->info.microseconds < other->info.microseconds;
}

static Trial *findBest(const Tuner *tuner) {
  Trial *best = NULL;
  for (size_t i = 0; i < tuner->trials.all.count; i++)
    if (beats(&tuner->trials.all.items[i], best))
      best = &tuner->trials.all.items[i];
  return best;
}

static bool isOutOfTime(const Tuner *tuner) {
  return elapsed(tuner) > tuner->options.budgetSeconds && findBest(tuner);
}

static void observe(const Tuner *tuner, const Trial *trial) {
  const Trial *best = findBest(tuner);
  NormTuneProgress progress = {&trial->info, best ? &best->info : NULL, tuner->finished,
                               tuner->trials.all.count, elapsed(tuner)};
  if (tuner->options.observe)
    tuner->options.observe(tuner->options.userData, &progress);
}

//===-- Losing ---------------------------------------------------------------------------------===

// Takes `cause`.
static void lose(Tuner *tuner, Trial *trial, NormTrialOutcome outcome, NormStatus cause) {
  const char *reason = arenaFormat(&tuner->trials.arena, "%s", normStatusGetMessage(cause));
  trial->info.outcome = outcome;
  trial->info.reason = reason ? reason : "";
  trial->info.microseconds = 0;
  normStatusDestroy(cause);
}

// One schedule makes different kernels for different facts, so the guards are in the note's name.
static Digest faultNoteName(const Tuner *tuner, const Trial *trial) {
  const NormVariantInfo *variant = normExecutableGetVariant(trial->executable, 0);
  Text text = {0};
  textAppend(&text, "fault %s %s", variant->target, variant->schedule);
  for (size_t i = 0; i < variant->guardCount; i++)
    textAppend(&text, "\n%s", variant->guards[i]);
  for (size_t i = 0; i < tuner->search.guardCount; i++)
    textAppend(&text, "\n%s", tuner->search.guards[i]);
  Digest name = digestSha256(text.data, text.length);
  textDestroy(&text);
  return name;
}

static bool hasFaultedBefore(const Tuner *tuner, const Trial *trial) {
  for (size_t i = 0; i < tuner->options.skippedCount; i++)
    if (!strcmp(tuner->options.skipped[i], trial->info.candidate))
      return true;
  const NormSearch *search = &tuner->search;
  char *note = search->cache ? cacheReadNote(search->cache, search->cacheKey, search->cacheKeyBytes,
                                             faultNoteName(tuner, trial))
                             : NULL;
  bool isNoted = note != NULL;
  free(note);
  return isNoted;
}

// Takes `cause`, and fails only if the search cannot go on.
static NormStatus loseOnDevice(Tuner *tuner, Trial *trial, NormStatus cause) {
  const NormSearch *search = &tuner->search;
  // That is the failure of one of the caller's own launches, which is reported only once.
  if (normStatusGetCode(cause) == NORM_ASSERT_FAILED)
    return cause;
  tuner->rig.inputsAreIntact = false;
  if (!rigIsLost(&tuner->rig)) {
    bool isTooLarge = normStatusGetCode(cause) == NORM_OUT_OF_MEMORY;
    lose(tuner, trial, isTooLarge ? NORM_TRIAL_DOES_NOT_FIT : NORM_TRIAL_LAUNCH_FAILED, cause);
    return normStatusOk();
  }
  lose(tuner, trial, NORM_TRIAL_FAULTED, cause);
  if (search->cache)
    cacheWriteNote(search->cache, search->cacheKey, search->cacheKeyBytes,
                   faultNoteName(tuner, trial), trial->info.reason);
  return normStatusCreate(NORM_DEVICE_ERROR,
                          "the candidate '%s' faulted the device, so the process must restart: %s",
                          trial->info.candidate, trial->info.reason);
}

//===-- One trial ------------------------------------------------------------------------------===

static NormStatus runOnce(Tuner *tuner, Trial *trial) {
  RETURN_IF_FAILED(
      normFunctionCreate(tuner->request->device, trial->executable, NULL, &trial->function));
  RETURN_IF_FAILED(rigSelect(&tuner->rig, trial->function));
  const Choice *choice = tuner->rig.timed.call.choice;
  if (choice->variant->kernels.count)
    trial->info.resources = choice->resources[0];
  return rigRun(&tuner->rig);
}

static NormStatus timeRoughly(Tuner *tuner, Trial *trial) {
  NormGraph *graph = NULL;
  double times[FIRST_REPLAYS] = {0};
  NormStatus status = rigCapture(&tuner->rig, &graph);
  for (int i = 0; i < FIRST_REPLAYS && normStatusIsOk(status); i++)
    status = rigTime(&tuner->rig, graph, times[0], &times[i]);
  normGraphDestroy(tuner->request->device, graph);
  trial->info.microseconds = timingQuantile(times, FIRST_REPLAYS, 0);
  return status;
}

static NormStatus checkAndTime(Tuner *tuner, Trial *trial) {
  RETURN_IF_FAILED(rigReset(&tuner->rig));
  NormStatus status = runOnce(tuner, trial);
  if (!normStatusIsOk(status))
    return loseOnDevice(tuner, trial, status);
  NormTuneTensors tensors = rigGetTensors(&tuner->rig);
  status = tuner->search.check(tuner->checkData, &tensors);
  if (normStatusGetCode(status) == NORM_CHECK_FAILED) {
    tuner->rig.inputsAreIntact = false;
    lose(tuner, trial, NORM_TRIAL_WRONG, status);
    return normStatusOk();
  }
  RETURN_IF_FAILED(status);
  trial->info.outcome = NORM_TRIAL_PASSED;
  status = tuner->canTime ? timeRoughly(tuner, trial) : normStatusOk();
  return normStatusIsOk(status) ? status : loseOnDevice(tuner, trial, status);
}

// False if the trial has lost already.
static bool admit(Tuner *tuner, Trial *trial) {
  NormStatus status = trial->compileStatus;
  trial->compileStatus = normStatusOk();
  if (normStatusIsOk(status) &&
      (!trial->executable || normExecutableGetVariantCount(trial->executable) != 1))
    status = normStatusCreate(NORM_INTERNAL, "the compile callback must give one variant");
  if (!normStatusIsOk(status)) {
    bool isTooLarge = normStatusGetCode(status) == NORM_DOES_NOT_FIT;
    lose(tuner, trial, isTooLarge ? NORM_TRIAL_DOES_NOT_FIT : NORM_TRIAL_COMPILE_FAILED, status);
    return false;
  }
  trial->info.schedule = normExecutableGetVariant(trial->executable, 0)->schedule;
  if (!hasFaultedBefore(tuner, trial))
    return true;
  trial->info.outcome = NORM_TRIAL_SKIPPED;
  trial->info.reason = "it faulted the device in an earlier search";
  return false;
}

// Searches on one device take turns, so that none disturbs another's timing.
static NormStatus onDevice(Tuner *tuner, NormStatus (*work)(Tuner *, Trial *), Trial *trial) {
  pthread_mutex_lock(&tuner->request->device->tuningLock);
  NormStatus status = work(tuner, trial);
  pthread_mutex_unlock(&tuner->request->device->tuningLock);
  return status;
}

//===-- Rounds ---------------------------------------------------------------------------------===

static NormStatus openRig(Tuner *tuner, Trial *unused) {
  (void)unused;
  return normStatusPrefix(rigOpen(&tuner->rig, tuner->request, &tuner->search),
                          "the tuner's buffers");
}

static NormStatus tryEach(Tuner *tuner, Round *round) {
  if (!tuner->rig.request)
    RETURN_IF_FAILED(onDevice(tuner, openRig, NULL));
  for (Trial *trial; !isOutOfTime(tuner) && (trial = roundTake(round, !tuner->canTime));) {
    NormStatus status = admit(tuner, trial) ? onDevice(tuner, checkAndTime, trial) : normStatusOk();
    tuner->finished++;
    observe(tuner, trial);
    RETURN_IF_FAILED(status);
  }
  return normStatusOk();
}

static NormStatus propose(Tuner *tuner) {
  const NormTuneOptions *options = &tuner->options;
  for (size_t i = 0; i < options->candidateCount; i++)
    normTrialsAdd(&tuner->trials, options->candidates[i]);
  if (!options->candidateCount)
    RETURN_IF_FAILED(tuner->search.propose(tuner->search.userData, &tuner->trials));
  return tuner->trials.ranOutOfMemory ? statusOutOfMemory() : normStatusOk();
}

static NormStatus runRounds(Tuner *tuner) {
  while (!isOutOfTime(tuner)) {
    size_t first = tuner->trials.all.count;
    RETURN_IF_FAILED(propose(tuner));
    if (first == tuner->trials.all.count)
      break;
    Trial *all = tuner->trials.all.items;
    Round round;
    roundStart(&round, &tuner->search, all + first, all + tuner->trials.all.count,
               tuner->options.threads);
    NormStatus status = tryEach(tuner, &round);
    roundFinish(&round);
    RETURN_IF_FAILED(status);
  }
  return normStatusOk();
}

//===-- The final ------------------------------------------------------------------------------===

typedef struct Rival {
  Trial *trial;
  NormGraph *graph;
  double times[FINAL_REPLAYS];
} Rival;

static size_t chooseRivals(const Tuner *tuner, const Trial *best, Rival *rivals) {
  size_t count = 0;
  for (size_t i = 0; i < tuner->trials.all.count; i++) {
    Trial *trial = &tuner->trials.all.items[i];
    if (!beats(trial, NULL) || trial->info.microseconds > best->info.microseconds * rivalMargin)
      continue;
    size_t place = count;
    for (; place > 0 && beats(trial, rivals[place - 1].trial); place--)
      if (place < MOST_RIVALS)
        rivals[place] = rivals[place - 1];
    if (place < MOST_RIVALS)
      rivals[place] = (Rival){.trial = trial};
    count += count < MOST_RIVALS;
  }
  return count;
}

// Turn -2 sizes the workspace for all the rivals, and turn -1 makes and warms their graphs.
static NormStatus takeTurn(Tuner *tuner, Rival *rival, int turn) {
  if (turn >= 0)
    return rigTime(&tuner->rig, rival->graph, rival->trial->info.microseconds, &rival->times[turn]);
  RETURN_IF_FAILED(rigSelect(&tuner->rig, rival->trial->function));
  if (turn < -1)
    return normStatusOk();
  RETURN_IF_FAILED(rigCapture(&tuner->rig, &rival->graph));
  return rigTime(&tuner->rig, rival->graph, HUGE_VAL, &rival->times[0]);
}

static NormStatus takeTurns(Tuner *tuner, Rival *rivals, size_t count) {
  for (int turn = -2; turn < FINAL_REPLAYS; turn++) {
    for (Rival *rival = rivals; rival < rivals + count; rival++) {
      NormStatus status = beats(rival->trial, NULL) ? takeTurn(tuner, rival, turn) : normStatusOk();
      if (normStatusIsOk(status))
        continue;
      status = loseOnDevice(tuner, rival->trial, status);
      observe(tuner, rival->trial);
      RETURN_IF_FAILED(status);
    }
  }
  return normStatusOk();
}

static NormStatus holdFinal(Tuner *tuner, Trial *best) {
  Rival rivals[MOST_RIVALS];
  size_t count = chooseRivals(tuner, best, rivals);
  NormStatus status = takeTurns(tuner, rivals, count);
  for (Rival *rival = rivals; rival < rivals + count; rival++) {
    normGraphDestroy(tuner->request->device, rival->graph);
    if (!normStatusIsOk(status) || !beats(rival->trial, NULL))
      continue;
    rival->trial->info.retimed = true;
    rival->trial->info.microseconds = timingQuantile(rival->times, FINAL_REPLAYS, finalQuantile);
    observe(tuner, rival->trial);
  }
  return status;
}

//===-- The result -----------------------------------------------------------------------------===

static NormStatus allLost(const Tuner *tuner) {
  NormStatusCode code = NORM_DOES_NOT_FIT;
  Text text = {0};
  for (size_t i = 0; i < tuner->trials.all.count; i++) {
    const NormTrial *trial = &tuner->trials.all.items[i].info;
    if (trial->outcome != NORM_TRIAL_DOES_NOT_FIT && code != NORM_CHECK_FAILED)
      code = trial->outcome == NORM_TRIAL_WRONG ? NORM_CHECK_FAILED : NORM_INVALID_PROGRAM;
    if (i < REASONS_SHOWN)
      textAppend(&text, "\n'%s': %s: %s", trial->candidate, normTrialOutcomeGetName(trial->outcome),
                 trial->reason);
  }
  NormStatus status = normStatusCreate(code, "no candidate passed, of %zu%s",
                                       tuner->trials.all.count, textString(&text));
  textDestroy(&text);
  return status;
}

static void explain(const Tuner *tuner, const Trial *winner, Text *text) {
  size_t passed = 0;
  for (size_t i = 0; i < tuner->trials.all.count; i++)
    passed += tuner->trials.all.items[i].info.outcome == NORM_TRIAL_PASSED;
  if (tuner->canTime)
    textAppend(text, "tuned: at %.2f us, the fastest", winner->info.microseconds);
  else
    textAppend(text, "checked, since %s cannot time: the first", tuner->request->device->info.name);
  textAppend(text, " of %zu candidates that passed; %zu lost", passed, tuner->finished - passed);
  double first = tuner->trials.all.items[0].info.microseconds;
  if (first > 0 && !tuner->options.candidateCount)
    textAppend(text, "; the untuned one takes %.2f us", first);
}

static NormStatus crown(Tuner *tuner, const Trial *winner, NormExecutable **out_executable) {
  NormVariantInfo info = *normExecutableGetVariant(winner->executable, 0);
  size_t own = info.guardCount;
  info.guardCount += tuner->search.guardCount;
  const char **guards = ARENA_NEW(&tuner->trials.arena, const char *, info.guardCount + 1);
  if (!guards)
    return statusOutOfMemory();
  for (size_t i = 0; i < info.guardCount; i++)
    guards[i] = i < own ? info.guards[i] : tuner->search.guards[i - own];
  Text reason = {0};
  explain(tuner, winner, &reason);
  info.guards = guards;
  info.reason = textString(&reason);
  info.tuned = true;
  NormStatus status = executableRelabel(winner->executable, &info, out_executable);
  textDestroy(&reason);
  return status;
}

static NormStatus configure(Tuner *tuner, const NormSearch *given, const NormTuneOptions *theirs) {
  NormSearch *search = &tuner->search;
  NormTuneOptions *options = &tuner->options;
  RETURN_IF_FAILED(GROWABLE_READ(NormSearch, search, given));
  if (theirs)
    RETURN_IF_FAILED(GROWABLE_READ(NormTuneOptions, options, theirs));
  tuner->checkData = options->check ? options->userData : search->userData;
  if (options->check) {
    search->check = options->check;
    search->fill = NULL;
  }
  if (!search->signature || !search->compile || !search->check ||
      (!search->propose && !options->candidateCount))
    return INVALID_ARGUMENT("a search needs a signature, candidates, a compiler and a check");
  if (!(options->budgetSeconds >= 0) || options->threads < 0)
    return INVALID_ARGUMENT("the tuner's time budget and thread count cannot be negative");
  if (tuner->request->capturing)
    return INVALID_ARGUMENT("nothing can be tuned while the stream is being captured");
  if (options->budgetSeconds == 0)
    options->budgetSeconds =
        options->exhaustive || options->candidateCount ? HUGE_VAL : DEFAULT_BUDGET_SECONDS;
  return normSignatureCheck(search->signature, tuner->request->arguments,
                            tuner->request->argumentCount);
}

static NormStatus tune(Tuner *tuner, NormExecutable **out_executable) {
  RETURN_IF_FAILED(runRounds(tuner));
  if (tuner->canTime && findBest(tuner))
    RETURN_IF_FAILED(onDevice(tuner, holdFinal, findBest(tuner)));
  const Trial *winner = findBest(tuner);
  return winner ? crown(tuner, winner, out_executable) : allLost(tuner);
}

static NormStatus cleanUp(Tuner *tuner, Trial *unused) {
  (void)unused;
  rigClose(&tuner->rig);
  trialsDestroy(&tuner->trials);
  return normStatusOk();
}

static NormStatus run(const NormCompileRequest *request, const NormSearch *search,
                      const NormTuneOptions *options, bool canTime,
                      NormExecutable **out_executable) {
  *out_executable = NULL;
  Tuner *tuner = calloc(1, sizeof *tuner);
  if (!tuner)
    return statusOutOfMemory();
  tuner->request = request;
  tuner->canTime = canTime;
  tuner->start = trialsNow();
  NormStatus status = configure(tuner, search, options);
  if (normStatusIsOk(status))
    status = tune(tuner, out_executable);
  normStatusDestroy(onDevice(tuner, cleanUp, NULL));
  free(tuner);
  return status;
}

NormStatus normTune(const NormCompileRequest *request, const NormSearch *search,
                    const NormTuneOptions *options, NormExecutable **out_executable) {
  return run(request, search, options, normDeviceHasGraphs(request->device), out_executable);
}

NormStatus tunerCheck(const NormCompileRequest *request, const NormSearch *search,
                      const NormTuneOptions *options, NormExecutable **out_executable) {
  return run(request, search, options, false, out_executable);
}
