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

// Whether a load takes, for each row, one of the elements that `store` writes in that row.
static bool picksFromRow(RowProgram *program, const Part *part, const Node *load,
                         const Store *store) {
  const Access *read = &load->access, *written = &store->access;
  AxisSet columns = part->levels[0];
  if (!columns || (load->varies & columns) || store->axes != part->domain || written->jump)
    return false;
  unsigned ofRows = accessDimensions(written, ~columns);
  for (int d = 0; d < written->operand->rank; d++) {
    Access along = accessWithin(program, written, 1U << d);
    Size count = axisSetSize(program, accessAxes(&along));
    if (!(ofRows >> d & 1) && !sizeEqual(&program->sizes, count, written->operand->sizes[d]))
      return false;
  }
  Access ours = accessWithin(program, read, ofRows),
         theirs = accessWithin(program, written, ofRows);
  return !(ofRows & (read->jumpedDimensions | accessDimensions(written, columns))) &&
         accessEqual(program, &ours, &theirs);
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
                              const Store **out_row) {
  const bool *isLater = markReaders(program, part, later);
  const AxisSet *scopes = partScopes(program, part);
  for (size_t i = 0; i < part->nodes.count; i++) {
    Node *load = part->nodes.items[i];
    for (size_t j = 0; load->kind == NODE_LOAD && j < part->stores.count; j++) {
      const Store *store = &part->stores.items[j];
      if (isLater[store->value->id] || !endangers(program, part, store, load, scopes[load->id]))
        continue;
      *out_row = picksFromRow(program, part, load, store) ? store : NULL;
      return load;
    }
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
