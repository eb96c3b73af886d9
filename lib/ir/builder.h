// lib/ir lets passes written in C read and build MLIR. In come values and plain C numbers. Out go
// ops, at a builder's insertion point. ir.h reads ops, and pass.h makes a C function a pass.
//
// The one place that creates operations. Passes do not call buildOp; they call the typed helpers in
// the *_ops.h headers, which hide attribute names and segment sizes.
//
// Never put two emitting calls in one argument list: C leaves their order open.
#ifndef NORM_IR_BUILDER_H
#define NORM_IR_BUILDER_H

#include "lib/ir/ir.h" // IWYU pragma: export

typedef struct InsertionPoint {
  MlirBlock block;
  MlirOperation before; // Null for the end of the block.
} InsertionPoint;

typedef struct Builder {
  MlirContext context;
  InsertionPoint at;
  MlirLocation location;
  /// Set by builderFail. Building goes on, so that callers check once, at the end.
  bool failed;
  MlirType i1, i8, i16, i32, i64, index, f16, bf16, f32, f64;
} Builder;

/// A builder with no insertion point yet.
Builder builderCreate(MlirContext context);

/// These two also take the location of `op`.
void builderSetBefore(Builder *b, MlirOperation op);
void builderSetAfter(Builder *b, MlirOperation op);
void builderSetAtStart(Builder *b, MlirBlock block);
void builderSetAtEnd(Builder *b, MlirBlock block);

/// Reports an error at the builder's location, unless one has been reported, and returns false.
__attribute__((format(printf, 2, 3))) bool builderFail(Builder *b, const char *format, ...);

/// Lists borrow their items.
typedef struct ValueList {
  const MlirValue *items;
  size_t count;
} ValueList;

typedef struct TypeList {
  const MlirType *items;
  size_t count;
} TypeList;

typedef struct NamedAttribute {
  const char *name;
  MlirAttribute value;
} NamedAttribute;

typedef struct AttributeList {
  const NamedAttribute *items;
  size_t count;
} AttributeList;

#define LIST_OF(List, Type, ...)                                                                   \
  ((List){(const Type[]){__VA_ARGS__}, sizeof((const Type[]){__VA_ARGS__}) / sizeof(Type)})
#define VALUES(...) LIST_OF(ValueList, MlirValue, __VA_ARGS__)
#define TYPES(...) LIST_OF(TypeList, MlirType, __VA_ARGS__)
#define ATTRIBUTES(...) LIST_OF(AttributeList, NamedAttribute, __VA_ARGS__)

/// Null operands, result types and attributes are left out, which suits optional ones.
typedef struct OpSpec {
  const char *name;
  ValueList operands;
  TypeList results;
  AttributeList attributes;
  int regions; // Each starts with no block.
  const MlirBlock *successors;
  size_t successorCount;
  /// Adds `operandSegmentSizes`, taking each operand as a group of one, or of none if it is null.
  bool optionalOperands;
} OpSpec;

MlirOperation buildOp(Builder *b, OpSpec spec);

/// Builds an op with one result and no regions.
MlirValue buildValue(Builder *b, const char *name, MlirType type, ValueList operands,
                     AttributeList attributes);
static const ValueList noValues = {0};
static const TypeList noTypes = {0};
static const AttributeList noAttributes = {0};

/// Adds a block to a region of `op` and moves into it. To leave, the caller restores `b->at`.
MlirBlock builderEnterNewBlock(Builder *b, MlirOperation op, intptr_t region, TypeList arguments);

MlirAttribute attributeI32(Builder *b, int64_t value);
MlirAttribute attributeI64(Builder *b, int64_t value);
MlirAttribute attributeI32Array(Builder *b, const int32_t *values, size_t count);
MlirAttribute attributeI64Array(Builder *b, const int64_t *values, size_t count);
/// A unit attribute, or a null one if `present` is false.
MlirAttribute attributeUnit(Builder *b, bool present);
/// A null attribute for NULL.
MlirAttribute attributeFromString(Builder *b, const char *string);
MlirAttribute attributeFromStrings(Builder *b, const char *const *strings, size_t count);
/// For attributes that the C API cannot make, such as "#arith.fastmath<afn>". Slow: keep the
/// result.
MlirAttribute attributeParse(Builder *b, const char *text);

#endif
