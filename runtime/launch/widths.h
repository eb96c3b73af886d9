// Tells a model's fixed widths, which get kernels of their own, from those that keep changing,
// which share the kernels of a range.
//
// The first few widths are taken to be fixed. A later one must earn that, by outlasting many
// others or by very many calls. In a loop that generates text, a width is called once a layer and
// then gives way to the next, so it does neither.
#ifndef NORM_RUNTIME_LAUNCH_WIDTHS_H
#define NORM_RUNTIME_LAUNCH_WIDTHS_H

#include "runtime/executable/executable.h"

#include <pthread.h>

enum { WIDTHS_MOST_SIZES = 64, WIDTHS_MOST_FIXED = 64, WIDTHS_WATCHED = 16 };

typedef struct WatchedWidth {
  uint64_t key;
  uint64_t lastCall; // on the clock of `calls`
  uint64_t points;
} WatchedWidth;

/// A "width" here is all the sizes that a specialized kernel fixes, and a key is their hash.
/// Zero-initialize it and its lock. Any number of threads may use it.
typedef struct Widths {
  pthread_mutex_t lock;
  int slots[WIDTHS_MOST_SIZES]; // of those sizes, in an environment
  size_t slotCount;
  uint64_t fixed[WIDTHS_MOST_FIXED];
  size_t fixedCount;
  WatchedWidth watched[WIDTHS_WATCHED]; // the latest others
  uint64_t calls;
  uint64_t lastArrival; // the call that brought a width that was not watched
} Widths;

/// Learns which sizes are widths from the first specialized variant, which serves `environment`.
void widthsLearn(Widths *widths, const NormSignature *signature, const Variant *variant,
                 const Environment *environment);

/// Counts a call that no specialized variant serves, and says whether it should get one.
bool widthsCountCall(Widths *widths, const Environment *environment);

#endif
