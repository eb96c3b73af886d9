// A function at given shapes, as a graph of a few kinds of vertex. Building one computes nothing.
#ifndef NORM_CHECK_REFERENCE_GRAPH_H
#define NORM_CHECK_REFERENCE_GRAPH_H

#include "lib/check/reference/formats.h"
#include "lib/check/reference/operators.h"
#include "lib/support/arena.h"
#include "lib/support/status.h"
#include "norm/Signature.h"

/// Leaves room for views inside a function that split dimensions.
enum { SHAPE_MAX_RANK = NORM_MAX_RANK + 4 };

typedef struct Shape {
  int rank;
  int64_t sizes[SHAPE_MAX_RANK];
} Shape;

/// A set of dimensions, one bit each.
typedef uint32_t Axes;

/// One coordinate as a function of others: offset + step * index[dim], or with no dim, offset.
typedef struct Coordinate {
  int dim; ///< -1 for none.
  int64_t offset;
  int64_t step;
} Coordinate;

typedef enum VertexKind {
  VERTEX_MEMORY,
  VERTEX_SPLAT,
  VERTEX_IOTA,
  VERTEX_APPLY,
  VERTEX_VIEW,
  VERTEX_RESHAPE,
  VERTEX_INSERT, // Operand 0, with operand 1 in a slice of it.
  VERTEX_REDUCE, // Keeps the reduced dimensions, with size 1.
} VertexKind;

/// The values that an input needs, for the function's results to be finite and to mean something.
/// A later role wins over an earlier one.
typedef enum Role {
  ROLE_DATA,
  ROLE_SMALL,
  ROLE_POSITIVE,
  ROLE_UNDER_ROOT, // Positive, and if it is a single number, an eps.
  ROLE_FACTOR,     // Near 1.
  ROLE_BELOW_ONE,
  ROLE_ABOVE_ONE,
  ROLE_LABEL,    // An index below `labelCount`.
  ROLE_GEOMETRY, // A size or an offset.
} Role;

typedef struct Vertex {
  VertexKind kind;
  NormElementType element;
  Shape shape;
  int64_t count;
  struct Vertex *operands[3];

  const void *data;                 ///< Memory.
  int64_t strides[SHAPE_MAX_RANK];  ///< Memory, and stored values.
  Interval value;                   ///< A splat's, and where a reduction starts.
  int dim;                          ///< Iota.
  Operator op;                      ///< Apply and reduce.
  Rounding rounding;                ///< Apply.
  Axes axes;                        ///< Reduce.
  Coordinate slice[SHAPE_MAX_RANK]; ///< A view's source, or an insert's slice.

  /// Reductions, and whatever is broadcast, are worked out once and kept in `values`.
  bool stored;
  Strip values;

  Role role;
  int64_t labelCount;
  struct Vertex *suggestion; ///< What an input stands for, such as a saved statistic.
} Vertex;

typedef struct Graph {
  Arena arena;
  Arena scratch;            ///< For one sweep at a time.
  ARRAY(Vertex *) vertices; ///< Operands come before their users.
  int threads;
  jmp_buf *onFailure;
  const char *failure;
} Graph;

/// Calls `body` with a new graph, and turns graphFail and lack of memory into a status.
NORM_MUST_USE NormStatus graphRun(int threads, void (*body)(Graph *, void *), void *context);

/// Calls `body`, and returns NULL, or the message that it gave to graphFail.
const char *graphTry(Graph *graph, void (*body)(Graph *, void *), void *context);

/// Ends the innermost graphTry or graphRun. Each constructor calls it for operands that do not fit.
__attribute__((noreturn, format(printf, 2, 3))) void graphFail(Graph *graph, const char *format,
                                                               ...);

bool shapeEquals(const Shape *a, const Shape *b);
void shapePackedStrides(const Shape *shape, int64_t *out_strides);
/// The number of elements along `axes`.
int64_t shapeCountAlong(const Shape *shape, Axes axes);
Shape shapeWithUnitAxes(const Shape *shape, Axes axes);

static inline bool axesHas(Axes axes, int dim) {
  return axes >> dim & 1;
}

// Leaves

/// A tensor, or a scalar in the type `element`.
Vertex *graphArgument(Graph *graph, const NormArgument *argument, NormElementType element);
Vertex *graphPacked(Graph *graph, NormElementType element, const Shape *shape, const void *data);
Vertex *graphSplat(Graph *graph, NormElementType element, const Shape *shape, Interval value);
/// A number with the shape and type of `like`.
Vertex *graphNumber(Graph *graph, const Vertex *like, double value);
Vertex *graphIota(Graph *graph, const Shape *shape, int dim);

// Views

/// `source` has one coordinate for each of its dimensions.
Vertex *graphView(Graph *graph, Vertex *source, const Shape *shape, const Coordinate *coordinates);
/// `dims` maps the source's dimensions to the result's, or is NULL for the trailing ones. A size of
/// 1 stretches.
Vertex *graphBroadcast(Graph *graph, Vertex *source, const Shape *shape, const int64_t *dims);
Vertex *graphReshape(Graph *graph, Vertex *source, const Shape *shape);
/// The two have the same rank; the `dim` of each of `slice` is ignored.
Vertex *graphInsert(Graph *graph, Vertex *into, Vertex *source, const Coordinate *slice);

// Arithmetic. Operands have one shape, and those that an operator lacks are NULL.

Vertex *graphApply(Graph *graph, Operator op, Rounding rounding, Vertex *a, Vertex *b, Vertex *c);
/// With no rounding, and the type of `a`.
Vertex *graphExact(Graph *graph, Opcode code, Vertex *a, Vertex *b);
Vertex *graphReduce(Graph *graph, Operator op, Vertex *source, Axes axes, Interval start);

/// Raises the vertex's role.
void vertexDemand(Vertex *vertex, Role role);
/// What `vertex` is a view of, through any number of views.
Vertex *vertexBehindViews(Vertex *vertex);

#endif
