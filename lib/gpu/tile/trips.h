// The trips through local memory that a kernel's reductions and scans make: which exchanges share a
// barrier, and which buffers a loop needs two of.
#ifndef NORM_GPU_TILE_TRIPS_H
#define NORM_GPU_TILE_TRIPS_H

#include "lib/gpu/tile/reduce_exchange.h"

typedef struct Scratch {
  MlirOperation alloc, barrier;
  int64_t bytes;
} Scratch;

typedef struct Expansion {
  Arena *arena;
  Builder *b;
  int laneCount;
  int64_t scratchBudget;
  ARRAY(Scratch) scratches;
} Expansion;

typedef ARRAY(Exchange) Exchanges;

/// Adds as many exchanges as it takes for each to fit in the scratch budget.
void tripsAdd(Expansion *e, Exchanges *exchanges, Partials partials);
void tripsRun(Expansion *e, Exchanges exchanges);
/// Takes partial results along their whole route, on trips of their own.
void tripsFinish(Expansion *e, Partials partials);

/// Comes last, once every trip of the kernel is made.
void tripsAlternateInLoops(Expansion *e);

#endif
