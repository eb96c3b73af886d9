// lib/rows turns a row program into the form that is scheduled and emitted. In comes a func.func
// whose norm ops are decomposed. Out go its signature, the graph below, and that graph's parts,
// each of which becomes a kernel. tracer.h builds the graph, and part.h splits it. ops.def
// lists the elementwise ops, verify.h says what always holds, and print.h shows it all as text.
//
// The graph has one set of axes, and each dimension of each tensor is a list of them. Elementwise
// ops and broadcasts make axes the same, reshapes split and join them, and a slice replaces one in
// everything that it reads. So no view is left in the graph: only the loads and stores know how
// axes become addresses.
#ifndef NORM_ROWS_PROGRAM_H
#define NORM_ROWS_PROGRAM_H

#include "lib/ir/arith_ops.h"
#include "lib/ir/ops.h"
#include "lib/ir/pass.h"
#include "lib/ir/tile_ops.h"
#include "lib/rows/size.h"
#include "lib/support/invariant.h"

enum { MAX_AXES = 64, MAX_NODE_INPUTS = 8 };

typedef struct Axis {
  Size size;
  // With `inner`, this axis is those two, nested. With `outer` alone, it is the same as that.
  struct Axis *outer;
  struct Axis *inner;
  bool isUnit; // Its size is 1, so it takes no part.
  int bit;     // Its place in an AxisSet, from 1; 0 until it has one.
} Axis;

/// Axes that are not made of others, outermost first.
typedef ARRAY(Axis *) AxisArray;
typedef uint64_t AxisSet;

/// An argument, a result, a constant or a region of the workspace.
typedef struct Operand {
  const char *name;
  MlirType element;
  MlirLocation location;
  bool isTensor;
  int rank;
  Size sizes[NORM_MAX_RANK];
  Size strides[NORM_MAX_RANK];
  Size value;             // A tensor's address in bytes, or a scalar.
  MlirAttribute contents; // Of a constant.
  struct Operand *overwrites;
  bool isWritten;   // By some kernel of this program.
  bool isTemporary; // It lies in the workspace.
  /// An assert is a store to an operand that has this, and no memory: a false element is reported.
  const char *failure;
  bool checksIndices; // That assert matters only where some element is gathered or scattered.
} Operand;

/// A step along `axis` moves `step` elements along dimension `dimension`.
typedef struct Term {
  Axis *axis;
  int dimension;
  Size step;
} Term;

/// A view of an operand. With no operand it is an index, along dimension 0.
typedef struct Access {
  Operand *operand;
  Size starts[NORM_MAX_RANK];
  ARRAY(Term) terms;

  /// A gather or a scatter also jumps, by a number of elements that a node computes. Nothing is
  /// known of that but `jump`, its form: multiples of strides, with atoms that have no value. An
  /// axis that only the jump follows has a term whose step is 0.
  Size jump;
  unsigned jumpedDimensions;
  bool collides;     // Several elements may be one in memory.
  AxisSet scattered; // The axes along which the jump or its mask may change; set by programFinish.
} Access;

typedef enum NodeKind {
  NODE_UNDEFINED,
  NODE_CONSTANT, // attribute
  NODE_SCALAR,   // size: a kernel argument
  NODE_LOAD,     // access; if that jumps, inputs are the i64 distance and an i1 mask
  NODE_INDEX,    // access
  NODE_OP,       // op on inputs, with the attributes of `source`, or else the predicate `attribute`
  NODE_REDUCE,   // reduction of inputs[0], which is repeated to fill `over`, along `along`;
                 // any further inputs are its reducer's anchors
  NODE_SCAN,     // running reduction of inputs[0] over `over`, along `along` in that order; it
                 // starts from inputs[1], if there is one
  NODE_RANDOM,   // word inputs[0] of Philox with the seed, the offset and the stream that follow
  NODE_BUNDLE,   // inputs[resultNumber]; whatever reads it finds the other inputs computed too
} NodeKind;

/// The value of a store that jumps is a bundle of these.
enum { SCATTER_VALUE, SCATTER_DISTANCE, SCATTER_MASK };

/// The inputs of a shortcut.
enum { SHORTCUT_CONDITION, SHORTCUT_QUICK, SHORTCUT_CAREFUL };

typedef struct Node {
  NodeKind kind;
  size_t id; // Its place in RowProgram.nodes, which is after those of its inputs.
  MlirType type;
  MlirLocation location;
  struct Node *inputs[MAX_NODE_INPUTS];
  int inputCount;
  MlirAttribute attribute;
  Size size;
  Access access;
  ElementOp op; // OP_NONE for every other kind.
  MlirOperation source;
  int resultNumber;
  ReduceKind reduction;
  AxisArray along;
  AxisArray over;
  bool isReverse, isExclusive; // Of a scan.
  bool isPrefix;               // A reduction of only the shares of a row before the block's own.
  bool isUniform;              // It depends on no axis.

  // Set by programFinish.
  AxisSet varies;  // The axes that its value depends on.
  AxisSet domain;  // Those, and the axes of the reductions beneath it.
  AxisSet reduced; // `along`, of a reduction
  AxisSet scanned; // `along`, of a scan
  AxisSet spans;   // `over`
} Node;

typedef ARRAY(Node *) NodeArray;
typedef ARRAY(const char *) StringArray;

typedef struct Store {
  Node *value;
  Access access;
  MlirLocation location;
  int layer;     // It may cover what stores of a lower layer wrote.
  size_t cohort; // Stores that wait for different temporaries differ in this.
  AxisSet axes;  // Set by programFinish.
  /// Shortcuts of one condition are right only if all take the same side. Where they go to the
  /// workspace, their stores have a team in common, of so many members; otherwise 0.
  size_t team, members;
  bool isPadding; // It fills what lies around a tensor, which is little and of any size.
} Store;

typedef ARRAY(Store) StoreArray;

typedef struct Requirement {
  Size condition;
  MlirLocation location;
} Requirement;

typedef struct RowProgram {
  Arena *arena;
  Builder *builder;
  MlirOperation function;
  Sizes sizes;
  ARRAY(Operand *) parameters; // The arguments, then the results.
  size_t argumentCount;
  SizeArray symbols; // One for each dynamic size of an argument.
  ARRAY(Requirement) requirements;
  NodeArray nodes;
  StoreArray stores;
  ARRAY(Axis *) shapes; // Of the traced tensors, each with all its dimensions joined.
  Axis *axes[MAX_AXES]; // By bit, less one.
  int axisCount;
  int temporaryCount;
  int jumpCount;
  AxisArray shortAxes; // Those for programUnroll,
  AxisArray blockAxes; // and those that it takes if a result in place has them.
  bool isFlat;  // Reductions within a row may not nest, because their groups would not fit a block.
  bool walks;   // The pins ask for blocks that walk over rows, so all sums over rows accumulate.
  bool isTrial; // Another form is being tried, so what does not work is no error.

  // See groups.c.
  bool hasOpenGroups;
  struct RowProgram *general; // Of a second trace: the first, which has the signature.
  struct Actuals *call;       // Of the first: the tensors at hand, if there are any.
  StringArray assumptions;    // What the guard must say for the second.
} RowProgram;

/// As irError, for what depends on how the program is divided into kernels.
#define PROGRAM_ERROR(program, ...) (!(program)->isTrial && irError(__VA_ARGS__))

/// The functions of a module that have a body and are not a kernel's reference or a host's code.
OpArray programFunctions(Pass *pass);

/// Builds the graph of a function. NULL after reporting why it is not a row program.
RowProgram *programTrace(Pass *pass, MlirOperation function);
/// The same, but the results that `isStaged` marks, by their number, are first written to the
/// workspace. A part of its own then copies each.
RowProgram *programTraceStaged(Pass *pass, MlirOperation function, const bool *isStaged);

/// Merges equal nodes and works out the axis sets. Call it again after adding nodes or stores.
bool programFinish(RowProgram *program);

/// Writes out each step along the short axes, such as the k of a top-k, so that they leave the
/// domain. It takes a finished program, and ends with programFinish.
bool programUnroll(RowProgram *program);

/// Where a reduction's result is spread along a new axis of the size that it removed, makes the two
/// axes the same, so that one pass over a row does both. It ends with programFinish.
bool programAlignReductions(RowProgram *program);

/// The same where several neighbouring axes have that size together, as the two halves of a rotated
/// head do. `out_joined` tells whether there were any.
bool programJoinReductions(RowProgram *program, bool *out_joined);

/// By id: the nodes that the stores need.
bool *programMarkLive(const RowProgram *program);

/// Gives the stores copies of their nodes, so that what is done to those leaves the others alone.
void programCopyNodes(RowProgram *program);

/// "(x: bf16[d0, d1]) -> (y: bf16[d0, d1])", and the conditions on sizes that it does not show.
/// The declared facts are among those. Take both before any fact is learnt.
const char *programSignature(RowProgram *program);
StringArray programRequirements(RowProgram *program);

/// The strings of one of the function's array attributes; none if it is absent.
StringArray programStrings(RowProgram *program, const char *attribute);

// Axes

Axis *axisCreate(RowProgram *program, Size size);
/// Either may be NULL, which is a dimension of size 1.
Axis *axisJoin(RowProgram *program, Axis *outer, Axis *inner);
Axis *axesJoin(RowProgram *program, AxisArray axes);
Size axisSize(RowProgram *program, const Axis *axis);
void axisAppendLeaves(RowProgram *program, Axis *axis, AxisArray *leaves);
AxisArray axesLeaves(RowProgram *program, Axis *const *axes, size_t count);
AxisArray axesFlatten(RowProgram *program, AxisArray axes);
/// How many of `leaves` are among those of `axes`.
size_t axesCountShared(RowProgram *program, AxisArray axes, AxisArray leaves);
/// The leaves of `axes`, with the leaves `old` replaced by `with`, which may be NULL.
AxisArray axesReplace(RowProgram *program, AxisArray axes, AxisArray old, Axis *with);
bool axesEqual(AxisArray a, AxisArray b);
bool axesOverlap(AxisArray a, AxisArray b);
/// Records that a tensor has these dimensions, so that no two of its axes ever become the same.
void axesKeepApart(RowProgram *program, Axis *const *dimensions, size_t count);
/// Whether some tensor or node has one of the leaves `a` and one of the leaves `b`.
bool axesAreApart(const RowProgram *program, AxisArray a, AxisArray b);
/// Makes two dimensions the same one. False after reporting that their sizes differ, or after
/// setting `*out_clashes`: their groups do not divide each other, or are kept apart.
bool axisUnify(RowProgram *program, Axis *a, Axis *b, MlirLocation location, bool *out_clashes);

static inline AxisSet axisBit(const Axis *axis) {
  INVARIANT(axis->bit > 0);
  return (AxisSet)1 << (axis->bit - 1);
}

/// The product of the sizes of a set's axes.
Size axisSetSize(RowProgram *program, AxisSet set);

/// These record a condition for launch time, or report that it can never hold and return false.
bool programRequire(RowProgram *program, Size condition, MlirLocation location);
bool programRequireEqual(RowProgram *program, Size a, Size b, MlirLocation location);

// Accesses

/// All of `operand`, with one axis (or NULL) for each of its dimensions.
Access accessWhole(RowProgram *program, Operand *operand, Axis *const *dimensions);
/// The same view, with only axes that are not made of others.
Access accessFlatten(RowProgram *program, const Access *access);
/// The same view without its jump.
Access accessFixedPart(const Access *access);
/// Only the starts and steps of the fixed part along some dimensions, a bit for each.
Access accessWithin(RowProgram *program, const Access *access, unsigned dimensions);
/// Gives an access that jumps a term for each of `axes`.
void accessSpread(RowProgram *program, Access *access, AxisArray axes);
/// These take flattened accesses. Strides and offsets count elements. Those of an access that jumps
/// are good only for what they divide or equal, and no such access equals any other.
bool accessEqual(RowProgram *program, const Access *a, const Access *b);
bool accessDisjoint(RowProgram *program, const Access *a, const Access *b);
Size accessStride(RowProgram *program, const Access *access, const Axis *axis);
Size accessOffset(RowProgram *program, const Access *access);
/// NULL if the access has none for this axis.
const Term *accessTerm(const Access *access, const Axis *axis);
/// A bit for each dimension that has a term for one of `axes`.
unsigned accessDimensions(const Access *access, AxisSet axes);
AxisSet accessAxes(const Access *access);
/// The axes of `within` that are one run in memory, from the one with stride 1 outwards.
AxisArray accessRun(RowProgram *program, const Access *access, AxisSet within);
AxisSet axesSet(AxisArray axes);

/// An index that the program loaded or computed.
typedef struct Jump {
  Node *index;      // An i64 that is in range.
  Node *isSafe;     // False if no index is, so that nothing may be read.
  AxisArray axes;   // Those that the index varies along.
  AxisArray result; // Those of what is gathered.
} Jump;

/// A slice along one dimension: `from` becomes start + step * `to`, plus the index of any jump.
/// `to` may be NULL.
typedef struct Cut {
  Axis *from;
  Axis *to;
  Size start;
  Size step;
  const Jump *jump;
} Cut;

/// The same cut with all of it in the jump, which can go through any groups.
Cut cutAsJump(RowProgram *program, const Cut *cut, MlirLocation location, AxisArray result);

/// False if the view does not run evenly through the dimension that is cut. A jump is added to
/// `*io_distance`, which starts as NULL.
bool accessCut(RowProgram *program, Access *access, const Cut *cut, Node **io_distance);

// Nodes

Node *nodeAdd(RowProgram *program, Node node);
Node *nodeAddFloat(RowProgram *program, MlirType type, MlirLocation location, double value);
Node *nodeAddInt(RowProgram *program, MlirType type, MlirLocation location, int64_t value);
Node *nodeAddScalar(RowProgram *program, MlirType type, MlirLocation location, Size size);
/// The i64 position along an axis, which may be NULL.
Node *nodeAddIndex(RowProgram *program, MlirLocation location, Axis *axis);
Node *nodeAddCompare(RowProgram *program, IntPredicate predicate, Node *x, Node *y);
Node *nodeAddSelect(RowProgram *program, Node *condition, Node *chosen, Node *otherwise);
/// Widens a float or a signed integer, or narrows it; `node` itself if it has this type.
Node *nodeAddResize(RowProgram *program, Node *node, MlirType type);
Node *nodeAddBundle(RowProgram *program, Node *const *inputs, int count, int chosen);
/// An op with no attributes; `second` may be NULL.
Node *nodeAddOp(RowProgram *program, ElementOp op, MlirType type, Node *first, Node *second);
/// `node` as seen through a cut, or NULL if that cannot be said.
Node *nodeCut(RowProgram *program, Node *node, const Cut *cut);
/// The axes that a node varies along, before the program is finished.
AxisArray nodeFreeAxes(RowProgram *program, const Node *node);
/// Whether an integer node is a sum of a size and multiples of axes, and that sum. It may be an i32
/// on the way, so it is right only from 0 to INT32_MAX if `*out_isNarrow` gets set.
bool nodeIsAffine(RowProgram *program, const Node *node, Access *out_index, bool *out_isNarrow);
/// The predicate of a comparison.
int64_t nodePredicate(const Node *node);
/// The value of a constant; NaN for any other node.
double nodeNumber(const Node *node);
/// About how many instructions a finished node computes with for one element. Loads count none.
int nodeCost(const Node *node);
/// Whether it is a select that buildShortcut made.
bool nodeIsShortcut(const Node *node);
/// An earlier node of `seen` that is equal to `node`; failing that `node`, which joins them.
Node *nodeMerge(RowProgram *program, Map *seen, Node *node);
/// Extends `marks`, which is indexed by id, to everything that the marked nodes read.
void nodeMarkInputs(const RowProgram *program, bool *marks);
bool *nodeNewMarks(const RowProgram *program);

static inline bool nodeIs(const Node *node, ElementOp op) {
  return node->op == op;
}

/// A combiner's state has a reduction for each value, whose input is a bundle of all their inputs.
static inline bool nodeIsCombined(const Node *node) {
  return node->kind == NODE_REDUCE && node->reduction == REDUCE_COMBINER;
}

static inline bool nodeHas(const Node *node, OpClass wanted) {
  return elementOpHas(node->op, wanted);
}

// Operands

/// The packed strides of an operand that the compiler lays out itself.
void operandPack(RowProgram *program, Operand *operand);
/// The workspace gives a nibble a whole byte, so that any thread may write it.
ElementSize operandElementSize(const Operand *operand);
/// Whether two elements lie in each byte.
bool operandSharesBytes(const Operand *operand);
/// All the bytes of a packed operand of rank 1.
Size operandBytes(RowProgram *program, const Operand *operand);

/// The elements of a vector whose widest operand has elements of this size. That is one access of
/// 16 bytes, or two where some results are nibbles, so that their stores are wide too.
static inline int64_t vectorElements(ElementSize widest, bool storesPairs) {
  int64_t elements = elementsInBytes(widest, storesPairs ? 32 : 16);
  return elements < 16 ? elements : 16;
}

/// The operand whose address and strides this one has: itself, unless it overwrites an argument.
static inline const Operand *operandMemory(const Operand *operand) {
  return operand->overwrites ? operand->overwrites : operand;
}

#endif
