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

static bool canStandFor(RowProgram *program, const Axis *axis, const Axis *removed,
                        AxisSet candidates) {
  return (candidates & axisBit(axis)) &&
         !areEverTogether(program, axisBit(axis) | axisBit(removed));
}

// An axis, made of some of `candidates`, that has the size of `removed`; NULL if there is none.
typedef Axis *(*Search)(RowProgram *, const Store *, const Axis *removed, AxisSet candidates);

static Axis *findTwin(RowProgram *program, const Store *store, const Axis *removed,
                      AxisSet candidates) {
  (void)store;
  for (int i = program->axisCount; i-- > 0;) {
    Axis *axis = program->axes[i];
    if (sizeEqual(&program->sizes, axis->size, removed->size) &&
        canStandFor(program, axis, removed, candidates))
      return axis;
  }
  return NULL;
}

static Axis *findRun(RowProgram *program, const Store *store, const Axis *removed,
                     AxisSet candidates) {
  const Term *terms = store->access.terms.items;
  for (size_t end = store->access.terms.count; end > 0; end--) {
    Axis *run = NULL;
    for (size_t i = end; i > 0 && canStandFor(program, terms[i - 1].axis, removed, candidates);
         i--) {
      run = axisJoin(program, terms[i - 1].axis, run);
      if (sizeEqual(&program->sizes, run->size, removed->size))
        return run;
    }
  }
  return NULL;
}

static bool hasResultInPlace(const RowProgram *program) {
  for (size_t i = 0; i < program->stores.count; i++)
    if (program->stores.items[i].access.operand->overwrites)
      return true;
  return false;
}

// Results may each have only a half or a quarter of the removed axis. That is then the inner one of
// two, and the threads at the first element of the other make the results. Where some are in place,
// each thread takes all of the other, so that it reads only what it overwrites itself.
static Axis *findShare(RowProgram *program, const Store *store, const Axis *removed,
                       AxisSet candidates) {
  enum { MOST_SHARES = 4 };
  size_t count = store->access.terms.count;
  Axis *last = count ? store->access.terms.items[count - 1].axis : NULL;
  for (int shares = 2; last && shares <= MOST_SHARES; shares++) {
    Size whole = sizeApplyInt(&program->sizes, EXPR_MUL, last->size, shares);
    if (!sizeEqual(&program->sizes, whole, removed->size) ||
        !canStandFor(program, last, removed, candidates))
      continue;
    Axis *share = axisCreate(program, sizeConstant(&program->sizes, shares));
    if (hasResultInPlace(program))
      ARRAY_PUSH(program->arena, program->shortAxes, share);
    return axisJoin(program, share, last);
  }
  return NULL;
}

static bool alignOne(RowProgram *program, const Store *store, Search search) {
  bool *marks = nodeNewMarks(program);
  marks[store->value->id] = true;
  nodeMarkInputs(program, marks);
  for (size_t id = 0; id <= store->value->id; id++) {
    const Node *node = program->nodes.items[id];
    for (size_t i = 0; marks[id] && node->reduced && i < node->along.count; i++) {
      Axis *removed = node->along.items[i];
      if (!(store->axes & axisBit(removed)))
        removed->outer =
            search(program, store, removed, (store->axes | store->value->domain) & ~node->domain);
      if (removed->outer)
        return true;
    }
  }
  return false;
}

static bool alignAll(RowProgram *program, Search search, bool *out_changed) {
  for (size_t i = 0; i < program->stores.count; i++)
    while (alignOne(program, &program->stores.items[i], search)) {
      *out_changed = true;
      if (!programFinish(program))
        return false;
    }
  return true;
}

bool programAlignReductions(RowProgram *program) {
  bool changed = false;
  return alignAll(program, findTwin, &changed);
}

bool programJoinReductions(RowProgram *program, bool *out_joined) {
  *out_joined = false;
  return (hasResultInPlace(program) || alignAll(program, findRun, out_joined)) &&
         alignAll(program, findShare, out_joined) && programUnroll(program);
}
