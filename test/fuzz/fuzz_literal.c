// Every element of a literal that was accepted lies in its storage.
#include "test/fuzz/fuzz.h"
#include "tools/norm-run/literal.h"

static void parse(const char *text, bool wantsIntegers) {
  lastAllocation = NULL;
  if (!setjmp(onToolFailure)) {
    Array array = literalParse(text, wantsIntegers);
    int64_t span = normArgumentGetSpanBytes(&array.view);
    REQUIRE(span >= 0);
    if (span)
      (void)((volatile char *)array.view.data)[span - 1];
  }
  free(lastAllocation);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  char *text = copyOf(data, size);
  (void)literalMatches(text);
  parse(text, false);
  parse(text, true);
  free(text);
  return 0;
}
