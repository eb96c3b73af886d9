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

#include "lib/ir/ops.h"
#include "lib/ir/pass.h"
#include "lib/ir/tile_ops.h"
#include "lib/rows/size.h"
#include "lib/support/invariant.h"

enum { MAX_AXES = 64, MAX_NODE_INPUTS = 3 };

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
} Access;

typedef enum NodeKind {
  NODE_UNDEFINED,
  NODE_CONSTANT, // attribute
  NODE_SCALAR,   // size: a kernel argument
  NODE_LOAD,     // access
  NODE_INDEX,    // access
  NODE_OP,       // op on inputs, with the attributes of `source` if there is one
  NODE_REDUCE,   // reduction of inputs[0], which is repeated to fill `over`, along `along`;
                 // any further inputs are its reducer's anchors
} NodeKind;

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
  bool isUniform; // It depends on no axis.

  // Set by programFinish.
  AxisSet varies;  // The axes that its value depends on.
  AxisSet domain;  // Those, and the axes of the reductions beneath it.
  AxisSet reduced; // `along`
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
  Axis *axes[MAX_AXES]; // By bit, less one.
  int axisCount;
  int temporaryCount;
  bool isFlat;  // Reductions within a row may not nest, because their groups would not fit a block.
  bool isTrial; // Another form is being tried, so what does not work is no error.
} RowProgram;

/// As irError, for what depends on how the program is divided into kernels.
#define PROGRAM_ERROR(program, ...) (!(program)->isTrial && irError(__VA_ARGS__))

/// The functions of a module that have a body and are not a kernel's reference or a host's code.
OpArray programFunctions(Pass *pass);

/// Builds the graph of a function. NULL after reporting why it is not a row program.
RowProgram *programTrace(Pass *pass, MlirOperation function);

/// Merges equal nodes and works out the axis sets. Call it again after adding nodes or stores.
bool programFinish(RowProgram *program);

/// Where a reduction's result is spread along a new axis of the size that it removed, makes the two
/// axes the same, so that one pass over a row does both. It ends with programFinish.
bool programAlignReductions(RowProgram *program);

/// The same where several neighbouring axes have that size together, as the two halves of a rotated
/// head do. `out_joined` tells whether there were any.
bool programJoinReductions(RowProgram *program, bool *out_joined);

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
Size axisSize(RowProgram *program, const Axis *axis);
void axisAppendLeaves(RowProgram *program, Axis *axis, AxisArray *leaves);
AxisArray axesLeaves(RowProgram *program, Axis *const *axes, size_t count);
AxisArray axesFlatten(RowProgram *program, AxisArray axes);
/// How many of `leaves` are among those of `axes`.
size_t axesCountShared(RowProgram *program, AxisArray axes, AxisArray leaves);
/// The leaves of `axes`, with the leaves `old` replaced by `with`, which may be NULL.
AxisArray axesReplace(RowProgram *program, AxisArray axes, AxisArray old, Axis *with);
bool axesOverlap(AxisArray a, AxisArray b);
/// Makes two dimensions the same one. False after reporting that they cannot be.
bool axisUnify(RowProgram *program, Axis *a, Axis *b, MlirLocation location);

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
/// These take flattened accesses. Strides and offsets count elements.
bool accessEqual(RowProgram *program, const Access *a, const Access *b);
bool accessDisjoint(RowProgram *program, const Access *a, const Access *b);
Size accessStride(RowProgram *program, const Access *access, const Axis *axis);
Size accessOffset(RowProgram *program, const Access *access);
AxisSet accessAxes(const Access *access);
/// The axes of `within` that are one run in memory, from the one with stride 1 outwards.
AxisArray accessRun(RowProgram *program, const Access *access, AxisSet within);
AxisSet axesSet(AxisArray axes);

/// A slice along one dimension: `from` becomes start + step * `to`. `to` may be NULL.
typedef struct Cut {
  Axis *from;
  Axis *to;
  Size start;
  Size step;
} Cut;

/// False if the view does not run evenly through the dimension that is cut.
bool accessCut(RowProgram *program, Access *access, const Cut *cut);

// Nodes

Node *nodeAdd(RowProgram *program, Node node);
Node *nodeAddFloat(RowProgram *program, MlirType type, MlirLocation location, double value);
/// An op with no attributes; `second` may be NULL.
Node *nodeAddOp(RowProgram *program, ElementOp op, MlirType type, Node *first, Node *second);
/// `node` as seen through a cut, or NULL if that cannot be said.
Node *nodeCut(RowProgram *program, Node *node, const Cut *cut);
/// The value of a constant; NaN for any other node.
double nodeNumber(const Node *node);
/// About how many instructions a finished node computes with for one element. Loads count none.
int nodeCost(const Node *node);
/// Whether it is a select that buildShortcut made: inputs are the condition, quick and careful.
bool nodeIsShortcut(const Node *node);
/// An earlier node of `seen` that is equal to `node`; failing that `node`, which joins them.
Node *nodeMerge(RowProgram *program, Map *seen, Node *node);
/// Extends `marks`, which is indexed by id, to everything that the marked nodes read.
void nodeMarkInputs(const RowProgram *program, bool *marks);
bool *nodeNewMarks(const RowProgram *program);

static inline bool nodeIs(const Node *node, ElementOp op) {
  return node->op == op;
}

static inline bool nodeHas(const Node *node, OpClass wanted) {
  return elementOpHas(node->op, wanted);
}

// Operands

/// The packed strides of an operand that the compiler lays out itself.
void operandPack(RowProgram *program, Operand *operand);
ElementSize operandElementSize(const Operand *operand);
/// All the bytes of a packed operand of rank 1.
Size operandBytes(RowProgram *program, const Operand *operand);

/// The operand whose address and strides this one has: itself, unless it overwrites an argument.
static inline const Operand *operandMemory(const Operand *operand) {
  return operand->overwrites ? operand->overwrites : operand;
}

#endif
