#include "lib/support/digest.h"
#include "test/runtime/fixtures.h"

#define EXPECT_DAMAGED(status, part) EXPECT_ERROR(status, NORM_DAMAGED_DATA, part)

static void add(NormBundle *bundle, NormExecutable *executable) {
  EXPECT_OK(normBundleAdd(bundle, executable));
  normExecutableRelease(executable);
}

static NormExecutable *onFloats(Recipe recipe) {
  NormExecutable *executable = NULL;
  EXPECT_OK(normExecutableCreate("add", "(x: f32[N], k: i32) -> (y: f32[N])", &executable));
  addRecipe(executable, recipe);
  return executable;
}

static void writeSample(Bytes *bytes) {
  NormBundle *bundle = NULL;
  EXPECT_OK(normBundleCreate(&bundle));
  NormKernelInfo kernel = {.cluster = 2,
                           .dynamicLocalBytes = 3,
                           .dependentLaunch = true,
                           .resources = {4, 5, 6, 7, 8, 9, {0}}};
  NormExecutable *special = executableOf((Recipe){.guard = "N == 128",
                                                  .schedule = "special",
                                                  .workspace = "4 * N",
                                                  .tuned = true,
                                                  .kernel = kernel});
  EXPECT_OK(normExecutableAddRequirement(special, "N != 13"));
  add(bundle, special);
  add(bundle, onFloats((Recipe){"gfx942", .format = NORM_CODE_HSACO}));
  add(bundle, executableOf((Recipe){.schedule = "general"}));
  NormExecutable *other = emptyExecutable("other");
  addRecipe(other, (Recipe){"sm_100", .format = NORM_CODE_CUBIN});
  add(bundle, other);
  NormExecutable *clash = onFloats((Recipe){0});
  EXPECT_INVALID(normBundleAdd(bundle, clash), "'add' has two signatures for sm_90");
  normExecutableRelease(clash);
  EXPECT_OK(normBundleWrite(bundle, collect, bytes));
  normBundleDestroy(bundle);
}

static void digestsMatchTheirStandards(void) {
  EXPECT(digestCrc32("123456789", 9) == 0xcbf43926);
  EXPECT_TEXT(digestSha256(NULL, 0).digits, "e3b0c44298fc1c149afbf4c8996fb924");
  EXPECT_TEXT(digestSha256("abc", 3).digits, "ba7816bf8f01cfea414140de5dae2223");
  char letters[120];
  memset(letters, 'a', sizeof letters);
  EXPECT_TEXT(digestSha256(letters, sizeof letters).digits, "2f3d335432c70b580af0e8e1b3674a7c");
}

static void roundTrips(const Bytes *sample) {
  static Bytes again;
  NormBundle *bundle = NULL;
  EXPECT_OK(normBundleRead(sample->data, sample->size, &bundle));
  EXPECT_OK(normBundleWrite(bundle, collect, &again));
  EXPECT(again.data[8] == 1);
  EXPECT(again.size == sample->size && !memcmp(again.data, sample->data, again.size));
  const NormExecutable *first = normBundleGetExecutable(bundle, 0);
  const NormKernelInfo *kernel = normExecutableGetKernel(first, 0, 0);
  EXPECT(kernel->cluster == 2 && kernel->dynamicLocalBytes == 3 && kernel->dependentLaunch);
  EXPECT(
      !memcmp(&kernel->resources, &(NormResources){4, 5, 6, 7, 8, 9, {0}}, sizeof(NormResources)));
  EXPECT(normExecutableGetVariant(first, 0)->tuned && !normExecutableGetVariant(first, 1)->tuned);
  EXPECT_TEXT(normExecutableGetRequirement(first, 0), "N != 13");
  EXPECT(normBundleGetExecutable(bundle, 2) && !normBundleGetExecutable(bundle, 3));
  normBundleDestroy(bundle);
}

// The file was written by the first version of the format, and must never be made again.
static void runsAStoredBundle(void) {
  NormDevice *device = openStandIn("cuda");
  NormDevice *amd = openStandIn("hip");
  NormBundle *bundle = NULL;
  NormFunction *function = NULL;
  NormExecutable *found = NULL;
  EXPECT_OK(normBundleReadFile(INPUTS "/version_1.bundle", &bundle));
  EXPECT_INVALID(normBundleFind(bundle, NULL, device, &found),
                 "name one of the bundle's functions; it has add, other");
  EXPECT_INVALID(normBundleFind(bundle, "ad", device, &found),
                 "no function 'ad'; it has add, other");
  EXPECT_INVALID(normBundleFind(bundle, "other", device, &found),
                 "'other' has no code for cuda:0 (sm_90); it has code for sm_100 (cubin)");
  EXPECT_OK(normBundleFind(bundle, "add", amd, &found));
  EXPECT(normSignatureGetParameter(normExecutableGetSignature(found), 0)->element == NORM_F32);
  EXPECT_OK(normFunctionCreateFromBundle(device, bundle, "add", &function));
  normBundleDestroy(bundle);
  int32_t *pair = allocatePair(device);
  EXPECT_TEXT(scheduleOf(planOf(function, pair, 128)), "special");
  EXPECT_TEXT(scheduleOf(planOf(function, pair, 129)), "general");
  int32_t last = 0;
  EXPECT_OK(normFunctionLaunch(function, NULL, ADD_ARGUMENTS(pair, 128)));
  EXPECT_OK(normDeviceRead(device, NULL, &last, pair + CAPACITY + 127, sizeof last));
  EXPECT(last == 7);
  normFunctionDestroy(function);
  normDeviceFree(device, pair);
  normDeviceRelease(device);
  normDeviceRelease(amd);
}

// Reads from a block of the exact size, so that a sanitizer sees any overrun.
static NormStatus tryRead(const char *data, size_t size) {
  char *exact = malloc(size + !size);
  EXPECT(exact);
  memcpy(exact, data, size);
  NormBundle *bundle = NULL;
  NormStatus status = normBundleRead(exact, size, &bundle);
  EXPECT(normStatusIsOk(status) == (bundle != NULL));
  normBundleDestroy(bundle);
  free(exact);
  return status;
}

static void refusesDamage(Bytes *sample) {
  for (size_t i = 0; i < sample->size; i++) {
    EXPECT_DAMAGED(tryRead(sample->data, i), i < 8 ? "not a bundle" : "is cut short");
    sample->data[i] ^= 0x10;
    EXPECT_DAMAGED(tryRead(sample->data, sample->size), i < 24 ? "bundle" : "checksum");
    sample->data[i] ^= 0x10;
  }
  EXPECT_DAMAGED(tryRead(sample->data, sample->size + 1), "has trailing bytes");
  sample->data[8] = 4;
  EXPECT_DAMAGED(tryRead(sample->data, sample->size),
                 "format version 4, but this runtime reads up to 3");
  sample->data[8] = 1;
  NormBundle *bundle = NULL;
  EXPECT_ERROR(normBundleReadFile(INPUTS "/absent", &bundle), NORM_IO_ERROR,
               "absent: No such file");
  EXPECT_ERROR(normBundleReadFile(INPUTS, &bundle), NORM_IO_ERROR, "Is a directory");
}

// A faulty writer could give a right checksum to wrong fields.
static void survivesWrongFields(Bytes *sample) {
  int refused = 0;
  for (size_t i = 24; i < sample->size; i++) {
    char original = sample->data[i];
    const char values[] = {0, 1, '(', -1, (char)(original + 1)};
    for (size_t v = 0; v < sizeof values; v++) {
      sample->data[i] = values[v];
      uint32_t checksum = digestCrc32(sample->data + 24, sample->size - 24);
      memcpy(sample->data + 12, &checksum, sizeof checksum);
      NormStatus status = tryRead(sample->data, sample->size);
      refused += !normStatusIsOk(status);
      if (!normStatusIsOk(status))
        EXPECT_DAMAGED(status, "the bundle is damaged: ");
    }
    sample->data[i] = original;
  }
  EXPECT(refused > (int)sample->size);
}

int main(void) {
  static Bytes sample;
  writeSample(&sample);
  digestsMatchTheirStandards();
  roundTrips(&sample);
  runsAStoredBundle();
  refusesDamage(&sample);
  survivesWrongFields(&sample);
  EXPECT(standIn.live == 0);
}
