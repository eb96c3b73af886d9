// A plan's large accesses, each with the order in which memory has the plan's dimensions.
#ifndef NORM_GPU_SCHEDULE_STREAMS_H
#define NORM_GPU_SCHEDULE_STREAMS_H

#include "lib/gpu/schedule/plan.h" // IWYU pragma: export

enum { MAX_SIDES = 8 };

/// A dimension of the rows or of the columns.
typedef struct Side {
  const Dimension *dimension;
  GroupId group;
  size_t index; // In its group.
  Range size;
  int64_t likely; // Its size as far as the facts tell; a large one where they do not.
} Side;

/// An access of the whole domain, or of all rows where those are short.
typedef struct Stream {
  const Access *access;
  bool isStore;
  bool isOfRows;
  bool isStray; // Memory does not have its first sides as the threads of a plain tile take them.
  int64_t elementBytes;
  double bytes; // For each element of the domain.
  /// The sides that are one run in memory, from the one with stride 1 outwards. There are none if
  /// memory runs along the kept rows.
  int chain[MAX_SIDES];
  int chainLength;
  /// The elements, up to a vector of them, that divide each side's stride, and all else in an
  /// address.
  int64_t strideDivisors[MAX_SIDES], startDivisor;
  int64_t addressDivisor;
} Stream;

typedef struct Streams {
  Side sides[MAX_SIDES]; // Of the rows and then of the columns, each from the innermost outwards.
  int sideCount;
  ARRAY(Stream) all;  // None where the plan cannot have a box.
  int scatteredLoads; // Of smaller operands, whose elements lie apart along the vectors.
  /// They run different ways, or in narrow vectors, and the sizes are known well enough to tell
  /// which tile suits them.
  bool areAwkward;
} Streams;

/// The same for a plan and all of its forms.
const Streams *streamsOf(const Plan *plan);

/// NULL if `access` is none of them.
const Stream *streamsFind(const Plan *plan, const Streams *streams, const Access *access);

#endif
