// Works out shapes before any memory exists: the results' from the inputs', and all the inputs'
// from a few.

#include "runtime/executable/argument.h"
#include "runtime/executable/signature.h"

#include <inttypes.h>
#include <string.h>

// No tensor that fits in a device has a longer dimension.
#define LARGEST_SOLUTION (INT64_C(1) << 40)

static NormStatus packTensor(const Parameter *parameter, const int64_t *sizes,
                             NormArgument *out_tensor) {
  const NormParameter *info = &parameter->info;
  for (int d = 0; d < info->rank; d++)
    if (sizes[d] < 0)
      return INVALID_ARGUMENT("dimension %d of '%s' would be %" PRId64, d, info->name, sizes[d]);
  *out_tensor = normArgumentTensor(NULL, info->element, info->rank, sizes, NULL);
  if (!argumentPack(out_tensor) || normArgumentGetSpanBytes(out_tensor) < 0)
    return INVALID_ARGUMENT("'%s' is too large: its extent overflows 64 bits", info->name);
  return normStatusOk();
}

static NormStatus inferResult(const NormSignature *signature, const Parameter *result,
                              const Environment *environment, NormArgument *out_result) {
  int64_t sizes[NORM_MAX_RANK] = {0};
  for (int d = 0; d < result->info.rank; d++)
    RETURN_IF_FAILED(signatureEvaluate(signature, &result->sizes[d], environment, &sizes[d]));
  return packTensor(result, sizes, out_result);
}

static NormStatus bindInputs(const NormSignature *signature, const NormArgument *inputs,
                             Environment *environment) {
  for (int i = 0; i < signature->syntax.inputCount; i++)
    RETURN_IF_FAILED(bindShape(&signature->parameters[i], &inputs[i], environment));
  for (int i = 0; i < signature->syntax.inputCount; i++)
    RETURN_IF_FAILED(bindCheckSizes(signature, &signature->parameters[i], environment));
  return normStatusOk();
}

NormStatus normSignatureInferResults(const NormSignature *signature, NormArgument *arguments,
                                     size_t count) {
  RETURN_IF_FAILED(bindCheckCount(signature, count));
  Environment environment;
  RETURN_IF_FAILED(bindInputs(signature, arguments, &environment));
  for (size_t i = (size_t)signature->syntax.inputCount; i < count; i++) {
    const Parameter *result = &signature->parameters[i];
    RETURN_IF_FAILED(inferResult(signature, result, &environment, &arguments[i]));
    if (result->info.overwrites >= 0) {
      const NormArgument *input = &arguments[result->info.overwrites];
      arguments[i].data = input->data;
      memcpy(arguments[i].strides, input->strides, sizeof input->strides);
    }
  }
  return normStatusOk();
}

//===-- Solving --------------------------------------------------------------------------------===

typedef struct Solver {
  const NormSignature *signature;
  Environment environment;
  bool known[ENVIRONMENT_SLOTS];
  bool given[NORM_MAX_PARAMETERS];
} Solver;

enum { NO_UNKNOWN = -1, SEVERAL_UNKNOWNS = -2 };

// Folds the slots that `expr` reads, and that have no value yet, into `found`.
static int findUnknown(const Solver *solver, const Expr *expr, int found) {
  if (!expr)
    return found;
  if (!expr->name)
    return findUnknown(solver, expr->right, findUnknown(solver, expr->left, found));
  int slot = signatureSlotOf(solver->signature, expr);
  if (solver->known[slot])
    return found;
  return found == NO_UNKNOWN || found == slot ? slot : SEVERAL_UNKNOWNS;
}

// Sizes grow with the symbols in them, so bisection inverts `d1 * 128` or `d0 + 1`. Where several
// values would do, as for `cdiv(n, 4)`, the symbol stays open.
static bool invert(Solver *solver, const Formula *formula, int slot, int64_t target) {
  int64_t *slots = solver->environment.slots;
  int64_t low = 0;
  int64_t value = 0;
  for (int64_t high = LARGEST_SOLUTION; low < high;) {
    slots[slot] = low + (high - low) / 2;
    if (formulaEvaluate(formula, slots, &value) && value < target)
      low = slots[slot] + 1;
    else
      high = slots[slot];
  }
  slots[slot] = low + 1;
  bool ambiguous = formulaEvaluate(formula, slots, &value) && value == target;
  slots[slot] = low;
  return !ambiguous && formulaEvaluate(formula, slots, &value) && value == target;
}

// Uses the equation of one dimension, in either direction. True if it learnt something.
static bool learn(Solver *solver, const Parameter *parameter, int dimension) {
  const Formula *formula = &parameter->sizes[dimension];
  int own = parameter->firstSlot + SLOT_SIZES + dimension;
  int unknown = formula->expr ? findUnknown(solver, formula->expr, NO_UNKNOWN) : SEVERAL_UNKNOWNS;
  int64_t *slots = solver->environment.slots;
  if (unknown == NO_UNKNOWN && !solver->known[own])
    return solver->known[own] = formulaEvaluate(formula, slots, &slots[own]);
  if (unknown >= 0 && solver->known[own])
    return solver->known[unknown] = invert(solver, formula, unknown, slots[own]);
  return false;
}

static void propagate(Solver *solver) {
  const NormSignature *signature = solver->signature;
  for (bool progress = true; progress;) {
    progress = false;
    for (int i = 0; i < signature->syntax.count; i++)
      for (int d = 0; d < signature->parameters[i].info.rank; d++)
        progress |= learn(solver, &signature->parameters[i], d);
  }
}

static NormStatus give(Solver *solver, int index, int rank, const int64_t *sizes) {
  const Parameter *parameter = &solver->signature->parameters[index];
  if (rank != parameter->info.rank)
    return INVALID_ARGUMENT("'%s' must have rank %d, but has rank %d", parameter->info.name,
                            parameter->info.rank, rank);
  solver->given[index] = true;
  for (int d = 0; d < rank; d++) {
    solver->environment.slots[parameter->firstSlot + SLOT_SIZES + d] = sizes[d];
    solver->known[parameter->firstSlot + SLOT_SIZES + d] = true;
  }
  return normStatusOk();
}

static NormStatus giveArgument(Solver *solver, int index, const NormArgument *argument) {
  const Parameter *parameter = &solver->signature->parameters[index];
  if (argument->rank != NORM_RANK_SCALAR)
    return argument->rank ? give(solver, index, argument->rank, argument->sizes) : normStatusOk();
  solver->given[index] = true;
  solver->known[parameter->firstSlot + SLOT_VALUE] = true;
  return bindShape(parameter, argument, &solver->environment);
}

// The first of the first `count` parameters with a size that is not known, or -1.
static int findOpen(const Solver *solver, int count) {
  for (int i = 0; i < count; i++) {
    const Parameter *parameter = &solver->signature->parameters[i];
    for (int d = 0; d < parameter->info.rank; d++)
      if (!solver->known[parameter->firstSlot + SLOT_SIZES + d])
        return i;
  }
  return -1;
}

static int findNotGiven(const Solver *solver) {
  for (int i = 0; i < solver->signature->syntax.inputCount; i++)
    if (!solver->given[i] && solver->signature->parameters[i].info.rank > 0)
      return i;
  return -1;
}

static NormStatus giveShape(Solver *solver, const NormShape *shape) {
  int index = findOpen(solver, solver->signature->syntax.count);
  if (index < 0)
    index = findNotGiven(solver);
  if (index < 0)
    return INVALID_ARGUMENT("more shapes were given than there are tensors to take them: %s",
                            solver->signature->text);
  RETURN_IF_FAILED(give(solver, index, shape->rank, shape->sizes));
  propagate(solver);
  return normStatusOk();
}

static NormStatus finishArgument(Solver *solver, int index, NormArgument *argument) {
  const Parameter *parameter = &solver->signature->parameters[index];
  const int64_t *slots = solver->environment.slots + parameter->firstSlot;
  if (parameter->info.rank == NORM_RANK_SCALAR) {
    bool fixed = solver->known[parameter->firstSlot + SLOT_VALUE];
    if (!solver->given[index])
      *argument = (NormArgument){.element = parameter->info.element,
                                 .rank = NORM_RANK_SCALAR,
                                 .integer = fixed ? slots[SLOT_VALUE] : 0};
    return normStatusOk();
  }
  NormArgument packed;
  RETURN_IF_FAILED(packTensor(parameter, slots + SLOT_SIZES, &packed));
  if (argument->rank == 0)
    *argument = packed;
  return bindCheckSizes(solver->signature, parameter, &solver->environment);
}

NormStatus normSignatureSolve(const NormSignature *signature, const NormShape *shapes,
                              size_t shapeCount, NormArgument *arguments, size_t count) {
  RETURN_IF_FAILED(bindCheckCount(signature, count));
  Solver solver = {.signature = signature};
  for (int i = 0; i < (int)count; i++)
    RETURN_IF_FAILED(giveArgument(&solver, i, &arguments[i]));
  propagate(&solver);
  for (size_t i = 0; i < shapeCount; i++)
    RETURN_IF_FAILED(giveShape(&solver, &shapes[i]));
  int open = findOpen(&solver, (int)count);
  if (open >= 0)
    return INVALID_ARGUMENT("the shape of '%s' is not known, so it must be given: %s",
                            signature->parameters[open].info.name, signature->text);
  // A clash is blamed on a shape that was given, not on one that follows from it.
  for (int i = 0; i < (int)count; i++)
    if (solver.given[i] && signature->parameters[i].info.rank > 0)
      RETURN_IF_FAILED(bindCheckSizes(signature, &signature->parameters[i], &solver.environment));
  for (int i = 0; i < (int)count; i++)
    RETURN_IF_FAILED(finishArgument(&solver, i, &arguments[i]));
  return normStatusOk();
}
