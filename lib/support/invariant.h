// INVARIANT(condition) states what a function relies on, and what no input can make false. Bad
// input gets a status or a diagnostic instead.
//
// In a build with tests, a false one prints its place and aborts. In any other it is not evaluated,
// so it must have no effects. The packed build has tests, so a condition must also be cheap.
#ifndef NORM_SUPPORT_INVARIANT_H
#define NORM_SUPPORT_INVARIANT_H

#ifdef NORM_CHECK_INVARIANTS
#define INVARIANT(condition)                                                                       \
  ((condition) ? (void)0 : invariantFail("this does not hold: " #condition, __FILE__, __LINE__))
#else
#define INVARIANT(condition) ((void)sizeof(!(condition)))
#endif

__attribute__((cold)) _Noreturn void invariantFail(const char *fault, const char *file, int line);

#endif
