// The steps that lay a part out for its plan. They read the accesses' strides and nothing else.
#ifndef NORM_GPU_SCHEDULE_ARRANGE_H
#define NORM_GPU_SCHEDULE_ARRANGE_H

#include "lib/gpu/schedule/plan.h" // IWYU pragma: export

typedef struct View {
  const Access *access;
  int64_t weight; // Bits an element, doubled for a store; 0 if it does not span the domain.
} View;

typedef ARRAY(View) ViewArray;

static inline bool planHasUnitStride(const Plan *plan, const Access *access, const Axis *axis) {
  return sizeIs(&plan->program->sizes, accessStride(plan->program, access, axis), 1);
}

/// `set` without the axes of size 1.
AxisSet planRealAxes(const Plan *plan, AxisSet set);

/// The loads, indices and outputs of a plan that has its outputs.
ViewArray planViews(const Plan *plan);

/// Sets the columns, the groups, and which way vectors run.
void planArrange(Plan *plan, ViewArray views);

/// Sets the vector and the anchor of an arranged plan.
void planChooseVector(Plan *plan, ViewArray views);

#endif
