// The simulator's own tables against slow, plain definitions: the bytes of a strided view, and
// every value of the small float types. Also its answer to code that is not its own.
#include "test/gpu/backend/backend_harness.h"

#include <math.h>

static uint64_t draw(uint64_t *state, uint64_t bound) {
  *state = *state * UINT64_C(6364136223846793005) + 1442695040888963407;
  return (*state >> 33) % bound;
}

// The views may broadcast, leave gaps and overlap themselves.
static void testRegion(uint64_t *state) {
  enum { MARGIN = 16, BYTES = 256 };
  static bool isOwned[BYTES];
  memset(isOwned, 0, sizeof isOwned);
  int64_t sizes[3], strides[3];
  for (int d = 0; d < 3; d++) {
    sizes[d] = (int64_t)draw(state, 5);
    strides[d] = (int64_t)draw(state, 12);
  }
  for (int64_t i = 0; i < sizes[0] * sizes[1] * sizes[2]; i++) {
    int64_t at = i % sizes[0] * strides[0] + i / sizes[0] % sizes[1] * strides[1] +
                 i / sizes[0] / sizes[1] * strides[2];
    memset(isOwned + MARGIN + 2 * at, true, 2);
  }
  NormArgument view = normArgumentTensor(isOwned + MARGIN, NORM_F16, 3, sizes, strides);
  Region region = regionOfTensor("x", &view, false);
  for (size_t bytes = 1; bytes <= MARGIN; bytes *= 2)
    for (size_t at = 0; at + bytes <= BYTES; at++)
      EXPECTF(regionContains(&region, (uintptr_t)&isOwned[at], bytes) ==
                  !memchr(&isOwned[at], false, bytes),
              "%zu bytes at %zu", bytes, at);
}

static double widen(SmallFloat format, uint64_t bits) {
  uint64_t wide = laneApply(laneOpInfo(LANE_WIDEN)->function, bits, 0, 0, format);
  double value;
  memcpy(&value, &wide, sizeof value);
  return value;
}

static uint64_t narrow(LaneOp op, SmallFloat format, double value) {
  uint64_t wide;
  memcpy(&wide, &value, sizeof wide);
  return laneApply(laneOpInfo(op)->function, wide, 0, 0, format);
}

static void testFormat(SmallFloat format, uint64_t sign, double smallest, double largest) {
  EXPECTF(widen(format, 1) == smallest, "format %d", format);
  uint64_t bits = 0;
  for (; isfinite(widen(format, bits + 1)); bits++) {
    double low = widen(format, bits), middle = (low + widen(format, bits + 1)) / 2;
    EXPECTF(narrow(LANE_NARROW, format, low) == bits &&
                narrow(LANE_NARROW, format, nextafter(middle, 0)) == bits &&
                narrow(LANE_NARROW, format, middle) == bits + bits % 2 &&
                narrow(LANE_NARROW, format, -nextafter(middle, INFINITY)) == sign + bits + 1,
            "format %d near %g", format, low);
  }
  EXPECTF(widen(format, bits) == largest, "format %d", format);
  EXPECTF(narrow(LANE_NARROW_FINITE, format, INFINITY) == bits, "format %d", format);
  EXPECTF(!isfinite(widen(format, narrow(LANE_NARROW, format, 2 * largest))), "format %d", format);
  EXPECTF(isnan(widen(format, narrow(LANE_NARROW_FINITE, format, NAN))), "format %d", format);
  EXPECTF(widen(format, narrow(LANE_NARROW, format, -smallest / 4)) == 0, "format %d", format);
}

static void expectLoadError(const void *code, size_t size, const char *chip, const char *message) {
  Arena arena = {0};
  ProgramArray programs;
  NormStatus status = programsDecode(code, size, chipFind(chip), &arena, &programs);
  EXPECTF(strstr(normStatusGetMessage(status), message), "%s", normStatusGetMessage(status));
  normStatusDestroy(status);
  arenaDestroy(&arena);
}

static void testForeignCode(void) {
  MlirContext context = createContext();
  BackendCode code;
  EXPECT_OK(compileBody(context, "", chipFind("sm_90"), BackendSimulator, &code));
  expectLoadError(code.bytes, code.size, "gfx942", "code for sm_90 cannot run on sim:gfx942");
  expectLoadError(code.bytes, code.size / 8 * 4, "sm_90", "damaged");
  expectLoadError("text", 4, "sm_90", "damaged");
  backendCodeDestroy(&code);
  mlirContextDestroy(context);
}

int main(void) {
  uint64_t state = 1;
  for (int i = 0; i < 2000; i++)
    testRegion(&state);
  testFormat(SMALL_F16, 0x8000, 0x1p-24, 65504);
  testFormat(SMALL_BF16, 0x8000, 0x1p-133, 0x1.fep127);
  testFormat(SMALL_E4M3FN, 0x80, 0x1p-9, 448);
  testFormat(SMALL_E4M3FNUZ, 0x80, 0x1p-10, 240);
  testFormat(SMALL_E5M2, 0x80, 0x1p-16, 57344);
  testFormat(SMALL_E5M2FNUZ, 0x80, 0x1p-17, 57344);
  testForeignCode();
  return 0;
}
