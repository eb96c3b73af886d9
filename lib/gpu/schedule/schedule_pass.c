// norm-schedule: decides, once, what each row program is compiled for and how it runs.
//
//   attributes {norm.operands = [{sizes = array<i64: 4096, 7168>, ...}, ...]}
//
// becomes
//
//   attributes {norm.guard = ["d1 == 7168", "d0 > 2048 && d0 <= 4096", "contiguous(x)", ...],
//               norm.schedule = "kind=resident,threads=224,rows=1,vector=8,unroll=4",
//               norm.reason = "d0 rows of 7168 in 2 passes: ..."}
#include "lib/gpu/schedule/passes.h"
#include "lib/gpu/schedule/scheduled.h"

void scheduledRecord(Pass *pass, const Scheduled *scheduled) {
  ScheduleList list = scheduledList(scheduled);
  const char *reason = list.count ? "" : "there is nothing to compute";
  for (size_t i = 0; i < list.count; i++) {
    reason = arenaFormat(pass->arena, "%s%s%s", reason, i ? "; then " : "",
                         scheduled->batches.items[i].reason);
  }
  Builder *b = pass->builder;
  MlirOperation function = scheduled->program->function;
  Text text = {0};
  schedulePrint(&list, &text);
  opSetAttribute(function, "norm.schedule", attributeFromString(b, textString(&text)));
  textDestroy(&text);
  opSetAttribute(function, "norm.reason", attributeFromString(b, reason));
  opSetAttribute(function, "norm.guard",
                 attributeFromStrings(b, scheduled->guard.items, scheduled->guard.count));
  opSetAttribute(function, "norm.operands", noAttribute);
}

static bool run(Pass *pass) {
  OpArray functions = programFunctions(pass);
  for (size_t i = 0; i < functions.count; i++) {
    const Scheduled *scheduled = scheduledCreate(pass, functions.items[i], true);
    if (!scheduled)
      return false;
    scheduledRecord(pass, scheduled);
  }
  return true;
}

const PassInfo schedulePass = {"norm-schedule",
                               "Choose and record each row program's facts and schedule", run};
