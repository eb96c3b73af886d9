// The input takes the place of each kind of file in a cache: an entry or tuning record, a program's
// note, and an export. The cache is ./cache.
#include "lib/driver/program.h"
#include "lib/support/file.h"
#include "runtime/cache/cache.h"
#include "test/fuzz/fuzz.h"

static void readAsEntry(const char *bytes, size_t size) {
  static Environment environment = {.slots = {0, 256, 1, 64, 1}};
  NormSignature *signature = NULL;
  REQUIRE(succeeds(normSignatureParse("(x: i32[N], k: i32) -> (y: i32[N])", &signature)));
  (void)bundleRulesOut(bytes, size, signature, &environment);
  normSignatureDestroy(signature);
  REQUIRE(succeeds(fileReplace("cache/entry", bytes, size)));
  normExecutableRelease(cacheReadEntry("cache/entry"));
}

static void readAsNote(NormCache *cache, const char *text) {
  static const char source[] = "norm.parameter A = [1, 2]\n${A}";
  NormProgram program = {.identity = digestSha256("", 0)};
  REQUIRE(succeeds(sourceCreate(source, strlen(source), NULL, &program.source)));
  cacheWriteNote(cache, program.identity.digits, DIGEST_DIGITS, digestSha256("", 0), text);
  (void)programReadNote(&program, cache, NULL);
  normExecutableRelease(program.interface);
  free(program.pins);
  sourceDestroy(&program.source);
}

static void ignore(const char *bytes, size_t size, void *userData) {
  (void)bytes, (void)size, (void)userData;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  NormCache *cache = NULL;
  REQUIRE(
      succeeds(normCacheOpen(&(NormCacheOptions){sizeof(NormCacheOptions), "cache", 0}, &cache)));
  bool isBundle = normBundleHasMagic(data, size);
  char *bytes = isBundle ? sealedBundleOf(data, size) : copyOf(data, size);
  if (!isBundle) {
    readAsNote(cache, bytes);
  } else {
    readAsEntry(bytes, size);
    if (succeeds(normCacheImport(cache, bytes, size))) {
      REQUIRE(succeeds(normCacheExport(cache, false, ignore, NULL)));
      REQUIRE(succeeds(normCacheClear(cache)));
    }
  }
  free(bytes);
  normCacheRelease(cache);
  return 0;
}
