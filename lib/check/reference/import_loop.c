// Loops whose count does not depend on the data, by unrolling.
#include "lib/check/reference/import.h"
#include "lib/support/integer.h"

enum {
  MAX_ROUNDS = 4096,
  ROUNDS_PER_STORE = 4, // Between stores, each sweep computes the earlier rounds again.
};

typedef struct Carried {
  Vertex **values;
  intptr_t count;
} Carried;

static Carried readCarried(Importer *importer, MlirOperation op, intptr_t first) {
  intptr_t count = mlirOperationGetNumOperands(op) - first;
  Carried carried = {ARENA_NEW(&importer->graph->arena, Vertex *, (size_t)count), count};
  for (intptr_t i = 0; i < count; i++)
    carried.values[i] = importOperand(importer, op, first + i);
  return carried;
}

// Binds the block's last arguments, and returns its terminator.
static MlirOperation runBlock(Importer *importer, MlirBlock block, Carried carried, int64_t round) {
  if (round == MAX_ROUNDS)
    graphFail(importer->graph, "a loop may have %d rounds at most", MAX_ROUNDS);
  intptr_t first = mlirBlockGetNumArguments(block) - carried.count;
  for (intptr_t i = 0; i < carried.count; i++) {
    if ((round + 1) % ROUNDS_PER_STORE == 0)
      graphStoreIfSmall(importer->graph, carried.values[i]);
    importBind(importer, mlirBlockGetArgument(block, first + i), carried.values[i]);
  }
  return importBlock(importer, block);
}

static void finishLoop(Importer *importer, MlirOperation op, Carried carried, int64_t rounds) {
  for (intptr_t i = 0; i < carried.count; i++)
    importBind(importer, mlirOperationGetResult(op, i), carried.values[i]);
  importer->log->mostRounds = maxInt(importer->log->mostRounds, rounds);
}

static void importFor(Importer *importer, MlirOperation op) {
  int64_t first = importIndex(importer, mlirOperationGetOperand(op, 0));
  int64_t end = importIndex(importer, mlirOperationGetOperand(op, 1));
  int64_t step = importIndex(importer, mlirOperationGetOperand(op, 2));
  bool runs = opHasAttribute(op, "unsignedCmp") ? (uint64_t)first < (uint64_t)end : first < end;
  if (runs && step <= 0)
    graphFail(importer->graph, "a loop's step must be positive");
  uint64_t rounds = runs ? ((uint64_t)end - (uint64_t)first - 1) / (uint64_t)step + 1 : 0;
  MlirBlock body = opBlock(op, 0);
  MlirValue counter = mlirBlockGetArgument(body, 0);
  NormElementType element = importElement(counter);
  Carried carried = readCarried(importer, op, 3);
  for (uint64_t round = 0; round < rounds; round++) {
    int64_t at = formatWrap(element, (int64_t)((uint64_t)first + round * (uint64_t)step));
    importBind(importer, counter,
               graphSplat(importer->graph, element, &(Shape){0}, intervalOfIntegers(at, at)));
    carried = readCarried(importer, runBlock(importer, body, carried, (int64_t)round), 0);
  }
  finishLoop(importer, op, carried, (int64_t)rounds);
}

static void importWhile(Importer *importer, MlirOperation op) {
  Carried carried = readCarried(importer, op, 0);
  for (int64_t round = 0;; round++) {
    MlirOperation test = runBlock(importer, opBlock(op, 0), carried, round);
    carried = readCarried(importer, test, 1);
    if (!importIndex(importer, mlirOperationGetOperand(test, 0))) {
      finishLoop(importer, op, carried, round);
      return;
    }
    carried = readCarried(importer, runBlock(importer, opBlock(op, 1), carried, round), 0);
  }
}

bool importLoop(Importer *importer, MlirOperation op) {
  if (!opIs(op, "scf.for") && !opIs(op, "scf.while"))
    return false;
  (opIs(op, "scf.for") ? importFor : importWhile)(importer, op);
  return true;
}
