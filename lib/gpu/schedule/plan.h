// A part under its facts: which axes merge, which way vectors run, and how many passes it takes.
// Nothing here depends on the schedule.
#ifndef NORM_GPU_SCHEDULE_PLAN_H
#define NORM_GPU_SCHEDULE_PLAN_H

#include "lib/rows/part.h"
#include "lib/target/chip.h"

enum { VECTOR_BYTES = 16 };

/// Up to this many passes, a row that is read again may also be computed again from the start.
enum { FEW_PASSES = 6 };

/// What the module's attributes say.
typedef struct Target {
  const Chip *chip;
  int64_t processors;
  int64_t localBytes;
  /// What a schedule may count on without being tried: beyond the portable size, only on a device
  /// at hand that has all of the chip's processors.
  int64_t safeCluster;
  bool batchInvariant;
  bool mayCooperate; // Its kernels are launched by norm's runtime, which can start a grid together.
  bool dependentLaunch; // Of the function's first kernel, on whatever came before it.
} Target;

/// Neighbouring axes that every access steps through evenly. In a phase, the dimension that vectors
/// run along across rows need only suit the full-size accesses; the others take each element alone.
typedef struct Dimension {
  AxisSet axes;
  AxisArray members;     // From the innermost outwards.
  const Axis *innermost; // Its stride is the dimension's.
  Size size;
} Dimension;

/// Axes that share one linear index, outermost first.
typedef struct Group {
  AxisSet axes;
  ARRAY(Dimension) dimensions; // Axes of size 1 are in none.
  Size size;
} Group;

typedef enum GroupId {
  GROUP_KEPT,    // With accumulators: the rows that they do not remove. A block stays with one.
  GROUP_ROWS,    // All other rows.
  GROUP_COLUMNS, // The columns, less those of inner reductions, which take the groups after it.
  GROUP_COUNT = GROUP_COLUMNS + MAX_LEVELS,
} GroupId;

/// A store or an accumulator.
typedef struct Output {
  Node *value;
  const Access *access;
  AxisSet axes;
  MlirLocation location;
  const Accumulator *accumulator; // NULL for a store.
} Output;

/// Elements that lie side by side in memory, within the columns or within the rows.
typedef struct Run {
  Size length;    // NULL where no stride is 1.
  bool isWhole;   // It is all of them.
  bool continues; // The next one lies right behind it, one step along the tile's other side.
} Run;

typedef struct Plan {
  RowProgram *program;
  const Part *part;
  const Target *target;
  /// If the part has conditions: the same outputs, computed in a way that needs none.
  const struct Plan *careful;
  /// The same with reducers that save a pass, or this plan itself.
  const struct Plan *merged;
  /// That again, for blocks that share a row: a scan takes a pass more.
  const struct Plan *shared;
  ARRAY(Output) outputs;
  Group groups[GROUP_COUNT];
  int groupCount;
  AxisSet columns;

  /// Memory runs along the rows, so vectors and neighbouring threads do too.
  bool isTransposed;
  bool runsAlongKept;   // Memory does, so that nothing lies together.
  GroupId vectorGroup;  // Vectors run along this group's last dimension.
  int64_t vector;       // The elements of the widest vector that suits the types and strides.
  int64_t widestVector; // The same, if no size or stride stood in the way.
  /// Some outputs have two elements to a byte, so every vector holds whole pairs.
  bool storesPairs;
  /// The columns are one dimension, so a row can be an aligned body between single elements.
  bool mayHaveEdges;
  const Access *anchor; // The access whose alignment decides where that body starts, or NULL.

  /// Some full-size accesses run the other way: along the last dimension of the rows or, if the
  /// plan is transposed, of the columns, or along a small matrix's outer way. This is that
  /// dimension, or NULL.
  const Dimension *crossing;
  GroupId crossingGroup;

  Run run;         // Of the full-size accesses, in the group that vectors run along,
  Run crossingRun; // and of those that cross.

  bool *inPiece;       // By node id: it has a value for each piece of a row, not one for the row.
  int64_t loadedBytes; // For each element of the domain.
  int64_t sharedBytes; // For each column, from shared loads.
  int64_t storedBytes; // For each element of the domain.
  // For one element of the accesses that cross: of all of them, and of the narrowest.
  int64_t crossedBytes, crossedElementBytes;
  int rowValues;   // Those of a row that its pieces use, and so keep in registers.
  int vectorLoads; // Loads of one element for a whole vector.
  bool hasLongOps;
  bool hasIndices;
  bool hasJumps;
  bool hasStates;       // Of a combiner or of random numbers, which the emitter lays out itself.
  const Node *scan;     // The first, or NULL.
  bool *isLate;         // By node id: it has a reduction or a scan at or beneath it.
  int accessCount;      // Of the loads and stores in a piece.
  int64_t instructions; // A rough count, for each element.
  int reductionCount;   // Along whole rows.

  struct GeometryMemo *memo; // Only geometry.c uses it.
} Plan;

/// When each node can be computed. A pass over a row ends with its reductions.
typedef struct Passes {
  int *of;     // By node id. For a reduction, the pass that gathers it; it is ready for the next.
  int count;   // Those that touch the columns.
  int verdict; // The first that knows whether the part's conditions hold.
} Passes;

/// The plan takes the part's shortcuts where they are worth a second, careful plan.
Plan *planOfPart(RowProgram *program, const Part *part, const Target *target);

/// Marks, by their number, the results that have two elements to a byte and that this part could
/// not store in whole bytes. Returns whether any was not marked before.
bool planMarkUnpaired(RowProgram *program, const Part *part, const Target *target, bool *results);
/// Whether the output's elements share bytes along the crossing, and are stored in pairs that way.
bool planPairsAcross(const Plan *plan, const Output *output);
/// Whether the output's elements share bytes, and neither vectors nor a crossing cover whole ones.
bool planIsUnpaired(const Plan *plan, const Output *output);

Passes planPasses(const Plan *plan);

bool planIsRowReduction(const Plan *plan, const Node *node);
/// Whether many rows read the same values, as they do weights, so that a cache has them.
bool planIsSharedLoad(const Plan *plan, const Node *load);
bool planOutputIsInPiece(const Plan *plan, const Output *output);
/// Whether an output cannot be made a second time, and so waits for the part's conditions.
bool planOutputIsHeld(const Plan *plan, const Output *output);
/// The first pass that has the value of `node`.
int planReadyAt(const Plan *plan, const Passes *passes, const Node *node);
int planOutputReadyAt(const Plan *plan, const Passes *passes, const Output *output);

/// Whether one stride takes `access` through all of a dimension.
bool planIsEven(const Plan *plan, const Access *access, const Dimension *dimension);
/// Whether `access` is full-size and runs along the plan's crossing.
bool planCrosses(const Plan *plan, const Access *access);

/// The dimension that vectors run along, or NULL.
const Dimension *planVectorDimension(const Plan *plan);

/// The bytes that a vector of `access` is known to be aligned to, where vectors start at multiples
/// of `vector` along their dimension. It is 0 if a vector may start in the middle of a byte.
int64_t planAlignment(const Plan *plan, const Access *access, int64_t vector);
int64_t planAlignmentAlong(const Plan *plan, const Access *access, const Dimension *along,
                           int64_t vector);

/// Whether `access` is aligned wherever the anchor is.
bool planFollowsAnchor(const Plan *plan, const Access *access, const Access *anchor,
                       int64_t vector);

/// The bytes that a whole vector of `access` can usefully be aligned to.
int64_t planFullAlignment(const Access *access, int64_t vector);

/// Whether the address of the operand of `access` has that alignment.
bool planAddressIsAligned(const Plan *plan, const Access *access, int64_t vector);

#endif
