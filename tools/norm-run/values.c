#include "tools/norm-run/values.h"

#include "tools/common/tool.h"
#include "tools/norm-run/array_file.h"
#include "tools/norm-run/literal.h"
#include "tools/norm-run/npy.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const NormParameter *parameterOf(const Values *values, size_t index) {
  return normSignatureGetParameter(values->signature, index);
}

// Gives each word of one flag to a parameter from `first` up to `end`: by name, or else in order.
static void assignWords(const NormSignature *signature, const char *flag, const WordList *words,
                        size_t first, size_t end, const char **out_texts) {
  const char *role = strcmp(flag, "input") == 0 ? "input" : "result";
  size_t next = first;
  for (int i = 0; i < words->count; i++) {
    const char *text = words->items[i];
    bool isPath = access(text, F_OK) == 0;
    int named = isPath ? NO_PARAMETER : viewsTakeParameter(signature, flag, &text);
    size_t index = named == NO_PARAMETER ? next++ : (size_t)named;
    if (index < first || index >= end)
      toolFail("--%s %s: there is no such %s in %s", flag, words->items[i], role,
               normSignatureGetText(signature));
    if (out_texts[index])
      toolFail("--%s is given twice for '%s'", flag,
               normSignatureGetParameter(signature, index)->name);
    out_texts[index] = text;
  }
  for (size_t i = first; i < end && next > first && strcmp(role, "input") == 0; i++)
    if (!out_texts[i])
      toolFail("no --input for '%s' of %s; give one for each input ('random' will do), or name "
               "them as in NAME=VALUE",
               normSignatureGetParameter(signature, i)->name, normSignatureGetText(signature));
}

// In PATH:ARRAY both parts may hold colons, so the path is the longest start that names a file.
static size_t measurePath(const char *text) {
  char *path = toolFormat("%s", text);
  for (char *colon = NULL; access(path, F_OK) != 0 && (colon = strrchr(path, ':'));)
    *colon = '\0';
  size_t length = access(path, F_OK) == 0 || strcmp(path, "-") == 0 ? strlen(path) : strlen(text);
  free(path);
  return length;
}

static Array readFile(const char *text, const NormParameter *parameter) {
  size_t length = measurePath(text);
  char *path = toolFormat("%.*s", (int)length, text);
  ArrayRequest request = {text[length] ? text + length + 1 : NULL, parameter->name,
                          parameter->element};
  FileView file = inputFileView(path);
  Array array = {0};
  toolRequire(normStatusPrefix(arrayFileParse(file.bytes, file.size, &request, &array), "%s",
                               inputFileName(path)));
  inputFileClose(file);
  free(path);
  return array;
}

static void readValue(const NormParameter *parameter, bool isInput, const char *text,
                      Value *value) {
  value->text = text;
  if (!text || strcmp(text, isInput ? "random" : "any") == 0)
    return;
  if (isInput && strcmp(text, "iota") == 0 && parameter->rank != NORM_RANK_SCALAR) {
    value->kind = VALUE_IOTA;
    return;
  }
  value->kind = literalMatches(text) ? VALUE_LITERAL : VALUE_FILE;
  value->array = value->kind == VALUE_FILE
                     ? readFile(text, parameter)
                     : literalParse(text, !normElementTypeIsFloat(parameter->element));
  toolRequire(normStatusPrefix(arrayPrepare(&value->array, parameter->element), "%s, for '%s'",
                               text, parameter->name));
}

static void startOutputs(Values *values, const WordList *outputs) {
  size_t count = normSignatureGetParameterCount(values->signature);
  const char *paths[NORM_MAX_PARAMETERS] = {0};
  assignWords(values->signature, "output", outputs, normSignatureGetInputCount(values->signature),
              count, paths);
  for (size_t i = 0; i < count; i++) {
    if (!paths[i])
      continue;
    for (size_t j = 0; j < i; j++)
      if (paths[j] && strcmp(paths[i], paths[j]) == 0 && strcmp(paths[i], "/dev/null") != 0)
        toolFail("--output %s is given for two results", paths[i]);
    values->items[i].output = outputFileCreate(paths[i]);
    values->writesStandardOutput |= strcmp(paths[i], "-") == 0;
  }
}

Values *valuesCreate(const NormSignature *signature, size_t givenCount, const WordList *inputs,
                     const WordList *expected, const WordList *outputs) {
  size_t count = normSignatureGetParameterCount(signature);
  size_t inputCount = normSignatureGetInputCount(signature);
  const char *texts[NORM_MAX_PARAMETERS] = {0};
  assignWords(signature, "input", inputs, 0, givenCount, texts);
  assignWords(signature, "expect", expected, inputCount, count, texts);
  Values *values = toolAllocateZeroed(1, sizeof *values);
  values->signature = signature;
  for (size_t i = 0; i < count; i++) {
    readValue(parameterOf(values, i), i < inputCount, texts[i], &values->items[i]);
    values->hasExpected |= i >= inputCount && values->items[i].kind != VALUE_OPEN;
  }
  startOutputs(values, outputs);
  return values;
}

void valuesDestroy(Values *values) {
  for (size_t i = 0; i < NORM_MAX_PARAMETERS; i++)
    free(values->items[i].array.storage);
  free(values);
}

static bool hasArray(const Value *value) {
  return value->kind == VALUE_LITERAL || value->kind == VALUE_FILE;
}

static NormStatus readScalar(const Value *value, const NormParameter *parameter,
                             NormArgument *out_scalar) {
  if (normArgumentGetElementCount(&value->array.view) != 1)
    return normStatusCreate(NORM_INVALID_ARGUMENT, "'%s' is a scalar, and %s has shape %s",
                            parameter->name, value->text,
                            viewsFormatShape(&value->array.view).text);
  bool isReal = normElementTypeIsFloat(parameter->element);
  Array number = arrayConvert(&value->array.view, isReal ? NORM_F64 : NORM_I64);
  *out_scalar = isReal ? normArgumentReal(*(const double *)number.storage)
                       : normArgumentInteger(*(const int64_t *)number.storage);
  free(number.storage);
  return normStatusOk();
}

// Sets an input's shape or value, where what it was given says so. With `padsLiterals`, a literal
// of a lower rank stands for one with leading sizes of 1.
static NormStatus describeInput(const Value *value, const NormParameter *parameter,
                                bool padsLiterals, NormArgument *out_argument) {
  if (parameter->rank == NORM_RANK_SCALAR)
    return readScalar(value, parameter, out_argument);
  const NormArgument *view = &value->array.view;
  int added = parameter->rank - view->rank;
  if (added < 0 || (added > 0 && view->rank > 0 && value->kind == VALUE_FILE))
    return normStatusCreate(NORM_INVALID_ARGUMENT, "'%s' has rank %d, and %s has shape %s",
                            parameter->name, parameter->rank, value->text,
                            viewsFormatShape(view).text);
  if (view->rank == 0 || (added > 0 && !padsLiterals))
    return normStatusOk();
  int64_t sizes[NORM_MAX_RANK];
  for (int d = 0; d < parameter->rank; d++)
    sizes[d] = d < added ? 1 : view->sizes[d - added];
  *out_argument = normArgumentTensor(NULL, parameter->element, parameter->rank, sizes, NULL);
  return normStatusOk();
}

static NormStatus resolve(const Values *values, const Views *views, bool padsLiterals,
                          NormArgument *out_arguments) {
  memset(out_arguments, 0,
         normSignatureGetParameterCount(values->signature) * sizeof *out_arguments);
  for (size_t i = 0; i < normSignatureGetInputCount(values->signature); i++)
    if (hasArray(&values->items[i]))
      TOOL_TRY(describeInput(&values->items[i], parameterOf(values, i), padsLiterals,
                             &out_arguments[i]));
  return viewsResolve(views, out_arguments);
}

NormStatus valuesResolve(const Values *values, const Views *views, NormArgument *out_arguments) {
  NormStatus status = resolve(values, views, false, out_arguments);
  if (!normStatusIsOk(status) && views->shapeCount == 0) {
    normStatusDestroy(status);
    status = resolve(values, views, true, out_arguments);
  }
  TOOL_TRY(status);
  NormArgument view;
  for (size_t i = 0; i < normSignatureGetParameterCount(values->signature); i++)
    if (hasArray(&values->items[i]) && out_arguments[i].rank != NORM_RANK_SCALAR)
      TOOL_TRY(valuesGetView(values, i, &out_arguments[i], &view));
  return normStatusOk();
}

NormStatus valuesGetView(const Values *values, size_t index, const NormArgument *like,
                         NormArgument *out_view) {
  const Value *value = &values->items[index];
  int rank = value->array.view.rank;
  bool mayRepeat = value->kind == VALUE_LITERAL || rank == 0;
  if ((mayRepeat || rank == like->rank) && arrayBroadcast(&value->array, like, out_view))
    return normStatusOk();
  return normStatusCreate(NORM_INVALID_ARGUMENT, "'%s' has shape %s, and %s has shape %s",
                          parameterOf(values, index)->name, viewsFormatShape(like).text,
                          value->text, viewsFormatShape(&value->array.view).text);
}

static NormStatus fillIota(const NormArgument *tensor) {
  Array indices = arrayAllocate(tensor, NORM_I64);
  for (int64_t i = 0, count = normArgumentGetElementCount(tensor); i < count; i++)
    ((int64_t *)indices.storage)[i] = i;
  NormStatus status = normArgumentConvert(tensor, &indices.view);
  free(indices.storage);
  return status;
}

static NormStatus fillGiven(const Values *values, size_t index, const NormArgument *tensor) {
  if (values->items[index].kind == VALUE_IOTA)
    return fillIota(tensor);
  NormArgument view;
  TOOL_TRY(valuesGetView(values, index, tensor, &view));
  return normArgumentConvert(tensor, &view);
}

// An integer scalar that is also a size got its value with the shapes.
static bool isFixedBySizes(const NormArgument *arguments, size_t count, const NormArgument *input) {
  if (input->rank != NORM_RANK_SCALAR || normElementTypeIsFloat(input->element))
    return false;
  for (size_t i = 0; i < count; i++)
    for (int d = 0; d < arguments[i].rank; d++)
      if (arguments[i].sizes[d] == 0)
        return true;
  return input->integer != 0;
}

NormStatus valuesFillGiven(const Values *values, NormArgument *arguments, bool *out_isRandom) {
  size_t count = normSignatureGetParameterCount(values->signature);
  for (size_t i = 0; i < normSignatureGetInputCount(values->signature); i++) {
    if (values->items[i].kind == VALUE_OPEN)
      out_isRandom[i] = !isFixedBySizes(arguments, count, &arguments[i]);
    else if (arguments[i].rank != NORM_RANK_SCALAR)
      TOOL_TRY(fillGiven(values, i, &arguments[i]));
  }
  return normStatusOk();
}

NormStatus valuesFill(const Values *values, const NormProgram *program,
                      const NormCheckOptions *options, NormArgument *arguments) {
  size_t count = normSignatureGetParameterCount(values->signature);
  bool isRandom[NORM_MAX_PARAMETERS] = {0};
  TOOL_TRY(valuesFillGiven(values, arguments, isRandom));
  return memchr(isRandom, true, sizeof isRandom)
             ? normProgramFillInputs(program, options, arguments, count, isRandom)
             : normStatusOk();
}
