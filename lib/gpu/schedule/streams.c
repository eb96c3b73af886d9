#include "lib/gpu/schedule/streams.h"

#include "lib/gpu/schedule/arrange.h"
#include "lib/support/integer.h"

enum {
  SHORT_ROW = 16,   // Up to this width, a value for each row is a large share of the bytes.
  PEELED_ROW = 256, // Beneath this width, the edges of a misaligned row are a large share of it.
  LONG_SIDE = 1024, // From this size on, it does not matter to a tile how long a side is.
  LARGE = 1 << 24,
};

static bool isKnown(Range size) {
  return size.max / 4 <= size.min;
}

static int64_t likelySize(Range size) {
  return isKnown(size) ? maxInt(size.max, 1) : minInt(maxInt(size.max, 1), LARGE);
}

// One size that is not known follows from that of the group. False if there are more that may be
// short.
static bool addSides(const Plan *plan, GroupId id, Streams *streams) {
  Sizes *sizes = &plan->program->sizes;
  const Group *group = &plan->groups[id];
  int64_t rest = likelySize(sizeRange(sizes, group->size)), openCount = 0;
  Side *open = NULL;
  for (size_t i = group->dimensions.count; i-- > 0;) {
    const Dimension *dimension = &group->dimensions.items[i];
    Range size = sizeRange(sizes, dimension->size);
    Side *side = &streams->sides[streams->sideCount++];
    *side = (Side){dimension, id, i, size, likelySize(size)};
    bool isOpen = !isKnown(size) && size.min < LONG_SIDE;
    openCount += isOpen;
    open = isOpen ? side : open;
    rest = isOpen ? rest : ceilDiv(rest, side->likely);
  }
  if (openCount == 1)
    open->likely = minInt(open->likely, maxInt(rest, open->size.min));
  return openCount <= 1;
}

static Size strideAlong(const Plan *plan, const Access *access, const Side *side) {
  return accessStride(plan->program, access, side->dimension->innermost);
}

static void findChain(const Plan *plan, const Streams *streams, Stream *stream) {
  Sizes *sizes = &plan->program->sizes;
  Size span = sizeConstant(sizes, 1);
  unsigned taken = 0;
  for (int i = 0; i < streams->sideCount; i++) {
    const Side *side = &streams->sides[i];
    if (taken >> i & 1 || (stream->isOfRows && side->group != GROUP_ROWS) ||
        !sizeEqual(sizes, strideAlong(plan, stream->access, side), span))
      continue;
    stream->chain[stream->chainLength++] = i;
    taken |= 1U << i;
    span = sizeMul(sizes, span, side->dimension->size);
    i = -1;
  }
}

static void findDivisors(const Plan *plan, const Streams *streams, Stream *stream) {
  RowProgram *program = plan->program;
  Sizes *sizes = &program->sizes;
  const Access *access = stream->access;
  int64_t address = sizeRange(sizes, operandMemory(access->operand)->value).divisor;
  int64_t most = maxInt(gcdInt(address, VECTOR_BYTES) / stream->elementBytes, 1);
  stream->addressDivisor = most;
  stream->startDivisor = gcdInt(most, sizeRange(sizes, accessOffset(program, access)).divisor);
  const Group *kept = &plan->groups[GROUP_KEPT];
  for (size_t i = 0; i < kept->dimensions.count; i++) {
    Size stride = accessStride(program, access, kept->dimensions.items[i].innermost);
    stream->startDivisor = gcdInt(stream->startDivisor, sizeRange(sizes, stride).divisor);
  }
  for (int i = 0; i < streams->sideCount; i++)
    stream->strideDivisors[i] =
        gcdInt(most, sizeRange(sizes, strideAlong(plan, access, &streams->sides[i])).divisor);
}

static bool followsThreads(const Plan *plan, const Streams *streams, const Stream *stream) {
  int at = 0;
  for (int turn = 0; turn < 2; turn++) {
    GroupId group = plan->isTransposed == !turn ? GROUP_ROWS : GROUP_COLUMNS;
    int64_t run = 1;
    for (int i = 0; i < streams->sideCount && !(stream->isOfRows && group == GROUP_COLUMNS); i++) {
      if (streams->sides[i].group != group)
        continue;
      if (at == stream->chainLength || stream->chain[at] != i)
        return false;
      at++;
      run *= streams->sides[i].likely;
      if (run >= PEELED_ROW / 4)
        return true;
    }
  }
  return true;
}

static void addStream(const Plan *plan, const Access *access, bool isStore, Streams *streams) {
  RowProgram *program = plan->program;
  AxisSet axes = planRealAxes(plan, accessAxes(access));
  AxisSet domain = planRealAxes(plan, plan->part->domain);
  int64_t width = sizeRange(&program->sizes, axisSetSize(program, plan->columns)).max;
  bool isOfRows = axes != domain;
  if (access->operand->failure || access->operand->contents.ptr ||
      typeBits(access->operand->element) < 8 ||
      (isOfRows && (axes != (domain & ~plan->columns) || width > SHORT_ROW)))
    return;
  for (int i = 0; i < streams->sideCount; i++)
    if (!planIsEven(plan, access, streams->sides[i].dimension) ||
        sizeRange(&program->sizes, strideAlong(plan, access, &streams->sides[i])).min < 0)
      return;
  Stream stream = {access, isStore, isOfRows,
                   .elementBytes = elementWholeBytes(operandElementSize(access->operand))};
  stream.bytes = (double)stream.elementBytes / (double)(isOfRows ? maxInt(width, 1) : 1);
  findChain(plan, streams, &stream);
  findDivisors(plan, streams, &stream);
  stream.isStray = !followsThreads(plan, streams, &stream);
  if (stream.chainLength || accessRun(program, access, plan->groups[GROUP_KEPT].axes).count)
    ARRAY_PUSH(program->arena, streams->all, stream);
}

static bool areAwkward(const Plan *plan, const Streams *streams) {
  const Dimension *along = planVectorDimension(plan);
  if (!along || !streams->all.count || plan->target->batchInvariant)
    return false;
  Range width = sizeRange(&plan->program->sizes, along->size);
  bool found = plan->vector < plan->widestVector ||
               (width.divisor % plan->vector && width.max < 2 * PEELED_ROW);
  for (size_t i = 0; i < streams->all.count; i++)
    found |= streams->all.items[i].isStray;
  return found;
}

static int countScatteredLoads(const Plan *plan, const Streams *streams) {
  const Dimension *along = planVectorDimension(plan);
  int count = 0;
  for (size_t i = 0; along && i < plan->part->nodes.count; i++) {
    const Node *node = plan->part->nodes.items[i];
    count += node->kind == NODE_LOAD && plan->inPiece[node->id] && (node->varies & along->axes) &&
             !planHasUnitStride(plan, &node->access, along->innermost) &&
             !streamsFind(plan, streams, &node->access);
  }
  return count;
}

static bool mayHaveBox(const Plan *plan) {
  size_t sides =
      plan->groups[GROUP_ROWS].dimensions.count + plan->groups[GROUP_COLUMNS].dimensions.count;
  return !plan->hasJumps && !plan->scan && !plan->hasStates && !plan->storesPairs &&
         plan->groupCount == GROUP_COLUMNS + 1 && sides <= MAX_SIDES &&
         sizeRange(&plan->program->sizes, plan->groups[GROUP_COLUMNS].size).min > 0;
}

// A block that goes back over its rows with the careful plan must find the same ones.
const Streams *streamsOf(const Plan *plan) {
  plan = plan->careful ? plan->careful : plan;
  Streams *streams = ARENA_NEW(plan->program->arena, Streams, 1);
  if (!mayHaveBox(plan))
    return streams;
  bool isKnown = addSides(plan, GROUP_ROWS, streams);
  isKnown &= addSides(plan, GROUP_COLUMNS, streams);
  for (size_t i = 0; i < plan->part->nodes.count; i++)
    if (plan->part->nodes.items[i]->kind == NODE_LOAD)
      addStream(plan, &plan->part->nodes.items[i]->access, false, streams);
  for (size_t i = 0; i < plan->outputs.count; i++)
    if (!plan->outputs.items[i].accumulator)
      addStream(plan, plan->outputs.items[i].access, true, streams);
  streams->scatteredLoads = countScatteredLoads(plan, streams);
  streams->areAwkward = isKnown && areAwkward(plan, streams);
  return streams;
}

const Stream *streamsFind(const Plan *plan, const Streams *streams, const Access *access) {
  for (size_t i = 0; access->operand && i < streams->all.count; i++) {
    const Access *own = streams->all.items[i].access;
    if (own->operand == access->operand && accessEqual(plan->program, own, access))
      return &streams->all.items[i];
  }
  return NULL;
}
