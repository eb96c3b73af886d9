// What reads a source before MLIR does: the checks of its text, and its tunable parameters. The
// last line also serves as pins.
#include "lib/frontend/source/source.h"
#include "test/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  Source source;
  if (succeeds(sourceCreate(data, size, NULL, &source)) && source.template) {
    const char *pins = strrchr(source.template->text, '\n');
    int choice = 0;
    if (succeeds(templateChoose(source.template, pins ? pins + 1 : NULL, &choice)))
      succeeds(sourceExpand(&source, choice));
  }
  sourceDestroy(&source);
  return 0;
}
