#include "tools/norm-run/literal.h"

#include <ctype.h>
#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "tools/common/flags.h"
#include "tools/common/tool.h"

enum { MAX_ELEMENTS = 1 << 27, UNKNOWN = -1 };

typedef union {
  double real;
  int64_t integer;
} Number;

typedef struct {
  const char *text;
  const char *cursor;
  bool wantsIntegers;
  int rank;
  int64_t sizes[NORM_MAX_RANK];
  Number *numbers;
  size_t count;
  size_t capacity;
} Parser;

bool literalMatches(const char *text) {
  if (text[0] == '[')
    return !strstr(text, ".npy") && !strstr(text, ".npz") && !strstr(text, ".safetensors");
  char *end = NULL;
  (void)strtod(text, &end);
  return end != text && *end == '\0';
}

static _Noreturn void fail(const Parser *parser, const char *problem) {
  toolFail("%s, at character %td of '%s'", problem, parser->cursor - parser->text + 1,
           parser->text);
}

static void skipSpaces(Parser *parser) {
  while (isspace((unsigned char)*parser->cursor))
    parser->cursor++;
}

static bool consume(Parser *parser, char character) {
  skipSpaces(parser);
  if (*parser->cursor != character)
    return false;
  parser->cursor++;
  skipSpaces(parser);
  return true;
}

// Returns the first of `runs` runs of `length` new numbers.
static Number *grow(Parser *parser, uint64_t runs, size_t length) {
  if (length && runs > (MAX_ELEMENTS - parser->count) / length)
    fail(parser, "a literal may have at most 134217728 elements");
  size_t start = parser->count;
  parser->count += runs * length;
  if (parser->count >= parser->capacity) {
    parser->capacity = parser->count * 2 + 1;
    parser->numbers = toolResize(parser->numbers, parser->capacity, sizeof(Number));
  }
  return parser->numbers + start;
}

// Anything that fits 64 bits, signed or not, and also a whole number written as 1e3 or 2.0.
static int64_t readInteger(const Parser *parser, double real, const char *realEnd) {
  const char *text = parser->cursor;
  int base = strncmp(text + (text[0] == '-'), "0x", 2) == 0 ? 16 : 10;
  char *end = NULL;
  errno = 0;
  int64_t value = text[0] == '-' ? strtoll(text, &end, base) : (int64_t)strtoull(text, &end, base);
  if (end == realEnd && errno == 0)
    return value;
  if (end == realEnd || !(fabs(real) <= 0x1p53) || real != floor(real))
    fail(parser, "expected an integer of at most 64 bits");
  return (int64_t)real;
}

static Number readNumber(Parser *parser, bool wantsInteger) {
  char *end = NULL;
  Number number = {.real = strtod(parser->cursor, &end)};
  if (end == parser->cursor)
    fail(parser, "expected a number");
  if (wantsInteger)
    number.integer = readInteger(parser, number.real, end);
  parser->cursor = end;
  return number;
}

static int64_t readRange(Parser *parser) {
  int64_t first = readNumber(parser, true).integer;
  consume(parser, ':');
  int64_t end = readNumber(parser, true).integer;
  if (end < first)
    fail(parser, "the range ends before it starts");
  uint64_t length = (uint64_t)end - (uint64_t)first;
  Number *numbers = grow(parser, length, 1);
  for (int64_t value = first; value < end; value++)
    *numbers++ = parser->wantsIntegers ? (Number){.integer = value} : (Number){(double)value};
  return (int64_t)length;
}

// Reads a number or a range, and returns its length.
static int64_t readLeaf(Parser *parser, int depth) {
  if (parser->rank != UNKNOWN && parser->rank != depth)
    fail(parser, "numbers and lists are mixed at one depth");
  parser->rank = depth;
  const char *start = parser->cursor;
  Number number = readNumber(parser, parser->wantsIntegers);
  if (depth > 0 && consume(parser, ':')) {
    parser->cursor = start;
    return readRange(parser);
  }
  *grow(parser, 1, 1) = number;
  return 1;
}

// Reads an optional `*N` after the numbers from `start` on, and returns N.
static int64_t readRepeat(Parser *parser, size_t start) {
  int64_t times = 1;
  if (consume(parser, '*') &&
      (!flagsScanInteger(&parser->cursor, &times) || times < 1 || times > MAX_ELEMENTS))
    fail(parser, "expected a count from 1 to 134217728 after '*'");
  size_t length = parser->count - start;
  Number *copies = grow(parser, (uint64_t)times - 1, length);
  for (size_t i = 0; i < (size_t)(times - 1) * length; i++)
    copies[i] = parser->numbers[start + i];
  return times;
}

// Reads the rest of a list that is inside `depth` others.
static void readList(Parser *parser, int depth) {
  if (depth == NORM_MAX_RANK)
    fail(parser, "lists are nested more than 8 deep");
  if (parser->rank != UNKNOWN && depth >= parser->rank)
    fail(parser, "numbers and lists are mixed at one depth");
  int64_t length = 0;
  for (bool isFirst = true; !consume(parser, ']'); isFirst = false) {
    if (!isFirst && !consume(parser, ','))
      fail(parser, "expected ',' or ']'");
    size_t start = parser->count;
    int64_t items = 1;
    if (consume(parser, '['))
      readList(parser, depth + 1);
    else
      items = readLeaf(parser, depth + 1);
    length += items * readRepeat(parser, start);
  }
  if (parser->rank == UNKNOWN)
    parser->rank = depth + 1;
  if (parser->sizes[depth] != UNKNOWN && parser->sizes[depth] != length)
    fail(parser, "this list's length differs from that of the one before");
  parser->sizes[depth] = length;
}

Array literalParse(const char *text, bool wantsIntegers) {
  Parser parser = {.text = text, .cursor = text, .wantsIntegers = wantsIntegers, .rank = UNKNOWN};
  for (int d = 0; d < NORM_MAX_RANK; d++)
    parser.sizes[d] = UNKNOWN;
  if (consume(&parser, '['))
    readList(&parser, 0);
  else
    readLeaf(&parser, 0);
  if (*parser.cursor)
    fail(&parser, "expected the end of the literal");
  NormElementType element = wantsIntegers ? NORM_I64 : NORM_F64;
  return (Array){.view =
                     normArgumentTensor(parser.numbers, element, parser.rank, parser.sizes, NULL),
                 .storage = parser.numbers};
}
