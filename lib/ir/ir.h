// Reading and changing IR: short forms of what MLIR's C API spells out.
#ifndef NORM_IR_IR_H
#define NORM_IR_IR_H

#include "lib/abi/element.h"
#include "lib/support/arena.h"
#include "lib/support/text.h"

#include <mlir-c/BuiltinAttributes.h> // IWYU pragma: export
#include <mlir-c/BuiltinTypes.h>      // IWYU pragma: export
#include <mlir-c/IR.h>                // IWYU pragma: export

static const MlirValue noValue = {0};
static const MlirType noType = {0};
static const MlirAttribute noAttribute = {0};
static const MlirOperation noOp = {0};

MlirStringRef irString(const char *string);
bool irStringIs(MlirStringRef string, const char *expected);

/// An MlirStringCallback that appends to the Text at `text`.
void irAppendToText(MlirStringRef string, void *text);

/// Appends "file:line:column".
void irAppendPlace(Text *text, MlirLocation location);

/// Reports an error at `location` and returns false.
__attribute__((format(printf, 2, 3))) bool irError(MlirLocation location, const char *format, ...);

/// The same with a note about a second place.
bool irErrorWithNote(MlirLocation location, const char *error, MlirLocation noteLocation,
                     const char *note);

void irRemark(MlirLocation location, const char *remark);

/// Reports and destroys `status` if it is a failure; returns whether it was a success.
bool irReport(MlirLocation location, NormStatus status);

// Operations

/// The full name, such as "arith.addf", which lives as long as the context.
const char *opName(MlirOperation op);
/// False for a null op.
bool opIs(MlirOperation op, const char *name);
bool opInDialect(MlirOperation op, const char *dialect);
/// Whether `op` is nested, at any depth, in a region of `outer`.
bool opIsWithin(MlirOperation op, MlirOperation outer);
MlirValue opResult(MlirOperation op);
/// The first block of a region, or a null block if it has none.
MlirBlock opBlock(MlirOperation op, intptr_t region);
/// The operand of an optional group, or a null value.
MlirValue opOptionalOperand(MlirOperation op, intptr_t segment);
/// Replaces the uses of each result, and erases `op`.
void opReplace(MlirOperation op, const MlirValue *replacements);

/// Visits the ops of a block; the body may erase `op` or insert ops around it, which are not
/// visited.
#define FOR_EACH_OP(op, block)                                                                     \
  for (MlirOperation op = mlirBlockGetFirstOperation(block), op##Following = opNext(op); (op).ptr; \
       (op) = op##Following, op##Following = opNext(op))
MlirOperation opNext(MlirOperation op);

typedef ARRAY(MlirOperation) OpArray;
/// Every op nested in `root` that is called `name` (or any, for NULL), parents first.
OpArray opCollect(Arena *arena, MlirOperation root, const char *name);

// Attributes, whether inherent or discardable

/// A null attribute if `op` has none of this name.
MlirAttribute opAttribute(MlirOperation op, const char *name);
bool opHasAttribute(MlirOperation op, const char *name);
/// `fallback` unless the attribute is there and an integer.
int64_t opInteger(MlirOperation op, const char *name, int64_t fallback);
/// NULL unless the attribute is there and a string. It lives as long as the context.
const char *opString(MlirOperation op, const char *name);
/// A null `value` removes the attribute.
void opSetAttribute(MlirOperation op, const char *name, MlirAttribute value);

/// NULL unless `attribute` is a string. It lives as long as the context.
const char *attributeString(MlirAttribute attribute);
/// Copies up to `capacity` elements of a dense i64 array; returns its length, 0 for a null one.
intptr_t attributeIntegers(MlirAttribute attribute, int64_t *out_values, intptr_t capacity);

// Values and types. A scalar is its own element type and has rank 0.

/// The op that gives `value`; a null op for a block argument.
MlirOperation valueDefinition(MlirValue value);
bool valueHasUses(MlirValue value);
MlirType valueElementType(MlirValue value);

MlirType typeElement(MlirType type);
int typeRank(MlirType type);
/// Writes the sizes, with MLIR's marker for dynamic ones, and returns the rank.
int typeShape(MlirType type, int64_t *out_sizes);
/// `type` with another element type; a tensor keeps its shape and encoding.
MlirType typeWithElement(MlirType type, MlirType element);
/// The bits of an element; 64 for index, and 0 for anything that is not a number.
int typeBits(MlirType type);
/// NORM_ELEMENT_INVALID for an element type that cannot be an argument; index counts as i64.
NormElementType typeToElementType(MlirType type);
const char *typeText(Arena *arena, MlirType type);

#endif
