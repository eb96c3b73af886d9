// libnorm's entry points, their failures, and their use from several threads and after a fork.
// It is linked with AddressSanitizer, which fails it on any leak.
#include "fixtures.h"

#include <pthread.h>
#include <sys/wait.h>
#include <unistd.h>

static NormProgram *createProgram(void) {
  NormProgram *program = NULL;
  EXPECT_OK(normProgramCreate(layerNormSource, strlen(layerNormSource), NULL, &program));
  return program;
}

static void testBadSources(void) {
  NormProgram *program = NULL;
  NormProgramOptions options = {.structSize = sizeof options, .sourceName = "model.mlir"};
  EXPECT_ERROR(normProgramCreate(layerNormSource, 70, &options, &program), NORM_INVALID_PROGRAM,
               "model.mlir:2:");
  EXPECT_ERROR(normProgramCreate(NULL, 0, NULL, &program), NORM_INVALID_PROGRAM, "no func.func");
  options.function = "g";
  EXPECT_ERROR(normProgramCreate(layerNormSource, strlen(layerNormSource), &options, &program),
               NORM_INVALID_ARGUMENT, "no function is named 'g'; there are: f");
  EXPECT(!program);
}

static NormStatus compileAndRelease(const NormProgram *program, const void *options,
                                    const NormArgument *arguments, size_t count) {
  NormExecutable *executable = NULL;
  NormStatus status = normProgramCompile(program, options, arguments, count, &executable);
  EXPECT(normStatusIsOk(status) == (executable != NULL));
  normExecutableRelease(executable);
  return status;
}

static void testBadCompiles(const NormProgram *program) {
  NormArgument arguments[] = {normArgumentTensor(NULL, NORM_F32, 2, (int64_t[]){4, 8192}, NULL),
                              normArgumentTensor(NULL, NORM_F32, 2, (int64_t[]){4, 8}, NULL)};
  EXPECT_ERROR(compileAndRelease(program, NULL, arguments, 1), NORM_INVALID_ARGUMENT, "got 1");
  EXPECT_ERROR(compileAndRelease(program, NULL, arguments, 2), NORM_INVALID_ARGUMENT, "result0");
  arguments[1] = arguments[0];
  NormCompileOptions options = {.structSize = sizeof options, .target = "sm_1"};
  EXPECT_ERROR(compileAndRelease(program, &options, arguments, 2), NORM_INVALID_ARGUMENT, "sm_90");
  options.target = NULL;
  options.schedule = "kind=resident,threads=32,unroll=1";
  EXPECT_ERROR(compileAndRelease(program, &options, arguments, 2), NORM_DOES_NOT_FIT,
               "<source>:1:1: error: ");
}

static void testOptionsCanGrow(const NormProgram *program) {
  const NormArgument row = normArgumentTensor(NULL, NORM_F32, 2, (int64_t[]){1, 32}, NULL);
  const NormArgument arguments[] = {row, row};
  NormCompileOptions older = {.structSize = offsetof(NormCompileOptions, schedule),
                              .schedule = "beyond what this caller knows of"};
  EXPECT_OK(compileAndRelease(program, &older, arguments, 2));
  struct {
    NormCompileOptions known;
    int64_t added;
  } newer = {{.structSize = sizeof newer, .simulate = true}, 0};
  EXPECT_OK(compileAndRelease(program, &newer, arguments, 2));
  newer.added = 1;
  EXPECT_ERROR(compileAndRelease(program, &newer, arguments, 2), NORM_INVALID_ARGUMENT, "");
}

static void expectEmitted(const NormProgram *program, NormEmitKind kind, const char *words) {
  const NormArgument row = normArgumentTensor(NULL, NORM_F32, 2, (int64_t[]){4, 256}, NULL);
  char *text = NULL;
  EXPECT_OK(
      normProgramEmit(program, NULL, (NormArgument[]){row, row}, 2, kind, appendToString, &text));
  EXPECT(text && strstr(text, words));
  free(text);
}

static void testEmit(const NormProgram *program) {
  expectEmitted(program, NORM_EMIT_GRAPH, "part 0, in stage 0");
  expectEmitted(program, NORM_EMIT_TILE, "norm.kernel");
  expectEmitted(program, NORM_EMIT_LLVM, "nvvm.");
  expectEmitted(program, NORM_EMIT_EXPLANATION, "schedule: kind=");
}

static void testCheckAndEvaluate(const NormProgram *program) {
  float x[] = {1, 3};
  float y[] = {0, 0};
  const NormArgument arguments[] = {normArgumentTensor(x, NORM_F32, 2, (int64_t[]){1, 2}, NULL),
                                    normArgumentTensor(y, NORM_F32, 2, (int64_t[]){1, 2}, NULL)};
  EXPECT_ERROR(normProgramCheck(program, NULL, arguments, 2), NORM_CHECK_FAILED, "result0[0, 0]");
  EXPECT_OK(normProgramEvaluate(program, NULL, arguments, 2));
  EXPECT(y[0] > -1 && y[0] < -0.9999 && y[1] > 0.9999 && y[1] < 1);
  EXPECT_OK(normProgramCheck(program, NULL, arguments, 2));
}

typedef struct Shared {
  const NormProgram *program;
  NormFunction *function;
} Shared;

static void *compileAndLaunch(void *data) {
  const Shared *shared = data;
  expectEmitted(shared->program, NORM_EMIT_PTX, ".entry");
  expectEmitted(shared->program, NORM_EMIT_AMDGCN, "s_endpgm");
  for (int64_t width = 64; width <= MAX_WIDTH; width += 64)
    expectRightResult(shared->program, shared->function, width);
  return NULL;
}

static void testThreads(NormProgram *program) {
  NormDevice *device = NULL;
  Shared shared = {.program = program};
  EXPECT_OK(normDeviceOpenOrSimulate("sim", &device));
  EXPECT_OK(normFunctionCreateFromProgram(device, program, NULL, &shared.function));
  normDeviceRelease(device);
  pthread_t threads[4];
  for (size_t i = 0; i < 4; i++)
    EXPECT(pthread_create(&threads[i], NULL, compileAndLaunch, &shared) == 0);
  for (size_t i = 0; i < 4; i++)
    pthread_join(threads[i], NULL);
  normFunctionDestroy(shared.function);
}

static void testFork(NormProgram *program) {
  pid_t child = fork();
  if (child == 0) {
    expectProgramRuns(program, "sim:gfx942");
    _exit(EXIT_SUCCESS);
  }
  int status = -1;
  EXPECT(waitpid(child, &status, 0) == child && status == 0);
}

int main(void) {
  NormProgram *program = createProgram();
  testThreads(program); // First, so that the threads race for every first use.
  testBadSources();
  testBadCompiles(program);
  testOptionsCanGrow(program);
  testEmit(program);
  testCheckAndEvaluate(program);
  testFork(program);
  normProgramRelease(program);
  return EXIT_SUCCESS;
}
