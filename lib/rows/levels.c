#include "lib/rows/levels.h"

#include "lib/support/integer.h"

#include <string.h>

enum {
  SMALL_MATRIX = 128 * 128, // Up to here a block takes a whole matrix that is reduced both ways,
  MANY_TURNS = 4,           // and so it tries to whatever the size, if the way changes this often.
};

static bool isSubset(AxisSet a, AxisSet b) {
  return !(a & ~b);
}

bool partIsCrossed(const Part *part) {
  return part->levelCount == MAX_LEVELS && part->levels[0] == part->levels[1];
}

bool partHasLevel(const Part *part, AxisSet axes) {
  for (int i = 0; i < part->levelCount; i++)
    if (part->levels[i] == axes)
      return true;
  return partIsCrossed(part) && axes == (part->levels[1] & ~part->levels[2]);
}

int64_t partInnerBound(RowProgram *program, const Part *part) {
  Sizes *sizes = &program->sizes;
  int64_t bound = sizeRange(sizes, axisSetSize(program, part->levels[1])).max;
  if (bound || part->levelCount < MAX_LEVELS)
    return bound;
  return maxInt(sizeRange(sizes, axisSetSize(program, part->levels[1] & ~part->levels[2])).max,
                sizeRange(sizes, axisSetSize(program, part->levels[2])).max);
}

// Adds a set to the levels if it holds, or is held by, each of them.
static bool addLevel(const RowProgram *program, Part *part, AxisSet set) {
  if (partHasLevel(part, set))
    return true;
  int at = 0;
  for (int i = 0; i < part->levelCount; i++) {
    if (!isSubset(set, part->levels[i]) && !isSubset(part->levels[i], set))
      return false;
    at += isSubset(set, part->levels[i]);
  }
  if (part->levelCount == (program->isFlat ? 1 : MAX_LEVELS))
    return false;
  for (int i = part->levelCount++; i > at; i--)
    part->levels[i] = part->levels[i - 1];
  part->levels[at] = set;
  return true;
}

// The reductions that the rest of the part needs while it is still at work on a row: those that are
// broadcast back, and those that another reduction reads.
static bool *findNeededInRow(RowProgram *program, const Part *part, const AxisSet *scopes) {
  bool *needed = nodeNewMarks(program);
  for (size_t i = 0; i < part->nodes.count; i++)
    if (part->nodes.items[i]->spans)
      needed[part->nodes.items[i]->inputs[0]->id] = true;
  nodeMarkInputs(program, needed);
  for (size_t i = 0; i < part->nodes.count; i++) {
    const Node *node = part->nodes.items[i];
    needed[node->id] |= (scopes[node->id] & node->reduced) != 0;
  }
  return needed;
}

// With a free choice, the columns are the smallest reduced set that has the last axis possible.
static AxisSet preferredColumns(const Part *part) {
  for (size_t i = part->order.count; i-- > 0;) {
    AxisSet best = 0;
    for (size_t j = 0; j < part->nodes.count; j++) {
      AxisSet set = part->nodes.items[j]->reduced;
      if ((set & axisBit(part->order.items[i])) && (!best || isSubset(set, best)))
        best = set;
    }
    if (best)
      return best;
  }
  return 0;
}

// Makes levels of the reductions that must be among them. Returns one that has to go ahead, if any.
static Node *addNeededLevels(RowProgram *program, Part *part, const AxisSet *scopes,
                             const bool *needed, Node **out_first) {
  for (size_t i = 0; i < part->nodes.count; i++) {
    Node *node = part->nodes.items[i];
    if (node->kind != NODE_REDUCE)
      continue;
    // It would be computed anew for every element along some dimension that it knows nothing of.
    if (!(scopes[node->id] & node->reduced) && (scopes[node->id] & ~node->domain))
      return node;
    if (needed[node->id] && !addLevel(program, part, node->reduced))
      return *out_first;
    if (needed[node->id] && !*out_first)
      *out_first = node;
  }
  return NULL;
}

// Work along some of the columns is done where the others are at their first element, so it is lost
// if one of those has none. Only an inner level may be empty. Gives such a column, or 0.
static AxisSet findHollowColumn(RowProgram *program, const Part *part, AxisSet axes) {
  AxisSet others = axes & part->levels[0] ? part->levels[0] & ~axes : 0;
  for (int level = 1; level < part->levelCount; level++)
    if (isSubset(part->levels[level], others))
      others &= ~part->levels[level];
  for (int i = 0; i < program->axisCount; i++)
    if ((others & axisBit(program->axes[i])) &&
        sizeRange(&program->sizes, program->axes[i]->size).min < 1)
      return axisBit(program->axes[i]);
  return 0;
}

static Node *findInputWith(const Node *node, AxisSet axis) {
  for (int i = 0; i < MAX_NODE_INPUTS; i++)
    if (i < node->inputCount && (node->inputs[i]->domain & axis))
      return node->inputs[i];
  return NULL;
}

// The reduction, at or beneath a node whose domain has `axis`, that removes it.
static Node *findRemover(Node *node, AxisSet axis) {
  while (!(node->reduced & axis) && findInputWith(node, axis))
    node = findInputWith(node, axis);
  return node;
}

// A reduction that must go ahead, so that no store or other reduction has a hollow column.
static Node *findHollowing(RowProgram *program, const Part *part) {
  for (size_t i = 0; i < part->nodes.count; i++) {
    Node *node = part->nodes.items[i];
    AxisSet column = findHollowColumn(program, part, node->spans);
    if (column)
      return node->domain & column ? findRemover(node, column) : node;
  }
  for (size_t i = 0; i < part->stores.count; i++) {
    const Store *store = &part->stores.items[i];
    AxisSet column = findHollowColumn(program, part, store->axes);
    if (column && partHasLevel(part, findRemover(store->value, column)->reduced))
      return findRemover(store->value, column);
  }
  return NULL;
}

// Whether a reduction combines partial results, and some store needs more than that. Accumulating
// it again could leave the same part over and over.
static bool finishesForMore(RowProgram *program, const Part *part, const Node *reduce) {
  const Operand *source = reduce->inputs[0]->access.operand;
  if (!source || !source->isTemporary)
    return false;
  bool *isRead = nodeNewMarks(program);
  for (size_t i = 0; i < part->stores.count; i++)
    isRead[part->stores.items[i].value->id] = part->stores.items[i].value != reduce;
  nodeMarkInputs(program, isRead);
  return isRead[reduce->id];
}

// A part with a scan has no other domain than the scan's, and no other level. Returns what must go
// ahead for that, if anything.
static Node *addScanLevel(RowProgram *program, Part *part, Node *first) {
  bool *isBeneath = nodeNewMarks(program);
  isBeneath[first->id] = true;
  nodeMarkInputs(program, isBeneath);
  Node *ahead = first->spans == part->domain ? NULL : first;
  for (size_t i = part->nodes.count; i-- > 0;) {
    Node *node = part->nodes.items[i];
    bool isAlike = node->kind == NODE_SCAN
                       ? node->isReverse == first->isReverse && node->spans == first->spans &&
                             axesEqual(node->along, first->along)
                       : !node->reduced || (node->reduced == first->scanned &&
                                            isSubset(node->domain, first->spans));
    if (!isAlike && isBeneath[node->id])
      return node;
    ahead = isAlike ? ahead : first;
  }
  addLevel(program, part, first->scanned);
  return ahead;
}

// Where a row needs reductions along two unrelated sets, and along no others but both together.
static void addCrossedLevels(RowProgram *program, Part *part, const bool *needed) {
  AxisSet first = 0, second = 0, last = 0;
  int turns = 0;
  for (size_t i = 0; i < part->nodes.count; i++) {
    AxisSet set = needed[part->nodes.items[i]->id] ? part->nodes.items[i]->reduced : 0;
    first = first ? first : set;
    second = second || (set & first) ? second : set;
    turns += set && last && !(set & last);
    last = set ? set : last;
  }
  AxisSet both = first | second;
  for (size_t i = 0; i < part->nodes.count; i++) {
    const Node *node = part->nodes.items[i];
    if (node->reduced && needed[node->id] && node->reduced != first && node->reduced != second &&
        node->reduced != both)
      return;
  }
  int64_t size = 0;
  bool isSmall = sizeIsConstant(&program->sizes, axisSetSize(program, both), &size) && size > 0 &&
                 size <= SMALL_MATRIX;
  if (!second || program->isFlat || !(isSmall || turns >= MANY_TURNS))
    return;
  part->levelCount = MAX_LEVELS;
  part->levels[0] = part->levels[1] = both;
  for (size_t i = 0; i < part->order.count; i++)
    if (axisBit(part->order.items[i]) & both)
      part->levels[2] = axisBit(part->order.items[i]) & first ? first : second;
  // What went ahead for a hollow column would meet it again.
  const Node *hollowing = findHollowing(program, part);
  for (size_t i = 0; i < part->stores.count; i++)
    if (part->stores.items[i].value == hollowing) {
      part->levelCount = 0;
      memset(part->levels, 0, sizeof part->levels);
    }
}

Leftovers partChooseLevels(RowProgram *program, Part *part) {
  const AxisSet *scopes = partScopes(program, part);
  const bool *needed = findNeededInRow(program, part, scopes);
  Node *scan = (Node *)partScan(part);
  Node *misfit = scan ? addScanLevel(program, part, scan) : NULL;
  if (misfit)
    return (Leftovers){.ahead = misfit};
  addCrossedLevels(program, part, needed);
  Node *first = NULL;
  Leftovers left = {.ahead = addNeededLevels(program, part, scopes, needed, &first)};
  if (!part->levelCount && preferredColumns(part))
    addLevel(program, part, preferredColumns(part));
  for (size_t i = 0; i < part->nodes.count && !left.ahead; i++) {
    Node *node = part->nodes.items[i];
    bool withinRow = isSubset(node->reduced, part->levels[0]);
    if (node->kind != NODE_REDUCE || needed[node->id] ||
        (withinRow && addLevel(program, part, node->reduced)))
      continue;
    if ((withinRow || nodeIsCombined(node)) && first)
      left.ahead = first;
    else if (!nodeIsCombined(node) && node->domain == part->domain &&
             isSubset(part->domain & ~part->levels[0], node->spans) &&
             !finishesForMore(program, part, node))
      ARRAY_PUSH(program->arena, left.overRows, node);
    else
      left.ahead = node;
  }
  if (!left.ahead)
    left.ahead = findHollowing(program, part);
  return left;
}
