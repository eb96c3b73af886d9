#include "lib/driver/search.h"

#include "runtime/tuner/tuner.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum { WIDEST_ACCESS_BYTES = 16, LARGEST_BUCKET = 1 << 30 };

Subject searchSubject(const Search *search) {
  return (Subject){
      .arguments = search->arguments, .count = search->count, .use.isSearch = !search->isPinned};
}

static NormStatus compileCandidate(void *data, const char *candidate,
                                   NormExecutable **out_executable) {
  const Search *search = data;
  NormCompileOptions options = search->options;
  options.schedule = *candidate ? candidate : options.schedule;
  options.explain = false;
  Subject subject = searchSubject(search);
  return programCompile(search->program, &options, &subject, out_executable);
}

typedef ARRAY(const char *) Guards;

static void addSizeBucket(Arena *arena, Guards *guards, const char *name, int d, int64_t size) {
  int64_t high = size > LARGEST_BUCKET ? INT64_MAX : ceilPowerOfTwo(size);
  int64_t low = size > LARGEST_BUCKET ? LARGEST_BUCKET : high / 2;
  guards->items[guards->count++] =
      size ? arenaFormat(arena, "size(%s, %d) > %" PRId64 " && size(%s, %d) <= %" PRId64, name, d,
                         low, name, d, high)
           : arenaFormat(arena, "size(%s, %d) == 0", name, d);
}

// A tile kernel is not specialized, but its best parameters, and which of its launches run, depend
// on the tensors. So a search serves one bucket of sizes, one layout and one alignment.
static NormStatus bucketTensors(const Search *search, Arena *arena, Guards *guards) {
  const NormSignature *signature = normProgramGetSignature(search->program);
  guards->items = ARENA_NEW(arena, const char *, search->count * (2 * NORM_MAX_RANK + 1) + 1);
  for (size_t i = 0; guards->items && i < search->count; i++) {
    const NormArgument *tensor = &search->arguments[i];
    const char *name = normSignatureGetParameter(signature, i)->name;
    for (int d = 0; d < tensor->rank; d++) {
      addSizeBucket(arena, guards, name, d, tensor->sizes[d]);
      guards->items[guards->count++] =
          arenaFormat(arena, "stride(%s, %d) %s 1", name, d, tensor->strides[d] == 1 ? "==" : "!=");
    }
    if (tensor->rank > 0)
      guards->items[guards->count++] =
          arenaFormat(arena, "%s %% %d %s 0", name, WIDEST_ACCESS_BYTES,
                      (uintptr_t)tensor->data % WIDEST_ACCESS_BYTES ? "!=" : "==");
  }
  bool isWhole = guards->items != NULL;
  for (size_t i = 0; i < guards->count; i++)
    isWhole &= guards->items[i] != NULL;
  return isWhole ? normStatusOk() : statusOutOfMemory();
}

typedef NormStatus (*Tune)(const NormCompileRequest *, const NormSearch *, const NormTuneOptions *,
                           NormExecutable **);

static NormStatus run(Search search, Tune tune, const NormCompileRequest *request, const char *key,
                      NormExecutable **out_executable) {
  const NormProgram *program = search.program;
  const NormCompileOptions *options = &search.options;
  Arena arena = {0};
  Guards guards = {0};
  NormStatus status =
      program->isRowProgram ? normStatusOk() : bucketTensors(&search, &arena, &guards);
  NormSearch callbacks = {.structSize = sizeof callbacks,
                          .signature = normProgramGetSignature(program),
                          .propose = program->isRowProgram ? proposeSchedules : proposeParameters,
                          .compile = compileCandidate,
                          .fill = sampleFill,
                          .check = sampleCheck,
                          .userData = &search,
                          .guards = guards.items,
                          .guardCount = guards.count,
                          .cache = options->cache,
                          .cacheKey = key,
                          .cacheKeyBytes = strlen(key)};
  if (normStatusIsOk(status))
    status = tune(request, &callbacks, options->tune, out_executable);
  sampleDestroy(search.sample);
  free(search.candidates.items);
  arenaDestroy(&arena);
  return status;
}

static Search searchCreate(const NormProgram *program, const NormCompileOptions *options,
                           const NormCompileRequest *request) {
  return (Search){.program = program,
                  .options = *options,
                  .arguments = request->arguments,
                  .count = request->argumentCount,
                  .isExhaustive = options->tune && options->tune->exhaustive,
                  .isPinned = programIsPinned(program, options)};
}

NormStatus searchRun(const NormProgram *program, const NormCompileOptions *options,
                     const NormCompileRequest *request, const char *key,
                     NormExecutable **out_executable) {
  return run(searchCreate(program, options, request), normTune, request, key, out_executable);
}

static NormStatus acceptResults(void *data, const NormTuneTensors *tensors) {
  (void)data;
  (void)tensors;
  return normStatusOk();
}

// A tile kernel with no reference and no check of the caller's only has to run.
NormStatus searchConfirm(const NormProgram *program, const NormCompileOptions *options,
                         const NormCompileRequest *request, const char *key, const char *schedule,
                         NormExecutable **out_executable) {
  NormTuneOptions tune = options->tune ? *options->tune : (NormTuneOptions){0};
  tune.structSize = sizeof tune;
  tune.candidates = &schedule;
  tune.candidateCount = 1;
  tune.observe = NULL;
  if (!tune.check && !program->hasReference)
    tune.check = acceptResults;
  Search search = searchCreate(program, options, request);
  search.options.tune = &tune;
  return run(search, tunerCheck, request, key, out_executable);
}
