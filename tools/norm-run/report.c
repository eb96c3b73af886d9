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
  if (report->candidates)
    printf(", tuned in %.2f s", report->tuneSeconds);
  putchar('\n');
}

static const char *outcomeOf(const Report *report) {
  return report->check ? report->check : report->error ? "error" : "-";
}

static double gigabytesPerSecond(const Report *report) {
  return (double)report->timing.bytes / report->timing.microseconds / 1e3;
}

void reportPrintRow(const Report *report, bool isFirst) {
  if (isFirst)
    printf("%s on %s\n%-18s %10s %7s %10s %6s  %-5s  %s\n", report->function, report->device,
           "shape", "us", "GB/s", "copy us", "ratio", "check", "schedule");
  printf("%-18s ", report->shape.text);
  if (report->timing.microseconds > 0)
    printf("%10.2f %7.0f %10.2f %6.3f", report->timing.microseconds, gigabytesPerSecond(report),
           report->copyMicroseconds, report->timing.microseconds / report->copyMicroseconds);
  else
    printf("%10s %7s %10s %6s", "-", "-", "-", "-");
  printf("  %-5s  %s\n", outcomeOf(report), report->schedule);
}

static void printQuoted(const char *text) {
  putchar('"');
  for (; *text; text++)
    printf("%s%c", *text == '"' ? "\"" : "", *text);
  putchar('"');
}

void reportPrintCsv(const Report *report, bool isFirst) {
  if (isFirst)
    puts("function,device,shape,us,gb_per_s,copy_us,ratio,check,schedule");
  printQuoted(report->function);
  printf(",%s,%s,", report->device, report->shape.text);
  if (report->timing.microseconds > 0)
    printf("%.3f,%.1f,%.3f,%.4f", report->timing.microseconds, gigabytesPerSecond(report),
           report->copyMicroseconds, report->timing.microseconds / report->copyMicroseconds);
  else
    printf(",,,");
  printf(",%s,", outcomeOf(report));
  printQuoted(report->schedule);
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

void reportPrintJsonString(FILE *stream, const char *separator, const char *key,
                           const char *value) {
  fprintf(stream, "%s\"%s\": \"", separator, key);
  for (const unsigned char *c = (const unsigned char *)value; *c; c++) {
    int length = sequenceLength(c);
    if (length > 0)
      c += fwrite(c, 1, (size_t)length, stream) ? length - 1 : 0;
    else if (*c < ' ' || *c > '~')
      fprintf(stream, "\\u%04x", *c);
    else
      fprintf(stream, "%s%c", *c == '"' || *c == '\\' ? "\\" : "", *c);
  }
  fputc('"', stream);
}

static void printKernels(const NormPlan *plan) {
  printf(", \"workspace_bytes\": %zu, \"kernels\": [", plan->workspaceBytes);
  for (size_t i = 0; i < plan->kernelCount; i++) {
    const NormKernelInfo *kernel = normExecutableGetKernel(plan->executable, plan->variant, i);
    const NormResources *resources = &plan->resources[i];
    reportPrintJsonString(stdout, i == 0 ? "{" : ", {", "name", kernel->name);
    printf(", \"threads\": %d, \"registers\": %d, \"local_bytes\": %d, \"spill_bytes\": %d, "
           "\"blocks_per_processor\": %d}",
           kernel->threads, resources->registers, resources->localBytes, resources->spillBytes,
           resources->blocksPerProcessor);
  }
  putchar(']');
}

void reportPrintJson(const Report *report) {
  reportPrintJsonString(stdout, "{", "function", report->function);
  reportPrintJsonString(stdout, ", ", "shape", report->shape.text);
  reportPrintJsonString(stdout, ", ", "device", report->device);
  reportPrintJsonString(stdout, ", ", "schedule", report->schedule);
  printf(", \"compile_ms\": %.2f", report->compileMilliseconds);
  if (report->tunes)
    printf(", \"tune_s\": %.3f, \"candidates\": %zu", report->tuneSeconds, report->candidates);
  if (report->check)
    reportPrintJsonString(stdout, ", ", "check", report->check);
  if (report->timing.launches > 0)
    printf(", \"us\": %.3f, \"copy_us\": %.3f, \"bytes\": %" PRId64, report->timing.microseconds,
           report->copyMicroseconds, report->timing.bytes);
  if (report->plan.executable) {
    printf(", \"cached\": %s", report->plan.compiled ? "false" : "true");
    printf(", \"tuned\": %s",
           normExecutableGetVariant(report->plan.executable, report->plan.variant)->tuned
               ? "true"
               : "false");
    printKernels(&report->plan);
  }
  if (report->error)
    reportPrintJsonString(stdout, ", ", "error", report->error);
  puts("}");
}
