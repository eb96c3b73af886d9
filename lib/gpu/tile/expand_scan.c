// An element's place in a scan is a mixed-radix number. Each axis gives it four digits: the element
// of a vector, the thread, the block and the repeat. Neighbouring digits form levels, each of which
// lies either among a thread's registers or between threads. A tile of [repeats, threads, vector]
// has three levels.
//
// Going up, each level combines the totals of the one below it. Going down, each tells those what
// comes before them. A level between threads is a reduction that also keeps what it took in from
// earlier threads, so it has one barrier at most, for all of the levels above it. Nothing is ever
// subtracted.

#include "lib/gpu/tile/expand_scan.h"

#include "lib/gpu/tile/tile_pass.h"
#include "lib/ir/arith_ops.h"

typedef struct Level {
  /// The count of a level among registers; 0 for one between threads.
  int64_t registers;
  Digits threads, blocks;
} Level;

typedef struct Scan {
  Expansion *e;
  ReduceKind kind;
  bool isReversed;
  Distribution tile;
  /// The lowest comes first, and is among registers.
  ARRAY(Level) levels;
  /// What comes before a row; null if that need not be combined with anything.
  MlirValue start;
  MlirValue *totals;
} Scan;

// Levels

static Level *topLevel(Scan *scan) {
  return &scan->levels.items[scan->levels.count - 1];
}

static ReduceRoute routeOf(const Scan *scan, const Level *level) {
  return reduceRouteAlong(&level->threads, &level->blocks, scan->tile.threadCount,
                          scan->e->laneCount);
}

static void addRegisters(Scan *scan, int64_t count) {
  if (topLevel(scan)->registers)
    topLevel(scan)->registers *= count;
  else if (count > 1)
    ARRAY_PUSH(scan->e->arena, scan->levels, (Level){.registers = count});
}

static Level withDigit(Level level, bool isBlock, int64_t stride, int64_t count) {
  digitsAppend(isBlock ? &level.blocks : &level.threads, stride, count);
  return level;
}

// The largest factor of a digit that `level` has room for; 1 if it has none.
static int64_t roomFor(const Scan *scan, const Level *level, bool isBlock, int64_t stride,
                       int64_t count) {
  // An exchange numbers the partials of one block together.
  if (level->registers || (level->blocks.length && !isBlock))
    return 1;
  for (int64_t factor = count; factor > 1; factor--) {
    if (count % factor)
      continue;
    Level longer = withDigit(*level, isBlock, stride, factor);
    ReduceRoute route = routeOf(scan, &longer);
    if (reduceRouteIsShort(&route))
      return factor;
  }
  return 1;
}

static int64_t leastFactor(int64_t count) {
  int64_t factor = 2;
  while (count % factor)
    factor++;
  return factor;
}

static void addThreads(Scan *scan, bool isBlock, int64_t stride, int64_t count) {
  while (count > 1) {
    int64_t taken = roomFor(scan, topLevel(scan), isBlock, stride, count);
    if (taken == 1) {
      ARRAY_PUSH(scan->e->arena, scan->levels, (Level){0});
      taken = roomFor(scan, topLevel(scan), isBlock, stride, count);
    }
    if (taken == 1)
      taken = leastFactor(count);
    *topLevel(scan) = withDigit(*topLevel(scan), isBlock, stride, taken);
    stride *= taken;
    count /= taken;
  }
}

static void findLevels(Scan *scan, unsigned axes) {
  ARRAY_PUSH(scan->e->arena, scan->levels, (Level){.registers = 1});
  for (int d = scan->tile.shape.rank - 1; d >= 0; d--) {
    const DistributedDim *dim = &scan->tile.dims[d];
    if (!(axes >> d & 1))
      continue;
    addRegisters(scan, dim->elements);
    addThreads(scan, false, dim->threadStride, dim->threads);
    addThreads(scan, true, dim->blockStride, dim->blocks);
    addRegisters(scan, dim->repeats);
  }
}

// Where a register comes when a thread's are put row by row, each row in the order of the scan.
static int64_t placeOf(const Scan *scan, const Distribution *rows, unsigned axes, int64_t reg) {
  const Distribution *tile = &scan->tile;
  int64_t place = 0, perRow = tile->registerCount / rows->registerCount;
  for (int d = 0; d < tile->shape.rank; d++) {
    const DistributedDim *dim = &tile->dims[d];
    int64_t index = layoutRegisterIndex(tile, d, reg);
    int64_t repeat = index / (dim->elements * dim->threads * dim->blocks);
    if (axes >> d & 1)
      place = (place * dim->repeats + repeat) * dim->elements + index % dim->elements;
  }
  return layoutBroadcastRegister(rows, tile, reg) * perRow +
         (scan->isReversed ? perRow - 1 - place : place);
}

// Scanning. These replace each of `values` with what comes before it, or with null for nothing.

static void scanLevel(Scan *scan, size_t level, MlirValue *values, int64_t count);

static void scanRegisters(Scan *scan, size_t level, MlirValue *values, int64_t count,
                          bool isInclusive) {
  Builder *b = scan->e->b;
  int64_t length = scan->levels.items[level].registers;
  MlirValue *above = ARENA_NEW(scan->e->arena, MlirValue, (size_t)(count / length));
  for (int64_t i = 0; i < count; i++) {
    if (i % length)
      values[i] = buildCombine(b, scan->kind, values[i - 1], values[i]);
    above[i / length] = values[i];
  }
  scanLevel(scan, level + 1, above, count / length);
  MlirValue previous = noValue;
  for (int64_t i = 0; i < count; i++) {
    MlirValue within = isInclusive ? values[i] : i % length ? previous : noValue;
    previous = values[i];
    values[i] = combineIfAny(b, scan->kind, above[i / length], within);
  }
}

static void scanThreads(Scan *scan, size_t level, MlirValue *values, int64_t count) {
  Expansion *e = scan->e;
  ReduceRoute route = routeOf(scan, &scan->levels.items[level]);
  Partials partials = partialsCreate(e->b, &route, scan->kind, &scan->tile);
  partials.values = values;
  partials.valueCount = count;
  partials.prefixes = ARENA_NEW(e->arena, MlirValue, (size_t)count);
  partials.isReversed = scan->isReversed;
  tripsFinish(e, partials);
  scanLevel(scan, level + 1, values, count);
  for (int64_t i = 0; i < count; i++)
    values[i] = combineIfAny(e->b, scan->kind, values[i], partials.prefixes[i]);
}

static void scanLevel(Scan *scan, size_t level, MlirValue *values, int64_t count) {
  if (level == scan->levels.count) {
    for (int64_t row = 0; row < count; row++) {
      scan->totals[row] = values[row];
      values[row] = scan->start;
    }
  } else if (scan->levels.items[level].registers) {
    scanRegisters(scan, level, values, count, false);
  } else {
    scanThreads(scan, level, values, count);
  }
}

// The op

static MlirValue widenSource(Builder *b, MlirValue source, MlirType element) {
  if (!mlirTypeIsAFloat(element))
    return widenToAccumulate(b, buildIntCast(b, source, element));
  return typeBits(element) > 32 ? buildFloatCast(b, source, element) : widenToAccumulate(b, source);
}

// The first result of an exclusive scan. It is +0 for a sum, and an extreme of the result's own
// type for an integer's max and min.
static MlirValue buildStart(Builder *b, ReduceKind kind, MlirType element, MlirType wide) {
  if (!mlirTypeIsAFloat(element))
    return widenToAccumulate(b, buildIdentity(b, kind, element));
  return kind == REDUCE_SUM ? buildFloat(b, wide, 0) : buildIdentity(b, kind, wide);
}

void expandScan(Expansion *e, MlirOperation op) {
  Builder *b = e->b;
  builderSetBefore(b, op);
  unsigned axes = tileAxisBits(op);
  bool isExclusive = opHasAttribute(op, "exclusive");
  MlirType type = mlirValueGetType(opResult(op)), totalTile = tileReducedType(type, axes);
  Scan scan = {.e = e, .kind = reduceKind(op, 0), .isReversed = opHasAttribute(op, "reverse")};
  Distribution rows;
  tileDistribution(type, &scan.tile);
  tileDistribution(totalTile, &rows);
  findLevels(&scan, axes);
  scan.totals = ARENA_NEW(e->arena, MlirValue, (size_t)rows.registerCount);

  MlirValue source = widenSource(b, mlirOperationGetOperand(op, 0), typeElement(type));
  if (isExclusive)
    scan.start = buildStart(b, scan.kind, typeElement(type), valueElementType(source));
  int64_t count = scan.tile.registerCount;
  MlirValue *registers = buildUnpackNew(b, e->arena, source);
  MlirValue *values = ARENA_NEW(e->arena, MlirValue, (size_t)count);
  for (int64_t reg = 0; reg < count; reg++)
    values[placeOf(&scan, &rows, axes, reg)] = registers[reg];
  scanRegisters(&scan, 0, values, count, !isExclusive);
  for (int64_t reg = 0; reg < count; reg++)
    registers[reg] = values[placeOf(&scan, &rows, axes, reg)];

  MlirValue results[2] = {packAccumulated(b, registers, type, type)};
  if (mlirOperationGetNumResults(op) > 1)
    results[1] =
        packAccumulated(b, scan.totals, totalTile, mlirValueGetType(mlirOperationGetResult(op, 1)));
  opReplace(op, results);
}
