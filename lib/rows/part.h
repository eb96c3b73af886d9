// A row program falls into parts, which each have one iteration domain.
//
// Most programs are one part. Results over different domains, such as the Q and K heads of a packed
// tensor, make several. A reduction over rows makes two: one leaves partial results in the
// workspace, and a later one combines them, as an ordinary reduction along its own columns.
// A reduction that does not fit its users' domain is computed into the workspace ahead of them.
#ifndef NORM_ROWS_PART_H
#define NORM_ROWS_PART_H

#include "lib/rows/program.h"

/// How deep the reductions within a row may nest: a row, its groups, and their groups.
enum { MAX_LEVELS = 3 };

/// A reduction over rows: each block combines `value` over the rows that it walks.
typedef struct Accumulator {
  ReduceKind reduction;
  Node *value;
  AxisSet spans;
  Access partials; // In the workspace; along the part's `walker` axis and not its `walked` ones.
} Accumulator;

typedef struct Part {
  int stage; // Parts of a lower stage end before those of a higher one start.
  int layer; // These two are its stores'.
  size_t cohort;
  AxisSet domain;
  AxisArray order; // The domain's axes as the program writes them, outermost first.
  StoreArray stores;
  ARRAY(Accumulator) accumulators;
  NodeArray conditions; // Of shortcuts taken: the outputs are right for a row if all these hold.
  NodeArray nodes;      // All that those three need, inputs first.

  /// The axes that reductions within a row remove. Each set holds the next; the first is the
  /// columns. A part with no such reduction has none. A small matrix that is reduced both ways has
  /// all of it for the first two, and the inner way for the third. A scan runs along the columns.
  AxisSet levels[MAX_LEVELS];
  int levelCount;

  AxisSet walked; // The rows that the accumulators remove.
  Axis *walker; // Counts the blocks that share them. Its size is an atom for the schedule to bind.

  /// Of a part that gathers: it counts the blocks that share a row, each of which stores its own
  /// partial results. Its size is an atom for the schedule to bind.
  Axis *sharer;
  bool isPhase;     // It is laid out for memory alone, as a part of a phased program is.
  bool isBackwards; // It starts at the end, where the phase before it left off.
} Part;

typedef ARRAY(Part *) PartArray;

/// Divides the stores of a program whose reductions are aligned into parts, in order of stage.
/// Phases follow the strides, so they need the facts. False after reporting why it cannot.
bool partsForm(RowProgram *program, bool inPhases, PartArray *out_parts);

/// Whether it is known to write no element. One into the workspace is never idle, since only a part
/// that runs places its temporaries.
bool storeIsIdle(RowProgram *program, const Store *store);

/// Whether the part has a level for a reduction along these axes.
bool partHasLevel(const Part *part, AxisSet axes);
/// The most elements of a group within a row, for a part that has such groups. Where one of its two
/// ways is empty, the other still has a value for each of its elements, and those count.
int64_t partInnerBound(RowProgram *program, const Part *part);
/// Whether its rows are small matrices that it reduces both ways.
bool partIsCrossed(const Part *part);
bool partIsPadding(const Part *part);
/// Its first scan, or NULL. All have the same axes and direction.
const Node *partScan(const Part *part);

/// How a program's reductions over rows are done: in accumulators, or through a value for each row.
typedef struct SumsOverRows {
  bool mustWalk;
  bool haveWalked, wentThroughRows;
} SumsOverRows;

/// Gives a part that has only its stores, nodes and order its levels and accumulators. False if it
/// was dissolved instead, and all its stores went back to the program.
bool partSettle(RowProgram *program, Part *part, SumsOverRows *sums);

/// Takes the first large reductions of a part that has only its stores, nodes and order. It returns
/// the part that gathers them, and gives the rest back to the program. NULL if there are none.
Part *partTakePhase(RowProgram *program, const Part *part);

/// A packed tensor in the workspace over these axes, for values like `node`'s. Its address is an
/// atom for the scheduler to bind.
Access temporaryAdd(RowProgram *program, const Node *node, AxisArray axes);
Node *temporaryLoad(RowProgram *program, Access access);

/// Gives each part the lowest stage after those that it depends on or whose inputs it overwrites,
/// and sorts them by it.
void partsOrder(RowProgram *program, PartArray parts);

/// A load of what the part may overwrite before it has read it; NULL if there is none. Stores that
/// read one of `later` do not count. If it picks one element of each row of a store, that is
/// `out_row`.
Node *partFindOverwrittenLoad(RowProgram *program, const Part *part, NodeArray later,
                              const Store **out_row);

/// Checks that no part reads what another has overwritten in place.
bool partsCheckOverwrites(RowProgram *program, PartArray parts);

/// Sets the part's nodes from its stores, accumulators and conditions.
void partCollectNodes(RowProgram *program, Part *part);

/// What becomes of `node` in a copy of its part. `copy` is the same on the new inputs.
typedef Node *(*Rewrite)(RowProgram *program, const Node *node, Node *copy, void *context);
Part *partRewrite(RowProgram *program, const Part *part, Rewrite rewrite, void *context);

/// A copy of a part in which the marked sums have a reducer with anchors wherever one applies, so
/// that they no longer wait for the pass that gathers those. NULL if none applies.
Part *partMergeReductions(RowProgram *program, const Part *part, const bool *marks);

/// The same for the places of maxima. Without `merges` they only get as narrow as the facts allow.
Part *partFindFirsts(RowProgram *program, const Part *part, bool merges);

/// A copy of a part for blocks that share a row: each scan starts from a prefix of the shares.
Part *partAddPrefixes(RowProgram *program, const Part *part);

/// False if it stores only some of a team's shortcuts. The others may then take the careful side,
/// so these must.
bool partMayBeQuick(const Part *part);

/// A copy of a part with no shortcuts. Each is its careful side, unless `isQuick`, which is indexed
/// by id and may be NULL, marks it.
Part *partResolveShortcuts(RowProgram *program, const Part *part, const bool *isQuick);

/// The same for a part that has only stores. Where that lets a round of sums be left out, a
/// shortcut becomes a plain select instead, and its condition the gate of those sums.
Part *partGateShortcuts(RowProgram *program, const Part *part);
/// Of a part that gathers: a condition for each row, under which all its terms are 0; or NULL.
Node *partGate(const Part *part);

/// For each node of a part, by id, the axes of the stores and reductions that use it.
AxisSet *partScopes(const RowProgram *program, const Part *part);

#endif
