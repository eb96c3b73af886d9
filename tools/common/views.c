#include "tools/common/views.h"

#include "tools/common/tool.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const int64_t maxOffset = INT64_C(1) << 48;

static bool isNamed(const char *name, const char *text, size_t length) {
  return strlen(name) == length && memcmp(name, text, length) == 0;
}

int viewsFindParameter(const NormSignature *signature, const char *text, size_t length) {
  size_t count = normSignatureGetParameterCount(signature);
  size_t inputCount = normSignatureGetInputCount(signature);
  for (size_t i = 0; i < count; i++)
    if (isNamed(normSignatureGetParameter(signature, i)->name, text, length))
      return (int)i;
  for (size_t i = 0; i < count; i++) {
    char alias[32];
    snprintf(alias, sizeof alias, "%s%zu", i < inputCount ? "arg" : "result",
             i < inputCount ? i : i - inputCount);
    if (isNamed(alias, text, length))
      return (int)i;
  }
  return NO_PARAMETER;
}

int viewsTakeParameter(const NormSignature *signature, const char *flag, const char **text) {
  size_t length = 0;
  while (isalnum((unsigned char)(*text)[length]) || (*text)[length] == '_')
    length++;
  if (length == 0 || (*text)[length] != '=')
    return NO_PARAMETER;
  int parameter = viewsFindParameter(signature, *text, length);
  if (parameter == NO_PARAMETER)
    toolFail("--%s %s: no parameter is named '%.*s' in %s", flag, *text, (int)length, *text,
             normSignatureGetText(signature));
  *text += length + 1;
  return parameter;
}

static bool scanSize(const char **cursor, int64_t *out_size) {
  *cursor += strspn(*cursor, " ");
  return flagsScanInteger(cursor, out_size) && *out_size >= 0;
}

static bool scanRange(const char **cursor, Range *out_range) {
  if (!scanSize(cursor, &out_range->first))
    return false;
  *out_range = (Range){out_range->first, out_range->first, 1, false};
  int64_t *fields[] = {&out_range->last, &out_range->step};
  for (size_t i = 0; i < 2 && **cursor == ':'; i++) {
    ++*cursor;
    out_range->doubles = i == 1 && strncmp(*cursor, "*2", 2) == 0;
    if (out_range->doubles)
      *cursor += 2;
    else if (!scanSize(cursor, fields[i]))
      return false;
  }
  return out_range->last >= out_range->first && out_range->step > 0;
}

static bool scanShape(const char *cursor, ShapeFlag *shape) {
  for (NormShape *current = &shape->current; current->rank < NORM_MAX_RANK; cursor++) {
    Range *range = &shape->ranges[current->rank];
    if (!scanRange(&cursor, range))
      return false;
    current->sizes[current->rank++] = range->first;
    if (!*cursor || !strchr("xX,", *cursor))
      return !*cursor;
  }
  return false;
}

static bool hasRanges(const ShapeFlag *shape) {
  for (int d = 0; d < shape->current.rank; d++)
    if (shape->ranges[d].last > shape->ranges[d].first)
      return true;
  return false;
}

// Returns the tensor that `*text` names. A result in place stands for the input that it overwrites.
static int takeTensor(const NormSignature *signature, const char *flag, const char **text) {
  const char *whole = *text;
  int index = viewsTakeParameter(signature, flag, text);
  if (index == NO_PARAMETER)
    return index;
  const NormParameter *parameter = normSignatureGetParameter(signature, (size_t)index);
  if (parameter->rank == NORM_RANK_SCALAR)
    toolFail("--%s %s: '%s' is a scalar", flag, whole, parameter->name);
  return parameter->overwrites >= 0 ? parameter->overwrites : index;
}

static int requireTensor(const NormSignature *signature, const char *flag, const char **text) {
  int index = takeTensor(signature, flag, text);
  if (index == NO_PARAMETER)
    toolFail("--%s %s: name the tensor first, as in NAME=%s; the function is %s", flag, *text,
             *text, normSignatureGetText(signature));
  return index;
}

static void readShape(Views *views, const char *text) {
  ShapeFlag *shape = &views->shapes[views->shapeCount++];
  const char *sizes = text;
  shape->parameter = takeTensor(views->signature, "shape", &sizes);
  if (!scanShape(sizes, shape))
    toolFail("--shape %s: expected 1 to %d sizes, as in 16x4096; a size may be START:END:STEP",
             text, NORM_MAX_RANK);
  views->isSweep |= hasRanges(shape);
}

static void readStrides(Views *views, const char *text) {
  const char *strides = text;
  int index = requireTensor(views->signature, "strides", &strides);
  int rank = normSignatureGetParameter(views->signature, (size_t)index)->rank;
  ShapeFlag parsed = {0};
  if (!scanShape(strides, &parsed) || hasRanges(&parsed) || parsed.current.rank != rank)
    toolFail("--strides %s: expected %d strides of 0 or more, separated by commas", text, rank);
  views->strides[index] = parsed.current;
}

static void readOffset(Views *views, const char *text) {
  int index = requireTensor(views->signature, "offset", &text);
  views->offsets[index] = flagsParseInteger("offset", text, 0);
  if (views->offsets[index] > maxOffset)
    toolFail("--offset %s is beyond any memory", text);
}

Views *viewsCreate(const NormSignature *signature, const SharedOptions *options) {
  Views *views = toolAllocateZeroed(1, sizeof *views);
  views->signature = signature;
  views->shapes = toolAllocateZeroed((size_t)options->shapes.count, sizeof *views->shapes);
  for (int i = 0; i < options->shapes.count; i++)
    readShape(views, options->shapes.items[i]);
  for (int i = 0; i < options->strides.count; i++)
    readStrides(views, options->strides.items[i]);
  for (int i = 0; i < options->offsets.count; i++)
    readOffset(views, options->offsets.items[i]);
  return views;
}

void viewsDestroy(Views *views) {
  free(views->shapes);
  free(views);
}

bool viewsAdvance(Views *views) {
  for (int i = views->shapeCount - 1; i >= 0; i--) {
    ShapeFlag *shape = &views->shapes[i];
    for (int d = shape->current.rank - 1; d >= 0; d--) {
      const Range *range = &shape->ranges[d];
      int64_t *size = &shape->current.sizes[d];
      int64_t step = range->doubles && *size > 0 ? *size : range->step;
      bool hasNext = range->last - *size >= step;
      *size = hasNext ? *size + step : range->first;
      if (hasNext)
        return true;
    }
  }
  return false;
}

ShapeText viewsFormatShape(const NormArgument *tensor) {
  ShapeText shape = {"scalar"};
  char *end = shape.text;
  for (int d = 0; d < tensor->rank; d++)
    end += sprintf(end, "%s%" PRId64, d > 0 ? "x" : "", tensor->sizes[d]);
  return shape;
}

static bool viewsHaveSameShape(const NormArgument *left, const NormArgument *right) {
  return strcmp(viewsFormatShape(left).text, viewsFormatShape(right).text) == 0;
}

static int findFirstTensor(const NormSignature *signature) {
  for (size_t i = 0; i < normSignatureGetInputCount(signature); i++)
    if (normSignatureGetParameter(signature, i)->rank > 0)
      return (int)i;
  return NO_PARAMETER;
}

static NormArgument tensorOfShape(const Views *views, int index, const NormShape *shape) {
  NormElementType element = normSignatureGetParameter(views->signature, (size_t)index)->element;
  return normArgumentTensor(NULL, element, shape->rank, shape->sizes, NULL);
}

static NormStatus setShape(const Views *views, const ShapeFlag *shape, NormArgument *arguments) {
  NormArgument tensor = tensorOfShape(views, shape->parameter, &shape->current);
  NormArgument *known = &arguments[shape->parameter];
  if (known->rank > 0 && !viewsHaveSameShape(known, &tensor))
    return normStatusCreate(
        NORM_INVALID_ARGUMENT, "'%s' is given as %s, and --shape says %s",
        normSignatureGetParameter(views->signature, (size_t)shape->parameter)->name,
        viewsFormatShape(known).text, viewsFormatShape(&tensor).text);
  *known = tensor;
  return normStatusOk();
}

// A --shape may say again what the first tensor's value already does.
static bool repeatsFirstTensor(const Views *views, const NormShape *shape,
                               const NormArgument *arguments) {
  int first = findFirstTensor(views->signature);
  if (first == NO_PARAMETER)
    return false;
  NormArgument tensor = tensorOfShape(views, first, shape);
  return viewsHaveSameShape(&arguments[first], &tensor);
}

static NormStatus solve(const Views *views, const NormShape *shapes, size_t shapeCount,
                        NormArgument *arguments) {
  size_t count = normSignatureGetParameterCount(views->signature);
  NormArgument attempt[NORM_MAX_PARAMETERS];
  memcpy(attempt, arguments, count * sizeof *attempt);
  NormStatus status = normSignatureSolve(views->signature, shapes, shapeCount, attempt, count);
  if (normStatusIsOk(status))
    memcpy(arguments, attempt, count * sizeof *attempt);
  if (normStatusIsOk(status) || shapeCount == 0 || !repeatsFirstTensor(views, shapes, arguments))
    return status;
  normStatusDestroy(status);
  return normSignatureSolve(views->signature, shapes + 1, shapeCount - 1, arguments, count);
}

static NormStatus resolveShapes(const Views *views, NormArgument *arguments) {
  NormShape *unnamed = toolAllocateZeroed((size_t)views->shapeCount, sizeof *unnamed);
  size_t unnamedCount = 0;
  NormStatus status = normStatusOk();
  for (int i = 0; i < views->shapeCount && normStatusIsOk(status); i++) {
    if (views->shapes[i].parameter == NO_PARAMETER)
      unnamed[unnamedCount++] = views->shapes[i].current;
    else
      status = setShape(views, &views->shapes[i], arguments);
  }
  if (normStatusIsOk(status))
    status = solve(views, unnamed, unnamedCount, arguments);
  free(unnamed);
  return status;
}

NormStatus viewsResolve(const Views *views, NormArgument *arguments) {
  NormStatus status = resolveShapes(views, arguments);
  const NormParameter *parameter = NULL;
  for (size_t i = 0; (parameter = normSignatureGetParameter(views->signature, i)); i++) {
    if (!normStatusIsOk(status) || parameter->rank == NORM_RANK_SCALAR)
      continue;
    size_t owner = parameter->overwrites >= 0 ? (size_t)parameter->overwrites : i;
    const NormShape *strides = &views->strides[owner];
    size_t offset = (size_t)views->offsets[owner] * normElementTypeGetSize(parameter->element);
    bool isNibble = normElementTypeGetBits(parameter->element) == 4;
    if (isNibble && offset % 2)
      return normStatusCreate(
          NORM_INVALID_ARGUMENT,
          "'%s' holds %s, two to a byte, so its offset must be even, but is %zu", parameter->name,
          normElementTypeGetName(parameter->element), offset);
    offset /= isNibble ? 2 : 1;
    // NOLINTNEXTLINE(performance-no-int-to-ptr): only its alignment is ever looked at.
    arguments[i] = normArgumentTensor((void *)offset, parameter->element, arguments[i].rank,
                                      arguments[i].sizes, strides->rank ? strides->sizes : NULL);
    if (normArgumentGetSpanBytes(&arguments[i]) < 0 ||
        normArgumentGetElementCount(&arguments[i]) < 0)
      status = normStatusCreate(NORM_INVALID_ARGUMENT, "'%s' of shape %s is beyond any memory",
                                parameter->name, viewsFormatShape(&arguments[i]).text);
  }
  return status;
}
