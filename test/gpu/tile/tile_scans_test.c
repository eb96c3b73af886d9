// Random scans, and reductions by a combiner, by `first` and by `logsumexp`: any thread count,
// order, axes, replication and cluster, in a loop. Every thread reports the rows' results.

#include "test/gpu/tile/tile_harness.h"

#include <math.h>

enum { TRIPS = 3, VALUE_RANGE = 1000 };

// What each thread reports of each of its rows.
enum { TOTAL, COUNT, SKEWED, PARITY, FIRST, LOGSUMEXP, REPORTS };

typedef struct Case {
  Distribution tile, rows;
  unsigned axes;
  bool isMax, isReversed, isExclusive;
  int64_t count, outputCount; // Of one trip, whose outputs are the scan and then the reports.
} Case;

static Case pickCase(Random *random) {
  int rank = (int)PICK_OF(random, 1, 2, 2, 3, 4);
  int64_t threads =
      PICK_OF(random, 1, 7, 24, 32, 37, 48, 60, 64, 96, 128, 129, 180, 224, 256, 800, 1024);
  Layout layout = pickLayout(random, rank, threads, PICK_OF(random, 1, 1, 1, 1, 2, 3, 4));
  Case c = {.axes = 1 + (unsigned)pick(random, (1 << rank) - 1)};
  c.isMax = !pick(random, 4);
  c.isReversed = pick(random, 2);
  c.isExclusive = pick(random, 2);
  TileShape shape = {.rank = rank}, rows = shape;
  for (int d = 0; d < rank; d++) {
    shape.extents[d] = pickExtent(random, &layout, d);
    rows.extents[d] = c.axes >> d & 1 ? 1 : shape.extents[d];
  }
  c.tile = layoutDistribute(&layout, &shape);
  c.rows = layoutDistribute(&layout, &rows);
  c.count = tileShapeCount(&shape);
  c.outputCount = c.count + REPORTS * c.rows.registerCount * threads * c.rows.blockCount;
  return c;
}

// The combiner counts in f64, takes a parity in i1, and has a member that depends on the order.
static void writeOps(Text *text, const Case *c) {
  Text axesText = {0};
  int64_t list[LAYOUT_MAX_RANK];
  int count = 0;
  for (int d = 0; d < c->tile.shape.rank; d++)
    if (c->axes >> d & 1)
      list[count++] = d;
  writeList(&axesText, "axes ", list, count);
  const char *axes = textString(&axesText);
  textAppend(text,
             "%%a = norm.load %%in[%%tile_at] : !tile_i32 -> !tile_f32\n"
             "%%s, %%r0 = norm.scan %s(%%a) %s %s %s : !tile_f32 -> !tile_f32 total(!rows_f32)\n"
             "norm.store %%s, %%scanned[%%tile_at] : !tile_f32, !tile_i32\n",
             c->isMax ? "max" : "sum", axes, c->isReversed ? "reverse" : "",
             c->isExclusive ? "exclusive" : "");
  textAppend(text,
             "%%ones = arith.constant dense<1.0> : !tile_f64\n"
             "%%whole = arith.fptosi %%a : !tile_f32 to !tile_i32\n"
             "%%odd = arith.trunci %%whole : !tile_i32 to !tile_i1\n"
             "%%n, %%r2, %%p = norm.reduce combine(%%ones, %%a, %%odd)\n"
             "  identity [0.0 : f64, 0.0 : f32, false] %s\n"
             "  : (!tile_f64, !tile_f32, !tile_i1) -> (!rows_f64, !rows_f32, !rows_i1) {\n"
             "^bb0(%%n0: f64, %%k0: f32, %%p0: i1, %%n1: f64, %%k1: f32, %%p1: i1):\n"
             "  %%n2 = arith.addf %%n0, %%n1 : f64\n"
             "  %%k2 = arith.subf %%k0, %%k1 : f32\n"
             "  %%p2 = arith.xori %%p0, %%p1 : i1\n"
             "  norm.yield %%n2, %%k2, %%p2 : f64, f32, i1\n"
             "}\n"
             "%%r1 = arith.truncf %%n : !rows_f64 to !rows_f32\n"
             "%%r3 = arith.uitofp %%p : !rows_i1 to !rows_f32\n"
             "%%top, %%first, %%r5 = norm.reduce max(%%a), first(%%tile_at), logsumexp(%%a) %s\n"
             "  : (!tile_f32, !tile_i32, !tile_f32) -> (!rows_f32, !rows_i32, !rows_f32)\n"
             "%%r4 = arith.sitofp %%first : !rows_i32 to !rows_f32\n",
             axes, axes);
  textDestroy(&axesText);
}

static void writeReports(Text *text, const Case *c) {
  int registers = (int)c->rows.registerCount;
  for (int r = 0; r < REPORTS; r++)
    textAppend(text, "%%got%d:%d = norm.unpack %%r%d : !rows_f32\n", r, registers, r);
  for (int i = 0; i < REPORTS * registers; i++)
    textAppend(text,
               "%%place%d = arith.constant %d : i32\n"
               "norm.store %%got%d#%d, %%out[%%place%d] : f32, i32\n",
               i, (int)c->count + i, i % REPORTS, i / REPORTS, i);
}

static Text writeProgram(const Case *c) {
  Text text = {0};
  writeTypes(&text, "tile", &c->tile.shape, &c->tile.layout);
  writeTypes(&text, "rows", &c->rows.shape, &c->rows.layout);
  writeEntry(&text, TRIPS * c->outputCount, c->tile.threadCount, c->tile.blockCount);
  writeOffsets(&text, "tile", &c->tile.shape, 0);
  writeTrips(&text, TRIPS, c->count, c->outputCount, c->tile.threadCount,
             REPORTS * c->rows.registerCount);
  textAppend(&text, "%%scanned = norm.advance %%y, %%written : !norm.ptr<f32>, i32\n");
  writeOps(&text, c);
  writeReports(&text, c);
  textAppend(&text, "}\n}\n");
  return text;
}

typedef struct Row {
  double reports[REPORTS], top, exponentials;
  float seen[REPORTS];
} Row;

static void takeIn(const Case *c, Row *row, int64_t index, double x) {
  double *reports = row->reports;
  reports[TOTAL] = c->isMax ? fmax(reports[TOTAL], x) : reports[TOTAL] + x;
  reports[COUNT]++;
  reports[PARITY] = fmod(reports[PARITY] + x, 2);
  if (x > row->top || (x == row->top && c->isReversed))
    reports[FIRST] = (double)index;
  row->exponentials = row->exponentials * exp(fmin(row->top - x, 0)) + exp(fmin(x - row->top, 0));
  row->top = fmax(row->top, x);
  reports[LOGSUMEXP] = row->top + log(row->exponentials);
}

static void checkReports(const Case *c, Row *rows, const float *reports, const Text *source) {
  int64_t count = c->outputCount - c->count;
  for (int64_t i = 0; i < count; i++)
    rows[rowOfRegister(&c->rows, i / REPORTS)].seen[i % REPORTS] = reports[i];
  for (int64_t i = 0; i < count; i++) {
    const Row *row = &rows[rowOfRegister(&c->rows, i / REPORTS)];
    double expected = row->reports[i % REPORTS], tolerance = i % REPORTS == LOGSUMEXP ? 2e-6 : 0;
    require(i % REPORTS == SKEWED || fabs(reports[i] - expected) <= tolerance * expected,
            "wrong result of a row", source);
    require(reports[i] == row->seen[i % REPORTS], "two threads of a row disagree", source);
  }
}

static void checkTrip(const Case *c, const float *input, const float *output, const Text *source) {
  Arena arena = {0};
  Row *rows = ARENA_NEW(&arena, Row, (size_t)tileShapeCount(&c->rows.shape));
  for (int64_t r = 0; r < tileShapeCount(&c->rows.shape); r++)
    rows[r] = (Row){.reports[TOTAL] = c->isMax ? -INFINITY : 0, .top = -INFINITY};
  for (int64_t step = 0; step < c->count; step++) {
    int64_t i = c->isReversed ? c->count - 1 - step : step;
    Row *row = &rows[rowOfElement(&c->rows.shape, &c->tile.shape, i)];
    double before = row->reports[TOTAL];
    takeIn(c, row, i, input[i]);
    require(output[i] == (c->isExclusive ? before : row->reports[TOTAL]), "wrong scan", source);
  }
  checkReports(c, rows, output + c->count, source);
  arenaDestroy(&arena);
}

// Sums are exact. The trips' ranges differ, so that some have many ties and some have few.
static void testSeed(Random random, Devices devices) {
  Case c = pickCase(&random);
  Text source = writeProgram(&c);
  Arena arena = {0};
  float *input = ARENA_NEW(&arena, float, (size_t)(TRIPS * c.count));
  float *output = ARENA_NEW(&arena, float, (size_t)(TRIPS * c.outputCount));
  int64_t exact = (1 << 24) / c.count, range = exact < VALUE_RANGE ? exact : VALUE_RANGE;
  for (int64_t i = 0; i < TRIPS * c.count; i++)
    input[i] = (float)(1 + pick(&random, i < c.count ? 7 : range));
  for (size_t d = 0; d < (c.tile.blockCount > 1 ? 1 : devices.count); d++) {
    NormFunction *function = compileKernel(devices.names[d], &source);
    runKernel(function, &source, input, TRIPS * c.count, output, TRIPS * c.outputCount);
    normFunctionDestroy(function);
    for (int64_t trip = 0; trip < TRIPS; trip++)
      checkTrip(&c, input + trip * c.count, output + trip * c.outputCount, &source);
  }
  arenaDestroy(&arena);
  textDestroy(&source);
}

int main(int argc, char **argv) {
  return runSeeds(argc, argv, 20, testSeed);
}
