// Pointers, and loads and stores of global memory.
//
// A thread's registers fall into runs that are consecutive in memory and have one mask. A run is
// cut into the widest transfers that its alignment allows. Masked transfers sit behind a branch
// that holds nothing else and whose results nothing touches until all of the tile's loads are
// issued.
//
// A run of an even number of nibbles starts on a byte. Any other nibble is loaded with the byte
// that holds it, and cannot be stored.
#include "lib/gpu/lower/memory.h"
#include "lib/support/integer.h"

#include <inttypes.h>

/// How each run of an access is moved.
typedef struct Movement {
  const GlobalAccess *access;
  MlirType type;
  ElementSize elementSize;
  int64_t registers;
  int length; // Of a run, in elements.
  int alignment;
  /// A run of 16-bit elements that may start in the middle of a word. With n words of data, it
  /// always covers n - 1 aligned words, and its two other halves lie either at both ends or
  /// together at the far one. So n + 1 accesses and a funnel shift serve both cases without leaving
  /// the run.
  bool isShifted;
  int transferCount;
} Movement;

typedef struct Run {
  MlirValue mask;
  Transfer *transfers;
  MlirValue skew; // For a shifted run: the 0 or 2 bytes to the next word.
  MlirValue half; // For a single nibble: the 0 or 4 bits below it in its byte.
} Run;

static ElementSize elementSizeAt(MlirValue pointer) {
  return tileElementSize(pointerTypeElement(mlirValueGetType(pointer)));
}

static bool movesSingleNibbles(const Movement *movement) {
  return elementIsNibble(movement->elementSize) && movement->length == 1;
}

/// Bit 0 of an offset, as an i32.
static MlirValue parityOf(Lowering *l, Tile *offsets, int64_t reg) {
  MlirValue low = codeResize(l->c, tileValue(l, offsets, reg), l->b->i32, false);
  return codeBinaryWith(l->c, "llvm.and", low, 1);
}

static int runLength(const GlobalAccess *access) {
  Distribution tile = distributionOf(access->offsets);
  const DistributedDim *dim = &tile.dims[tile.layout.order[0]];
  int64_t adjacent = dim->elements * (dim->threads * dim->blocks == 1 ? dim->repeats : 1);
  int length = (int)gcdInt(adjacent, access->contiguity);
  return elementIsNibble(elementSizeAt(access->base)) && length % 2 ? 1 : length;
}

/// The widest transfer that can start `byte` bytes into a run.
static Transfer transferAt(const Movement *movement, int byte) {
  int alignment = (int)gcdInt(movement->alignment, byte);
  int fits = 1 << floorLog2(bytesOfElements(movement->elementSize, movement->length) - byte);
  int bytes = (int)minInt(minInt(alignment, LAYOUT_ACCESS_BYTES), fits);
  return (Transfer){.address.bytes = byte, .bytes = bytes, .alignment = alignment};
}

static Movement movementAccess(const GlobalAccess *access) {
  Movement movement = {
      .access = access,
      .type = pointerTypeElement(mlirValueGetType(access->base)),
      .registers = tileRegisterCount(mlirValueGetType(access->offsets)),
      .length = runLength(access),
  };
  movement.elementSize = tileElementSize(movement.type);
  int runBytes = (int)bytesOfElements(movement.elementSize, movement.length);
  int64_t alignment =
      gcdInt(access->alignment, movement.length < access->contiguity ? runBytes : 0);
  movement.alignment = (int)gcdInt(alignment, 1024);
  movement.isShifted = movement.elementSize.bits == 16 && movement.alignment == 2 &&
                       runBytes % 4 == 0 && runBytes > 4;
  if (movement.isShifted)
    movement.transferCount = runBytes / 4 + 1;
  for (int byte = 0; !movement.isShifted && byte < runBytes;
       byte += transferAt(&movement, byte).bytes)
    movement.transferCount++;
  return movement;
}

Address globalAddress(Lowering *l, const GlobalAccess *access, int64_t reg) {
  Tile *offsets = tileOf(l, access->offsets);
  Element offset = tileElement(l, offsets, reg);
  if (typeBits(offsets->type) == 32 && offset.value.ptr) {
    // An i32 sum equals the sum of its widened terms only if neither wraps around. A value that
    // lies below its offset, by less than the offsets span, does not.
    Element first = tileElement(l, offsets, 0);
    int64_t anchor = minInt(offset.addend, minInt(first.addend, 0));
    if (offset.addend - anchor > INT32_MAX / 2)
      anchor = offset.addend;
    offset.value = codeBinaryWith(l->c, "llvm.add", offset.value, anchor);
    offset.addend -= anchor;
  }
  ElementSize size = elementSizeAt(access->base);
  if (elementIsNibble(size)) {
    if (offset.value.ptr)
      offset.value = codeBinaryWith(
          l->c, "llvm.ashr", codeBinaryWith(l->c, "llvm.add", offset.value, offset.addend & 1), 1);
    offset.addend >>= 1;
  }
  return addressAdvance(l, (Address){.pointer = scalarValue(l, access->base)}, offset,
                        elementWholeBytes(elementUnpacked(size)));
}

/// The aligned words, then the half that moves, then the last half.
static void placeShiftedTransfers(Lowering *l, const Movement *movement, Address start, Run *run) {
  Code *c = l->c;
  int words = movement->transferCount - 2;
  MlirValue low = codeCast(c, "llvm.ptrtoint", start.pointer, l->b->i32);
  run->skew = codeBinaryWith(c, "llvm.and", codeBinaryWith(c, "llvm.add", low, start.bytes & 2), 2);
  MlirValue aligned = codeAdvance(c, start.pointer, run->skew, 1);
  for (int i = 0; i < words; i++)
    run->transfers[i] =
        (Transfer){.address = {aligned, start.bytes + INT64_C(4) * i}, .bytes = 4, .alignment = 4};
  MlirValue toMoving = codeBinaryWith(c, "llvm.mul", codeBinaryWith(c, "llvm.xor", run->skew, 2),
                                      INT64_C(2) * words);
  Address moving = {codeAdvance(c, start.pointer, toMoving, 1), start.bytes};
  Address last = {start.pointer, start.bytes + INT64_C(4) * words + 2};
  run->transfers[words] = (Transfer){.address = moving, .bytes = 2, .alignment = 2};
  run->transfers[words + 1] = (Transfer){.address = last, .bytes = 2, .alignment = 2};
}

static Run placeRun(Lowering *l, const Movement *movement, int64_t first) {
  Run run = {.mask = maskValue(l, tileOf(l, movement->access->mask), first),
             .transfers = ARENA_NEW(l->arena, Transfer, (size_t)movement->transferCount)};
  Address start = globalAddress(l, movement->access, first);
  if (movesSingleNibbles(movement))
    run.half = codeBinaryWith(l->c, "llvm.shl",
                              parityOf(l, tileOf(l, movement->access->offsets), first), 2);
  if (movement->isShifted) {
    placeShiftedTransfers(l, movement, start, &run);
    return run;
  }
  for (int i = 0, byte = 0; i < movement->transferCount; byte += run.transfers[i++].bytes) {
    run.transfers[i] = transferAt(movement, byte);
    run.transfers[i].address = (Address){start.pointer, start.bytes + byte};
  }
  return run;
}

static Run *placeRuns(Lowering *l, const Movement *movement) {
  Run *runs = ARENA_NEW(l->arena, Run, (size_t)(movement->registers / movement->length));
  for (int64_t i = 0; i < movement->registers / movement->length; i++)
    runs[i] = placeRun(l, movement, i * movement->length);
  return runs;
}

/// Where the runs from `first` on stop having one mask.
static int64_t endOfMask(const Movement *movement, const Run *runs, int64_t first) {
  int64_t end = first + 1;
  while (end < movement->registers / movement->length &&
         mlirValueEqual(runs[end].mask, runs[first].mask))
    end++;
  return end;
}

/// A word of the 64 bits `high`:`low`, `skew` bytes from the top or from the bottom.
static MlirValue funnel(Lowering *l, const char *name, MlirValue high, MlirValue low,
                        MlirValue skew) {
  return codePure(l->c, name, l->b->i32,
                  VALUES(high, low, codeBinaryWith(l->c, "llvm.shl", skew, 3)), noAttributes);
}

// Checks

static bool isSameElement(Element x, Element y) {
  return mlirValueEqual(x.value, y.value) && x.addend == y.addend;
}

static void checkRun(Lowering *l, Tile *offsets, Tile *mask, int64_t first, int length) {
  Code *c = l->c;
  MlirValue isConsecutive = noValue;
  MlirValue isOneMask = noValue;
  for (int i = 1; i < length; i++) {
    Element expected =
        affineAdd(l, offsets->type, tileElement(l, offsets, first), (Element){.addend = i});
    if (!isSameElement(expected, tileElement(l, offsets, first + i))) {
      MlirValue found = tileValue(l, offsets, first + i);
      MlirValue wanted = elementValue(l, offsets->type, expected);
      isConsecutive = codeBoth(c, isConsecutive, codeCompare(c, INT_EQ, found, wanted));
    }
    MlirValue leading = mask ? tileValue(l, mask, first) : noValue;
    if (mask && !mlirValueEqual(leading, tileValue(l, mask, first + i)))
      isOneMask =
          codeBoth(c, isOneMask, codeCompare(c, INT_EQ, leading, tileValue(l, mask, first + i)));
  }
  if (isOneMask.ptr)
    checkAssumption(l, isOneMask, "the mask changes within a run that is declared contiguous");
  if (isConsecutive.ptr && mask) {
    MlirValue isOff = codeBinaryWith(c, "llvm.xor", tileValue(l, mask, first), 1);
    isConsecutive = codeBinary(c, "llvm.or", isOff, isConsecutive);
  }
  if (isConsecutive.ptr)
    checkAssumption(l, isConsecutive, "the offsets are not as contiguous as declared");
}

static void checkStartsOnByte(Lowering *l, Tile *offsets, Tile *mask, int64_t first) {
  MlirValue isOdd = codeCompareWith(l->c, INT_NE, parityOf(l, offsets, first), 0);
  isOdd = codeBoth(l->c, isOdd, maskValue(l, mask, first));
  checkAssumption(l, codeBinaryWith(l->c, "llvm.xor", isOdd, 1),
                  "a run of 4-bit elements starts in the middle of a byte");
}

void globalCheckRuns(Lowering *l, const GlobalAccess *access) {
  Tile *offsets = tileOf(l, access->offsets);
  int length = runLength(access);
  for (int64_t first = 0; l->isChecked && first < offsets->count; first += length) {
    checkRun(l, offsets, tileOf(l, access->mask), first, length);
    if (length > 1 && elementIsNibble(elementSizeAt(access->base)))
      checkStartsOnByte(l, offsets, tileOf(l, access->mask), first);
  }
}

// Loads

typedef struct Loaded {
  Movement movement;
  Run *runs;
} Loaded;

/// What a masked-off transfer holds.
static MlirValue fillerOf(Lowering *l, const Movement *movement, int bytes) {
  Tile *other = tileOf(l, movement->access->other);
  Element elements[LAYOUT_ACCESS_BYTES / 4 * MOST_IN_WORD];
  for (int i = 0; i < elementsInBytes(movement->elementSize, bytes); i++)
    elements[i] = other ? tileElement(l, other, 0) : elementOfBits(l, movement->type, 0);
  MlirValue value = transferFromElements(l, movement->type, elements, bytes);
  // If a join of one word had a constant, LLVM would move the work on it up behind the load, where
  // it waits for that load before the next is issued.
  return bytes > 4 ? value : hideWord(l, value, false);
}

/// Loads `count` runs with one mask.
static void loadRuns(Lowering *l, const Movement *movement, Run *runs, int64_t count) {
  size_t perRun = (size_t)movement->transferCount;
  size_t total = (size_t)count * perRun;
  MlirValue *values = ARENA_NEW(l->arena, MlirValue, total);
  MlirValue fillers[LAYOUT_ACCESS_BYTES + 1] = {0};
  for (size_t i = 0; runs->mask.ptr && i < total; i++) {
    int bytes = runs->transfers[i % perRun].bytes;
    if (!fillers[bytes].ptr)
      fillers[bytes] = fillerOf(l, movement, bytes);
    values[i] = fillers[bytes];
  }
  // Until its wait, a dependent kernel runs beside one that may write anything, and a load that is
  // marked invariant could be moved up there.
  CacheHints hints = {.streaming = movement->access->streaming,
                      .invariant = movement->access->invariant && !l->isDependent};
  Guard guard = codeBeginGuard(l->c, runs->mask, (ValueList){values, total});
  for (size_t i = 0; i < total; i++)
    values[i] = transferLoad(l, &runs[i / perRun].transfers[i % perRun], hints);
  codeEndGuard(l->c, guard, values, total);
  for (size_t i = 0; i < total; i++)
    runs[i / perRun].transfers[i % perRun].value = values[i];
}

static MlirValue shiftedWord(Lowering *l, const Movement *movement, const Run *run, int position) {
  Code *c = l->c;
  int words = movement->transferCount - 2;
  MlirValue moving = run->transfers[words].value;
  MlirValue low =
      position ? run->transfers[position - 1].value : codeBinaryWith(c, "llvm.shl", moving, 16);
  if (position < words)
    return funnel(l, "llvm.intr.fshl", run->transfers[position].value, low, run->skew);
  MlirValue isAligned = codeCompareWith(c, INT_EQ, run->skew, 0);
  MlirValue before = codeSelect(c, isAligned, moving, codeBinaryWith(c, "llvm.lshr", low, 16));
  Element halves[] = {{.value = before}, {.value = run->transfers[words + 1].value}};
  return transferFromElements(l, movement->type, halves, 4);
}

static Element loadedElement(Lowering *l, Tile *tile, int64_t reg) {
  const Loaded *loaded = tile->state;
  const Movement *movement = &loaded->movement;
  const Run *run = &loaded->runs[reg / movement->length];
  int index = (int)(reg % movement->length);
  if (movement->isShifted)
    return transferElement(l, movement->type, shiftedWord(l, movement, run, index / 2), index % 2);
  const Transfer *transfer = run->transfers;
  if (movesSingleNibbles(movement))
    return (Element){.value = codeBinary(l->c, "llvm.lshr", transfer->value, run->half)};
  for (; index >= elementsInBytes(movement->elementSize, transfer->bytes); transfer++)
    index -= (int)elementsInBytes(movement->elementSize, transfer->bytes);
  return transferElement(l, movement->type, transfer->value, index);
}

static Loaded *issueLoads(Lowering *l, const GlobalAccess *access) {
  globalCheckRuns(l, access);
  Loaded *loaded = ARENA_NEW(l->arena, Loaded, 1);
  loaded->movement = movementAccess(access);
  Run *runs = loaded->runs = placeRuns(l, &loaded->movement);
  int64_t count = loaded->movement.registers / loaded->movement.length;
  for (int64_t first = 0, end = 0; first < count; first = end) {
    end = endOfMask(&loaded->movement, runs, first);
    loadRuns(l, &loaded->movement, runs + first, end - first);
  }
  loaded->movement.access = NULL;
  return loaded;
}

Tile *globalLoadTile(Lowering *l, const GlobalAccess *access, MlirType type) {
  Tile *tile = tileCreate(l, type);
  tile->state = issueLoads(l, access);
  for (int64_t reg = 0; reg < tile->count; reg++)
    tileSet(tile, reg, loadedElement(l, tile, reg));
  return tile;
}

// Stores

static void fillShiftedTransfers(Lowering *l, const Movement *movement, const Element *elements,
                                 Run *run) {
  int last = movement->transferCount - 2;
  MlirValue *words = ARENA_NEW(l->arena, MlirValue, (size_t)last + 1);
  wordsFromElements(l, movement->type, elements, movement->length, words);
  for (int i = 0; i < last; i++)
    run->transfers[i].value = funnel(l, "llvm.intr.fshr", words[i + 1], words[i], run->skew);
  MlirValue isAligned = codeCompareWith(l->c, INT_EQ, run->skew, 0);
  run->transfers[last].value = codeSelect(l->c, isAligned, words[last], words[0]);
  run->transfers[last + 1].value = codeBinaryWith(l->c, "llvm.lshr", words[last], 16);
}

static void fillTransfers(Lowering *l, const Movement *movement, const Element *elements,
                          Run *run) {
  if (movement->isShifted) {
    fillShiftedTransfers(l, movement, elements, run);
    return;
  }
  for (Transfer *transfer = run->transfers; transfer < run->transfers + movement->transferCount;
       transfer++) {
    transfer->value = transferFromElements(l, movement->type, elements, transfer->bytes);
    elements += elementsInBytes(movement->elementSize, transfer->bytes);
  }
}

static void lowerStore(Lowering *l, MlirOperation op) {
  GlobalAccess access = globalAccessOf(op);
  globalCheckRuns(l, &access);
  Movement movement = movementAccess(&access);
  if (movesSingleNibbles(&movement)) {
    builderFail(
        l->b,
        "two elements of %s share a byte, so a thread must store an even number of neighbours: "
        "the contiguity is %" PRId64
        ", and must be even, as must the elements that the layout gives a thread in a row",
        typeText(l->arena, movement.type), access.contiguity);
    return;
  }
  Tile *tile = tileOf(l, mlirOperationGetOperand(op, 0));
  Distribution distribution = distributionOf(access.offsets);
  MlirValue owns = isOwner(l, &distribution, true);
  Run *runs = placeRuns(l, &movement);
  CacheHints hints = {.streaming = access.streaming, .collides = access.collides};
  for (int64_t first = 0, end = 0; first < movement.registers / movement.length; first = end) {
    MlirValue condition = codeBoth(l->c, owns, runs[first].mask);
    end = condition.ptr ? endOfMask(&movement, runs, first) : first + 1;
    for (int64_t reg = first * movement.length; reg < end * movement.length; reg++)
      tileElement(l, tile, reg);
    Guard guard = codeBeginGuard(l->c, condition, noValues);
    for (int64_t i = first; i < end; i++) {
      fillTransfers(l, &movement, tile->elements + i * movement.length, &runs[i]);
      for (int p = 0; p < movement.transferCount; p++)
        transferStore(l, &runs[i].transfers[p], hints);
    }
    codeEndGuard(l->c, guard, NULL, 0);
  }
}

// Pointers

static Element advancedPointer(Lowering *l, Tile *tile, int64_t reg) {
  MlirValue base = tileValue(l, tile->operands[0], reg);
  MlirValue count = tileValue(l, tile->operands[1], reg);
  ElementSize size = elementSizeAt(opResult(tile->op));
  if (elementIsNibble(size) && l->isChecked)
    checkAssumption(l, codeCompareWith(l->c, INT_EQ, parityOf(l, tile->operands[1], reg), 0),
                    "a pointer to 4-bit elements is advanced by an odd number");
  if (elementIsNibble(size))
    count = codeBinaryWith(l->c, "llvm.ashr", count, 1);
  return (Element){.value =
                       codeAdvance(l->c, base, count, elementWholeBytes(elementUnpacked(size)))};
}

static Element pointerAddress(Lowering *l, Tile *tile, int64_t reg) {
  return (Element){
      .value = codeCast(l->c, "llvm.ptrtoint", tileValue(l, tile->operands[0], reg), l->b->i64)};
}

bool lowerGlobalOp(Lowering *l, MlirOperation op) {
  if (opIs(op, "norm.load")) {
    GlobalAccess access = globalAccessOf(op);
    tileDefer(l, opResult(op), loadedElement, issueLoads(l, &access));
  } else if (opIs(op, "norm.store")) {
    lowerStore(l, op);
  } else if (opIs(op, "norm.advance")) {
    tileDefer(l, opResult(op), advancedPointer, NULL);
  } else if (opIs(op, "norm.pointer_cast")) {
    tileBind(l, opResult(op), tileOf(l, mlirOperationGetOperand(op, 0)));
  } else if (opIs(op, "norm.address")) {
    tileDefer(l, opResult(op), pointerAddress, NULL);
  } else {
    return false;
  }
  return true;
}
