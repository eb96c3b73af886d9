// Times the kernel that serves a range of widths against the one that is specialized for a width.
//
//   norm-ranges compile|time PROGRAM.mlir ROWS WIDTH...
//
// It prints the shape, both times, their ratio and both schedules. ROWS of 0 stands for as many as
// make 2^25 elements. `compile` only fills the cache, so that many can run at once.
#include "norm/Norm.h"
#include "tools/common/files.h"
#include "tools/common/flags.h"
#include "tools/common/options.h"
#include "tools/common/tool.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_ARGUMENTS = 16, MANY_ELEMENTS = 1 << 25, ARENA_BYTES = 1 << 30, ALIGNMENT = 256 };
enum { FIRST_DECOY = 901, DECOYS = 8, NOISE_HALVES = 1 << 22 };

typedef struct Race {
  NormDevice *device;
  NormProgram *program;
  NormFunction *functions[2]; // The specialized one, and the one that has seen too many widths.
  char *memory;
  NormArgument arguments[MOST_ARGUMENTS];
  size_t count;
} Race;

// Read as any float type, these are of either sign and near 1.
static void fillWithNoise(const Race *race) {
  uint16_t *noise = toolAllocateZeroed(NOISE_HALVES, sizeof *noise);
  for (uint32_t i = 0, state = 1; i < NOISE_HALVES; i++) {
    state = state * 1664525 + 1013904223;
    noise[i] = (uint16_t)(0x3f00 | (state >> 16 & 0x80ff));
  }
  for (size_t at = 0; at < ARENA_BYTES; at += NOISE_HALVES * sizeof *noise)
    toolRequire(normDeviceWrite(race->device, NULL, race->memory + at, noise,
                                NOISE_HALVES * sizeof *noise));
  free(noise);
}

static void placeTensors(Race *race, int64_t rows, int64_t width) {
  memset(race->arguments, 0, sizeof race->arguments);
  toolRequire(normSignatureSolve(normProgramGetSignature(race->program),
                                 &(NormShape){.rank = 2, .sizes = {rows, width}}, 1,
                                 race->arguments, race->count));
  int64_t end = 0;
  for (NormArgument *next = race->arguments; next < race->arguments + race->count; next++) {
    if (next->rank == NORM_RANK_SCALAR)
      continue;
    next->data = race->memory + end;
    end += (normArgumentGetSpanBytes(next) / ALIGNMENT + 1) * ALIGNMENT;
    if (end > ARENA_BYTES)
      toolFail("%" PRId64 "x%" PRId64 " takes more than %d bytes", rows, width, ARENA_BYTES);
  }
}

static const char *scheduleOf(const Race *race, NormFunction *function) {
  NormPlan plan = {.structSize = sizeof plan};
  toolRequire(normFunctionPlan(function, race->arguments, race->count, &plan));
  return normExecutableGetVariant(plan.executable, plan.variant)->schedule;
}

static double timeOf(const Race *race, NormFunction *function) {
  NormTiming timing = {.structSize = sizeof timing};
  toolRequire(normFunctionTime(function, race->arguments, race->count, &timing));
  return timing.microseconds;
}

static void createFunctions(Race *race, NormCache *cache) {
  for (int i = 0; i < 2; i++) {
    NormCompileOptions options = {
        .structSize = sizeof options, .cache = cache, .alwaysSpecialize = i == 0};
    toolRequire(
        normFunctionCreateFromProgram(race->device, race->program, &options, &race->functions[i]));
  }
  for (int i = 0; i < DECOYS; i++) {
    placeTensors(race, 1, FIRST_DECOY + i);
    scheduleOf(race, race->functions[1]);
  }
}

static void runWidth(Race *race, int64_t rows, int64_t width, bool times) {
  rows = rows ? rows : MANY_ELEMENTS / width;
  placeTensors(race, rows, width);
  const char *specialized = scheduleOf(race, race->functions[0]);
  const char *ranged = scheduleOf(race, race->functions[1]);
  if (!times)
    return;
  double own = timeOf(race, race->functions[0]);
  double shared = timeOf(race, race->functions[1]);
  printf("%s\t%" PRId64 "\t%" PRId64 "\t%.2f\t%.2f\t%.3f\t%s\t%s\n",
         normProgramGetName(race->program), rows, width, own, shared, shared / own, specialized,
         ranged);
}

int main(int argc, char **argv) {
  toolStart("norm-ranges");
  bool times = argc > 1 && !strcmp(argv[1], "time");
  if (argc < 5 || (!times && strcmp(argv[1], "compile") != 0))
    toolFail("usage: norm-ranges compile|time PROGRAM.mlir ROWS WIDTH...");
  NormCache *cache = NULL;
  toolRequire(normCacheOpen(NULL, &cache));
  FileContents source = inputFileRead(argv[2], NORM_MAX_SOURCE_BYTES);
  Race race = {.program = programCreate(argv[2], source, NULL, cache)};
  race.count = normSignatureGetParameterCount(normProgramGetSignature(race.program));
  if (race.count > MOST_ARGUMENTS)
    toolFail("the program has more than %d operands", MOST_ARGUMENTS);
  toolRequire(normDeviceOpen(NULL, &race.device));
  toolRequire(normDeviceAllocate(race.device, ARENA_BYTES, (void **)&race.memory));
  if (times)
    fillWithNoise(&race);
  createFunctions(&race, cache);
  int64_t rows = flagsParseInteger("ROWS", argv[3], 0);
  for (int i = 4; i < argc; i++)
    runWidth(&race, rows, flagsParseInteger("WIDTH", argv[i], 1), times);
  free(source.bytes);
  toolFlushOutput();
  return EXIT_SUCCESS;
}
