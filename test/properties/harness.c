#include "test/properties/harness.h"

#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

uint64_t harnessRandom(Harness *harness) {
  uint64_t z = harness->random += UINT64_C(0x9e3779b97f4a7c15); // SplitMix64
  z = (z ^ z >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
  z = (z ^ z >> 27) * UINT64_C(0x94d049bb133111eb);
  return z ^ z >> 31;
}

int harnessBelow(Harness *harness, int limit) {
  return (int)(harnessRandom(harness) % (uint64_t)limit);
}

static FILE *openText(char **out_text, size_t *out_bytes) {
  FILE *stream = open_memstream(out_text, out_bytes);
  if (!stream)
    toolFail("out of memory");
  return stream;
}

static bool isAsExpected(const Harness *harness, const Trial *trial) {
  (void)harness;
  for (size_t i = 0; i < trial->outputBytes; i++)
    if (trial->output[i] != trial->expected[i]) {
      toolError("%s: byte %zu is 0x%02x, not 0x%02x, after\n%s", trial->name, i, trial->output[i],
                trial->expected[i], trial->text);
      return false;
    }
  return true;
}

Trial *harnessBegin(Harness *harness, char *name, size_t inputBytes, size_t outputBytes) {
  if (harness->waitingCount == COUNT_OF(harness->waiting))
    harnessFlush(harness);
  Trial *trial = toolAllocateZeroed(1, sizeof *trial);
  *trial = (Trial){.name = name,
                   .blocks = 1,
                   .input = toolAllocateZeroed(inputBytes, 1),
                   .output = toolAllocateZeroed(outputBytes, 1),
                   .expected = toolAllocateZeroed(outputBytes, 1),
                   .inputBytes = inputBytes,
                   .outputBytes = outputBytes,
                   .check = isAsExpected};
  trial->body = openText(&trial->text, &trial->textBytes);
  for (size_t i = 0; i < inputBytes; i++)
    trial->input[i] = (unsigned char)harnessRandom(harness);
  memset(trial->expected, UNWRITTEN_BYTE, outputBytes);
  return harness->waiting[harness->waitingCount++] = trial;
}

void trialEmit(Trial *trial, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  fputs("  ", trial->body);
  vfprintf(trial->body, format, arguments);
  fputs("\n", trial->body);
  va_end(arguments);
}

/// Each trial has operands of its own, so that the simulator notices an access outside them.
static char *writeProgram(const Harness *harness) {
  char *text = NULL;
  size_t bytes = 0;
  FILE *out = openText(&text, &bytes);
  fputs("norm.entry @trials \"(", out);
  for (size_t i = 0; i < harness->waitingCount; i++)
    fprintf(out, "%sx%zu: i8[%zu]", i ? ", " : "", i, harness->waiting[i]->inputBytes);
  fputs(") -> (", out);
  for (size_t i = 0; i < harness->waitingCount; i++)
    fprintf(out, "%sy%zu: i8[%zu]", i ? ", " : "", i, harness->waiting[i]->outputBytes);
  fputs(")\" {\n", out);
  for (size_t i = 0; i < harness->waitingCount; i++)
    fprintf(out, "  norm.launch @trial%zu grid [\"%d\"] arguments [\"x%zu\", \"y%zu\", \"0\"]\n", i,
            harness->waiting[i]->blocks, i, i);
  fputs("}\n", out);
  for (size_t i = 0; i < harness->waitingCount; i++) {
    const Trial *trial = harness->waiting[i];
    fprintf(out,
            "// %s\nnorm.kernel @trial%zu(%%in: !norm.ptr<i8>, %%out: !norm.ptr<i8>, %%zero: i32) "
            "threads %d {\n%s}\n",
            trial->name, i, trial->threads, trial->text);
  }
  fclose(out);
  return text;
}

static NormArgument allocate(NormDevice *device, size_t bytes) {
  void *memory = NULL;
  toolRequire(normDeviceAllocate(device, bytes, &memory));
  toolRequire(normDeviceFill(device, NULL, memory, UNWRITTEN_BYTE, bytes));
  return normArgumentTensor(memory, NORM_I8, 1, &(int64_t){(int64_t)bytes}, NULL);
}

static void discard(const char *bytes, size_t size, void *userData) {
  (void)bytes;
  (void)size;
  (void)userData;
}

/// The simulator never meets LLVM's instruction selection or the chip's assembler.
static NormStatus assemble(const NormProgram *program, const char *target) {
  NormCompileOptions options = {.structSize = sizeof options, .target = target};
  NormEmitKind kind = strncmp(target, "sm_", 3) == 0 ? NORM_EMIT_CUBIN : NORM_EMIT_HSACO;
  return normProgramEmit(program, &options, NULL, 0, kind, discard, NULL);
}

static NormStatus launch(const Harness *harness, const char *source, const NormArgument *arguments,
                         size_t count) {
  NormDevice *device = harness->device;
  NormProgram *program = NULL;
  TOOL_TRY(normProgramCreate(source, strlen(source), NULL, &program));
  NormFunction *function = NULL;
  NormStatus status = normFunctionCreateFromProgram(device, program, NULL, &function);
  if (normStatusIsOk(status))
    status = normFunctionLaunch(function, NULL, arguments, count);
  if (normStatusIsOk(status))
    status = normStreamSynchronize(device, NULL);
  if (normStatusIsOk(status) && harness->assembles)
    status = assemble(program, normDeviceGetInfo(device)->target);
  normFunctionDestroy(function);
  normProgramRelease(program);
  return status;
}

static void showSource(const char *source) {
  for (int line = 1; *source; line++) {
    int length = (int)strcspn(source, "\n");
    fprintf(stderr, "%4d %.*s\n", line, length, source);
    source += length + 1;
  }
}

static void destroyTrial(Trial *trial) {
  free(trial->name);
  free(trial->input);
  free(trial->output);
  free(trial->expected);
  free(trial->context);
  free(trial->text);
  free(trial);
}

void harnessFlush(Harness *harness) {
  NormDevice *device = harness->device;
  size_t count = harness->waitingCount;
  if (!count)
    return;
  NormArgument arguments[2 * COUNT_OF(harness->waiting)];
  for (size_t i = 0; i < count; i++) {
    Trial *trial = harness->waiting[i];
    fclose(trial->body);
    arguments[i] = allocate(device, trial->inputBytes);
    arguments[count + i] = allocate(device, trial->outputBytes);
    toolRequire(normDeviceWrite(device, NULL, arguments[i].data, trial->input, trial->inputBytes));
  }
  char *source = writeProgram(harness);
  NormStatus status = launch(harness, source, arguments, 2 * count);
  if (!normStatusIsOk(status))
    showSource(source);
  toolRequire(status);
  free(source);
  for (size_t i = 0; i < count; i++) {
    Trial *trial = harness->waiting[i];
    toolRequire(
        normDeviceRead(device, NULL, trial->output, arguments[count + i].data, trial->outputBytes));
    toolRequire(normStreamSynchronize(device, NULL));
    *(trial->check(harness, trial) ? &harness->passed : &harness->failed) += 1;
    normDeviceFree(device, arguments[i].data);
    normDeviceFree(device, arguments[count + i].data);
    destroyTrial(trial);
  }
  harness->waitingCount = 0;
}
