// lib/gpu/lower turns a block's program into a thread's. In comes a tile kernel that has been
// through lib/gpu/tile and lib/math. Out goes a function in the llvm dialect, with nvvm or rocdl
// for what primitives.h lists.
//
// The state of lowering one kernel, and what the files of this folder share.
//
// Each value of the kernel becomes a Tile: the registers that one thread holds of it, which is a
// single one for a scalar. An op without effects emits nothing when it is met. Each of its elements
// is emitted when something first needs it, so a 16-byte access computes one offset and one mask,
// not eight, and work on an element is finished before that on the next begins.
#ifndef NORM_GPU_LOWER_LOWERING_H
#define NORM_GPU_LOWER_LOWERING_H

#include "lib/gpu/lower/primitives.h"
#include "lib/ir/tile_ops.h"

/// One register, in a form that depends on its type.
///   i32, i64, index    `value` + `addend`, so that the constant can fold into an address; `value`
///                      is null for a constant
///   4, 8 and 16 bits   the bits of the i32 `value` from `shift` up; the other bits may be anything
///   the rest           `value`
typedef struct Element {
  MlirValue value;
  int64_t addend;
  int shift;
  bool repeats; // The word holds the element at every shift.
} Element;

typedef struct Lowering Lowering;
typedef struct Tile Tile;

/// Emits one register of a tile.
typedef Element (*Evaluator)(Lowering *l, Tile *tile, int64_t reg);

struct Tile {
  MlirType type; // Of the elements.
  int64_t count;
  Element *elements;
  bool *isEmitted;

  // How to emit the others.
  Evaluator evaluate;
  MlirOperation op;
  Scope *scope;
  MlirValue threadId; // As it was in `scope`: a branch that is kept apart has its own.
  Tile **operands;    // Those of `op`.
  void *state;        // The evaluator's own.
  int depth;          // How deep emitting an element may recurse.
};

struct Lowering {
  Code *c;
  Builder *b;
  Arena *arena;
  const Chip *chip;
  const Primitives *primitives;
  MlirOperation original; // The norm.kernel.
  MlirOperation function; // The llvm.func that replaces a kernel.
  int64_t threads;        // Not known in a host's code.
  int64_t cluster;
  bool isDependent; // The kernel may start before the one ahead of it ends.
  bool isChecked;   // Declared facts become assumptions, for the simulator.
  MlirValue threadId;
  MlirValue localMemory;
  MlirValue receives; // A variable: how many times the thread has passed a norm.cluster_receive.
  ARRAY(Tile *) divisions; // Exact ones that may still be deferred.
  OpArray rareBranches;    // Those that lead to the rare cases of divisions.
  MlirValue gridCounter;   // The word of norm.grid_barrier, if the kernel has one.
  MlirValue gridPhase;     // A variable: what that word held when the thread last passed one.
  MlirValue printBuffer;   // A variable for the arguments of norm.print, if the kernel has one.
  Map tiles;
};

// tiles.c

/// A tile whose elements the caller sets with tileSet.
Tile *tileCreate(Lowering *l, MlirType type);
void tileSet(Tile *tile, int64_t reg, Element element);
/// Makes `tile` the lowered form of `value`.
void tileBind(Lowering *l, MlirValue value, Tile *tile);
/// Binds `value` to a tile that has `element` in every register.
void tileBindUniform(Lowering *l, MlirValue value, Element element);
/// Binds a result to a tile whose elements `evaluate` will emit when they are needed.
void tileDefer(Lowering *l, MlirValue result, Evaluator evaluate, void *state);
/// NULL for a null value.
Tile *tileOf(Lowering *l, MlirValue value);
Element tileElement(Lowering *l, Tile *tile, int64_t reg);
/// The element as a value of scalarType.
MlirValue tileValue(Lowering *l, Tile *tile, int64_t reg);
MlirValue scalarValue(Lowering *l, MlirValue value);
/// One register of an optional mask; null if it is known to be true.
MlirValue maskValue(Lowering *l, Tile *mask, int64_t reg);

/// Whether elements of this type share a word.
bool typeIsPacked(MlirType type);
/// Whether they are a value plus a constant.
bool typeIsAffine(MlirType type);
/// The llvm type of one element. Floats narrower than f32 are their bits, as integers.
MlirType scalarType(Lowering *l, MlirType type);
Element elementOfValue(Lowering *l, MlirType type, MlirValue value);
MlirValue elementValue(Lowering *l, MlirType type, Element element);
/// The constant with these bits.
Element elementOfBits(Lowering *l, MlirType type, uint64_t bits);
/// A packed element's word, moved so that the element lies at `shift`.
MlirValue elementWordAt(Lowering *l, Element element, int shift);

enum { MOST_IN_WORD = 8 };
/// The i32 words that `count` elements fill in memory. The last may have spare bits.
int64_t wordCount(MlirType type, int64_t count);
void wordsFromElements(Lowering *l, MlirType type, const Element *elements, int64_t count,
                       MlirValue *out_words);
/// The element at `index` in `words`.
Element elementFromWords(Lowering *l, MlirType type, const MlirValue *words, int64_t index);

// indices.c. Sums and products wrap around in `type`, which is i32 or i64.

Element affineAdd(Lowering *l, MlirType type, Element x, Element y);
Element affineScale(Lowering *l, MlirType type, Element x, int64_t factor);
Element affineConstant(MlirType type, int64_t value);
MlirValue laneId(Lowering *l);
MlirValue clusterRank(Lowering *l);
/// The i32 index along `dim` of one of the thread's registers.
Element registerIndex(Lowering *l, const Distribution *tile, int dim, int64_t reg);
/// Whether this thread owns its elements within its block, or within the cluster; null if all do.
MlirValue isOwner(Lowering *l, const Distribution *tile, bool acrossBlocks);
/// The distribution of a tile; that of one element for a scalar.
Distribution distributionOf(MlirValue value);

// floats.c

/// An element of any float type as f32, or as f64 if it is one.
MlirValue floatWiden(Lowering *l, MlirType type, Element element);
enum { MOST_NARROWED = 8 };
/// How many elements of a packed float type are best rounded together.
int64_t floatNarrowingWidth(MlirType type);
/// Rounds up to that many f32 or f64 values, to the bottom of a word. With `saturate`, what is too
/// large becomes the largest finite number.
MlirValue floatNarrow(Lowering *l, MlirType type, ValueList values, bool saturate);
/// Whether everything below 2^-30 rounds to zero in `type`, and everything above 2^40 overflows.
bool floatHasShortRange(MlirType type);
/// `x` limited to the finite range of the float type `type`.
MlirValue floatClamp(Lowering *l, MlirValue x, MlirType type);
/// An integer as a float that rounds to `type` just as the integer itself would.
MlirValue floatOfInteger(Lowering *l, MlirValue x, bool isSigned, MlirType type);
/// The nearest i32, saturating, and 0 for NaN.
MlirValue floatToNearestInteger(Lowering *l, MlirValue x);

// micro_floats.c. The wide values are f32.

MlirValue floatWidenE8M0(Lowering *l, Element element);
/// An i32 below 256. With `saturate` it is the nearest code, and without it the exponent of `x`.
MlirValue floatNarrowToE8M0(Lowering *l, MlirValue x, bool saturate);
MlirValue floatWidenE2M1(Lowering *l, Element element);
/// Up to a word of codes. It always saturates, and NaN becomes +6.
MlirValue floatNarrowToE2M1(Lowering *l, const MlirValue *values, size_t count);

// division.c. These emit branches, and so need codeCanBranch.

enum { MOST_DIVISIONS = 8 };

/// f32 divisions that share one branch for their rare cases.
typedef struct Divisions {
  size_t count;
  MlirValue dividends[MOST_DIVISIONS], divisors[MOST_DIVISIONS];
  bool areNarrow; // The dividends were widened from 16 bits or fewer.
  /// A quotient below 2^-30 or above 2^40 may be any such number of its sign, or infinite.
  bool isRangeShort;
} Divisions;

/// The correctly rounded quotients.
void floatDivideAll(Lowering *l, const Divisions *divisions, MlirValue *out_quotients);
/// Emits those that are deferred, since they cannot branch once their scope has ended.
void floatFinishDivisions(Lowering *l);
/// Keeps loads and finished results ahead of the divisions' branches. It comes last in a kernel.
void floatPinAtDivisions(Lowering *l);
/// C's fmod.
MlirValue floatRemainder(Lowering *l, MlirValue x, MlirValue y);

// counted.c

/// These two start a kernel, in its entry block and after it.
void countedDeclare(Lowering *l);
void countedOpen(Lowering *l);
void countedReceive(Lowering *l, int64_t bytes);

// atomics.c

/// These two start a kernel, in its entry block, and end it.
void gridBarrierDeclare(Lowering *l);
void gridBarrierClose(Lowering *l);

// print.c

/// This starts a kernel, in its entry block.
void printDeclare(Lowering *l);

// The ops. Those that return bool return false for an op that is not theirs.

void lowerBlock(Lowering *l, MlirBlock block);
void lowerOp(Lowering *l, MlirOperation op);
/// Replaces an op in a host's code. `l` has only its builder, arena, chip and primitives.
void lowerHostOp(Lowering l, MlirOperation op);
bool lowerElementwise(Lowering *l, MlirOperation op);
bool lowerControlFlow(Lowering *l, MlirOperation op);
bool lowerRegisterOp(Lowering *l, MlirOperation op);
bool lowerConstant(Lowering *l, MlirOperation op);
bool lowerGlobalOp(Lowering *l, MlirOperation op);
bool lowerAtomicOp(Lowering *l, MlirOperation op);
bool lowerLocalOp(Lowering *l, MlirOperation op);
bool lowerCollectiveOp(Lowering *l, MlirOperation op);
bool lowerPrint(Lowering *l, MlirOperation op);

// Helpers

/// Under the simulator, reports `message` wherever `condition` is false. (registers.c)
void checkAssumption(Lowering *l, MlirValue condition, const char *message);
/// An i32 that optimizers know nothing about. Unless pinned, equal ones may merge. (registers.c)
MlirValue hideWord(Lowering *l, MlirValue word, bool isPinned);

typedef struct GlobalSpec {
  const char *suffix; // Of its name.
  unsigned addressSpace;
  size_t bytes;
  const char *contents; // Makes it a constant.
  bool isExternal;
} GlobalSpec;

/// Adds an array of bytes to the module, and returns its address. (constants.c)
MlirValue addGlobal(Lowering *l, GlobalSpec spec);
/// `wanted`, or a name close to it, that no symbol of the module has. (constants.c)
const char *unusedSymbol(Lowering *l, const char *wanted);

#endif
