// Reading and writing a tensor at indices that are values of the graph.
#ifndef NORM_CHECK_REFERENCE_INDEXED_H
#define NORM_CHECK_REFERENCE_INDEXED_H

#include "lib/check/reference/runs.h"

/// Where each element that is moved lies in a tensor. Along dimension d that is `slice[d]`, plus
/// `indices[d]` if there is one. The indices and the mask broadcast to `shape`.
typedef struct Indexing {
  Shape shape;
  Coordinate slice[SHAPE_MAX_RANK];
  Vertex *indices[SHAPE_MAX_RANK];
  Vertex *mask; ///< May be NULL.
} Indexing;

typedef struct Indexed {
  Vertex *result;
  Vertex *isValid; ///< For each index: it is in range, or masked off.
} Indexed;

/// An element that is masked off or out of range is `fill`, a scalar.
Indexed indexedGather(Graph *graph, Vertex *source, const Indexing *indexing, Vertex *fill);
/// Such an element is not written. Where several meet, each of them passes.
Indexed indexedScatter(Graph *graph, Vertex *dest, const Indexing *indexing, Vertex *values);

/// Whether some index is out of range for certain.
bool indexedHasInvalid(Graph *graph, const Indexed *indexed);

/// The row-major place at which a scatter writes one of its blocks, counted round and round;
/// negative if that block is not written.
int64_t indexedFindWrite(Graph *graph, const Vertex *scatter, int64_t block);

/// The steps of a routine. A gather's first operand has only the elements that are read. A
/// scatter's second one is its witness.
void indexedMergeGathered(const Vertex *gather, const Runs *runs, const Strip *operands,
                          Strip *out);
void indexedMergeScattered(const Vertex *scatter, const Runs *runs, const Strip *operands,
                           Strip *out);

#endif
