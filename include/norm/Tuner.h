// The autotuner: it compiles candidates in parallel, checks each, times those that pass, and keeps
// the fastest. It works on buffers and a stream of its own, and only reads the caller's tensors.
//
// To tune a program, set `tune` in its NormCompileOptions. normTune is for those who bring their
// own compiler.

#ifndef NORM_TUNER_H
#define NORM_TUNER_H

#include "norm/Function.h"

#ifdef __cplusplus
extern "C" {
#endif

/// Values never change; later versions may add more.
typedef enum NormTrialOutcome {
  NORM_TRIAL_NOT_TRIED = 0, ///< The search ended first.
  NORM_TRIAL_PASSED = 1,
  NORM_TRIAL_DOES_NOT_FIT = 2, ///< The chip, or the free memory.
  NORM_TRIAL_COMPILE_FAILED = 3,
  NORM_TRIAL_LAUNCH_FAILED = 4,
  NORM_TRIAL_WRONG = 5,
  NORM_TRIAL_FAULTED = 6, ///< The process must restart to use the device again.
  NORM_TRIAL_SKIPPED = 7, ///< It faulted the device in an earlier search.
} NormTrialOutcome;

/// A word such as "passed" or "does_not_fit".
NORM_EXPORT const char *normTrialOutcomeGetName(NormTrialOutcome outcome);

/// What became of one candidate. It lives only during the callback that is given it.
typedef struct NormTrial {
  const char *candidate; ///< As it was proposed, which may be a partial schedule.
  const char *schedule;  ///< As it was compiled; "" if it was not.
  const char *reason;    ///< Why it lost; "" if it passed.
  NormTrialOutcome outcome;
  bool retimed; ///< It was close to the best, so it was timed again, in turn with its rivals.
  double microseconds; ///< 0 if it was not timed.
  double compileMilliseconds;
  NormResources resources; ///< Of its first kernel.
} NormTrial;

typedef struct NormTuneProgress {
  const NormTrial *trial; ///< The one that has just ended, or has just been timed again.
  const NormTrial *best;  ///< So far; NULL if none has passed.
  size_t finished;
  size_t proposed;
  double seconds;
} NormTuneProgress;

/// The tuner's own tensors: device memory with the sizes, strides and alignment of the caller's.
typedef struct NormTuneTensors {
  NormDevice *device;
  NormStream stream;
  const NormArgument *arguments;
  size_t argumentCount;
} NormTuneTensors;

/// Both callbacks run on the thread whose call started the search. Neither may start another.
typedef struct NormTuneOptions {
  size_t structSize;
  /// No candidate is started after this long, once one has passed. By default 4 seconds, or no
  /// limit with `exhaustive` or `candidates`.
  double budgetSeconds;
  int32_t threads; ///< That compile; 0 means one for each processor.
  bool exhaustive; ///< Try every candidate, rather than the promising ones.
  bool reserved[3];
  /// If there are any, exactly these are tried. Each may be a partial schedule.
  const char *const *candidates;
  size_t candidateCount;
  /// Candidates that are known to fault the device. A cache remembers those by itself.
  const char *const *skipped;
  size_t skippedCount;
  /// If set, it takes the reference's place, and the tuner's inputs are copies of the caller's. It
  /// gives NORM_CHECK_FAILED for wrong results; any other failure ends the search.
  NormStatus (*check)(void *userData, const NormTuneTensors *tensors);
  void (*observe)(void *userData, const NormTuneProgress *progress); ///< May be NULL.
  void *userData;
} NormTuneOptions;

/// The candidates of one search.
typedef struct NormTrials NormTrials;

/// Copies the text. False if the candidate is there already, or memory has run out.
NORM_EXPORT bool normTrialsAdd(NormTrials *trials, const char *candidate);
/// NULL past the last one. The result is valid until the next addition.
NORM_EXPORT const NormTrial *normTrialsGet(const NormTrials *trials, size_t index);

/// What a compiler gives the tuner.
typedef struct NormSearch {
  size_t structSize;
  const NormSignature *signature;
  /// Adds the next round's candidates, the most promising first. The search ends with a round that
  /// adds none. The very first candidate should be the untuned choice.
  NormStatus (*propose)(void *userData, NormTrials *trials);
  /// Gives an executable with one variant. It is called from several threads at once.
  NormStatus (*compile)(void *userData, const char *candidate, NormExecutable **out_executable);
  /// Writes the inputs, the same ones each time. If NULL, they are copies of the caller's.
  NormStatus (*fill)(void *userData, const NormTuneTensors *tensors);
  NormStatus (*check)(void *userData, const NormTuneTensors *tensors); ///< As in NormTuneOptions.
  void *userData;
  const char *const *guards; ///< Added to the winner's, to narrow the calls that it serves.
  size_t guardCount;
  NormCache *cache; ///< May be NULL. It remembers, under the key, which candidates faulted.
  const void *cacheKey;
  size_t cacheKeyBytes;
} NormSearch;

/// Gives the winner, marked as tuned. On a device that cannot time, that is the first candidate to
/// pass. `options` may be NULL. The failures that a caller may want to tell apart:
///
///   NORM_OUT_OF_MEMORY  there is no room for even one copy of the tensors
///   NORM_CHECK_FAILED   every candidate lost, and at least one was wrong
///   NORM_DEVICE_ERROR   a candidate faulted the device, so the process must restart
NORM_EXPORT NORM_MUST_USE NormStatus normTune(const NormCompileRequest *request,
                                              const NormSearch *search,
                                              const NormTuneOptions *options,
                                              NormExecutable **out_executable);

#ifdef __cplusplus
}
#endif

#endif
