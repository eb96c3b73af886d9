#include "lib/gpu/schedule/plan.h"

#include "lib/support/integer.h"

#include <string.h>

// A narrower row is not worth peeling: it takes the vectors that divide it.
enum { NARROWEST_PEELED = 48 };

enum { LONG_OP_INSTRUCTIONS = 25 };

typedef struct View {
  const Access *access;
  int64_t weight; // Bytes an element, doubled for a store; 0 if it does not span the domain.
} View;

typedef ARRAY(View) ViewArray;

static bool hasUnitStride(RowProgram *program, const Access *access, const Axis *axis) {
  return sizeIs(&program->sizes, accessStride(program, access, axis), 1);
}

static AxisSet realAxes(RowProgram *program, AxisSet set) {
  for (int i = 0; i < program->axisCount; i++)
    if (sizeIs(&program->sizes, program->axes[i]->size, 1))
      set &= ~axisBit(program->axes[i]);
  return set;
}

static bool spansDomain(const Plan *plan, const Access *access) {
  return access->operand && !realAxes(plan->program, plan->part->domain & ~accessAxes(access));
}

static ViewArray collectViews(const Plan *plan) {
  ViewArray views = {0};
  Arena *arena = plan->program->arena;
  for (size_t i = 0; i < plan->part->nodes.count; i++) {
    const Access *access = &plan->part->nodes.items[i]->access;
    if (access->terms.count)
      ARRAY_PUSH(
          arena, views,
          (View){access, spansDomain(plan, access) ? operandElementBytes(access->operand) : 0});
  }
  for (size_t i = 0; i < plan->outputs.count; i++) {
    const Access *access = plan->outputs.items[i].access;
    bool counts = spansDomain(plan, access) && !plan->outputs.items[i].accumulator &&
                  !access->operand->failure;
    ARRAY_PUSH(arena, views, (View){access, counts ? 2 * operandElementBytes(access->operand) : 0});
  }
  return views;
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
      weight +=
          hasUnitStride(plan->program, views.items[j].access, axis) ? views.items[j].weight : 0;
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
static Dimension growDimension(const Plan *plan, ViewArray views, const Axis *axis, AxisSet open) {
  RowProgram *program = plan->program;
  const AxisArray *order = &plan->part->order;
  Dimension dimension = {axisBit(axis), axis, axisSize(program, axis)};
  bool fixedOrder = plan->target->batchInvariant && (axisBit(axis) & plan->part->levels[0]);
  for (size_t i = order->count; i-- > 0;) {
    const Axis *outer = order->items[i];
    if (!(open & ~dimension.axes & axisBit(outer)))
      continue;
    if (liesAbove(program, views, outer, &dimension)) {
      dimension.axes |= axisBit(outer);
      dimension.size = sizeMul(&program->sizes, dimension.size, outer->size);
      i = order->count;
    } else if (fixedOrder) {
      break;
    }
  }
  return dimension;
}

static Group makeGroup(const Plan *plan, ViewArray views, AxisSet axes, const Axis *fastest) {
  RowProgram *program = plan->program;
  const AxisArray *order = &plan->part->order;
  Group group = {.axes = axes, .size = axisSetSize(program, axes)};
  AxisSet open = realAxes(program, axes);
  for (size_t i = order->count + 1; i-- > 0;) {
    const Axis *axis = i == order->count ? fastest : order->items[i];
    if (!axis || !(open & axisBit(axis)))
      continue;
    Dimension dimension = growDimension(plan, views, axis, open);
    open &= ~dimension.axes;
    ARRAY_PUSH(program->arena, group.dimensions, dimension);
    Dimension *items = group.dimensions.items;
    memmove(items + 1, items, (group.dimensions.count - 1) * sizeof *items);
    items[0] = dimension;
  }
  return group;
}

static void makeGroups(Plan *plan, ViewArray views) {
  const Part *part = plan->part;
  const Axis *fastest = findFastestAxis(plan, views);
  plan->columns = part->levels[0];
  if (!part->levelCount && fastest)
    plan->columns = growDimension(plan, views, fastest, realAxes(plan->program, part->domain)).axes;
  AxisSet rows = part->domain & ~plan->columns;
  AxisSet kept = part->walker ? rows & ~part->walked : 0;
  plan->groupCount = GROUP_COLUMNS + (int)maxInt(part->levelCount, 1);
  plan->groups[GROUP_KEPT] = makeGroup(plan, views, kept, fastest);
  plan->groups[GROUP_ROWS] = makeGroup(plan, views, rows & ~kept, fastest);
  for (int level = 0; GROUP_COLUMNS + level < plan->groupCount; level++) {
    AxisSet outer = level ? part->levels[level] : plan->columns;
    AxisSet inner = level + 1 < part->levelCount ? part->levels[level + 1] : 0;
    plan->groups[GROUP_COLUMNS + level] = makeGroup(plan, views, outer & ~inner, fastest);
  }
  plan->isTransposed = fastest && (plan->groups[GROUP_ROWS].axes & axisBit(fastest));
  plan->vectorGroup = plan->isTransposed ? GROUP_ROWS : (GroupId)(plan->groupCount - 1);
}

const Dimension *planVectorDimension(const Plan *plan) {
  const Group *group = &plan->groups[plan->vectorGroup];
  return group->dimensions.count ? &group->dimensions.items[group->dimensions.count - 1] : NULL;
}

int64_t planFullAlignment(const Access *access, int64_t vector) {
  return minInt(VECTOR_BYTES, vector * operandElementBytes(access->operand));
}

static Size addressOf(const Access *access) {
  return operandMemory(access->operand)->value;
}

bool planAddressIsAligned(const Plan *plan, const Access *access, int64_t vector) {
  int64_t divisor = sizeRange(&plan->program->sizes, addressOf(access)).divisor;
  return divisor % planFullAlignment(access, vector) == 0;
}

static int64_t divisorOf(Sizes *sizes, Size size) {
  return sizeRange(sizes, size).divisor;
}

int64_t planAlignment(const Plan *plan, const Access *access, int64_t vector) {
  RowProgram *program = plan->program;
  Sizes *sizes = &program->sizes;
  int64_t elements = gcdInt(vector, divisorOf(sizes, accessOffset(program, access)));
  const Dimension *along = planVectorDimension(plan);
  for (size_t i = 0; i < access->terms.count; i++) {
    const Axis *axis = access->terms.items[i].axis;
    if (!(along->axes & axisBit(axis)) && sizeRange(sizes, axis->size).max > 1)
      elements = gcdInt(elements, divisorOf(sizes, accessStride(program, access, axis)));
  }
  int64_t bytes = operandElementBytes(access->operand);
  int64_t address = gcdInt(VECTOR_BYTES, divisorOf(sizes, addressOf(access)));
  return maxInt(bytes, gcdInt(elements * bytes, address));
}

static bool areCongruent(Sizes *sizes, Size a, Size b, int64_t modulus) {
  return divisorOf(sizes, sizeApply(sizes, EXPR_SUB, a, b)) % modulus == 0;
}

bool planFollowsAnchor(const Plan *plan, const Access *access, const Access *anchor,
                       int64_t vector) {
  RowProgram *program = plan->program;
  Sizes *sizes = &program->sizes;
  if (operandMemory(access->operand) != operandMemory(anchor->operand) &&
      !(planAddressIsAligned(plan, access, vector) && planAddressIsAligned(plan, anchor, vector)))
    return false;
  for (size_t i = 0; i < plan->part->order.count; i++) {
    const Axis *axis = plan->part->order.items[i];
    if (sizeRange(sizes, axis->size).max > 1 &&
        !areCongruent(sizes, accessStride(program, access, axis),
                      accessStride(program, anchor, axis), vector))
      return false;
  }
  return areCongruent(sizes, accessOffset(program, access), accessOffset(program, anchor), vector);
}

// The access that the most bytes are aligned with.
static const Access *findAnchor(const Plan *plan, ViewArray views) {
  const Axis *axis = planVectorDimension(plan)->innermost;
  const Access *best = NULL;
  int64_t bestWeight = 0;
  for (size_t i = 0; i < views.count; i++) {
    const Access *anchor = views.items[i].access;
    if (!views.items[i].weight || !hasUnitStride(plan->program, anchor, axis))
      continue;
    int64_t weight = 0;
    for (size_t j = 0; j < views.count; j++)
      if (views.items[j].weight &&
          planFollowsAnchor(plan, views.items[j].access, anchor, plan->vector))
        weight += views.items[j].weight;
    if (weight > bestWeight) {
      best = anchor;
      bestWeight = weight;
    }
  }
  return best;
}

// A vector of the widest full-size operand is one access, so that each access is coalesced.
static int64_t widestVector(const Plan *plan, ViewArray views) {
  const Dimension *along = planVectorDimension(plan);
  int64_t widest = 0;
  for (size_t i = 0; along && i < views.count; i++) {
    const Access *access = views.items[i].access;
    if (views.items[i].weight &&
        (plan->target->batchInvariant || hasUnitStride(plan->program, access, along->innermost)))
      widest = maxInt(widest, operandElementBytes(access->operand));
  }
  return widest ? VECTOR_BYTES / widest : 1;
}

static void chooseVector(Plan *plan, ViewArray views) {
  Sizes *sizes = &plan->program->sizes;
  const Group *columns = &plan->groups[GROUP_COLUMNS];
  const Dimension *along = planVectorDimension(plan);
  plan->vector = widestVector(plan, views);
  if (!along)
    return;
  // Whether axes merge depends on strides, so a batch-invariant row goes by its last axis.
  bool byAxis = plan->target->batchInvariant && plan->part->levelCount && !plan->isTransposed;
  bool isOneRun = byAxis ? realAxes(plan->program, columns->axes) == axisBit(along->innermost)
                         : columns->dimensions.count == 1;
  Range width = sizeRange(sizes, byAxis ? along->innermost->size : along->size);
  plan->mayHaveEdges = plan->vectorGroup == GROUP_COLUMNS && isOneRun;
  if (!plan->mayHaveEdges || width.max < NARROWEST_PEELED)
    plan->vector = gcdInt(plan->vector, width.divisor);
  if (plan->mayHaveEdges && width.max >= NARROWEST_PEELED && !plan->target->batchInvariant)
    plan->anchor = findAnchor(plan, views);
}

bool planIsRowReduction(const Plan *plan, const Node *node) {
  return node->kind == NODE_REDUCE && node->reduced == plan->columns;
}

bool planOutputIsInPiece(const Plan *plan, const Output *output) {
  return (output->axes & plan->columns) || plan->inPiece[output->value->id];
}

bool planIsSharedLoad(const Plan *plan, const Node *load) {
  AxisSet rows = realAxes(plan->program, plan->groups[GROUP_ROWS].axes);
  if (!rows || load->access.operand->isWritten)
    return false;
  // A block that walks over rows holds a shared load throughout, so it must suit all of them.
  return plan->part->walker ? !(load->varies & rows)
                            : (load->varies & plan->columns) && (rows & ~load->varies);
}

static bool isOp(const Node *node, const char *name) {
  return node->kind == NODE_OP && !strcmp(node->opName, name);
}

// Divisions and most of math take many instructions, and registers for each one in progress.
static bool isLongOp(const Node *node) {
  static const char *const shortOps[] = {"math.absf", "math.exp", "math.fma"};
  if (node->kind != NODE_OP)
    return false;
  for (size_t i = 0; i < COUNT_OF(shortOps); i++)
    if (isOp(node, shortOps[i]))
      return false;
  bool dividesEach = isOp(node, "arith.divf") && node->inputs[1]->varies == node->varies;
  return dividesEach || !strncmp(node->opName, "math.", strlen("math."));
}

static void classifyNodes(Plan *plan) {
  plan->inPiece = nodeNewMarks(plan->program);
  const Dimension *along = planVectorDimension(plan);
  for (size_t i = 0; i < plan->part->nodes.count; i++) {
    const Node *node = plan->part->nodes.items[i];
    bool inPiece = node->kind == NODE_REDUCE || (node->varies & plan->columns);
    for (int j = 0; j < node->inputCount; j++)
      inPiece |= plan->inPiece[node->inputs[j]->id];
    plan->inPiece[node->id] = inPiece && !planIsRowReduction(plan, node);
    plan->reductionCount += planIsRowReduction(plan, node);

    plan->hasLongOps |= inPiece && isLongOp(node);
    if (inPiece)
      plan->instructions += isLongOp(node) ? LONG_OP_INSTRUCTIONS : 1;
    if (node->kind != NODE_LOAD || !inPiece)
      continue;
    if (plan->vector > 1 && !(node->varies & along->axes))
      plan->vectorLoads++;
    else
      *(planIsSharedLoad(plan, node) ? &plan->sharedBytes : &plan->loadedBytes) +=
          operandElementBytes(node->access.operand);
  }
}

static void listOutputs(Plan *plan) {
  const Part *part = plan->part;
  for (size_t i = 0; i < part->stores.count; i++) {
    const Store *store = &part->stores.items[i];
    ARRAY_PUSH(plan->program->arena, plan->outputs,
               (Output){store->value, &store->access, store->axes, store->location, NULL});
  }
  for (size_t i = 0; i < part->accumulators.count; i++) {
    const Accumulator *sum = &part->accumulators.items[i];
    ARRAY_PUSH(
        plan->program->arena, plan->outputs,
        (Output){sum->value, &sum->partials, sum->spans, sum->partials.operand->location, sum});
  }
}

static Plan *planCreate(RowProgram *program, const Part *part, const Target *target) {
  Plan *plan = ARENA_NEW(program->arena, Plan, 1);
  *plan = (Plan){.program = program, .part = part, .target = target};
  listOutputs(plan);
  ViewArray views = collectViews(plan);
  makeGroups(plan, views);
  chooseVector(plan, views);
  classifyNodes(plan);
  return plan;
}

// `part` has the outputs of `model`, and is laid out in the same way.
static Plan *planOfResolved(const Plan *model, const Part *part) {
  Plan *plan = ARENA_NEW(model->program->arena, Plan, 1);
  *plan = (Plan){.program = model->program,
                 .part = part,
                 .target = model->target,
                 .groupCount = model->groupCount,
                 .columns = model->columns,
                 .isTransposed = model->isTransposed,
                 .vectorGroup = model->vectorGroup,
                 .vector = model->vector,
                 .mayHaveEdges = model->mayHaveEdges,
                 .anchor = model->anchor};
  memcpy(plan->groups, model->groups, sizeof plan->groups);
  listOutputs(plan);
  classifyNodes(plan);
  return plan;
}

// A kernel goes back over whole rows, so it takes only shortcuts that have one condition for a row.
// Across rows it goes back over a vector of them, whose bits would then depend on each other.
static bool *findQuickShortcuts(const Plan *plan) {
  bool *isQuick = nodeNewMarks(plan->program);
  if (!plan->reductionCount || (plan->isTransposed && plan->target->batchInvariant) ||
      planPasses(plan).count > FEW_PASSES)
    return isQuick;
  for (size_t i = 0; i < plan->part->nodes.count; i++) {
    const Node *node = plan->part->nodes.items[i];
    isQuick[node->id] = nodeIsShortcut(node) && !plan->inPiece[node->id];
  }
  return isQuick;
}

static Plan *withMerged(Plan *plan) {
  bool *marks = nodeNewMarks(plan->program);
  for (size_t i = 0; i < plan->part->nodes.count; i++)
    marks[plan->part->nodes.items[i]->id] = planIsRowReduction(plan, plan->part->nodes.items[i]);
  const Part *part = partMergeReductions(plan->program, plan->part, marks);
  Plan *merged = part ? planOfResolved(plan, part) : plan;
  merged->careful = plan->careful;
  merged->merged = merged;
  plan->merged = part && planPasses(merged).count < planPasses(plan).count ? merged : plan;
  return plan;
}

Plan *planOfPart(RowProgram *program, const Part *part, const Target *target) {
  Plan *whole = planCreate(program, part, target);
  bool hasShortcuts = false;
  for (size_t i = 0; i < part->nodes.count; i++)
    hasShortcuts |= nodeIsShortcut(part->nodes.items[i]);
  if (!hasShortcuts)
    return withMerged(whole);
  const Part *quick = partResolveShortcuts(program, part, findQuickShortcuts(whole));
  Plan *plan = planOfResolved(whole, quick);
  if (quick->conditions.count)
    plan->careful = withMerged(planOfResolved(whole, partResolveShortcuts(program, part, NULL)));
  return withMerged(plan);
}

bool planOutputIsHeld(const Plan *plan, const Output *output) {
  const Operand *operand = output->access->operand;
  return plan->careful && (output->accumulator || operand->overwrites || operand->failure);
}

int planReadyAt(const Plan *plan, const Passes *passes, const Node *node) {
  return passes->of[node->id] + planIsRowReduction(plan, node);
}

int planOutputReadyAt(const Plan *plan, const Passes *passes, const Output *output) {
  return (int)maxInt(planReadyAt(plan, passes, output->value),
                     planOutputIsHeld(plan, output) ? passes->verdict : 0);
}

Passes planPasses(const Plan *plan) {
  Passes passes = {.of = ARENA_NEW(plan->program->arena, int, plan->program->nodes.count)};
  for (size_t i = 0; i < plan->part->nodes.count; i++) {
    const Node *node = plan->part->nodes.items[i];
    int *pass = &passes.of[node->id];
    for (int j = 0; j < node->inputCount; j++)
      if (node->kind == NODE_REDUCE && j) // An anchor is gathered with its sum.
        passes.of[node->inputs[j]->id] = *pass;
      else
        *pass = (int)maxInt(*pass, planReadyAt(plan, &passes, node->inputs[j]));
    if (planIsRowReduction(plan, node))
      passes.count = (int)maxInt(passes.count, *pass + 1);
  }
  for (size_t i = 0; i < plan->part->conditions.count; i++)
    passes.verdict =
        (int)maxInt(passes.verdict, planReadyAt(plan, &passes, plan->part->conditions.items[i]));
  for (size_t i = 0; i < plan->outputs.count; i++)
    if (planOutputIsInPiece(plan, &plan->outputs.items[i]))
      passes.count =
          (int)maxInt(passes.count, planOutputReadyAt(plan, &passes, &plan->outputs.items[i]) + 1);
  return passes;
}
