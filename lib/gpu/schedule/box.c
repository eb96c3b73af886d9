#include "lib/gpu/schedule/box.h"

#include "lib/gpu/schedule/geometry.h"
#include "lib/support/integer.h"

#include <math.h>

enum {
  LINE_BYTES = 128,
  STORE_WEIGHT = 2,       // A short run costs a store this many times what it costs a load.
  WHOLE_PIECE_BYTES = 64, // A warp that moves this much together gains nothing by a relay,
  WORD_BYTES = 4,         // unless each thread has less than this of it.
  EDGED_VECTORS = 4,      // A run has at least this many between its edges.
};

static void setSteps(Box *box, int side, int64_t steps) {
  Reach *reach = &box->reaches[side];
  reach->steps = steps;
  reach->isWhole = steps * reach->unit >= box->streams->sides[side].size.max;
}

int64_t boxExtent(const Box *box, int side) {
  const Reach *reach = &box->reaches[side];
  return minInt(reach->steps * reach->unit, maxInt(box->streams->sides[side].size.max, 1));
}

// A plain tile fills its innermost sides first. A resident row has all of them.
static void fillInOrder(Box *box, GroupId group, int64_t steps, bool hasAll) {
  for (int i = 0; i < box->streams->sideCount; i++) {
    const Side *side = &box->streams->sides[i];
    if (side->group != group)
      continue;
    int64_t needed = ceilDiv(hasAll ? side->size.max : side->likely, box->reaches[i].unit);
    setSteps(box, i, hasAll ? needed : minInt(needed, steps));
    steps = maxInt(steps / box->reaches[i].steps, 1);
  }
}

// Adds to `gains` what the stream would gain by twice the reach along the side where its run ends.
// The rows are laid out first, as if the tile had all columns.
static void addGain(const Box *box, GroupId group, const Stream *stream, double *gains) {
  double run = (double)stream->elementBytes;
  for (int at = 0; at < stream->chainLength; at++) {
    int i = stream->chain[at];
    const Side *side = &box->streams->sides[i];
    bool isAssumed = group == GROUP_ROWS && side->group != group;
    run *= (double)(isAssumed ? side->likely : minInt(boxExtent(box, i), side->likely));
    if (isAssumed || box->reaches[i].isWhole)
      continue;
    if (side->group == group && boxExtent(box, i) < side->likely)
      gains[i] += stream->bytes * (stream->isStore ? STORE_WEIGHT : 1) / run;
    return;
  }
}

static void grow(Box *box, GroupId group, int64_t steps) {
  const Streams *streams = box->streams;
  for (; steps > 1; steps /= 2) {
    double gains[MAX_SIDES] = {0};
    for (size_t i = 0; i < streams->all.count; i++)
      addGain(box, group, &streams->all.items[i], gains);
    int best = -1;
    for (int at = 0; at < streams->sideCount; at++) {
      int i = box->order[at];
      if (streams->sides[i].group == group &&
          (best < 0 || gains[i] > gains[best] ||
           (!gains[best] && boxExtent(box, best) >= streams->sides[best].likely)))
        best = i;
    }
    if (best >= 0)
      setSteps(box, best, 2 * box->reaches[best].steps);
  }
}

// Neighbouring threads follow the stream that has the most bytes along the vectors.
static void followLeader(Box *box, int vectorSide, bool ofColumns) {
  const Streams *streams = box->streams;
  const Stream *leader = NULL;
  for (const Stream *s = streams->all.items; s < streams->all.items + streams->all.count; s++)
    if (s->chainLength && s->chain[0] == vectorSide && (!leader || s->bytes > leader->bytes))
      leader = s;
  int count = 0;
  unsigned taken = 0;
  for (int at = 0; leader && at < leader->chainLength; at++)
    if (ofColumns || streams->sides[leader->chain[at]].group == GROUP_ROWS)
      taken |= 1U << (box->order[count++] = leader->chain[at]);
  for (int i = 0; i < streams->sideCount; i++)
    if (!(taken >> i & 1))
      box->order[count++] = i;
}

Box boxOf(const Plan *plan, const Streams *streams, const Schedule *s) {
  Box box = {.streams = streams};
  int vectorSide = -1;
  for (int i = 0; i < streams->sideCount; i++) {
    bool hasVectors = streams->sides[i].dimension == planVectorDimension(plan);
    vectorSide = hasVectors ? i : vectorSide;
    box.order[i] = i;
    box.reaches[i].unit = hasVectors ? s->vector : 1;
    setSteps(&box, i, 1);
  }
  int64_t chunk = s->threads * scheduleCluster(s) * s->unroll;
  if (s->box) {
    followLeader(&box, vectorSide, !scheduleIsResident(s));
    grow(&box, GROUP_ROWS, s->rows * s->box);
  } else {
    fillInOrder(&box, GROUP_ROWS, s->rows, false);
  }
  if (s->box && !scheduleIsResident(s))
    grow(&box, GROUP_COLUMNS, chunk);
  else
    fillInOrder(&box, GROUP_COLUMNS, chunk, scheduleIsResident(s));
  int64_t below[GROUP_COUNT] = {[GROUP_ROWS] = 1, [GROUP_COLUMNS] = 1};
  for (int at = 0; at < streams->sideCount; at++) {
    Reach *reach = &box.reaches[box.order[at]];
    int64_t *product = &below[streams->sides[box.order[at]].group];
    reach->below = *product;
    *product = reach->steps > INT32_MAX / *product ? INT32_MAX : *product * reach->steps;
  }
  return box;
}

Size boxTilesAlong(const Plan *plan, const Box *box, int side) {
  const Reach *reach = &box->reaches[side];
  return sizeApplyInt(&plan->program->sizes, EXPR_CDIV, box->streams->sides[side].dimension->size,
                      reach->steps * reach->unit);
}

Size boxTiles(const Plan *plan, const Box *box, GroupId group) {
  Size tiles = sizeConstant(&plan->program->sizes, 1);
  for (int i = 0; i < box->streams->sideCount; i++)
    if (box->streams->sides[i].group == group)
      tiles = sizeMul(&plan->program->sizes, tiles, boxTilesAlong(plan, box, i));
  return tiles;
}

double boxUsedSteps(const Box *box, GroupId group) {
  double used = 1;
  for (int i = 0; i < box->streams->sideCount; i++) {
    int64_t likely = box->streams->sides[i].likely;
    if (box->streams->sides[i].group == group)
      used *= (double)likely / (double)(ceilDiv(likely, boxExtent(box, i)) * box->reaches[i].unit);
  }
  return used;
}

static void findRun(const Box *box, const Stream *stream, Route *route) {
  const Streams *streams = box->streams;
  unsigned inRun = 0;
  int64_t divisor = 1;
  route->run = route->runs = 1;
  for (bool goesOn = true; goesOn && route->runSides < stream->chainLength;) {
    int i = stream->chain[route->runSides++];
    goesOn = box->reaches[i].isWhole;
    inRun |= 1U << i;
    route->run = minInt(route->run * minInt(boxExtent(box, i), INT32_MAX), INT32_MAX);
    // A box takes one element of a side that has none.
    Range size = streams->sides[i].size;
    divisor *=
        gcdInt(gcdInt(size.divisor, VECTOR_BYTES), goesOn && size.max ? 0 : boxExtent(box, i));
  }
  route->alignment = gcdInt(stream->startDivisor, divisor);
  for (int i = 0; i < streams->sideCount; i++) {
    if (inRun >> i & 1 || (stream->isOfRows && streams->sides[i].group != GROUP_ROWS))
      continue;
    route->alignment = gcdInt(route->alignment, stream->strideDivisors[i]);
    route->runs = minInt(route->runs * minInt(boxExtent(box, i), INT32_MAX), INT32_MAX);
  }
}

// The elements along a side that one instruction of a warp spans.
static int64_t warpExtent(const Plan *plan, const Schedule *s, const Box *box, int side) {
  int64_t lanes = plan->target->chip->lanes, first = plan->isTransposed ? s->rows : s->threads;
  bool isFirst =
      box->streams->sides[side].group == (plan->isTransposed ? GROUP_ROWS : GROUP_COLUMNS);
  const Reach *reach = &box->reaches[side];
  int64_t inGroup = isFirst ? minInt(first, lanes) : maxInt(lanes / first, 1);
  return minInt(maxInt(inGroup / reach->below, 1) * reach->unit, boxExtent(box, side));
}

// One instruction has only one element of each vector that does not lie together.
static void findPiece(const Plan *plan, const Schedule *s, const Box *box, const Stream *stream,
                      Route *route) {
  int64_t unit = stream->chainLength ? box->reaches[stream->chain[0]].unit : 1;
  route->own = minInt(unit, VECTOR_BYTES / stream->elementBytes);
  route->piece = 1;
  int64_t room = LINE_BYTES / stream->elementBytes;
  for (int at = 0; at < route->runSides && room; at++) {
    int i = stream->chain[at];
    unit = at ? box->reaches[i].unit : 1;
    route->piece *= maxInt(minInt(warpExtent(plan, s, box, i), room) / unit, 1);
    room /= box->streams->sides[i].likely;
  }
}

Route boxRoute(const Plan *plan, const Schedule *s, const Box *box, const Stream *stream) {
  Route route = {0};
  findRun(box, stream, &route);
  findPiece(plan, s, box, stream, &route);
  int64_t bytes = stream->elementBytes;
  int64_t edged = minInt(stream->addressDivisor, ceilPowerOfTwo(route.run / EDGED_VECTORS + 1) / 2);
  route.width = edged >= 4 * route.alignment ? edged : route.alignment;
  bool isShort = route.piece * bytes < WHOLE_PIECE_BYTES && route.run >= 2 * route.piece;
  bool isNarrow = route.own * bytes < WORD_BYTES && route.width >= 4 * route.own;
  route.isRelayed = s->box && (isShort || isNarrow);
  return route;
}

// Each run may be padded by a vector to keep its alignment and by one against bank conflicts, and
// the whole by an eighth.
int64_t boxLocalBytes(const Plan *plan, const Schedule *s, const Box *box) {
  int64_t total = 0;
  for (size_t i = 0; i < box->streams->all.count; i++) {
    const Stream *stream = &box->streams->all.items[i];
    Route route = boxRoute(plan, s, box, stream);
    int64_t padding = route.width * (route.width > route.alignment ? 3 : 1);
    double bytes = (double)(route.run + padding) * (double)(route.runs * stream->elementBytes);
    total += route.isRelayed ? (int64_t)fmin(bytes * 9 / 8 + 4 * VECTOR_BYTES, INT32_MAX) : 0;
  }
  return total;
}
