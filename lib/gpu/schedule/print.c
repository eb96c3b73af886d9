#include "lib/gpu/schedule/print.h"

#include <inttypes.h>

static void printDimension(Printer *p, const Dimension *dimension) {
  textAppend(p->text, "(");
  for (size_t i = dimension->members.count; i-- > 0;) {
    printAxis(p, dimension->members.items[i]);
    textAppend(p->text, "%s", i ? " " : "");
  }
  textAppend(p->text, ") < %s", printedSize(p, dimension->size));
}

static void printGroup(Printer *p, const Plan *plan, int id) {
  static const char *const titles[] = {
      [GROUP_KEPT] = "kept rows", [GROUP_ROWS] = "rows", [GROUP_COLUMNS] = "columns"};
  const Group *group = &plan->groups[id];
  if (!group->dimensions.count)
    return;
  textAppend(p->text, "  %s:", id > GROUP_COLUMNS ? "inner columns" : titles[id]);
  for (size_t i = 0; i < group->dimensions.count; i++) {
    textAppend(p->text, "%s", i ? ", " : " ");
    printDimension(p, &group->dimensions.items[i]);
  }
  if (id == (int)plan->vectorGroup && plan->vector > 1)
    textAppend(p->text, ", in vectors of up to %" PRId64, plan->vector);
  textAppend(p->text, "\n");
}

static void printWork(Printer *p, const Plan *plan, const char *title) {
  int64_t cost = 0;
  for (size_t i = 0; i < plan->part->nodes.count; i++) {
    const Node *node = plan->part->nodes.items[i];
    if (plan->inPiece[node->id] || planIsRowReduction(plan, node))
      cost += nodeCost(node);
  }
  int passes = planPasses(plan).count;
  textAppend(p->text, "  %s, in %d pass%s and about %" PRId64 " instruction%s an element:\n", title,
             passes, passes == 1 ? "" : "es", cost, cost == 1 ? "" : "s");
  printPartBody(p, plan->part);
}

static void printPlan(Printer *p, const Plan *plan, const Schedule *schedule, size_t number) {
  printPartHeader(p, plan->part, number);
  for (int id = 0; id < plan->groupCount; id++)
    printGroup(p, plan, id);
  textAppend(p->text, "  schedule: ");
  schedulePrint(&(ScheduleList){{*schedule}, 1}, p->text);
  textAppend(p->text, "\n");
  printWork(p, plan, "work");
  if (plan->merged != plan)
    printWork(p, plan->merged, "merged work");
  if (plan->careful)
    printWork(p, plan->careful, "careful work");
}

void printScheduled(Printer *p, const Scheduled *scheduled) {
  p->program = scheduled->program;
  for (size_t i = 0; i < scheduled->guard.count; i++)
    textAppend(p->text, "%s%s%s", i ? ", " : "\nguard: ", scheduled->guard.items[i],
               i + 1 == scheduled->guard.count ? "\n" : "");
  size_t number = 0;
  for (size_t i = 0; i < scheduled->batches.count; i++) {
    const Batch *batch = &scheduled->batches.items[i];
    for (size_t j = 0; j < batch->plans.count; j++)
      printPlan(p, batch->plans.items[j], batchSchedule(batch, batch->plans.items[j]), number++);
  }
}
