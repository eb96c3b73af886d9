#include "tools/norm-run/npy.h"

#include <ctype.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tools/common/flags.h"
#include "tools/common/tool.h"

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "the host is taken to be little-endian");

static const char magic[] = "\x93NUMPY";
enum { MAGIC_SIZE = sizeof magic - 1, HEADER_ALIGNMENT = 64 };

static double decodeUnsigned(const unsigned char *bytes, size_t size) {
  uint32_t value = 0;
  memcpy(&value, bytes, size);
  return value;
}

static double decodeExtended(const unsigned char *bytes, size_t size) {
  long double value = 0;
  memcpy(&value, bytes, size < sizeof value ? size : sizeof value);
  return (double)value;
}

typedef struct {
  const char *code; // NumPy's, without the byte order
  size_t size;
  NormElementType element;
  double (*decode)(const unsigned char *bytes, size_t size); // for a type that norm lacks
} NpyType;

static const NpyType types[] = {
    {"f2", 2, NORM_F16, NULL},
    {"f4", 4, NORM_F32, NULL},
    {"f8", 8, NORM_F64, NULL},
    {"i1", 1, NORM_I8, NULL},
    {"i2", 2, NORM_I16, NULL},
    {"i4", 4, NORM_I32, NULL},
    {"i8", 8, NORM_I64, NULL},
    {"b1", 1, NORM_I1, NULL},
    {"u1", 1, NORM_F64, decodeUnsigned},
    {"u2", 2, NORM_F64, decodeUnsigned},
    {"u4", 4, NORM_F64, decodeUnsigned},
    {"u8", 8, NORM_I64, NULL},
    {"f16", 16, NORM_F64, decodeExtended},
    {0},
};

typedef struct {
  const NpyType *type;
  bool isBigEndian;
  bool isFortranOrder;
  NormShape shape;
  size_t dataOffset;
} Header;

#define DAMAGED(...) normStatusCreate(NORM_DAMAGED_DATA, __VA_ARGS__)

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

static NormStatus readType(const char **cursor, Header *header) {
  char text[32];
  if (!readString(cursor, text, sizeof text))
    return DAMAGED("'descr' is not a plain type; structured arrays cannot be read");
  header->isBigEndian = text[0] == '>';
  const char *code = text + (text[0] && strchr("<>|=", text[0]));
  for (header->type = types; header->type->code; header->type++)
    if (strcmp(header->type->code, code) == 0)
      return normStatusOk();
  return DAMAGED("the element type '%s' is not a float, integer or boolean type", text);
}

static NormStatus readOrder(const char **cursor, Header *header) {
  header->isFortranOrder = consume(cursor, "True");
  if (!header->isFortranOrder && !consume(cursor, "False"))
    return DAMAGED("'fortran_order' is neither True nor False");
  return normStatusOk();
}

static NormStatus readShape(const char **cursor, Header *header) {
  NormShape *shape = &header->shape;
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

static NormStatus readHeader(const char *bytes, size_t size, Header *header) {
  if (size >= 2 && memcmp(bytes, "PK", 2) == 0)
    return DAMAGED("this is a zip archive (.npz or a PyTorch file); save one array with np.save");
  if (size < MAGIC_SIZE + 2 || memcmp(bytes, magic, MAGIC_SIZE) != 0)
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
  NormStatus status = text ? readDictionary(text, header)
                           : normStatusCreate(NORM_OUT_OF_MEMORY, "out of host memory");
  free(text);
  return status;
}

static NormStatus checkDataSize(const Header *header, size_t size, size_t *out_count) {
  NormArgument view =
      normArgumentTensor(NULL, NORM_I8, header->shape.rank, header->shape.sizes, NULL);
  int64_t count = normArgumentGetElementCount(&view);
  size_t needed = 0;
  if (count < 0 || __builtin_mul_overflow((size_t)count, header->type->size, &needed))
    return DAMAGED("the shape has too many elements");
  size_t present = size - header->dataOffset;
  if (present != needed)
    return DAMAGED("the file %s: its shape needs %zu bytes of data, and it has %zu",
                   present < needed ? "is cut short" : "has trailing bytes", needed, present);
  *out_count = (size_t)count;
  return normStatusOk();
}

static void swapBytes(unsigned char *data, size_t count, size_t size) {
  for (unsigned char *item = data; item < data + count * size; item += size) {
    for (size_t i = 0; i < size / 2; i++) {
      unsigned char byte = item[i];
      item[i] = item[size - 1 - i];
      item[size - 1 - i] = byte;
    }
  }
}

// Takes `data`, and returns its elements in the host's order and in a type that norm has.
static void *decodeData(const Header *header, unsigned char *data, size_t count) {
  const NpyType *type = header->type;
  if (header->isBigEndian)
    swapBytes(data, count, type->size);
  for (size_t i = 0; type->element == NORM_I1 && i < count; i++)
    data[i] = data[i] != 0;
  if (!type->decode)
    return data;
  double *values = toolResize(NULL, count, sizeof *values);
  for (size_t i = 0; i < count; i++)
    values[i] = type->decode(data + i * type->size, type->size);
  free(data);
  return values;
}

NormStatus npyParse(char *bytes, size_t size, Array *out_array) {
  Header header = {0};
  size_t count = 0;
  NormStatus status = readHeader(bytes, size, &header);
  if (normStatusIsOk(status))
    status = checkDataSize(&header, size, &count);
  if (!normStatusIsOk(status)) {
    free(bytes);
    return status;
  }
  memmove(bytes, bytes + header.dataOffset, size - header.dataOffset);
  void *data = decodeData(&header, (unsigned char *)bytes, count);
  NormArgument view =
      normArgumentTensor(data, header.type->element, header.shape.rank, header.shape.sizes, NULL);
  for (int d = 0; header.isFortranOrder && count > 0 && d < view.rank; d++)
    view.strides[d] = d == 0 ? 1 : view.strides[d - 1] * view.sizes[d - 1];
  *out_array = (Array){view, data, .isUnsigned = header.type->code[0] == 'u'};
  return normStatusOk();
}

Array npyRead(const char *path) {
  FileContents file = inputFileRead(path, PTRDIFF_MAX / 2);
  Array array = {0};
  toolRequire(normStatusPrefix(npyParse(file.bytes, file.size, &array), "%s", path));
  return array;
}

static const NpyType *findStoredType(NormElementType element) {
  for (const NpyType *type = types; type->code; type++)
    if (type->element == element)
      return type;
  return findStoredType(NORM_F32);
}

static void writeHeader(OutputFile *file, const NpyType *type, const NormArgument *tensor) {
  char text[6 * HEADER_ALIGNMENT];
  const size_t start = MAGIC_SIZE + 4;
  size_t end = start;
  end += (size_t)sprintf(text + end, "{'descr': '%c%s', 'fortran_order': False, 'shape': (",
                         type->size == 1 ? '|' : '<', type->code);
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
  const NpyType *type = findStoredType(tensor->element);
  Array packed = arrayConvert(tensor, type->element);
  writeHeader(file, type, tensor);
  outputFileWrite(file, packed.storage, (size_t)normArgumentGetSpanBytes(&packed.view));
  free(packed.storage);
}
