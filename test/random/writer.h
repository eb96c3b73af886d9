// Writes a row program as text. Each value is a tensor over some dimensions of one domain, in any
// order, so whatever is written is a row program.
#ifndef NORM_TEST_RANDOM_WRITER_H
#define NORM_TEST_RANDOM_WRITER_H

#include "recipe.h"

#include "norm/Element.h"

#include <stdio.h>

/// One dimension of the domain may also be seen as groups, which adds these two.
enum { DIM_GROUP = MAX_DOMAIN_RANK, DIM_MEMBER, DIM_COUNT };
enum { MAX_VALUE_RANK = MAX_DOMAIN_RANK + 1, MAX_LISTED = 4 * MAX_STEPS + MAX_INPUTS };

/// A short string that is passed by value, and lives to the end of the expression that made it.
typedef struct Word {
  char text[200];
} Word;

typedef struct Value {
  int id;
  NormElementType element;
  int rank;
  int dims[MAX_VALUE_RANK];
  unsigned units;   ///< A bit for each domain dimension that a reduction left with size 1.
  double magnitude; ///< A rough limit, which keeps programs away from overflow.
} Value;

typedef struct Input {
  int id;
  Word type;
  int rank; ///< -1 for a scalar.
  int64_t sizes[MAX_VALUE_RANK];
  Value value; ///< What it holds, or what is sliced from it.
  bool isSliced;
  int overwrittenBy; ///< A result, or -1.
} Input;

typedef struct Result {
  int id;
  Word type;
} Result;

typedef struct Writer {
  const Recipe *recipe;
  Random random;
  FILE *body;
  int nextId;

  int rank;
  int64_t sizes[DIM_COUNT];
  bool dynamic[DIM_COUNT];
  int groupedDim;        ///< -1 if none.
  unsigned halvedDims;   ///< Those whose halves were joined, which a slice may not cut through.
  unsigned evenDims;     // Those that some result has pairs along.
  unsigned columns;      ///< What most reductions remove, a bit for each dimension.
  unsigned innerColumns; ///< Some of those, for reductions within a row.
  bool mixesAxes;        ///< Reductions may go over any axes, and depend on each other in any way.
  bool movesElements;    ///< Some element of a value comes from other places of its operand.
  bool isLayer; ///< Its sets are large, its steps often whole layers, its tensors permuted.
  NormElementType favourite;

  Input inputs[MAX_INPUTS];
  int inputCount;
  Result results[MAX_RESULTS];
  int resultCount;

  /// The floats that later steps may use, oldest first.
  Value listed[MAX_LISTED];
  bool used[MAX_LISTED];
  int listedCount;
} Writer;

__attribute__((format(printf, 1, 2))) Word wordOf(const char *format, ...);
__attribute__((format(printf, 2, 3))) void wordAppend(Word *word, const char *format, ...);

// Values

int64_t valueSize(const Writer *w, Value value, int position);
bool valueCanBeSliced(const Writer *w, Value value);
bool valueIsDynamic(const Writer *w, Value value, int position);
/// Where domain dimension `dim` is among the value's, or -1.
int valuePosition(Value value, int dim);
Value valueWithElement(Value value, NormElementType element);
/// Without the positions in `axes`, or with size 1 there.
Value valueReduced(Value value, unsigned axes, bool keep);

Word typeOf(const Writer *w, Value value);
/// The same, with other static sizes.
Word typeWithSizes(const Writer *w, Value value, const int64_t *sizes);
/// "[0, 2]" for the bits of `axes`.
Word axesList(unsigned axes);

// Ops

/// Writes "%id = " and the text, and returns `like` with that id.
__attribute__((format(printf, 3, 4))) Value writeOp(Writer *w, Value like, const char *format, ...);
/// Writes a line, for ops with several results; writerNewValue gives their ids.
__attribute__((format(printf, 2, 3))) void writeLine(Writer *w, const char *format, ...);
Value writerNewValue(Writer *w, Value like);

Value writeUnary(Writer *w, const char *op, Value a);
Value writeBinary(Writer *w, const char *op, Value a, Value b);
Value writeCast(Writer *w, const char *op, Value a, NormElementType element);
/// Between float types.
Value writeConversion(Writer *w, Value a, NormElementType element);
/// The id of an index that holds a size.
int writeSize(Writer *w, Value value, int position);
Value writeSplat(Writer *w, int scalar, Value like);
Value writeConstant(Writer *w, double number, Value like);
Value writeTranspose(Writer *w, Value a, const int *dims);
/// `a`'s dimensions in a random order. Nothing is written.
Value valueShuffled(Writer *w, Value a);
/// Whether `a` has no dimension that `like` lacks.
bool valueFitsIn(Value a, Value like);
/// Transposes and broadcasts `a` to the shape of `like`.
Value writeAligned(Writer *w, Value a, Value like);
/// Between the grouped dimension and its two parts; `a` itself if that does not apply.
Value writeExpansion(Writer *w, Value a);
Value writeCollapse(Writer *w, Value a);

// Arguments and results

bool writerHasRoom(const Writer *w);
/// A new argument. It is the value itself, or one that the value is a view of.
Value writeInput(Writer *w, Value like);
Value writePlainInput(Writer *w, Value like);
int writeScalarInput(Writer *w, NormElementType element);
/// A slice of a new argument, which `out_slice` describes as "[offsets] [sizes] [steps]".
Value writeSlicedInput(Writer *w, Value like, Word *out_slice);

void writerList(Writer *w, Value value);
/// Ignored once there are too many.
void writerAddResult(Writer *w, int id, Word type);

#endif
