// Checks a call's arguments against the signature, and lays their values out in an environment.
// This runs at every launch, so nothing here allocates or formats until it has found an error.

#include "runtime/executable/argument.h"
#include "runtime/executable/overlap.h"
#include "runtime/executable/signature.h"

#include <inttypes.h>
#include <string.h>

NormStatus bindCheckCount(const NormSignature *signature, size_t count) {
  const Signature *syntax = &signature->syntax;
  if (count == (size_t)syntax->count)
    return normStatusOk();
  return INVALID_ARGUMENT("expected %d arguments (the inputs, then the results) but got %zu: %s",
                          syntax->count, count, signature->text);
}

//===-- Types and shapes -----------------------------------------------------------------------===

// Integer types have no sign, so either reading of the bits may be given.
static bool fitsInteger(const Parameter *parameter, int64_t value) {
  if (parameter->info.element == NORM_I1)
    return value == 0 || value == 1;
  int bits = parameter->elementSize.bits;
  return bits == 64 || (value >= -(INT64_C(1) << (bits - 1)) && value < INT64_C(1) << bits);
}

static NormStatus bindScalar(const Parameter *parameter, const NormArgument *scalar,
                             int64_t *out_slot) {
  const NormParameter *info = &parameter->info;
  if (!elementSizeOf(scalar->element).bits)
    return INVALID_ARGUMENT("'%s' has no valid element type", info->name);
  bool isFloat = normElementTypeIsFloat(scalar->element);
  if (parameter->isFloat) {
    double value = isFloat ? scalar->real : (double)scalar->integer;
    *out_slot = (int64_t)argumentEncodeReal(info->element, value);
    return normStatusOk();
  }
  const char *type = normElementTypeGetName(info->element);
  if (isFloat)
    return INVALID_ARGUMENT("'%s' must be an integer (%s), but is a float", info->name, type);
  if (!fitsInteger(parameter, scalar->integer))
    return INVALID_ARGUMENT("'%s' is %" PRId64 ", which does not fit in %s", info->name,
                            scalar->integer, type);
  int unused = info->element == NORM_I1 ? 0 : 64 - parameter->elementSize.bits;
  *out_slot = (int64_t)((uint64_t)scalar->integer << unused) >> unused;
  return normStatusOk();
}

static NormStatus wrongRank(const NormParameter *info, const NormArgument *argument) {
  if (info->rank == NORM_RANK_SCALAR)
    return INVALID_ARGUMENT("'%s' must be a scalar, but is a tensor of rank %d", info->name,
                            argument->rank);
  if (argument->rank == NORM_RANK_SCALAR)
    return INVALID_ARGUMENT("'%s' must be a tensor of rank %d, but is a scalar", info->name,
                            info->rank);
  return INVALID_ARGUMENT("'%s' must have rank %d, but has rank %d", info->name, info->rank,
                          argument->rank);
}

static NormStatus bindTensor(const NormParameter *info, const NormArgument *tensor,
                             int64_t *slots) {
  int64_t *sizes = slots + SLOT_SIZES;
  int64_t *strides = sizes + info->rank;
  int64_t packed = 1;
  bool contiguous = true;
  bool empty = false;
  for (int d = info->rank - 1; d >= 0; d--) {
    sizes[d] = tensor->sizes[d];
    strides[d] = sizes[d] > 1 ? tensor->strides[d] : packed;
    if (sizes[d] < 0)
      return INVALID_ARGUMENT("'%s' has the negative size %" PRId64 " in dimension %d", info->name,
                              sizes[d], d);
    if (strides[d] < 0)
      return INVALID_ARGUMENT("'%s' has the negative stride %" PRId64
                              " in dimension %d; copy it to a view that runs forwards",
                              info->name, strides[d], d);
    contiguous &= strides[d] == packed;
    empty |= sizes[d] == 0;
    if (__builtin_mul_overflow(maxInt(sizes[d], 1), strides[d], &packed))
      return INVALID_ARGUMENT("'%s' is too large: its extent overflows 64 bits", info->name);
  }
  slots[SLOT_VALUE] = (int64_t)(uintptr_t)tensor->data;
  slots[SLOT_CONTIGUOUS] = contiguous || empty;
  return normStatusOk();
}

NormStatus bindShape(const Parameter *parameter, const NormArgument *argument,
                     Environment *environment) {
  const NormParameter *info = &parameter->info;
  int64_t *slots = environment->slots + parameter->firstSlot;
  if (argument->rank != info->rank)
    return wrongRank(info, argument);
  if (info->rank == NORM_RANK_SCALAR)
    return bindScalar(parameter, argument, &slots[SLOT_VALUE]);
  if (argument->element != info->element)
    return INVALID_ARGUMENT("'%s' must hold %s, but holds %s", info->name,
                            normElementTypeGetName(info->element),
                            normElementTypeGetName(argument->element));
  return bindTensor(info, argument, slots);
}

static NormStatus wrongSize(const NormSignature *signature, const Parameter *parameter,
                            int dimension, const Environment *environment) {
  Text expected = {0};
  signatureExplain(signature, &parameter->sizes[dimension], environment, &expected);
  NormStatus status = INVALID_ARGUMENT(
      "dimension %d of '%s' is %" PRId64 ", but must be %s", dimension, parameter->info.name,
      environment->slots[parameter->firstSlot + SLOT_SIZES + dimension], textString(&expected));
  textDestroy(&expected);
  return status;
}

NormStatus bindCheckSizes(const NormSignature *signature, const Parameter *parameter,
                          const Environment *environment) {
  for (int d = 0; d < parameter->info.rank; d++) {
    if (!parameter->sizes[d].expr)
      continue;
    int64_t expected = 0;
    RETURN_IF_FAILED(signatureEvaluate(signature, &parameter->sizes[d], environment, &expected));
    if (expected != environment->slots[parameter->firstSlot + SLOT_SIZES + d])
      return wrongSize(signature, parameter, d, environment);
  }
  return normStatusOk();
}

//===-- Memory ---------------------------------------------------------------------------------===

static NormStatus bindMemory(const Parameter *parameter, const NormArgument *tensor,
                             int64_t *out_span) {
  const NormParameter *info = &parameter->info;
  uintptr_t address = (uintptr_t)tensor->data;
  *out_span = normArgumentGetSpanBytes(tensor);
  if (*out_span == 0)
    return normStatusOk();
  if (*out_span < 0 || address + (uintptr_t)*out_span < address)
    return INVALID_ARGUMENT("'%s' is too large: its extent overflows 64 bits", info->name);
  if (!address)
    return INVALID_ARGUMENT("'%s' has elements, but its pointer is NULL", info->name);
  int64_t alignment = elementAlignment(parameter->elementSize);
  if (address & (uintptr_t)(alignment - 1))
    return INVALID_ARGUMENT("'%s' is at 0x%" PRIxPTR ", but %s needs a multiple of %" PRId64,
                            info->name, address, normElementTypeGetName(info->element), alignment);
  return normStatusOk();
}

static bool isSameView(const NormArgument *a, const NormArgument *b, bool empty) {
  for (int d = 0; d < a->rank; d++)
    if (a->sizes[d] != b->sizes[d] || (!empty && a->sizes[d] > 1 && a->strides[d] != b->strides[d]))
      return false;
  return empty || a->data == b->data;
}

// Each dimension steps over all that the later ones reach, as in any slice of a packed tensor.
static bool isNested(const NormArgument *tensor) {
  int64_t reach = 0;
  for (int d = tensor->rank - 1; d >= 0; d--) {
    if (tensor->sizes[d] > 1 && tensor->strides[d] <= reach)
      return false;
    reach += (tensor->sizes[d] - 1) * tensor->strides[d];
  }
  return true;
}

static const char *overlapVerb(Overlap overlap) {
  return overlap == OVERLAP_SOME ? "overlaps" : "may overlap";
}

static NormStatus checkOverlap(const NormSignature *signature, const NormArgument *arguments,
                               int index, const Environment *environment) {
  const NormArgument *result = &arguments[index];
  const char *name = signature->parameters[index].info.name;
  Overlap overlap = isNested(result) ? OVERLAP_NONE : overlapWithin(result);
  if (overlap != OVERLAP_NONE)
    return INVALID_ARGUMENT("result '%s' %s itself: each element needs an address of its own", name,
                            overlapVerb(overlap));
  uintptr_t start = (uintptr_t)result->data;
  uintptr_t end = start + (uintptr_t)environment->spans[index];
  for (int i = 0; i < index; i++) {
    const NormParameter *other = &signature->parameters[i].info;
    uintptr_t otherStart = (uintptr_t)arguments[i].data;
    if (!environment->spans[i] || other->overwrittenBy == index || otherStart >= end ||
        otherStart + (uintptr_t)environment->spans[i] <= start)
      continue;
    overlap = overlapBetween(result, &arguments[i]);
    if (overlap != OVERLAP_NONE)
      return INVALID_ARGUMENT("result '%s' %s '%s', which the program does not declare that it "
                              "overwrites",
                              name, overlapVerb(overlap), other->name);
  }
  return normStatusOk();
}

NormStatus bindCheckPairs(const NormParameter *info, const NormArgument *result) {
  if (!elementIsNibble(elementSizeOf(info->element)) || !normArgumentGetElementCount(result))
    return normStatusOk();
  const char *type = normElementTypeGetName(info->element);
  int last = result->rank - 1;
  int64_t size = last < 0 ? 1 : result->sizes[last];
  if (size % 2)
    return INVALID_ARGUMENT(
        "result '%s' holds %s, two to a byte, so its last size must be even, but is %" PRId64,
        info->name, type, size);
  for (int d = last; d >= 0; d--)
    if (result->sizes[d] > 1 && (d == last ? result->strides[d] != 1 : result->strides[d] % 2))
      return INVALID_ARGUMENT("result '%s' holds %s, two to a byte, so its stride in dimension %d "
                              "must be %s, but is %" PRId64,
                              info->name, type, d, d == last ? "1" : "even", result->strides[d]);
  return normStatusOk();
}

static NormStatus checkResult(const NormSignature *signature, const NormArgument *arguments,
                              int index, const Environment *environment) {
  const NormParameter *info = &signature->parameters[index].info;
  bool empty = environment->spans[index] == 0;
  if (info->overwrites >= 0 && !isSameView(&arguments[index], &arguments[info->overwrites], empty))
    return INVALID_ARGUMENT("result '%s' overwrites '%s' in place, so it must have the same "
                            "pointer, sizes and strides",
                            info->name, signature->parameters[info->overwrites].info.name);
  RETURN_IF_FAILED(bindCheckPairs(info, &arguments[index]));
  return empty ? normStatusOk() : checkOverlap(signature, arguments, index, environment);
}

NormStatus bindCall(const NormSignature *signature, const NormArgument *arguments, size_t count,
                    Environment *out_environment) {
  RETURN_IF_FAILED(bindCheckCount(signature, count));
  const Parameter *parameters = signature->parameters;
  out_environment->slots[SLOT_WORKSPACE] = 0;
  for (size_t i = 0; i < count; i++)
    RETURN_IF_FAILED(bindShape(&parameters[i], &arguments[i], out_environment));
  for (size_t i = 0; i < count; i++) {
    RETURN_IF_FAILED(bindCheckSizes(signature, &parameters[i], out_environment));
    RETURN_IF_FAILED(bindMemory(&parameters[i], &arguments[i], &out_environment->spans[i]));
  }
  for (int i = signature->syntax.inputCount; i < (int)count; i++)
    RETURN_IF_FAILED(checkResult(signature, arguments, i, out_environment));
  return normStatusOk();
}

NormArgument bindNormalize(const Parameter *parameter, const NormArgument *argument,
                           const Environment *environment) {
  const int64_t *slots = environment->slots + parameter->firstSlot;
  int rank = parameter->info.rank;
  if (rank != NORM_RANK_SCALAR)
    return normArgumentTensor(argument->data, argument->element, rank, slots + SLOT_SIZES,
                              slots + SLOT_SIZES + rank);
  NormArgument scalar = {.element = parameter->info.element, .rank = rank};
  if (!parameter->isFloat)
    scalar.integer = slots[SLOT_VALUE];
  else if (normElementTypeIsFloat(argument->element))
    scalar.real = argument->real;
  else
    scalar.real = (double)argument->integer;
  return scalar;
}
