// How far a tile reaches along each dimension, and how each large access gets through it.
//
// A plain tile takes a stretch of the rows and one of the columns, each in the order of its
// dimensions. With `box` in its schedule it takes a power of two along every dimension instead, so
// that each operand has a long run in it, whichever way that lies. An operand that the threads
// would still meet in short pieces is relayed: it moves between global and local memory in its own
// order and in whole vectors, and the threads take their elements from there.
#ifndef NORM_GPU_SCHEDULE_BOX_H
#define NORM_GPU_SCHEDULE_BOX_H

#include "lib/abi/schedule.h"
#include "lib/gpu/schedule/streams.h" // IWYU pragma: export

/// An index within a tile's rows or columns has `index / below % steps` along a side.
typedef struct Reach {
  int64_t steps, below;
  int64_t unit; // The elements of a step.
  bool isWhole; // The tile has all of the side.
} Reach;

typedef struct Box {
  const Streams *streams;
  Reach reaches[MAX_SIDES]; // By side.
  int order[MAX_SIDES];     // The sides of each group, from the fastest to the slowest.
} Box;

typedef struct Route {
  int runSides;      // The first sides of the stream's chain, which are one run within the tile.
  int64_t run;       // Its most elements.
  int64_t runs;      // In the tile.
  int64_t alignment; // The elements that divide where each starts and ends, up to a vector.
  int64_t piece;     // The elements of a cache line that one instruction of a warp moves,
  int64_t own;       // and those that lie together in a thread.
  bool isRelayed;
  int64_t width; // The elements of a relay's vectors. If more than `alignment`, runs have edges.
} Route;

/// `schedule` has its kind, threads, rows, vector and unroll.
Box boxOf(const Plan *plan, const Streams *streams, const Schedule *schedule);

/// The most elements that a tile has along a side.
int64_t boxExtent(const Box *box, int side);

/// The tiles that it takes to cover a side, and all the sides of a group.
Size boxTilesAlong(const Plan *plan, const Box *box, int side);
Size boxTiles(const Plan *plan, const Box *box, GroupId group);

/// The steps of a group that a tile has inside the domain, on average over the likely sizes.
double boxUsedSteps(const Box *box, GroupId group);

Route boxRoute(const Plan *plan, const Schedule *schedule, const Box *box, const Stream *stream);

/// An upper estimate of the local memory that the relays need.
int64_t boxLocalBytes(const Plan *plan, const Schedule *schedule, const Box *box);

#endif
