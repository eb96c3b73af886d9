#include "writer.h"

#include <inttypes.h>
#include <stdarg.h>
#include <string.h>

Word wordOf(const char *format, ...) {
  Word word;
  va_list arguments;
  va_start(arguments, format);
  (void)vsnprintf(word.text, sizeof word.text, format, arguments);
  va_end(arguments);
  return word;
}

void wordAppend(Word *word, const char *format, ...) {
  size_t length = strlen(word->text);
  va_list arguments;
  va_start(arguments, format);
  (void)vsnprintf(word->text + length, sizeof word->text - length, format, arguments);
  va_end(arguments);
}

static const char *comma(int position) {
  return position ? ", " : "";
}

// Values

static bool isUnit(Value value, int position) {
  return value.units >> value.dims[position] & 1;
}

int64_t valueSize(const Writer *w, Value value, int position) {
  return isUnit(value, position) ? 1 : w->sizes[value.dims[position]];
}

bool valueIsDynamic(const Writer *w, Value value, int position) {
  return !isUnit(value, position) && w->dynamic[value.dims[position]];
}

static bool hasStaticShape(const Writer *w, Value value) {
  for (int i = 0; i < value.rank; i++)
    if (valueIsDynamic(w, value, i))
      return false;
  return true;
}

// The verifier takes no offset into a static size of 0.
bool valueCanBeSliced(const Writer *w, Value value) {
  for (int i = 0; i < value.rank; i++)
    if (!valueIsDynamic(w, value, i) && valueSize(w, value, i) == 0)
      return false;
  return true;
}

int valuePosition(Value value, int dim) {
  for (int i = 0; i < value.rank; i++)
    if (value.dims[i] == dim)
      return i;
  return -1;
}

Value valueWithElement(Value value, NormElementType element) {
  value.element = element;
  return value;
}

Value valueReduced(Value value, unsigned axes, bool keep) {
  Value result = value;
  result.rank = 0;
  for (int i = 0; i < value.rank; i++) {
    unsigned bit = 1U << value.dims[i];
    if (axes >> i & 1)
      result.units = keep ? result.units | bit : result.units & ~bit;
    if (keep || !(axes >> i & 1))
      result.dims[result.rank++] = value.dims[i];
  }
  return result;
}

Word typeWithSizes(const Writer *w, Value value, const int64_t *sizes) {
  Word type = wordOf("tensor<");
  for (int i = 0; i < value.rank; i++)
    if (valueIsDynamic(w, value, i))
      wordAppend(&type, "?x");
    else
      wordAppend(&type, "%" PRId64 "x", sizes ? sizes[i] : valueSize(w, value, i));
  wordAppend(&type, "%s>", normElementTypeGetName(value.element));
  return type;
}

Word typeOf(const Writer *w, Value value) {
  return typeWithSizes(w, value, NULL);
}

Word axesList(unsigned axes) {
  Word list = wordOf("[");
  for (int i = 0, count = 0; axes >> i; i++)
    if (axes >> i & 1)
      wordAppend(&list, "%s%d", comma(count++), i);
  wordAppend(&list, "]");
  return list;
}

// Ops

Value writerNewValue(Writer *w, Value like) {
  like.id = w->nextId++;
  return like;
}

Value writeOp(Writer *w, Value like, const char *format, ...) {
  Value value = writerNewValue(w, like);
  (void)fprintf(w->body, "  %%v%d = ", value.id);
  va_list arguments;
  va_start(arguments, format);
  (void)vfprintf(w->body, format, arguments);
  va_end(arguments);
  (void)fputc('\n', w->body);
  return value;
}

void writeLine(Writer *w, const char *format, ...) {
  (void)fputs("  ", w->body);
  va_list arguments;
  va_start(arguments, format);
  (void)vfprintf(w->body, format, arguments);
  va_end(arguments);
  (void)fputc('\n', w->body);
}

Value writeUnary(Writer *w, const char *op, Value a) {
  return writeOp(w, a, "%s %%v%d : %s", op, a.id, typeOf(w, a).text);
}

Value writeBinary(Writer *w, const char *op, Value a, Value b) {
  return writeOp(w, a, "%s %%v%d, %%v%d : %s", op, a.id, b.id, typeOf(w, a).text);
}

Value writeCast(Writer *w, const char *op, Value a, NormElementType element) {
  Value result = valueWithElement(a, element);
  return writeOp(w, result, "%s %%v%d : %s %s %s", op, a.id, typeOf(w, a).text,
                 strcmp(op, "norm.convert") ? "to" : "->", typeOf(w, result).text);
}

Value writeConversion(Writer *w, Value a, NormElementType element) {
  size_t from = normElementTypeGetSize(a.element), to = normElementTypeGetSize(element);
  if (a.element == element)
    return a;
  bool mayOverflow = to == 1 || (element == NORM_F16 && a.magnitude > 1e4);
  if (from == to || (to < from && (mayOverflow || randomChance(&w->random, 10))))
    return writeCast(w, "norm.convert", a, element);
  return writeCast(w, to > from ? "arith.extf" : "arith.truncf", a, element);
}

static int writeIndex(Writer *w, int64_t index) {
  return writeOp(w, (Value){0}, "arith.constant %" PRId64 " : index", index).id;
}

static int writeDim(Writer *w, int id, Word type, int position) {
  int index = writeIndex(w, position);
  return writeOp(w, (Value){0}, "tensor.dim %%v%d, %%v%d : %s", id, index, type.text).id;
}

static int writeIndexOp(Writer *w, const char *op, int a, int64_t b) {
  int constant = writeIndex(w, b);
  return writeOp(w, (Value){0}, "%s %%v%d, %%v%d : index", op, a, constant).id;
}

int writeSize(Writer *w, Value value, int position) {
  return writeDim(w, value.id, typeOf(w, value), position);
}

// `like` supplies the shape, and `element` the type.
static Value writeBroadcast(Writer *w, int id, const char *type, const char *dims, Value like,
                            NormElementType element) {
  Value result = valueWithElement(like, element);
  if (hasStaticShape(w, like))
    return writeOp(w, result, "norm.broadcast %%v%d%s : %s -> %s", id, dims, type,
                   typeOf(w, result).text);
  return writeOp(w, result, "norm.broadcast %%v%d like %%v%d%s : %s, %s -> %s", id, like.id, dims,
                 type, typeOf(w, like).text, typeOf(w, result).text);
}

Value writeSplat(Writer *w, int scalar, Value like) {
  if (randomChance(&w->random, 75))
    return writeBroadcast(w, scalar, normElementTypeGetName(like.element), "", like, like.element);
  Word sizes = {""};
  for (int i = 0; i < like.rank; i++)
    if (valueIsDynamic(w, like, i))
      wordAppend(&sizes, "%s%%v%d", *sizes.text ? ", " : "[", writeSize(w, like, i));
  return writeOp(w, like, "tensor.splat %%v%d%s%s : %s", scalar, sizes.text, *sizes.text ? "]" : "",
                 typeOf(w, like).text);
}

Value writeConstant(Writer *w, double number, Value like) {
  Word literal =
      normElementTypeIsFloat(like.element) ? wordOf("%.6e", number) : wordOf("%.0f", number);
  like.magnitude = number < 0 ? -number : number;
  if (hasStaticShape(w, like) && randomChance(&w->random, 70))
    return writeOp(w, like, "arith.constant dense<%s> : %s", literal.text, typeOf(w, like).text);
  Value scalar = writeOp(w, like, "arith.constant %s : %s", literal.text,
                         normElementTypeGetName(like.element));
  return writeSplat(w, scalar.id, like);
}

Value writeTranspose(Writer *w, Value a, const int *dims) {
  Value result = a;
  Word permutation = {""};
  for (int i = 0; i < a.rank; i++) {
    result.dims[i] = dims[i];
    wordAppend(&permutation, "%s%d", comma(i), valuePosition(a, dims[i]));
  }
  if (!memcmp(a.dims, result.dims, sizeof a.dims))
    return a;
  return writeOp(w, result, "norm.transpose %%v%d permutation [%s] : %s -> %s", a.id,
                 permutation.text, typeOf(w, a).text, typeOf(w, result).text);
}

Value valueShuffled(Writer *w, Value a) {
  for (int i = 1; i < a.rank; i++) {
    int other = randomIn(&w->random, 0, i), held = a.dims[i];
    a.dims[i] = a.dims[other];
    a.dims[other] = held;
  }
  return a;
}

bool valueFitsIn(Value a, Value like) {
  for (int i = 0; i < a.rank; i++) {
    int position = valuePosition(like, a.dims[i]);
    if (position < 0 || (isUnit(like, position) && !isUnit(a, i)))
      return false;
  }
  return true;
}

Value writeAligned(Writer *w, Value a, Value like) {
  int order[MAX_VALUE_RANK] = {0};
  unsigned positions = 0;
  for (int i = 0, count = 0; i < like.rank; i++)
    if (valuePosition(a, like.dims[i]) >= 0) {
      order[count++] = like.dims[i];
      positions |= 1U << i;
    }
  a = writeTranspose(w, a, order);
  if (a.rank == like.rank && a.units == like.units)
    return a;
  Word dims = a.rank ? wordOf(" dims %s", axesList(positions).text) : (Word){""};
  like.magnitude = a.magnitude;
  return writeBroadcast(w, a.id, typeOf(w, a).text, dims.text, like, a.element);
}

// "[[0], [1, 2]]", with a pair at `position`.
static Word reassociation(int rank, int position) {
  Word groups = wordOf("[");
  for (int i = 0; i < rank; i++)
    if (i == position)
      wordAppend(&groups, "%s[%d, %d]", comma(i), i, i + 1);
    else
      wordAppend(&groups, "%s[%d]", comma(i), i + (i > position));
  wordAppend(&groups, "]");
  return groups;
}

static Word expandedSize(Writer *w, Value source, Value result, int position) {
  int dim = result.dims[position];
  if (!valueIsDynamic(w, result, position))
    return wordOf("%" PRId64, valueSize(w, result, position));
  if (dim < DIM_GROUP)
    return wordOf("%%v%d", writeSize(w, source, valuePosition(source, dim)));
  int whole = writeSize(w, source, valuePosition(source, w->groupedDim));
  return wordOf("%%v%d",
                writeIndexOp(w, "arith.divui", whole, w->sizes[DIM_GROUP + DIM_MEMBER - dim]));
}

Value writeExpansion(Writer *w, Value a) {
  int position = valuePosition(a, w->groupedDim);
  if (position < 0 || isUnit(a, position))
    return a;
  Value result = a;
  for (int i = result.rank++; i > position; i--)
    result.dims[i] = result.dims[i - 1];
  result.dims[position] = DIM_GROUP;
  result.dims[position + 1] = DIM_MEMBER;
  Word sizes = {""};
  for (int i = 0; i < result.rank; i++)
    wordAppend(&sizes, "%s%s", comma(i), expandedSize(w, a, result, i).text);
  return writeOp(w, result, "tensor.expand_shape %%v%d %s output_shape [%s] : %s into %s", a.id,
                 reassociation(a.rank, position).text, sizes.text, typeOf(w, a).text,
                 typeOf(w, result).text);
}

Value writeCollapse(Writer *w, Value a) {
  int position = valuePosition(a, DIM_GROUP);
  if (position < 0 || valuePosition(a, DIM_MEMBER) != position + 1 || a.units >> DIM_GROUP)
    return a;
  Value result = valueReduced(a, 1U << position, false);
  result.dims[position] = w->groupedDim;
  return writeOp(w, result, "tensor.collapse_shape %%v%d %s : %s into %s", a.id,
                 reassociation(result.rank, position).text, typeOf(w, a).text,
                 typeOf(w, result).text);
}

// Arguments and results

bool writerHasRoom(const Writer *w) {
  return w->inputCount + 6 <= MAX_INPUTS;
}

static Input *addInput(Writer *w, Value like) {
  Input *input = &w->inputs[w->inputCount++];
  *input = (Input){w->nextId++, typeOf(w, like), like.rank, .value = like, .overwrittenBy = -1};
  for (int i = 0; i < like.rank; i++)
    input->sizes[i] = valueSize(w, like, i);
  return input;
}

Value writePlainInput(Writer *w, Value like) {
  like.id = addInput(w, like)->id;
  return like;
}

int writeScalarInput(Writer *w, NormElementType element) {
  Input *input = addInput(w, (Value){.element = element});
  input->type = wordOf("%s", normElementTypeGetName(element));
  input->rank = -1;
  return input->id;
}

Value writeSlicedInput(Writer *w, Value like, Word *out_slice) {
  Input *input = addInput(w, like);
  input->isSliced = true;
  Word offsets = {""}, sizes = {""}, steps = {""};
  for (int i = 0; i < like.rank; i++) {
    bool cut = !valueIsDynamic(w, like, i) && randomChance(&w->random, 60);
    int offset = cut ? randomIn(&w->random, 0, 2) * (randomChance(&w->random, 50) ? 8 : 1) : 0;
    int step = cut && randomChance(&w->random, 20) ? 2 : 1;
    input->sizes[i] = offset + step * input->sizes[i] + (cut ? randomIn(&w->random, 0, 2) : 0);
    wordAppend(&offsets, "%s%d", comma(i), offset);
    wordAppend(&steps, "%s%d", comma(i), step);
  }
  input->type = typeWithSizes(w, like, input->sizes);
  for (int i = 0; i < like.rank; i++)
    if (valueIsDynamic(w, like, i))
      wordAppend(&sizes, "%s%%v%d", comma(i), writeDim(w, input->id, input->type, i));
    else
      wordAppend(&sizes, "%s%" PRId64, comma(i), valueSize(w, like, i));
  *out_slice = wordOf("[%s] [%s] [%s]", offsets.text, sizes.text, steps.text);
  return writeOp(w, like, "tensor.extract_slice %%v%d%s : %s to %s", input->id, out_slice->text,
                 input->type.text, typeOf(w, like).text);
}

Value writeInput(Writer *w, Value like) {
  like.magnitude = 20;
  int roll = randomIn(&w->random, 0, 99);
  bool viewed = recipeHas(w->recipe, PART_INPUT_VIEWS) && like.rank > 0;
  Word slice;
  if (viewed && roll < 8 && valueCanBeSliced(w, like))
    return writeSlicedInput(w, like, &slice);
  Value stored = like;
  if (viewed && roll < 16) {
    stored.dims[0] = like.dims[like.rank - 1];
    stored.dims[like.rank - 1] = like.dims[0];
  } else if (viewed && w->isLayer && roll < 35) {
    stored = valueShuffled(w, like);
  }
  return writeTranspose(w, writePlainInput(w, stored), like.dims);
}

void writerList(Writer *w, Value value) {
  if (w->listedCount < MAX_LISTED)
    w->listed[w->listedCount++] = value;
}

void writerAddResult(Writer *w, int id, Word type) {
  if (w->resultCount < MAX_RESULTS)
    w->results[w->resultCount++] = (Result){id, type};
}
