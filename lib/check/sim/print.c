// A kernel's call of vprintf, with the conversions that norm.print uses. Like a GPU's driver, it
// writes to the process's standard output.
#include "lib/check/sim/machine.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct Printer {
  Warp *warp;
  uint64_t lane;
  uint64_t nextArgument;
  Text format, line;
} Printer;

static bool readFormat(Printer *printer, uint64_t pointer) {
  for (;; pointer++) {
    const uint8_t *letter = warpPeek(printer->warp, printer->lane, pointer, 1);
    if (!letter || !*letter)
      return letter != NULL;
    textAppend(&printer->format, "%c", *letter);
  }
}

static bool readArgument(Printer *printer, void *out_value) {
  const uint8_t *bytes =
      warpPeek(printer->warp, printer->lane, printer->nextArgument, sizeof(uint64_t));
  if (bytes)
    memcpy(out_value, bytes, sizeof(uint64_t));
  printer->nextArgument += sizeof(uint64_t);
  return bytes != NULL;
}

// `at` follows a percent sign. Returns what follows the conversion, or NULL after a fault.
static const char *convert(Printer *printer, const char *at) {
  int64_t integer = 0;
  double real = 0;
  char *end = NULL;
  long digits = *at == '.' ? strtol(at + 1, &end, 10) : 0;
  if (*at == '%') {
    textAppend(&printer->line, "%%");
    return at + 1;
  }
  if (!strncmp(at, "lld", 3)) {
    if (!readArgument(printer, &integer))
      return NULL;
    textAppend(&printer->line, "%" PRId64, integer);
    return at + 3;
  }
  if (digits < 1 || digits > 17 || *end != 'g') {
    warpFault(printer->warp, printer->lane,
              "the simulator prints only %%lld, %%.1g to %%.17g and %%%%");
    return NULL;
  }
  if (!readArgument(printer, &real))
    return NULL;
  textAppend(&printer->line, "%.*g", (int)digits, real);
  return end + 1;
}

static bool printLane(Warp *warp, uint64_t lane) {
  Printer printer = {warp, lane, .nextArgument = warpOperand(warp, 1)[lane]};
  const char *at =
      readFormat(&printer, warpOperand(warp, 0)[lane]) ? textString(&printer.format) : NULL;
  while (at && *at) {
    if (*at == '%')
      at = convert(&printer, at + 1);
    else
      textAppendBytes(&printer.line, at++, 1);
  }
  if (at)
    fputs(textString(&printer.line), stdout);
  textDestroy(&printer.format);
  textDestroy(&printer.line);
  return at != NULL;
}

bool warpPrint(Warp *warp) {
  bool succeeded = true;
  FOR_EACH_LANE (lane, warp->active) {
    succeeded = succeeded && printLane(warp, lane);
    warpResult(warp, 0)[lane] = 0;
  }
  fflush(stdout);
  return succeeded;
}
