// Nothing in `z * broadcast(sum(x))` says that the columns of z are those of x. But the axis that a
// reduction removes is private to it, so it may stand for any other of the same size.
#include "lib/rows/program.h"

static bool areEverTogether(const RowProgram *program, AxisSet pair) {
  for (size_t i = 0; i < program->nodes.count; i++) {
    const Node *node = program->nodes.items[i];
    if (((node->varies | node->spans) & pair) == pair)
      return true;
  }
  for (size_t i = 0; i < program->stores.count; i++)
    if ((program->stores.items[i].axes & pair) == pair)
      return true;
  return false;
}

static Axis *findTwin(RowProgram *program, const Axis *removed, AxisSet candidates) {
  for (int i = program->axisCount; i-- > 0;) {
    Axis *axis = program->axes[i];
    if ((candidates & axisBit(axis)) && sizeEqual(&program->sizes, axis->size, removed->size) &&
        !areEverTogether(program, axisBit(axis) | axisBit(removed)))
      return axis;
  }
  return NULL;
}

static bool alignOne(RowProgram *program, const Store *store) {
  bool *marks = nodeNewMarks(program);
  marks[store->value->id] = true;
  nodeMarkInputs(program, marks);
  for (size_t id = 0; id <= store->value->id; id++) {
    const Node *node = program->nodes.items[id];
    for (size_t i = 0; marks[id] && i < node->along.count; i++) {
      Axis *removed = node->along.items[i];
      if (!(store->axes & axisBit(removed)))
        removed->outer =
            findTwin(program, removed, (store->axes | store->value->domain) & ~node->domain);
      if (removed->outer)
        return true;
    }
  }
  return false;
}

bool programAlignReductions(RowProgram *program) {
  for (size_t i = 0; i < program->stores.count; i++)
    while (alignOne(program, &program->stores.items[i]))
      if (!programFinish(program))
        return false;
  return true;
}
