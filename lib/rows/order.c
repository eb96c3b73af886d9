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
  return later->layer > earlier->layer;
}

static bool overwritesInputOf(RowProgram *program, const Part *writer, const Part *reader) {
  for (size_t i = 0; i < writer->stores.count; i++) {
    const Access *written = &writer->stores.items[i].access;
    for (size_t j = 0; written->operand->overwrites && j < reader->nodes.count; j++) {
      const Node *node = reader->nodes.items[j];
      if (node->kind == NODE_LOAD && !accessDisjoint(program, &node->access, written))
        return true;
    }
  }
  return false;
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
            (readersFirst && overwritesInputOf(program, later, earlier))))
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

// An element may be overwritten only by the one thread that needs its old value, or when every
// reader is done.
static bool checkLoad(RowProgram *program, const Part *reader, const Node *load, AxisSet scope,
                      const Part *writer, const Store *store) {
  INVARIANT(load->kind == NODE_LOAD && store->access.operand->overwrites);
  if (reader->stage < writer->stage || accessDisjoint(program, &load->access, &store->access))
    return true;
  if (reader == writer && accessEqual(program, &load->access, &store->access) &&
      scope == store->axes)
    return true;
  return PROGRAM_ERROR(
      program, store->location,
      "'%s' cannot overwrite '%s' in place: an element would be overwritten while other "
      "elements of the results still need it",
      store->access.operand->name, load->access.operand->name);
}

static bool checkReader(RowProgram *program, const Part *reader, const Part *writer) {
  const AxisSet *scopes = NULL;
  for (size_t i = 0; i < writer->stores.count; i++) {
    const Store *store = &writer->stores.items[i];
    for (size_t j = 0; store->access.operand->overwrites && j < reader->nodes.count; j++) {
      const Node *node = reader->nodes.items[j];
      if (node->kind != NODE_LOAD)
        continue;
      scopes = scopes ? scopes : partScopes(program, reader);
      if (!checkLoad(program, reader, node, scopes[node->id], writer, store))
        return false;
    }
  }
  return true;
}

bool partsCheckOverwrites(RowProgram *program, PartArray parts) {
  for (size_t i = 0; i < parts.count; i++)
    for (size_t j = 0; j < parts.count; j++)
      if (!checkReader(program, parts.items[i], parts.items[j]))
        return false;
  return true;
}
