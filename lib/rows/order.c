// The order in which parts run, and whether it lets results overwrite arguments.
#include "lib/rows/part.h"

static bool writes(const Part *part, const Operand *operand) {
  for (size_t i = 0; i < part->stores.count; i++)
    if (part->stores.items[i].access.operand == operand)
      return true;
  for (size_t i = 0; i < part->accumulators.count; i++)
    if (part->accumulators.items[i].partials.operand == operand)
      return true;
  return false;
}

static bool mustFollow(const Part *later, const Part *earlier) {
  for (size_t i = 0; i < later->nodes.count; i++) {
    const Operand *operand = later->nodes.items[i]->access.operand;
    if (operand && operand->isTemporary && writes(earlier, operand))
      return true;
  }
  for (size_t i = 0; i < later->stores.count; i++)
    if (later->layer > earlier->layer && writes(earlier, later->stores.items[i].access.operand))
      return true;
  return false;
}

// A store of `writer` that may hit what `reader` loads, or NULL.
static const Store *findOverwriting(RowProgram *program, const Part *writer, const Part *reader) {
  for (size_t i = 0; i < writer->stores.count; i++) {
    const Access *written = &writer->stores.items[i].access;
    for (size_t j = 0; written->operand->overwrites && j < reader->nodes.count; j++) {
      const Node *node = reader->nodes.items[j];
      if (node->kind == NODE_LOAD && !accessDisjoint(program, &node->access, written))
        return &writer->stores.items[i];
    }
  }
  return NULL;
}

// False if parts wait for each other in a circle, which only `readersFirst` can bring about.
static bool assignStages(RowProgram *program, PartArray parts, bool readersFirst) {
  for (size_t i = 0; i < parts.count; i++)
    parts.items[i]->stage = 0;
  for (bool moved = true; moved;) {
    moved = false;
    for (size_t pair = 0; pair < parts.count * parts.count; pair++) {
      Part *later = parts.items[pair / parts.count];
      const Part *earlier = parts.items[pair % parts.count];
      if (later == earlier || later->stage > earlier->stage ||
          !(mustFollow(later, earlier) ||
            (readersFirst && findOverwriting(program, later, earlier))))
        continue;
      later->stage = earlier->stage + 1;
      moved = true;
      if ((size_t)later->stage >= parts.count)
        return false;
    }
  }
  return true;
}

void partsOrder(RowProgram *program, PartArray parts) {
  if (!assignStages(program, parts, true))
    assignStages(program, parts, false);
  for (size_t i = 1; i < parts.count; i++)
    for (size_t at = i; at > 0 && parts.items[at - 1]->stage > parts.items[at]->stage; at--) {
      Part *later = parts.items[at - 1];
      parts.items[at - 1] = parts.items[at];
      parts.items[at] = later;
    }
}

static bool *markReaders(RowProgram *program, const Part *part, NodeArray read) {
  bool *marks = nodeNewMarks(program);
  for (size_t i = 0; i < read.count; i++)
    marks[read.items[i]->id] = true;
  for (size_t i = 0; i < part->nodes.count; i++)
    for (int j = 0; j < part->nodes.items[i]->inputCount; j++)
      marks[part->nodes.items[i]->id] |= marks[part->nodes.items[i]->inputs[j]->id];
  return marks;
}

// By id: whether a node has a reduction or a scan at or beneath it, or with `columns` a reduction
// along just those.
static bool *markWaiting(RowProgram *program, const Part *part, AxisSet columns) {
  NodeArray found = {0};
  for (size_t i = 0; i < part->nodes.count; i++)
    if (columns ? part->nodes.items[i]->reduced == columns : part->nodes.items[i]->spans != 0)
      ARRAY_PUSH(program->arena, found, part->nodes.items[i]);
  return markReaders(program, part, found);
}

// Whether each row reads only what the same row writes.
static bool staysInRow(RowProgram *program, const Access *read, const Access *written,
                       AxisSet rows) {
  if (written->jump || (rows & ~accessAxes(written)))
    return false;
  unsigned dimensions = 0;
  for (size_t i = 0; i < written->terms.count; i++)
    if (axisBit(written->terms.items[i].axis) & rows)
      dimensions |= 1U << written->terms.items[i].dimension;
  Access ours = accessWithin(program, read, dimensions);
  Access theirs = accessWithin(program, written, dimensions);
  return !(read->jumpedDimensions & dimensions) && accessEqual(program, &ours, &theirs);
}

// A held load is read in the first pass, and a store that needs a whole row is in a later one.
static bool canBeHeld(RowProgram *program, const Part *part, const Node *load, const Store *store) {
  AxisSet columns = part->levels[0];
  return columns && !(load->varies & columns) && !markWaiting(program, part, 0)[load->id] &&
         markWaiting(program, part, columns)[store->value->id] &&
         staysInRow(program, &load->access, &store->access, part->domain & ~columns);
}

// An element may be overwritten by the one thread that needs its old value. Other threads would
// load it too if the store lacked some columns, unless those are a level, whose threads wait for
// each other.
static bool endangers(RowProgram *program, const Part *part, const Store *store, const Node *load,
                      AxisSet scope) {
  AxisSet lacked = store->axes & part->levels[0] ? part->levels[0] & ~store->axes : 0;
  return store->access.operand->overwrites &&
         !accessDisjoint(program, &load->access, &store->access) &&
         !(accessEqual(program, &load->access, &store->access) && scope == store->axes &&
           (!lacked || partHasLevel(part, lacked)));
}

Node *partFindOverwrittenLoad(RowProgram *program, const Part *part, NodeArray later,
                              bool *out_isInRow) {
  const bool *isLater = markReaders(program, part, later);
  const AxisSet *scopes = partScopes(program, part);
  for (size_t i = 0; i < part->nodes.count; i++) {
    Node *load = part->nodes.items[i];
    bool isHit = false, isInRow = true;
    for (size_t j = 0; load->kind == NODE_LOAD && j < part->stores.count; j++) {
      const Store *store = &part->stores.items[j];
      if (isLater[store->value->id] || !endangers(program, part, store, load, scopes[load->id]))
        continue;
      isHit = true;
      isInRow = isInRow && canBeHeld(program, part, load, store);
    }
    *out_isInRow = isHit && isInRow && !load->isHeld;
    if (isHit && !(isInRow && load->isHeld))
      return load;
  }
  return NULL;
}

// Within a part, partFindOverwrittenLoad has seen to it.
static bool checkReader(RowProgram *program, const Part *reader, const Part *writer) {
  const Store *store = reader == writer || reader->stage < writer->stage
                           ? NULL
                           : findOverwriting(program, writer, reader);
  return !store ||
         PROGRAM_ERROR(
             program, store->location,
             "'%s' cannot overwrite '%s' in place: an element would be overwritten while other "
             "elements of the results still need it",
             store->access.operand->name, store->access.operand->overwrites->name);
}

bool partsCheckOverwrites(RowProgram *program, PartArray parts) {
  for (size_t i = 0; i < parts.count; i++)
    for (size_t j = 0; j < parts.count; j++)
      if (!checkReader(program, parts.items[i], parts.items[j]))
        return false;
  return true;
}
