// One bundle of add_layer_norm.mlir, with symbolic sizes and strides, against the reference: at
// every width up to 300, and on both sides of each guard of its specialized variants.
//
//   norm-bundle-widths examples/add_layer_norm.mlir DEVICE
#include "tools/common/tool.h"
#include "tools/common/views.h"
#include "tools/norm-run/buffers.h"

#include <stdio.h>
#include <stdlib.h>

typedef struct Shape {
  int64_t rows, width, padding, offset;
} Shape;

typedef struct Test {
  NormDevice *device;
  NormProgram *program;
  NormFunction *function;
  unsigned variantsUsed;
} Test;

static size_t describe(const Test *test, Shape shape, NormArgument *out_views) {
  const NormSignature *signature = normProgramGetSignature(test->program);
  size_t count = normSignatureGetParameterCount(signature);
  toolRequire(normSignatureSolve(signature, &(NormShape){2, {shape.rows, shape.width}}, 1,
                                 out_views, count));
  out_views[0].strides[0] += shape.padding;
  // NOLINTNEXTLINE(performance-no-int-to-ptr): buffersCreate takes it as an offset.
  out_views[0].data = (void *)(shape.offset * normElementTypeGetSize(out_views[0].element));
  return count;
}

static void addVariant(const Test *test, NormBundle *bundle, const Shape *shape) {
  const NormDeviceInfo *info = normDeviceGetInfo(test->device);
  NormCompileOptions options = {.structSize = sizeof options,
                                .target = info->target,
                                .driverVersion = info->driverVersion,
                                .simulate = info->kind == NORM_DEVICE_KIND_SIMULATOR};
  NormArgument views[NORM_MAX_PARAMETERS] = {0};
  size_t count = shape ? describe(test, *shape, views) : 0;
  NormExecutable *executable = NULL;
  toolRequire(
      normProgramCompile(test->program, &options, shape ? views : NULL, count, &executable));
  toolRequire(normBundleAdd(bundle, executable));
  normExecutableRelease(executable);
}

static void check(Test *test, Shape shape) {
  NormArgument views[NORM_MAX_PARAMETERS] = {0};
  size_t count = describe(test, shape, views);
  Buffers *buffers = NULL;
  NormPlan plan = {.structSize = sizeof plan};
  toolRequire(
      buffersCreate(normProgramGetSignature(test->program), views, test->device, NULL, &buffers));
  toolRequire(normProgramFillInputs(test->program, NULL, buffers->onHost, count, NULL));
  toolRequire(buffersReset(buffers));
  toolRequire(normFunctionPlan(test->function, buffers->onDevice, count, &plan));
  toolRequire(normFunctionLaunch(test->function, NULL, buffers->onDevice, count));
  toolRequire(buffersFetchResults(buffers));
  toolRequire(buffersCheckUntouched(buffers));
  toolRequire(normStatusPrefix(normProgramCheck(test->program, NULL, buffers->onHost, count), "%s",
                               viewsFormatShape(&views[0]).text));
  test->variantsUsed |= 1U << plan.variant;
  buffersDestroy(buffers);
}

static void checkAround(Test *test, Shape shape) {
  const int64_t rowCounts[] = {shape.rows / 2, shape.rows / 2 + 1, shape.rows, shape.rows + 1};
  for (size_t i = 0; i < sizeof rowCounts / sizeof *rowCounts; i++)
    check(test, (Shape){.rows = rowCounts[i], .width = shape.width});
  for (int64_t step = 1; step <= 8; step *= 8) {
    check(test, (Shape){.rows = shape.rows, .width = shape.width - step});
    check(test, (Shape){.rows = shape.rows, .width = shape.width + step});
    check(test, (Shape){.rows = shape.rows, .width = shape.width, .padding = step});
    check(test, (Shape){.rows = shape.rows, .width = shape.width, .offset = step});
  }
}

int main(int argc, char **argv) {
  toolStart("norm-bundle-widths");
  if (argc != 3)
    toolFail("expected FILE and DEVICE");
  static const Shape specialized[] = {{.rows = 8, .width = 128}, {.rows = 4, .width = 2051}};
  FileContents source = inputFileRead(argv[1], NORM_MAX_SOURCE_BYTES);
  Test test = {.program = programCreate(argv[1], source, NULL, NULL)};
  free(source.bytes);
  toolRequire(normDeviceOpenOrSimulate(argv[2], &test.device));
  NormBundle *bundle = NULL;
  toolRequire(normBundleCreate(&bundle));
  addVariant(&test, bundle, &specialized[0]);
  addVariant(&test, bundle, &specialized[1]);
  addVariant(&test, bundle, NULL);
  toolRequire(normFunctionCreateFromBundle(test.device, bundle, NULL, &test.function));
  normBundleDestroy(bundle);

  for (int64_t width = 1; width <= 300; width++)
    check(&test, (Shape){.rows = 2, .width = width, .padding = width % 3});
  checkAround(&test, specialized[0]);
  checkAround(&test, specialized[1]);
  if (test.variantsUsed != 7)
    toolFail("some of the three variants never ran");
  normFunctionDestroy(test.function);
  normProgramRelease(test.program);
  normDeviceRelease(test.device);
  puts("every width and guard passed");
  return EXIT_SUCCESS;
}
