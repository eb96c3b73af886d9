// norm-properties: checks generated tile kernels against the host, on the simulator or a GPU.
#include "test/properties/harness.h"
#include "tools/common/flags.h"

#include <string.h>

static const struct {
  const char *name;
  void (*run)(Harness *harness);
} suites[] = {
    {"layouts", tryLayouts},         {"accesses", tryAccesses},     {"math", tryMath},
    {"conversions", tryConversions}, {"arithmetic", tryArithmetic}, {"division", tryDivision}};

static size_t findSuite(const char *name) {
  for (size_t i = 0; i < COUNT_OF(suites); i++)
    if (strcmp(suites[i].name, name) == 0)
      return i;
  toolFail("unknown suite '%s'; see --help", name);
}

static bool runSuite(Harness harness, size_t suite) {
  suites[suite].run(&harness);
  harnessFlush(&harness);
  printf("%s on %s: %d passed, %d failed\n", suites[suite].name,
         normDeviceGetInfo(harness.device)->name, harness.passed, harness.failed);
  return !harness.failed;
}

static int countOr(const char *flag, const char *text, int fallback) {
  int64_t count = text ? flagsParseInteger(flag, text, 1) : fallback;
  if (count > 1 << 24)
    toolFail("--%s may be at most %d", flag, 1 << 24);
  return (int)count;
}

int main(int argc, char **argv) {
  toolStart("norm-properties");
  const char *device = NULL;
  const char *seed = NULL;
  const char *pairs = NULL;
  const char *samples = NULL;
  bool wantsHelp = false;
  Harness harness = {0};
  const Flag flags[] = {
      {"device", "NAME", "as for norm-run", .value = &device},
      {"seed", "N", "seeds the random choices (1)", .value = &seed},
      {"pairs", "N", "pairs of layouts to try (500)", .value = &pairs},
      {"samples", "N", "arguments to try for each op (2048)", .value = &samples},
      {"assemble", NULL, "also build each kernel for the chip itself", .isSet = &harness.assembles},
      {"verbose", NULL, "print each math function's largest error", .isSet = &harness.isVerbose},
      {"help", NULL, "print this", .isSet = &wantsHelp},
      {0}};
  const Flag *const tables[] = {flags, NULL};
  WordList chosen = {0};
  flagsParse(tables, argc, argv, &chosen);
  flagsRefuseUnknown(tables, &chosen);
  if (wantsHelp) {
    puts("usage: norm-properties [layouts|accesses|math|conversions|arithmetic|division]... "
         "[flags]");
    flagsPrintHelp(tables);
    wordListFree(&chosen);
    return 0;
  }
  harness.random = seed ? (uint64_t)flagsParseInteger("seed", seed, 0) : 1;
  harness.layoutPairs = countOr("pairs", pairs, 500);
  harness.samples = countOr("samples", samples, 2048);
  toolRequire(normDeviceOpenOrSimulate(device, &harness.device));
  bool passed = true;
  for (size_t i = 0; i < (chosen.count ? (size_t)chosen.count : COUNT_OF(suites)); i++)
    passed &= runSuite(harness, chosen.count ? findSuite(chosen.items[i]) : i);
  normDeviceRelease(harness.device);
  wordListFree(&chosen);
  toolFlushOutput();
  return !passed;
}
