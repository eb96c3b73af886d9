// Long chains of reductions on rows that are read again for each pass. Computing every pass from
// the inputs would take code and time in proportion to the square of the chain. So every so often a
// pass stashes a value in the workspace, and the passes after it start from there. Each thread
// reads back only what it wrote itself.
#include "lib/gpu/emit/emitter.h"

#include "lib/support/integer.h"

// A value is stashed once computing it again would take more ops than this.
enum { MOST_REPEATED_OPS = 20 };

static int readyAt(Emitter *e, const Node *node) {
  return planReadyAt(e->plan, &e->passes, node);
}

// By node id, the last pass that reads each node. `stashed` may be NULL to count only direct reads;
// otherwise a node is also read whenever one that is not stashed is computed again from it.
static int *findLastReads(Emitter *e, const bool *stashed) {
  const Plan *plan = e->plan;
  int *last = ARENA_NEW(e->arena, int, plan->program->nodes.count);
  for (size_t i = 0; i < plan->outputs.count; i++) {
    const Output *output = &plan->outputs.items[i];
    last[output->value->id] = (int)maxInt(last[output->value->id], outputPass(e, output));
  }
  for (size_t i = plan->part->nodes.count; i-- > 0;) {
    const Node *node = plan->part->nodes.items[i];
    bool repeats = stashed && plan->inPiece[node->id] && !stashed[node->id];
    int pass = repeats ? last[node->id] : e->passes.of[node->id];
    for (int j = 0; j < node->inputCount; j++)
      last[node->inputs[j]->id] = (int)maxInt(last[node->inputs[j]->id], pass);
  }
  return last;
}

static const Node *narrowestForm(const Node *node) {
  while (node->inputCount == 1 && node->kind == NODE_OP &&
         typeBits(node->inputs[0]->type) < typeBits(node->type) &&
         typeBits(node->inputs[0]->type) > 1)
    node = node->inputs[0];
  return node;
}

static bool *chooseStashed(Emitter *e) {
  const Plan *plan = e->plan;
  bool *stashed = nodeNewMarks(plan->program);
  const int *lastRead = findLastReads(e, NULL);
  int64_t *ops = ARENA_NEW(e->arena, int64_t, plan->program->nodes.count);
  for (size_t i = 0; i < plan->part->nodes.count; i++) {
    const Node *node = plan->part->nodes.items[i];
    if (!plan->inPiece[node->id])
      continue;
    ops[node->id] = 1;
    for (int j = 0; j < node->inputCount; j++)
      ops[node->id] = minInt(ops[node->id] + ops[node->inputs[j]->id], INT32_MAX);
    if (ops[node->id] <= MOST_REPEATED_OPS || lastRead[node->id] <= readyAt(e, node) ||
        node->varies != plan->part->domain || node->kind == NODE_BUNDLE)
      continue;
    stashed[narrowestForm(node)->id] = true;
    ops[node->id] = ops[narrowestForm(node)->id] = 1;
  }
  return stashed;
}

static void appendGroup(Emitter *e, Access *access, GroupId id) {
  const Group *group = &e->plan->groups[id];
  Size *count = &access->operand->sizes[0];
  for (size_t i = group->dimensions.count; i-- > 0;) {
    const Dimension *dimension = &group->dimensions.items[i];
    for (size_t j = 0; j < dimension->members.count; j++) {
      ARRAY_PUSH(e->arena, access->terms, (Term){dimension->members.items[j], 0, *count});
      *count = sizeMul(e->sizes, *count, dimension->members.items[j]->size);
    }
  }
}

// A packed tensor over the whole domain, along which vectors run as they do along the operands.
static Access *reserve(Emitter *e, Scheduled *scheduled, const Node *node) {
  Access *access = ARENA_NEW(e->arena, Access, 1);
  access->operand = ARENA_NEW(e->arena, Operand, 1);
  access->starts[0] = sizeConstant(e->sizes, 0);
  *access->operand = (Operand){.name = "stash",
                               .element = node->type,
                               .location = node->location,
                               .isTensor = true,
                               .rank = 1,
                               .sizes = {sizeConstant(e->sizes, 1)},
                               .strides = {sizeConstant(e->sizes, 1)},
                               .isWritten = true,
                               .isTemporary = true};
  appendGroup(e, access, e->plan->vectorGroup);
  for (int id = e->plan->groupCount; id-- > 0;)
    if (id != (int)e->plan->vectorGroup)
      appendGroup(e, access, (GroupId)id);
  access->operand->value =
      scheduledReserve(scheduled, operandBytes(e->plan->program, access->operand));
  return access;
}

const Access **stashesPlace(Emitter *e, Scheduled *scheduled) {
  if (scheduleIsResident(e->schedule) || e->passes.count <= FEW_PASSES)
    return NULL;
  const bool *stashed = chooseStashed(e);
  const int *lastRead = findLastReads(e, stashed);
  const Access **places = ARENA_NEW(e->arena, const Access *, e->plan->program->nodes.count);
  NodeArray holders = {0}; // The latest in each place.
  for (size_t i = 0; i < e->plan->part->nodes.count; i++) {
    Node *node = e->plan->part->nodes.items[i];
    if (!stashed[node->id])
      continue;
    size_t at = 0;
    while (at < holders.count && !(mlirTypeEqual(holders.items[at]->type, node->type) &&
                                   lastRead[holders.items[at]->id] < readyAt(e, node)))
      at++;
    places[node->id] =
        at < holders.count ? places[holders.items[at]->id] : reserve(e, scheduled, node);
    if (at == holders.count)
      ARRAY_PUSH(e->arena, holders, node);
    holders.items[at] = node;
  }
  return places;
}

bool isInStash(Emitter *e, const Node *node) {
  return e->stashes && e->stashes[node->id] && readyAt(e, node) < e->pass;
}

NodeArray stashesOf(Emitter *e, int pass) {
  NodeArray found = {0};
  for (size_t i = 0; e->stashes && i < e->plan->part->nodes.count; i++) {
    Node *node = e->plan->part->nodes.items[i];
    if (e->stashes[node->id] && readyAt(e, node) == pass)
      ARRAY_PUSH(e->arena, found, node);
  }
  return found;
}

MlirValue stashLoad(Emitter *e, const Piece *piece, const Node *node) {
  MlirValue mask = tileAnd(e, piece->masks[GROUP_ROWS], pieceMask(e, piece, node->varies));
  return emitLoad(e, piece, e->stashes[node->id], mask, noValue);
}

void stashesStore(Emitter *e, const Piece *piece, int pass) {
  NodeArray nodes = stashesOf(e, pass);
  for (size_t i = 0; i < nodes.count; i++) {
    Node *node = nodes.items[i];
    Output output = {node, e->stashes[node->id], node->varies, node->location, NULL};
    emitStore(e, piece, &output, valueOf(e, piece, node), piece->masks[GROUP_ROWS]);
  }
}
