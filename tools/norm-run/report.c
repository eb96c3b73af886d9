#include "tools/norm-run/report.h"

#include <inttypes.h>
#include <stdio.h>

void reportPrintText(const Report *report, bool showsSchedule) {
  printf("%s %s on %s", report->function, report->shape.text, report->device);
  if (showsSchedule)
    printf(" with %s", report->schedule);
  if (report->check)
    printf(": check %s", report->check[0] == 'p' ? "passed" : "failed");
  else
    printf(": %s", report->error ? "failed" : "ran, unchecked");
  double microseconds = report->timing.microseconds;
  if (microseconds > 0)
    printf(", %.2f us, %.0f GB/s", microseconds, (double)report->timing.bytes / microseconds / 1e3);
  if (report->copyMicroseconds > 0)
    printf(", %.3f times the copy's %.2f us", microseconds / report->copyMicroseconds,
           report->copyMicroseconds);
  putchar('\n');
}

// The length of the well-formed UTF-8 sequence at `text`, or 0.
static int sequenceLength(const unsigned char *text) {
  int length = text[0] < 0xc2   ? 0
               : text[0] < 0xe0 ? 2
               : text[0] < 0xf0 ? 3
               : text[0] < 0xf5 ? 4
                                : 0;
  int lowest = text[0] == 0xe0 ? 0xa0 : text[0] == 0xf0 ? 0x90 : 0x80;
  int highest = text[0] == 0xed ? 0x9f : text[0] == 0xf4 ? 0x8f : 0xbf;
  for (int i = 1; i < length; i++, lowest = 0x80, highest = 0xbf)
    if (text[i] < lowest || text[i] > highest)
      return 0;
  return length;
}

static void printString(const char *separator, const char *key, const char *value) {
  printf("%s\"%s\": \"", separator, key);
  for (const unsigned char *c = (const unsigned char *)value; *c; c++) {
    int length = sequenceLength(c);
    if (length > 0)
      c += fwrite(c, 1, (size_t)length, stdout) ? length - 1 : 0;
    else if (*c < ' ' || *c > '~')
      printf("\\u%04x", *c);
    else
      printf("%s%c", *c == '"' || *c == '\\' ? "\\" : "", *c);
  }
  putchar('"');
}

static void printKernels(const NormPlan *plan) {
  printf(", \"workspace_bytes\": %zu, \"kernels\": [", plan->workspaceBytes);
  for (size_t i = 0; i < plan->kernelCount; i++) {
    const NormKernelInfo *kernel = normExecutableGetKernel(plan->executable, plan->variant, i);
    const NormResources *resources = &plan->resources[i];
    printString(i == 0 ? "{" : ", {", "name", kernel->name);
    printf(", \"threads\": %d, \"registers\": %d, \"local_bytes\": %d, \"spill_bytes\": %d, "
           "\"blocks_per_processor\": %d}",
           kernel->threads, resources->registers, resources->localBytes, resources->spillBytes,
           resources->blocksPerProcessor);
  }
  putchar(']');
}

void reportPrintJson(const Report *report) {
  printString("{", "function", report->function);
  printString(", ", "shape", report->shape.text);
  printString(", ", "device", report->device);
  printString(", ", "schedule", report->schedule);
  printf(", \"compile_ms\": %.2f", report->compileMilliseconds);
  if (report->check)
    printString(", ", "check", report->check);
  if (report->timing.launches > 0)
    printf(", \"us\": %.3f, \"copy_us\": %.3f, \"bytes\": %" PRId64, report->timing.microseconds,
           report->copyMicroseconds, report->timing.bytes);
  if (report->plan.executable) {
    printf(", \"cached\": %s", report->plan.compiled ? "false" : "true");
    printKernels(&report->plan);
  }
  if (report->error)
    printString(", ", "error", report->error);
  puts("}");
}
