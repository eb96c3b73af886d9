// A result may overwrite an argument only where the thread that writes an element is the only one
// that needs its old value, or where every reader is known to be done.
#include "lib/rows/part.h"

static bool checkLoad(RowProgram *program, const Part *reader, const Node *load, AxisSet scope,
                      const Part *writer, const Store *store) {
  if (reader->stage < writer->stage || accessDisjoint(program, &load->access, &store->access))
    return true;
  if (reader == writer && accessEqual(program, &load->access, &store->access) &&
      scope == store->axes)
    return true;
  return irError(store->location,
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
