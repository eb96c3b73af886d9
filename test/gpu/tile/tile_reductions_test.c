// Random reductions: any thread count, order, axes, replication and cluster, with a masked piece, a
// second piece and a second group, in a loop. Every thread reports what it got.

#include "test/gpu/tile/tile_harness.h"

#include <math.h>

enum { TRIPS = 3, MASKED_FROM = 5 };

typedef struct Case {
  Distribution body, edge, result;
  unsigned axes;
  int64_t inputCount, outputCount; // Of one trip.
} Case;

// Other vectors along the axes, and sometimes other threads.
static Layout pickEdgeLayout(Random *random, Layout layout, unsigned axes) {
  int64_t threads = 1;
  for (int d = 0; d < layout.rank; d++) {
    threads *= layout.threads[d];
    if (axes >> d & 1)
      layout.elements[d] = PICK_OF(random, 1, 2);
  }
  if (axes + 1 == 1U << layout.rank)
    pickFactors(random, layout.rank, threads, layout.threads);
  return layout;
}

static Case pickCase(Random *random) {
  int rank = (int)PICK_OF(random, 1, 2, 2, 3);
  int64_t threads =
      PICK_OF(random, 1, 7, 24, 32, 48, 60, 64, 96, 128, 129, 180, 224, 256, 800, 1024);
  Layout layout = pickLayout(random, rank, threads, PICK_OF(random, 1, 1, 1, 1, 2, 3, 4));
  Case c = {.axes = 1 + (unsigned)pick(random, (1 << rank) - 1)};
  Layout edgeLayout = pickEdgeLayout(random, layout, c.axes);
  TileShape body = {.rank = rank}, edge = body, result = body;
  for (int d = 0; d < rank; d++) {
    bool isReduced = c.axes >> d & 1;
    body.extents[d] = pickExtent(random, &layout, d);
    edge.extents[d] = isReduced ? pickExtent(random, &edgeLayout, d) : body.extents[d];
    result.extents[d] = isReduced ? 1 : body.extents[d];
  }
  c.body = layoutDistribute(&layout, &body);
  c.edge = layoutDistribute(&edgeLayout, &edge);
  c.result = layoutDistribute(&layout, &result);
  c.inputCount = tileShapeCount(&body) + tileShapeCount(&edge);
  c.outputCount = 2 * c.result.registerCount * threads * c.result.blockCount;
  return c;
}

static void writeReduction(Text *text, const Case *c) {
  int64_t axes[LAYOUT_MAX_RANK];
  int count = 0;
  for (int d = 0; d < c->body.shape.rank; d++)
    if (c->axes >> d & 1)
      axes[count++] = d;
  textAppend(text,
             "%%a = norm.load %%in[%%body_at] : !body_i32 -> !body_f32\n"
             "%%b = norm.load %%in[%%edge_at] : !edge_i32 -> !edge_f32\n"
             "%%limit = arith.constant dense<%d.0> : !body_f32\n"
             "%%keep = arith.cmpf olt, %%a, %%limit : !body_f32\n"
             "%%wide = arith.extf %%a : !body_f32 to !body_f64\n",
             MASKED_FROM);
  writeList(text, "%r:2 = norm.reduce sum(%a mask %keep, %b), max(%wide) axes ", axes, count);
  textAppend(text, " : (!body_f32, !edge_f32, !body_f64) -> (!result_f32, !result_f64)\n"
                   "%%top = arith.truncf %%r#1 : !result_f64 to !result_f32\n");
}

static void writeReport(Text *text, const Case *c) {
  int registers = (int)c->result.registerCount;
  textAppend(text, "%%got0:%d = norm.unpack %%r#0 : !result_f32\n", registers);
  textAppend(text, "%%got1:%d = norm.unpack %%top : !result_f32\n", registers);
  for (int i = 0; i < 2 * registers; i++)
    textAppend(text,
               "%%place%d = arith.constant %d : i32\n"
               "norm.store %%got%d#%d, %%out[%%place%d] : f32, i32\n",
               i, i, i % 2, i / 2, i);
}

static Text writeProgram(const Case *c) {
  Text text = {0};
  writeTypes(&text, "body", &c->body.shape, &c->body.layout);
  writeTypes(&text, "edge", &c->edge.shape, &c->edge.layout);
  writeTypes(&text, "result", &c->result.shape, &c->result.layout);
  writeEntry(&text, TRIPS * c->outputCount, c->body.threadCount, c->body.blockCount);
  writeOffsets(&text, "body", &c->body.shape, 0);
  writeOffsets(&text, "edge", &c->edge.shape, tileShapeCount(&c->body.shape));
  writeTrips(&text, TRIPS, c->inputCount, c->outputCount, c->body.threadCount,
             2 * c->result.registerCount);
  writeReduction(&text, c);
  writeReport(&text, c);
  textAppend(&text, "}\n}\n");
  return text;
}

// Output 2i is a sum and 2i + 1 a maximum; the same numbering is given to the rows' results.
static int64_t rowOfOutput(const Case *c, int64_t output) {
  return 2 * rowOfRegister(&c->result, output / 2) + output % 2;
}

static void checkTrip(const Case *c, const float *input, const float *output, double tolerance,
                      const Text *source) {
  Arena arena = {0};
  size_t count = 2 * (size_t)tileShapeCount(&c->result.shape);
  double *expected = ARENA_NEW(&arena, double, count);
  float *seen = ARENA_NEW(&arena, float, count);
  int64_t bodyCount = tileShapeCount(&c->body.shape);
  for (int64_t i = 0; i < bodyCount; i++) {
    double *row = &expected[2 * rowOfElement(&c->result.shape, &c->body.shape, i)];
    row[0] += input[i] < MASKED_FROM ? input[i] : 0;
    row[1] = fmax(row[1], input[i]);
  }
  for (int64_t i = bodyCount; i < c->inputCount; i++)
    expected[2 * rowOfElement(&c->result.shape, &c->edge.shape, i - bodyCount)] += input[i];
  for (int64_t i = 0; i < c->outputCount; i++)
    seen[rowOfOutput(c, i)] = output[i];
  for (int64_t i = 0; i < c->outputCount; i++) {
    int64_t row = rowOfOutput(c, i);
    require(fabs(output[i] - expected[row]) <= tolerance * expected[row], "wrong result", source);
    require(output[i] == seen[row], "two threads of a row disagree", source);
  }
  arenaDestroy(&arena);
}

// The first trip's sums round, which shows their order; the others' are exact.
static void testSeed(Random random, Devices devices) {
  Case c = pickCase(&random);
  Text source = writeProgram(&c);
  Arena arena = {0};
  size_t outputCount = (size_t)(TRIPS * c.outputCount);
  float *input = ARENA_NEW(&arena, float, (size_t)(TRIPS * c.inputCount));
  float *outputs = ARENA_NEW(&arena, float, 2 * outputCount);
  for (int64_t i = 0; i < TRIPS * c.inputCount; i++)
    input[i] = i < c.inputCount ? (float)pick(&random, 70000) / 9999 : (float)pick(&random, 7);
  for (size_t d = 0; d < (c.body.blockCount > 1 ? 1 : devices.count); d++) {
    float *output = outputs + d * outputCount;
    NormFunction *function = compileKernel(devices.names[d], &source);
    runKernel(function, &source, input, TRIPS * c.inputCount, output, (int64_t)outputCount);
    normFunctionDestroy(function);
    for (int64_t trip = 0; trip < TRIPS; trip++)
      checkTrip(&c, input + trip * c.inputCount, output + trip * c.outputCount, trip ? 0 : 2e-6,
                &source);
    for (size_t i = 0; i < outputCount; i++)
      require(output[i] == outputs[i], "the bits depend on the warp size", &source);
  }
  arenaDestroy(&arena);
  textDestroy(&source);
}

int main(int argc, char **argv) {
  return runSeeds(argc, argv, 30, testSeed);
}
