// Two views share a byte if some indices give both the same address. That is an equation
//
//   step[0] * x[0] + step[1] * x[1] + ... = total,   0 <= x[i] <= limit[i]
//
// which is searched from the largest step down. For slices of one tensor, what the smaller steps
// can reach leaves one or two choices at each level.

#include "runtime/executable/overlap.h"

#include "lib/abi/element.h"
#include "lib/support/integer.h"
#include "lib/support/invariant.h"

enum { MAX_SUMMANDS = 2 * NORM_MAX_RANK + 1, MAX_TRIES = 1 << 16 };

// Sums of two spans need more than 63 bits.
__extension__ typedef __int128 Wide;

typedef struct {
  int count;
  int tries;
  struct {
    int64_t step;
    Wide limit;
  } summands[MAX_SUMMANDS];
} Equation;

// Keeps the summands in falling order, and merges those with equal steps.
static void addSummand(Equation *equation, int64_t step, Wide limit) {
  if (step == 0 || limit == 0)
    return;
  int at = 0;
  while (at < equation->count && equation->summands[at].step > step)
    at++;
  if (at < equation->count && equation->summands[at].step == step) {
    equation->summands[at].limit += limit;
    return;
  }
  INVARIANT(equation->count < MAX_SUMMANDS);
  for (int i = equation->count++; i > at; i--)
    equation->summands[i] = equation->summands[i - 1];
  equation->summands[at].step = step;
  equation->summands[at].limit = limit;
}

static Overlap search(Equation *equation, int at, Wide total) {
  if (total < 0 || at == equation->count)
    return total == 0 ? OVERLAP_SOME : OVERLAP_NONE;
  int64_t step = equation->summands[at].step;
  int64_t divisor = step;
  Wide reach = 0;
  for (int i = at + 1; i < equation->count; i++) {
    reach += equation->summands[i].step * equation->summands[i].limit;
    divisor = divisor == 1 ? 1 : gcdInt(divisor, equation->summands[i].step);
  }
  if (total % divisor != 0)
    return OVERLAP_NONE;
  Wide x =
      total / step < equation->summands[at].limit ? total / step : equation->summands[at].limit;
  for (; x >= 0 && total - x * step <= reach; x--) {
    if (++equation->tries > MAX_TRIES)
      return OVERLAP_UNKNOWN;
    Overlap found = search(equation, at + 1, total - x * step);
    if (found != OVERLAP_NONE)
      return found;
  }
  return OVERLAP_NONE;
}

static void addView(Equation *equation, const NormArgument *view, int64_t unit) {
  int64_t width = elementSizeOf(view->element).bits / unit;
  for (int d = 0; d < view->rank; d++)
    if (view->sizes[d] > 1)
      addSummand(equation, view->strides[d] * width, view->sizes[d] - 1);
  addSummand(equation, 1, width - 1);
}

// In bits, from the start of the first element to the end of the last.
static Wide spanBits(const NormArgument *view) {
  Wide span = 1;
  for (int d = 0; d < view->rank; d++)
    span += (Wide)(view->sizes[d] - 1) * view->strides[d];
  return span * elementSizeOf(view->element).bits;
}

// Counts a forwards from its first bit and b backwards from its last, in units of the smaller
// element, to which both are aligned.
Overlap overlapBetween(const NormArgument *a, const NormArgument *b) {
  Wide end = (Wide)(uintptr_t)b->data + normArgumentGetSpanBytes(b);
  Wide distance = end - (Wide)(uintptr_t)a->data;
  if (distance <= 0 || (uintptr_t)a->data + (Wide)normArgumentGetSpanBytes(a) <= (uintptr_t)b->data)
    return OVERLAP_NONE;
  if (spanBits(a) > INT64_MAX || spanBits(b) > INT64_MAX)
    return OVERLAP_UNKNOWN;
  distance = 8 * ((Wide)(uintptr_t)b->data - (Wide)(uintptr_t)a->data) + spanBits(b);
  int64_t unit = minInt(elementSizeOf(a->element).bits, elementSizeOf(b->element).bits);
  Equation equation;
  equation.count = equation.tries = 0;
  addView(&equation, a, unit);
  addView(&equation, b, unit);
  return search(&equation, 0, distance / unit - 1);
}

// Two indices that first differ along `first`: by 1 or more there, and by any amount after it.
static Overlap overlapFrom(const NormArgument *view, int first) {
  Equation equation;
  equation.count = equation.tries = 0;
  addSummand(&equation, view->strides[first], view->sizes[first] - 2);
  Wide total = -(Wide)view->strides[first];
  for (int d = first + 1; d < view->rank; d++) {
    addSummand(&equation, view->strides[d], 2 * (Wide)(view->sizes[d] - 1));
    total += (Wide)view->strides[d] * (view->sizes[d] - 1);
  }
  return search(&equation, 0, total);
}

Overlap overlapWithin(const NormArgument *view) {
  for (int d = 0; d < view->rank; d++) {
    Overlap found = view->sizes[d] > 1 ? overlapFrom(view, d) : OVERLAP_NONE;
    if (found != OVERLAP_NONE)
      return found;
  }
  return OVERLAP_NONE;
}
