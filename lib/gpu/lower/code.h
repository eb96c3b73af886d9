// Emits scalar code in the llvm dialect. An op without effects is emitted once: asking for it again
// gives the same value wherever that one is in reach.
//
// Code goes to the end of a scope, a stretch of straight-line code whose values reach every scope
// below it. A scope stays open for more code after emission has moved on, which lets the lowering
// put off each element until something needs it.
#ifndef NORM_GPU_LOWER_CODE_H
#define NORM_GPU_LOWER_CODE_H

#include "lib/ir/arith_ops.h"
#include "lib/support/map.h"

typedef struct Scope {
  struct Scope *parent;
  int depth;
  InsertionPoint end;
} Scope;

/// Everything here lives in `arena`.
typedef struct Code {
  Arena *arena;
  Builder *b;
  /// Where blocks go. Null inside a host's function, where guards are scf.if ops instead.
  MlirRegion body;
  Scope *scope;
  Scope *entry; // Holds constants and ids.
  Map emitted, attributes;
  MlirAttribute fastMath[FAST_MATH_ALL + 1];
} Code;

/// Starts in the entry scope, at `start`.
Code codeCreate(Arena *arena, Builder *b, MlirRegion body, InsertionPoint start);

// Ops

MlirOperation codeOp(Code *c, OpSpec spec);
/// An op with one result, no effects, and at most five operands and two attributes.
MlirValue codePure(Code *c, const char *name, MlirType type, ValueList operands,
                   AttributeList attributes);
/// The same for an op that depends on nothing, which goes to the entry scope.
MlirValue codeLeaf(Code *c, const char *name, MlirType type, AttributeList attributes);
/// An op with one result that stays where it is put.
MlirValue codePinned(Code *c, const char *name, MlirType type, ValueList operands,
                     AttributeList attributes);
/// An LLVM intrinsic with no effects that has no op of its own.
MlirValue codeIntrinsic(Code *c, const char *name, MlirType type, ValueList operands);

/// Parses `text`, a string literal, once.
MlirAttribute codeAttribute(Code *c, const char *text);
/// llvm's attribute for these FastMathFlag bits.
MlirAttribute codeFastMath(Code *c, unsigned flags);
MlirType codePointerType(Code *c, unsigned addressSpace);
MlirType codeIntegerType(Code *c, int bits);
MlirType codeVectorType(MlirType element, int64_t count);

MlirValue codeInt(Code *c, MlirType type, int64_t value);
MlirValue codeI32(Code *c, int64_t value);
MlirValue codeFloat(Code *c, MlirType type, double value);
bool codeMatchInt(MlirValue value, int64_t *out_value);
bool codeMatchFloat(MlirValue value, double *out_value);

MlirValue codeUnary(Code *c, const char *name, MlirValue x);
MlirValue codeBinary(Code *c, const char *name, MlirValue x, MlirValue y);
/// An integer op with a constant second operand; `x` itself where that changes nothing.
MlirValue codeBinaryWith(Code *c, const char *name, MlirValue x, int64_t y);
/// A float op with a constant second operand.
MlirValue codeFloatWith(Code *c, const char *name, MlirValue x, double y);
/// The lesser of an f32 and a constant, which is the constant for any NaN, even a signalling one.
MlirValue codeMinimumNumber(Code *c, MlirValue x, double y);
/// `x` itself if it has this type.
MlirValue codeCast(Code *c, const char *name, MlirValue x, MlirType type);
MlirValue codeBitcast(Code *c, MlirValue x, MlirType type);
/// Extends or truncates an integer.
MlirValue codeResize(Code *c, MlirValue x, MlirType type, bool isSigned);
MlirValue codeCompare(Code *c, IntPredicate predicate, MlirValue x, MlirValue y);
MlirValue codeCompareWith(Code *c, IntPredicate predicate, MlirValue x, int64_t y);
MlirValue codeCompareFloat(Code *c, FloatPredicate predicate, MlirValue x, MlirValue y);
MlirValue codeSelect(Code *c, MlirValue condition, MlirValue x, MlirValue y);
/// Both conditions; a null value is true.
MlirValue codeBoth(Code *c, MlirValue x, MlirValue y);

MlirValue codeExtract(Code *c, MlirValue vector, int position);
MlirValue codeVector(Code *c, ValueList elements);
/// `pointer` plus `index` elements of `bytes` each.
MlirValue codeAdvance(Code *c, MlirValue pointer, MlirValue index, int bytes);
MlirValue codeAdvanceBytes(Code *c, MlirValue pointer, int64_t bytes);

// Control flow

/// False while code is being added to a scope that has ended.
bool codeCanBranch(const Code *c);
/// A block that is not yet in the function.
MlirBlock codeNewBlock(Code *c, TypeList arguments);
/// Adds `block` to the function and moves to a new scope there, below `parent`.
void codeEnter(Code *c, Scope *parent, MlirBlock block);
/// These three end the current scope, and return it.
Scope *codeJump(Code *c, MlirBlock to, ValueList arguments);
Scope *codeBranch(Code *c, MlirValue condition, MlirBlock ifTrue, MlirBlock ifFalse,
                  ValueList falseArguments);
/// What is put off so far will come before `op`, which was just emitted.
Scope *codeFence(Code *c, MlirOperation op);

/// A few ops that run only where a condition holds. The scope around them goes on afterwards.
typedef struct Guard {
  Scope *outer; // NULL if there is no condition.
  MlirBlock join;
  MlirOperation hostIf;
  InsertionPoint hostEnd;
} Guard;

/// A null `condition` is true. `otherwise` gives the guard's results where it is false.
Guard codeBeginGuard(Code *c, MlirValue condition, ValueList otherwise);
/// Replaces each of `results`, a value within the guard, by the one that follows it.
void codeEndGuard(Code *c, Guard guard, MlirValue *results, size_t count);

#endif
