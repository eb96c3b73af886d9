// scf.if, scf.for and scf.while become branches. A tile crosses one as block arguments: a word for
// each group of packed elements, and else one for each element.
#include "lib/gpu/lower/lowering.h"

typedef ARRAY(MlirValue) ValueArray;
typedef ARRAY(MlirType) TypeArray;

static void appendCarriedTypes(Lowering *l, TypeArray *types, MlirValue value) {
  MlirType element = valueElementType(value);
  int64_t count = tileRegisterCount(mlirValueGetType(value));
  bool isPacked = typeIsPacked(element);
  for (int64_t i = 0; i < (isPacked ? wordCount(element, count) : count); i++)
    ARRAY_PUSH(l->arena, *types, isPacked ? l->b->i32 : scalarType(l, element));
}

static void appendCarried(Lowering *l, ValueArray *values, Tile *tile) {
  if (!typeIsPacked(tile->type)) {
    for (int64_t reg = 0; reg < tile->count; reg++)
      ARRAY_PUSH(l->arena, *values, tileValue(l, tile, reg));
    return;
  }
  for (int64_t reg = 0; reg < tile->count; reg++)
    tileElement(l, tile, reg);
  int64_t count = wordCount(tile->type, tile->count);
  MlirValue *words = ARENA_NEW(l->arena, MlirValue, (size_t)count);
  wordsFromElements(l, tile->type, tile->elements, tile->count, words);
  for (int64_t i = 0; i < count; i++)
    ARRAY_PUSH(l->arena, *values, words[i]);
}

/// What a branch passes for the operands of `op` from `first` on, after `leading` if it is not
/// null.
static ValueList carriedOperands(Lowering *l, MlirValue leading, MlirOperation op, intptr_t first) {
  ValueArray values = {0};
  if (leading.ptr)
    ARRAY_PUSH(l->arena, values, leading);
  for (intptr_t i = first; i < mlirOperationGetNumOperands(op); i++)
    appendCarried(l, &values, tileOf(l, mlirOperationGetOperand(op, i)));
  return (ValueList){values.items, values.count};
}

/// Binds `value` to the arguments of `block` from `position` on, and returns the next position.
static intptr_t bindCarried(Lowering *l, MlirValue value, MlirBlock block, intptr_t position) {
  Tile *tile = tileCreate(l, mlirValueGetType(value));
  int bits = typeIsPacked(tile->type) ? typeBits(tile->type) : 32;
  for (int64_t reg = 0; reg < tile->count; reg++)
    tileSet(tile, reg,
            (Element){.value = mlirBlockGetArgument(block, position + reg * bits / 32),
                      .shift = (int)(reg * bits % 32)});
  tileBind(l, value, tile);
  return position + (tile->count * bits + 31) / 32;
}

/// A new block whose arguments stand for `values`.
static MlirBlock blockFor(Lowering *l, ValueList values) {
  TypeArray types = {0};
  for (size_t i = 0; i < values.count; i++)
    appendCarriedTypes(l, &types, values.items[i]);
  MlirBlock block = codeNewBlock(l->c, (TypeList){types.items, types.count});
  intptr_t position = 0;
  for (size_t i = 0; i < values.count; i++)
    position = bindCarried(l, values.items[i], block, position);
  return block;
}

static ValueList argumentsOf(Lowering *l, MlirBlock block) {
  size_t count = (size_t)mlirBlockGetNumArguments(block);
  MlirValue *values = ARENA_NEW(l->arena, MlirValue, count);
  for (size_t i = 0; i < count; i++)
    values[i] = mlirBlockGetArgument(block, (intptr_t)i);
  return (ValueList){values, count};
}

static ValueList resultsOf(Lowering *l, MlirOperation op) {
  size_t count = (size_t)mlirOperationGetNumResults(op);
  MlirValue *values = ARENA_NEW(l->arena, MlirValue, count);
  for (size_t i = 0; i < count; i++)
    values[i] = mlirOperationGetResult(op, (intptr_t)i);
  return (ValueList){values, count};
}

/// Lowers a region's block, and jumps to `next` with what it yields. A loop's counter comes first.
static Scope *lowerAndJump(Lowering *l, MlirBlock source, MlirBlock next, MlirValue counter,
                           MlirValue step) {
  ValueList yielded = noValues;
  if (source.ptr)
    lowerBlock(l, source);
  if (source.ptr && !l->b->failed) {
    MlirValue advanced = counter.ptr ? codeBinary(l->c, "llvm.add", counter, step) : noValue;
    yielded = carriedOperands(l, advanced, mlirBlockGetTerminator(source), 0);
  }
  return codeJump(l->c, next, yielded);
}

static void lowerIf(Lowering *l, MlirOperation op) {
  MlirValue condition = scalarValue(l, mlirOperationGetOperand(op, 0));
  MlirBlock branches[2];
  branches[0] = codeNewBlock(l->c, noTypes);
  branches[1] = codeNewBlock(l->c, noTypes);
  MlirBlock join = blockFor(l, resultsOf(l, op));
  Scope *before = codeBranch(l->c, condition, branches[0], branches[1], noValues);
  for (int i = 0; i < 2; i++) {
    codeEnter(l->c, before, branches[i]);
    MlirValue threadId = l->threadId;
    if (!i && opHasAttribute(op, "norm.apart"))
      l->threadId = hideWord(l, threadId, true);
    lowerAndJump(l, opBlock(op, i), join, noValue, noValue);
    l->threadId = threadId;
  }
  codeEnter(l->c, before, join);
}

static void lowerFor(Lowering *l, MlirOperation op) {
  Code *c = l->c;
  MlirBlock source = opBlock(op, 0);
  MlirValue from = scalarValue(l, mlirOperationGetOperand(op, 0));
  MlirValue to = scalarValue(l, mlirOperationGetOperand(op, 1));
  MlirValue step = scalarValue(l, mlirOperationGetOperand(op, 2));
  MlirValue index = mlirBlockGetArgument(source, 0);
  if (typeIsPacked(mlirValueGetType(index))) {
    bool isSigned = !opHasAttribute(op, "unsignedCmp");
    from = codeResize(c, from, l->b->i32, isSigned);
    to = codeResize(c, to, l->b->i32, isSigned);
    step = codeResize(c, step, l->b->i32, isSigned);
  }
  ValueList initial = carriedOperands(l, from, op, 3);
  MlirBlock header = blockFor(l, argumentsOf(l, source));
  codeEnter(c, codeJump(c, header, initial), header);

  MlirValue counter = mlirBlockGetArgument(header, 0);
  MlirValue goesOn =
      codeCompare(c, opHasAttribute(op, "unsignedCmp") ? INT_ULT : INT_SLT, counter, to);
  MlirBlock body = codeNewBlock(c, noTypes);
  MlirBlock exit = codeNewBlock(c, noTypes);
  Scope *test = codeBranch(c, goesOn, body, exit, noValues);
  codeEnter(c, test, body);
  Scope *latch = lowerAndJump(l, source, header, counter, step);
  if (opHasAttribute(op, "loop_annotation"))
    opSetAttribute(latch->end.before, "loop_annotation", opAttribute(op, "loop_annotation"));
  codeEnter(c, test, exit);
  for (intptr_t i = 0; i < mlirOperationGetNumResults(op); i++)
    tileBind(l, mlirOperationGetResult(op, i), tileOf(l, mlirBlockGetArgument(source, i + 1)));
}

static void lowerWhile(Lowering *l, MlirOperation op) {
  Code *c = l->c;
  MlirBlock before = opBlock(op, 0);
  MlirBlock after = opBlock(op, 1);
  ValueList initial = carriedOperands(l, noValue, op, 0);
  MlirBlock header = blockFor(l, argumentsOf(l, before));
  codeEnter(c, codeJump(c, header, initial), header);
  lowerBlock(l, before);
  if (l->b->failed)
    return;

  MlirOperation condition = mlirBlockGetTerminator(before);
  for (intptr_t i = 0; i < mlirOperationGetNumResults(op); i++) {
    Tile *passed = tileOf(l, mlirOperationGetOperand(condition, i + 1));
    tileBind(l, mlirBlockGetArgument(after, i), passed);
    tileBind(l, mlirOperationGetResult(op, i), passed);
  }
  MlirValue goesOn = scalarValue(l, mlirOperationGetOperand(condition, 0));
  MlirBlock body = codeNewBlock(c, noTypes);
  MlirBlock exit = codeNewBlock(c, noTypes);
  Scope *test = codeBranch(c, goesOn, body, exit, noValues);
  codeEnter(c, test, body);
  lowerAndJump(l, after, header, noValue, noValue);
  codeEnter(c, test, exit);
}

bool lowerControlFlow(Lowering *l, MlirOperation op) {
  if (opIs(op, "scf.if"))
    lowerIf(l, op);
  else if (opIs(op, "scf.for"))
    lowerFor(l, op);
  else if (opIs(op, "scf.while"))
    lowerWhile(l, op);
  else
    return opIs(op, "scf.yield") || opIs(op, "scf.condition");
  return true;
}
