#include "tools/norm-run/npy.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tools/common/flags.h"
#include "tools/common/tool.h"

static const char magic[] = "\x93NUMPY";
enum { MAGIC_SIZE = sizeof magic - 1, HEADER_ALIGNMENT = 64 };

typedef struct {
  StoredLayout layout;
  NormElementType rawElement;
  size_t dataOffset;
} Header;

static bool consume(const char **cursor, const char *token) {
  while (isspace((unsigned char)**cursor))
    ++*cursor;
  if (strncmp(*cursor, token, strlen(token)) != 0)
    return false;
  *cursor += strlen(token);
  return true;
}

// Reads a quoted string of printable characters.
static bool readString(const char **cursor, char *text, size_t capacity) {
  if (!consume(cursor, "'") && !consume(cursor, "\""))
    return false;
  char quote = (*cursor)[-1];
  size_t length = 0;
  while (**cursor != quote && isprint((unsigned char)**cursor) && length + 1 < capacity)
    text[length++] = *(*cursor)++;
  text[length] = '\0';
  if (**cursor != quote)
    return false;
  ++*cursor;
  return true;
}

// NumPy saves a type that it lacks as bytes with no meaning. It would have named any other type, so
// to read those bytes as one would give wrong numbers.
static NormStatus takeRawType(const char *text, size_t size, Header *header) {
  NormElementType element = header->rawElement;
  header->layout.type = storedTypeOf(element);
  header->layout.isRaw = true;
  if (header->layout.type->size == size && !header->layout.type->isInNumpy)
    return normStatusOk();
  return normStatusCreate(NORM_INVALID_ARGUMENT,
                          "the element type '%s' stands for the raw bits of %s, and the parameter "
                          "is %s; save the array as float32, or as .safetensors",
                          text, size == 2 ? "bf16" : "a type of 8 bits or fewer",
                          normElementTypeGetName(element));
}

static NormStatus readType(const char **cursor, Header *header) {
  char text[32];
  if (!readString(cursor, text, sizeof text))
    return DAMAGED("'descr' is not a plain type; structured arrays cannot be read");
  header->layout.isBigEndian = text[0] == '>';
  const char *code = text + (text[0] && strchr("<>|=", text[0]));
  if (strcmp(code, "V1") == 0 || strcmp(code, "V2") == 0)
    return takeRawType(text, (size_t)(code[1] - '0'), header);
  header->layout.type = storedTypeFromNpy(code);
  if (header->layout.type)
    return normStatusOk();
  return DAMAGED("the element type '%s' is not a float, integer or boolean type", text);
}

static NormStatus readOrder(const char **cursor, Header *header) {
  header->layout.isFortranOrder = consume(cursor, "True");
  if (!header->layout.isFortranOrder && !consume(cursor, "False"))
    return DAMAGED("'fortran_order' is neither True nor False");
  return normStatusOk();
}

static NormStatus readShape(const char **cursor, Header *header) {
  NormShape *shape = &header->layout.shape;
  if (!consume(cursor, "("))
    return DAMAGED("'shape' is not a tuple");
  for (bool mayContinue = true; !consume(cursor, ")"); mayContinue = consume(cursor, ",")) {
    int64_t size = 0;
    if (!mayContinue || !flagsScanInteger(cursor, &size) || size < 0)
      return DAMAGED("'shape' is not a tuple of sizes");
    if (shape->rank == NORM_MAX_RANK)
      return DAMAGED("the array has more than %d dimensions", NORM_MAX_RANK);
    shape->sizes[shape->rank++] = size;
    consume(cursor, "L"); // Python 2 wrote this after long integers.
  }
  return normStatusOk();
}

static NormStatus readDictionary(const char *cursor, Header *header) {
  static const struct {
    const char *key;
    NormStatus (*read)(const char **cursor, Header *header);
  } fields[] = {{"descr", readType}, {"fortran_order", readOrder}, {"shape", readShape}};
  enum { FIELD_COUNT = sizeof fields / sizeof *fields };
  unsigned seen = 0;
  if (!consume(&cursor, "{"))
    return DAMAGED("the header is not a dictionary");
  for (bool mayContinue = true; !consume(&cursor, "}"); mayContinue = consume(&cursor, ",")) {
    char key[32];
    if (!mayContinue || !readString(&cursor, key, sizeof key) || !consume(&cursor, ":"))
      return DAMAGED("the header's dictionary is malformed");
    unsigned field = 0;
    while (field < FIELD_COUNT && strcmp(fields[field].key, key) != 0)
      field++;
    if (field == FIELD_COUNT || (seen & (1U << field)))
      return DAMAGED("the header has an unknown or repeated key '%s'", key);
    seen |= 1U << field;
    NormStatus status = fields[field].read(&cursor, header);
    if (!normStatusIsOk(status))
      return status;
  }
  if (seen != (1U << FIELD_COUNT) - 1)
    return DAMAGED("the header lacks 'descr', 'fortran_order' or 'shape'");
  return normStatusOk();
}

bool npyMatches(const char *bytes, size_t size) {
  return size >= MAGIC_SIZE + 2 && memcmp(bytes, magic, MAGIC_SIZE) == 0;
}

static NormStatus readHeader(const char *bytes, size_t size, Header *header) {
  if (!npyMatches(bytes, size))
    return DAMAGED("not a .npy file: it does not start with NumPy's signature");
  int version = (unsigned char)bytes[MAGIC_SIZE];
  if (version < 1 || version > 3)
    return DAMAGED("format version %d is not one of 1, 2 and 3", version);
  size_t lengthSize = version == 1 ? 2 : 4;
  size_t start = MAGIC_SIZE + 2 + lengthSize;
  uint32_t length = 0;
  if (size >= start)
    memcpy(&length, bytes + start - lengthSize, lengthSize);
  header->dataOffset = start + length;
  if (size < header->dataOffset)
    return DAMAGED("the file ends inside its header");
  char *text = strndup(bytes + start, length);
  NormStatus status = text ? readDictionary(text, header) : storedOutOfMemory();
  free(text);
  return status;
}

NormStatus npyParse(const char *bytes, size_t size, NormElementType rawElement, Array *out_array) {
  Header header = {.rawElement = rawElement};
  TOOL_TRY(readHeader(bytes, size, &header));
  size_t needed = 0, present = size - header.dataOffset;
  TOOL_TRY(storedGetSize(&header.layout, &needed));
  if (present != needed)
    return DAMAGED("the file %s: its shape needs %zu bytes of data, and it has %zu",
                   present < needed ? "is cut short" : "has trailing bytes", needed, present);
  return storedDecode(&header.layout, bytes + header.dataOffset, needed, out_array);
}

static void writeHeader(OutputFile *file, const StoredType *type, const NormArgument *tensor) {
  char text[6 * HEADER_ALIGNMENT];
  const size_t start = MAGIC_SIZE + 4;
  size_t end = start;
  end += (size_t)sprintf(text + end, "{'descr': '%c%s', 'fortran_order': False, 'shape': (",
                         type->size == 1 ? '|' : '<', type->npyCode);
  for (int d = 0; d < tensor->rank; d++)
    end += (size_t)sprintf(text + end, "%s%" PRId64, d ? ", " : "", tensor->sizes[d]);
  end += (size_t)sprintf(text + end, "%s), }", tensor->rank == 1 ? "," : "");
  while ((end + 1) % HEADER_ALIGNMENT != 0)
    text[end++] = ' ';
  text[end++] = '\n';
  const uint16_t fields[] = {1, (uint16_t)(end - start)}; // version 1.0, and the header's length
  memcpy(text, magic, MAGIC_SIZE);
  memcpy(text + MAGIC_SIZE, fields, sizeof fields);
  outputFileWrite(file, text, end);
}

void npyWrite(OutputFile *file, const NormArgument *tensor) {
  const StoredType *type = storedTypeOf(tensor->element);
  if (!type->isInNumpy)
    type = storedTypeOf(normElementTypeIsFloat(tensor->element) ? NORM_F32 : NORM_I8);
  Array packed = arrayConvert(tensor, type->element);
  writeHeader(file, type, tensor);
  outputFileWrite(file, packed.storage, (size_t)normArgumentGetSpanBytes(&packed.view));
  free(packed.storage);
}
