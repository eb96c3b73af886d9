// Which axes are a part's columns and rows, which of them merge, and which way memory runs.
#include "lib/gpu/schedule/arrange.h"

#include "lib/support/integer.h"

#include <string.h>

enum {
  FEWEST_REUSES = 4,      // A thread that holds a row's small operands should use them this often.
  TILED_RUN = 32,         // A shorter run of kept rows would leave most of a tile idle.
  PEELED_RUN = 1024,      // From this length on, the edges of a misaligned run cost little.
  PAIRS_WEIGHT = 1 << 20, // Vectors must run the way that a result's nibbles do.
};

AxisSet planRealAxes(const Plan *plan, AxisSet set) {
  RowProgram *program = plan->program;
  for (int i = 0; i < program->axisCount; i++)
    if (sizeIs(&program->sizes, program->axes[i]->size, 1))
      set &= ~axisBit(program->axes[i]);
  return set;
}

static bool spansDomain(const Plan *plan, const Access *access) {
  return access->operand && !planRealAxes(plan, plan->part->domain & ~accessAxes(access));
}

ViewArray planViews(const Plan *plan) {
  ViewArray views = {0};
  Arena *arena = plan->program->arena;
  for (size_t i = 0; i < plan->part->nodes.count; i++) {
    const Access *access = &plan->part->nodes.items[i]->access;
    if (access->terms.count)
      ARRAY_PUSH(
          arena, views,
          (View){access, spansDomain(plan, access) ? operandElementSize(access->operand).bits : 0});
  }
  for (size_t i = 0; i < plan->outputs.count; i++) {
    const Access *access = plan->outputs.items[i].access;
    bool counts = spansDomain(plan, access) && !plan->outputs.items[i].accumulator &&
                  !access->operand->failure;
    int weight = operandSharesBytes(access->operand) ? PAIRS_WEIGHT
                                                     : 2 * operandElementSize(access->operand).bits;
    ARRAY_PUSH(arena, views, (View){access, counts ? weight : 0});
  }
  return views;
}

// Weights with several axes are slow to read against their own order, an element from each line.
static int64_t weightsAlong(const Plan *plan, ViewArray views, const Axis *axis) {
  int64_t weight = 0;
  for (size_t i = 0; i < views.count; i++) {
    const Access *access = views.items[i].access;
    if (!views.items[i].weight && access->operand && !access->operand->isWritten &&
        !access->operand->isTemporary && !access->jump && planHasUnitStride(plan, access, axis) &&
        (planRealAxes(plan, accessAxes(access)) & ~axisBit(axis)))
      weight += operandElementSize(access->operand).bits;
  }
  return weight;
}

// The axis along which most of the bytes lie next to each other; the last one if none stands out.
static Axis *findFastestAxis(const Plan *plan, ViewArray views) {
  Axis *best = NULL;
  int64_t bestWeight = 0;
  for (size_t i = 0; i < plan->part->order.count; i++) {
    Axis *axis = plan->part->order.items[i];
    int64_t weight = 0;
    // Which way the work is laid out decides the order of sums, so strides must then not matter.
    for (size_t j = 0; j < views.count && !plan->target->batchInvariant; j++)
      weight += planHasUnitStride(plan, views.items[j].access, axis) ? views.items[j].weight : 0;
    weight += weight ? weightsAlong(plan, views, axis) : 0;
    if (weight >= bestWeight &&
        (plan->target->batchInvariant || !sizeIs(&plan->program->sizes, axis->size, 1))) {
      best = axis;
      bestWeight = weight;
    }
  }
  return best;
}

static bool liesAbove(RowProgram *program, ViewArray views, const Axis *outer,
                      const Dimension *inner) {
  for (size_t i = 0; i < views.count; i++) {
    const Access *access = views.items[i].access;
    Size span =
        sizeMul(&program->sizes, inner->size, accessStride(program, access, inner->innermost));
    bool hasOuter = (accessAxes(access) & axisBit(outer)) != 0;
    bool hasInner = (accessAxes(access) & inner->axes) != 0;
    if (hasOuter != hasInner ||
        !sizeEqual(&program->sizes, accessStride(program, access, outer), span))
      return false;
  }
  return true;
}

// `axis` and, unless their order is fixed, whatever other axes of `open` continue it in memory.
static Dimension growDimension(const Plan *plan, ViewArray views, Axis *axis, AxisSet open) {
  RowProgram *program = plan->program;
  const AxisArray *order = &plan->part->order;
  Dimension dimension = {.axes = axisBit(axis), .innermost = axis, .size = axisSize(program, axis)};
  ARRAY_PUSH(program->arena, dimension.members, axis);
  bool fixedOrder = plan->target->batchInvariant && (axisBit(axis) & plan->part->levels[0]);
  for (size_t i = order->count; i-- > 0;) {
    Axis *outer = order->items[i];
    if (!(open & ~dimension.axes & axisBit(outer)))
      continue;
    if (liesAbove(program, views, outer, &dimension)) {
      dimension.axes |= axisBit(outer);
      ARRAY_PUSH(program->arena, dimension.members, outer);
      dimension.size = sizeMul(&program->sizes, dimension.size, outer->size);
      i = order->count;
    } else if (fixedOrder) {
      break;
    }
  }
  return dimension;
}

static ViewArray keepFullSize(const Plan *plan, ViewArray views) {
  ViewArray full = {0};
  for (size_t i = 0; i < views.count; i++)
    if (views.items[i].weight)
      ARRAY_PUSH(plan->program->arena, full, views.items[i]);
  return full;
}

// The last dimension starts at `fastest`, if the group has it, and suits the views of `leaders`.
static Group makeGroup(const Plan *plan, ViewArray views, AxisSet axes, Axis *fastest,
                       ViewArray leaders) {
  RowProgram *program = plan->program;
  const AxisArray *order = &plan->part->order;
  Group group = {.axes = axes, .size = axisSetSize(program, axes)};
  AxisSet open = planRealAxes(plan, axes);
  for (size_t i = order->count + 1; i-- > 0;) {
    Axis *axis = i == order->count ? fastest : order->items[i];
    if (!axis || !(open & axisBit(axis)))
      continue;
    Dimension dimension = growDimension(plan, i == order->count ? leaders : views, axis, open);
    open &= ~dimension.axes;
    ARRAY_PUSH(program->arena, group.dimensions, dimension);
    Dimension *items = group.dimensions.items;
    memmove(items + 1, items, (group.dimensions.count - 1) * sizeof *items);
    items[0] = dimension;
  }
  return group;
}

// The axis that the most bytes run along, of those full-size accesses that leave out `fastest`.
static Axis *findCrossingAxis(const Plan *plan, ViewArray full, const Axis *fastest) {
  ViewArray others = {0};
  for (size_t i = 0; fastest && !plan->target->batchInvariant && i < full.count; i++)
    if (!planHasUnitStride(plan, full.items[i].access, fastest))
      ARRAY_PUSH(plan->program->arena, others, full.items[i]);
  Axis *axis = others.count ? findFastestAxis(plan, others) : NULL;
  for (size_t i = 0; axis && i < others.count; i++)
    if (planHasUnitStride(plan, others.items[i].access, axis))
      return axis;
  return NULL;
}

// Work with no reduction has the run of memory for its columns. But where small operands change
// within each vector, a phase takes the axes along which none does: they then are values of the
// rows, which a thread loads once.
static AxisSet chooseFreeColumns(const Plan *plan, ViewArray views, Axis *fastest) {
  RowProgram *program = plan->program;
  AxisSet domain = planRealAxes(plan, plan->part->domain), steady = domain;
  Dimension run = growDimension(plan, views, fastest, domain);
  for (size_t i = 0; i < views.count; i++)
    if (!views.items[i].weight && views.items[i].access->operand)
      steady &= ~accessAxes(views.items[i].access);
  ViewArray full = keepFullSize(plan, views);
  Dimension loose = growDimension(plan, full, fastest, domain);
  Range length = sizeRange(&program->sizes, run.size);
  bool isRagged = loose.axes != run.axes && length.max < PEELED_RUN && length.divisor % 8;
  if (!plan->part->isPhase || !full.count || !(isRagged || (run.axes & ~steady)))
    return run.axes;
  steady &= ~run.axes;
  bool isWorthwhile = sizeRange(&program->sizes, axisSetSize(program, steady)).max >= FEWEST_REUSES;
  return isWorthwhile ? steady : run.axes;
}

// A matrix that is reduced both ways is long both ways already.
static void findCrossing(Plan *plan, const Axis *axis) {
  bool isInMatrix =
      partIsCrossed(plan->part) && !plan->isTransposed && axis && (plan->columns & axisBit(axis));
  plan->crossingGroup = isInMatrix           ? GROUP_COLUMNS + 1
                        : plan->isTransposed ? GROUP_COLUMNS
                                             : GROUP_ROWS;
  const Group *group = &plan->groups[plan->crossingGroup];
  if (axis && (group->axes & axisBit(axis)) &&
      (plan->isTransposed ? plan->groupCount == GROUP_COLUMNS + 1 : plan->columns != 0))
    plan->crossing = &group->dimensions.items[group->dimensions.count - 1];
}

// Of the views that run along `axis`.
static Run findRun(const Plan *plan, ViewArray full, Axis *axis, bool isInRows) {
  ViewArray own = {0};
  for (size_t i = 0; i < full.count; i++)
    if (planHasUnitStride(plan, full.items[i].access, axis))
      ARRAY_PUSH(plan->program->arena, own, full.items[i]);
  AxisSet side = planRealAxes(plan, isInRows ? plan->groups[GROUP_ROWS].axes : plan->columns);
  if (!own.count || !(side & axisBit(axis)))
    return (Run){0};
  Dimension run = growDimension(plan, own, axis, side);
  const Group *other = &plan->groups[isInRows ? plan->groupCount - 1 : GROUP_ROWS];
  const Dimension *next =
      other->dimensions.count ? &other->dimensions.items[other->dimensions.count - 1] : NULL;
  return (Run){run.size, run.axes == side,
               next && liesAbove(plan->program, own, next->innermost, &run)};
}

void planArrange(Plan *plan, ViewArray views) {
  const Part *part = plan->part;
  ViewArray full = keepFullSize(plan, views);
  Axis *fastest = findFastestAxis(plan, views), *crossing = findCrossingAxis(plan, full, fastest);
  plan->columns = part->levels[0];
  if (!part->levelCount && fastest)
    plan->columns = chooseFreeColumns(plan, views, fastest);
  AxisSet rows = part->domain & ~plan->columns;
  AxisSet kept = part->walker ? rows & ~part->walked : 0;
  plan->runsAlongKept = fastest && (kept & axisBit(fastest));
  // See planTilesKept.
  if (plan->runsAlongKept && !plan->target->batchInvariant && part->levelCount <= 1 &&
      sizeRange(&plan->program->sizes, growDimension(plan, views, fastest, kept).size).max >=
          TILED_RUN)
    kept = rows & ~kept;
  plan->isTransposed = fastest && (rows & ~kept & axisBit(fastest));
  plan->groupCount = GROUP_COLUMNS + (int)maxInt(part->levelCount, 1);
  plan->vectorGroup = plan->isTransposed ? GROUP_ROWS : (GroupId)(plan->groupCount - 1);
  AxisSet sets[GROUP_COUNT] = {[GROUP_KEPT] = kept, [GROUP_ROWS] = rows & ~kept};
  for (int level = 0; GROUP_COLUMNS + level < plan->groupCount; level++) {
    AxisSet outer = level ? part->levels[level] : plan->columns;
    sets[GROUP_COLUMNS + level] =
        outer & ~(level + 1 < part->levelCount ? part->levels[level + 1] : 0);
  }
  for (int id = 0; id < plan->groupCount; id++) {
    bool hasFastest = fastest && (sets[id] & axisBit(fastest));
    bool isLoose = id == GROUP_ROWS && plan->isTransposed && part->isPhase && full.count &&
                   (part->sharer || !part->levelCount);
    plan->groups[id] =
        makeGroup(plan, views, sets[id], hasFastest ? fastest : crossing, isLoose ? full : views);
  }
  findCrossing(plan, crossing);
  if (fastest)
    plan->run = findRun(plan, full, fastest, plan->isTransposed);
  if (plan->crossing)
    plan->crossingRun = findRun(plan, full, crossing, plan->crossingGroup == GROUP_ROWS);
}

bool planIsEven(const Plan *plan, const Access *access, const Dimension *dimension) {
  RowProgram *program = plan->program;
  Size stride = accessStride(program, access, dimension->innermost);
  for (size_t i = 1; i < dimension->members.count; i++) {
    stride = sizeMul(&program->sizes, stride, dimension->members.items[i - 1]->size);
    if (!sizeEqual(&program->sizes, accessStride(program, access, dimension->members.items[i]),
                   stride))
      return false;
  }
  return true;
}

bool planCrosses(const Plan *plan, const Access *access) {
  return plan->crossing && spansDomain(plan, access) && !access->operand->failure &&
         planHasUnitStride(plan, access, plan->crossing->innermost);
}

const Dimension *planVectorDimension(const Plan *plan) {
  const Group *group = &plan->groups[plan->vectorGroup];
  return group->dimensions.count ? &group->dimensions.items[group->dimensions.count - 1] : NULL;
}
