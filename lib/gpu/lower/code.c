#include "lib/gpu/lower/code.h"

#include "lib/ir/scf_ops.h"

#include <mlir-c/Dialect/LLVM.h>
#include <string.h>

/// What makes two ops without effects equal.
typedef struct Key {
  const char *name;
  const void *parts[8]; // The type, the operands and the attributes.
} Key;

typedef struct Emitted {
  Key key;
  MlirValue value;
  const Scope *scope;
  const struct Emitted *next; // With the same hash.
} Emitted;

static Scope *createScope(Code *c, Scope *parent, InsertionPoint end) {
  Scope *scope = ARENA_NEW(c->arena, Scope, 1);
  *scope = (Scope){.parent = parent, .depth = parent ? parent->depth + 1 : 0, .end = end};
  return scope;
}

Code codeCreate(Arena *arena, Builder *b, MlirRegion body, InsertionPoint start) {
  Code c = {.arena = arena, .b = b, .body = body};
  c.scope = c.entry = createScope(&c, NULL, start);
  return c;
}

MlirOperation codeOp(Code *c, OpSpec spec) {
  c->b->at = c->scope->end;
  return buildOp(c->b, spec);
}

MlirValue codePinned(Code *c, const char *name, MlirType type, ValueList operands,
                     AttributeList attributes) {
  c->b->at = c->scope->end;
  return buildValue(c->b, name, type, operands, attributes);
}

static Key makeKey(const char *name, MlirType type, ValueList operands, AttributeList attributes) {
  Key key = {.name = name, .parts = {type.ptr}};
  for (size_t i = 0; i < operands.count; i++)
    key.parts[1 + i] = operands.items[i].ptr;
  for (size_t i = 0; i < attributes.count; i++)
    key.parts[6 + i] = attributes.items[i].value.ptr;
  return key;
}

/// The key's hash, in the form of a Map's key.
static const void *hashKey(const Key *key) {
  uint64_t hash = 0;
  for (const char *letter = key->name; *letter; letter++)
    hash = hash * 31 + (unsigned char)*letter;
  for (size_t i = 0; i < COUNT_OF(key->parts); i++) {
    hash = (hash ^ (uintptr_t)key->parts[i]) * UINT64_C(0x9e3779b97f4a7c15);
    hash ^= hash >> 32;
  }
  return (const void *)(uintptr_t)(hash | 1); // NOLINT(performance-no-int-to-ptr)
}

static bool reaches(const Scope *from, const Scope *to) {
  while (from->depth && to->depth > from->depth)
    to = to->parent;
  return from == to || !from->depth;
}

static MlirValue findEmitted(Code *c, const Key *key) {
  for (const Emitted *old = mapGet(&c->emitted, hashKey(key)); old; old = old->next)
    if (memcmp((const void *)old->key.parts, (const void *)key->parts, sizeof key->parts) == 0 &&
        strcmp(old->key.name, key->name) == 0 && reaches(old->scope, c->scope))
      return old->value;
  return noValue;
}

static MlirValue recordEmitted(Code *c, const Key *key, MlirValue value) {
  const void *hash = hashKey(key);
  Emitted *emitted = ARENA_NEW(c->arena, Emitted, 1);
  *emitted = (Emitted){*key, value, c->scope, mapGet(&c->emitted, hash)};
  mapSet(c->arena, &c->emitted, hash, emitted);
  return value;
}

MlirValue codePure(Code *c, const char *name, MlirType type, ValueList operands,
                   AttributeList attributes) {
  Key key = makeKey(name, type, operands, attributes);
  MlirValue old = findEmitted(c, &key);
  return old.ptr ? old : recordEmitted(c, &key, codePinned(c, name, type, operands, attributes));
}

MlirValue codeLeaf(Code *c, const char *name, MlirType type, AttributeList attributes) {
  Scope *scope = c->scope;
  c->scope = c->entry;
  MlirValue value = codePure(c, name, type, noValues, attributes);
  c->scope = scope;
  return value;
}

MlirValue codeIntrinsic(Code *c, const char *name, MlirType type, ValueList operands) {
  Key key = makeKey(name, type, operands, noAttributes);
  MlirValue old = findEmitted(c, &key);
  if (old.ptr)
    return old;
  int32_t segments[] = {(int32_t)operands.count, 0};
  MlirValue call =
      codePinned(c, "llvm.call_intrinsic", type, operands,
                 ATTRIBUTES({"intrin", attributeFromString(c->b, name)},
                            {"op_bundle_sizes", attributeI32Array(c->b, NULL, 0)},
                            {"operandSegmentSizes", attributeI32Array(c->b, segments, 2)}));
  return recordEmitted(c, &key, call);
}

MlirAttribute codeAttribute(Code *c, const char *text) {
  MlirAttribute attribute = {mapGet(&c->attributes, text)};
  if (!attribute.ptr) {
    attribute = attributeParse(c->b, text);
    mapSet(c->arena, &c->attributes, text, attribute.ptr);
  }
  return attribute;
}

MlirAttribute codeFastMath(Code *c, unsigned flags) {
  if (flags && !c->fastMath[flags].ptr) {
    const char *names = "";
    for (unsigned flag = 1; flag <= flags; flag *= 2)
      if (flags & flag)
        names = arenaFormat(c->arena, "%s,%s", names, fastMathName((FastMathFlag)flag));
    c->fastMath[flags] =
        attributeParse(c->b, arenaFormat(c->arena, "#llvm.fastmath<%s>", names + 1));
  }
  return c->fastMath[flags];
}

MlirType codePointerType(Code *c, unsigned addressSpace) {
  return mlirLLVMPointerTypeGet(c->b->context, addressSpace);
}

MlirType codeIntegerType(Code *c, int bits) {
  return mlirIntegerTypeGet(c->b->context, (unsigned)bits);
}

MlirType codeVectorType(MlirType element, int64_t count) {
  return mlirVectorTypeGet(1, &count, element);
}

MlirValue codeInt(Code *c, MlirType type, int64_t value) {
  int unused = 64 - typeBits(type);
  value = (int64_t)((uint64_t)value << unused) >> unused;
  return codeLeaf(c, "llvm.mlir.constant", type,
                  ATTRIBUTES({"value", mlirIntegerAttrGet(type, value)}));
}

MlirValue codeI32(Code *c, int64_t value) {
  return codeInt(c, c->b->i32, value);
}

MlirValue codeFloat(Code *c, MlirType type, double value) {
  return codeLeaf(c, "llvm.mlir.constant", type,
                  ATTRIBUTES({"value", mlirFloatAttrDoubleGet(c->b->context, type, value)}));
}

bool codeMatchInt(MlirValue value, int64_t *out_value) {
  MlirOperation op = valueDefinition(value);
  if (!opIs(op, "llvm.mlir.constant") || !mlirTypeIsAInteger(mlirValueGetType(value)))
    return false;
  *out_value = mlirIntegerAttrGetValueInt(opAttribute(op, "value"));
  return true;
}

bool codeMatchFloat(MlirValue value, double *out_value) {
  MlirOperation op = valueDefinition(value);
  if (!opIs(op, "llvm.mlir.constant") || !mlirTypeIsAFloat(mlirValueGetType(value)))
    return false;
  *out_value = mlirFloatAttrGetValueDouble(opAttribute(op, "value"));
  return true;
}

MlirValue codeUnary(Code *c, const char *name, MlirValue x) {
  return codePure(c, name, mlirValueGetType(x), VALUES(x), noAttributes);
}

MlirValue codeBinary(Code *c, const char *name, MlirValue x, MlirValue y) {
  return codePure(c, name, mlirValueGetType(x), VALUES(x, y), noAttributes);
}

static bool isIdentity(const char *name, int64_t y) {
  static const struct {
    const char *name;
    int64_t identity;
  } identities[] = {{"llvm.add", 0}, {"llvm.shl", 0},  {"llvm.lshr", 0}, {"llvm.or", 0},
                    {"llvm.mul", 1}, {"llvm.udiv", 1}, {"llvm.and", -1}};
  for (size_t i = 0; i < COUNT_OF(identities); i++)
    if (y == identities[i].identity && strcmp(name, identities[i].name) == 0)
      return true;
  return false;
}

MlirValue codeBinaryWith(Code *c, const char *name, MlirValue x, int64_t y) {
  return isIdentity(name, y) ? x : codeBinary(c, name, x, codeInt(c, mlirValueGetType(x), y));
}

MlirValue codeFloatWith(Code *c, const char *name, MlirValue x, double y) {
  return codeBinary(c, name, x, codeFloat(c, mlirValueGetType(x), y));
}

MlirValue codeMinimumNumber(Code *c, MlirValue x, double y) {
  return codeIntrinsic(c, "llvm.minimumnum.f32", c->b->f32, VALUES(x, codeFloat(c, c->b->f32, y)));
}

MlirValue codeCast(Code *c, const char *name, MlirValue x, MlirType type) {
  return mlirTypeEqual(mlirValueGetType(x), type)
             ? x
             : codePure(c, name, type, VALUES(x), noAttributes);
}

MlirValue codeBitcast(Code *c, MlirValue x, MlirType type) {
  if (opIs(valueDefinition(x), "llvm.bitcast"))
    x = mlirOperationGetOperand(valueDefinition(x), 0);
  return codeCast(c, "llvm.bitcast", x, type);
}

MlirValue codeResize(Code *c, MlirValue x, MlirType type, bool isSigned) {
  const char *extend = isSigned ? "llvm.sext" : "llvm.zext";
  return codeCast(c, typeBits(mlirValueGetType(x)) < typeBits(type) ? extend : "llvm.trunc", x,
                  type);
}

MlirValue codeCompare(Code *c, IntPredicate predicate, MlirValue x, MlirValue y) {
  return codePure(c, "llvm.icmp", c->b->i1, VALUES(x, y),
                  ATTRIBUTES({"predicate", attributeI64(c->b, predicate)}));
}

MlirValue codeCompareWith(Code *c, IntPredicate predicate, MlirValue x, int64_t y) {
  return codeCompare(c, predicate, x, codeInt(c, mlirValueGetType(x), y));
}

MlirValue codeCompareFloat(Code *c, FloatPredicate predicate, MlirValue x, MlirValue y) {
  return codePure(c, "llvm.fcmp", c->b->i1, VALUES(x, y),
                  ATTRIBUTES({"predicate", attributeI64(c->b, predicate)}));
}

MlirValue codeSelect(Code *c, MlirValue condition, MlirValue x, MlirValue y) {
  return codePure(c, "llvm.select", mlirValueGetType(x), VALUES(condition, x, y), noAttributes);
}

MlirValue codeBoth(Code *c, MlirValue x, MlirValue y) {
  if (!x.ptr || !y.ptr)
    return x.ptr ? x : y;
  return codeBinary(c, "llvm.and", x, y);
}

MlirValue codeExtract(Code *c, MlirValue vector, int position) {
  return codePure(c, "llvm.extractelement", valueElementType(vector),
                  VALUES(vector, codeI32(c, position)), noAttributes);
}

MlirValue codeVector(Code *c, ValueList elements) {
  MlirType type = codeVectorType(mlirValueGetType(elements.items[0]), (int64_t)elements.count);
  MlirValue vector = codeLeaf(c, "llvm.mlir.poison", type, noAttributes);
  for (size_t i = 0; i < elements.count; i++)
    vector = codePure(c, "llvm.insertelement", type,
                      VALUES(vector, elements.items[i], codeI32(c, (int64_t)i)), noAttributes);
  return vector;
}

MlirValue codeAdvance(Code *c, MlirValue pointer, MlirValue index, int bytes) {
  int32_t dynamicIndex = INT32_MIN;
  return codePure(c, "llvm.getelementptr", mlirValueGetType(pointer), VALUES(pointer, index),
                  ATTRIBUTES({"elem_type", mlirTypeAttrGet(codeIntegerType(c, 8 * bytes))},
                             {"rawConstantIndices", attributeI32Array(c->b, &dynamicIndex, 1)}));
}

MlirValue codeAdvanceBytes(Code *c, MlirValue pointer, int64_t bytes) {
  MlirType type = bytes == (int32_t)bytes ? c->b->i32 : c->b->i64;
  return bytes ? codeAdvance(c, pointer, codeInt(c, type, bytes), 1) : pointer;
}

// Control flow

bool codeCanBranch(const Code *c) {
  return !c->scope->end.before.ptr;
}

MlirBlock codeNewBlock(Code *c, TypeList arguments) {
  MlirBlock block = mlirBlockCreate(0, NULL, NULL);
  for (size_t i = 0; i < arguments.count; i++)
    mlirBlockAddArgument(block, arguments.items[i], c->b->location);
  return block;
}

void codeEnter(Code *c, Scope *parent, MlirBlock block) {
  mlirRegionAppendOwnedBlock(c->body, block);
  c->scope = createScope(c, parent, (InsertionPoint){block, noOp});
}

Scope *codeJump(Code *c, MlirBlock to, ValueList arguments) {
  c->scope->end.before = codeOp(
      c,
      (OpSpec){.name = "llvm.br", .operands = arguments, .successors = &to, .successorCount = 1});
  return c->scope;
}

Scope *codeBranch(Code *c, MlirValue condition, MlirBlock ifTrue, MlirBlock ifFalse,
                  ValueList falseArguments) {
  MlirValue *operands = ARENA_NEW(c->arena, MlirValue, falseArguments.count + 1);
  operands[0] = condition;
  for (size_t i = 0; i < falseArguments.count; i++)
    operands[i + 1] = falseArguments.items[i];
  int32_t segments[] = {1, 0, (int32_t)falseArguments.count};
  c->scope->end.before =
      codeOp(c, (OpSpec){
                    .name = "llvm.cond_br",
                    .operands = {operands, falseArguments.count + 1},
                    .attributes =
                        ATTRIBUTES({"operandSegmentSizes", attributeI32Array(c->b, segments, 3)}),
                    .successors = (MlirBlock[]){ifTrue, ifFalse},
                    .successorCount = 2,
                });
  return c->scope;
}

Scope *codeFence(Code *c, MlirOperation op) {
  Scope *ended = c->scope;
  c->scope = createScope(c, ended, ended->end);
  ended->end.before = op;
  return ended;
}

static Guard beginHostGuard(Code *c, MlirValue condition, TypeList types, ValueList otherwise) {
  Guard guard = {.outer = c->scope, .hostEnd = c->scope->end};
  c->b->at = c->scope->end;
  guard.hostIf = beginIf(c->b, condition, types);
  InsertionPoint inside = c->b->at;
  builderEnterNewBlock(c->b, guard.hostIf, 1, noTypes);
  endRegion(c->b, guard.hostIf, otherwise);
  c->scope->end.before = guard.hostIf;
  c->scope = createScope(c, guard.outer, inside);
  return guard;
}

Guard codeBeginGuard(Code *c, MlirValue condition, ValueList otherwise) {
  if (!condition.ptr)
    return (Guard){0};
  MlirType *types = ARENA_NEW(c->arena, MlirType, otherwise.count);
  for (size_t i = 0; i < otherwise.count; i++)
    types[i] = mlirValueGetType(otherwise.items[i]);
  if (!c->body.ptr)
    return beginHostGuard(c, condition, (TypeList){types, otherwise.count}, otherwise);
  MlirBlock inside = codeNewBlock(c, noTypes);
  Guard guard = {.join = codeNewBlock(c, (TypeList){types, otherwise.count})};
  guard.outer = codeBranch(c, condition, inside, guard.join, otherwise);
  codeEnter(c, guard.outer, inside);
  return guard;
}

void codeEndGuard(Code *c, Guard guard, MlirValue *results, size_t count) {
  if (!guard.outer)
    return;
  if (guard.hostIf.ptr) {
    c->b->at = c->scope->end;
    endRegion(c->b, guard.hostIf, (ValueList){results, count});
    guard.outer->end = guard.hostEnd;
  } else {
    codeJump(c, guard.join, (ValueList){results, count});
    mlirRegionAppendOwnedBlock(c->body, guard.join);
    guard.outer->end = (InsertionPoint){guard.join, noOp};
  }
  c->scope = guard.outer;
  for (size_t i = 0; i < count; i++)
    results[i] = guard.hostIf.ptr ? mlirOperationGetResult(guard.hostIf, (intptr_t)i)
                                  : mlirBlockGetArgument(guard.join, (intptr_t)i);
}
