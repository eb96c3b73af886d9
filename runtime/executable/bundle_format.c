// The bytes of a bundle, as docs/reference/bundle-format.md lays them out. A bundle is read through
// the public builder, so it is checked exactly as the compiler's output is.

#include "lib/support/digest.h"
#include "runtime/executable/bundle.h"

#include <inttypes.h>
#include <string.h>

#define DAMAGED(...) normStatusCreate(NORM_DAMAGED_DATA, __VA_ARGS__)

// The first byte is not text, and the line ends show a transfer that changed them.
static const char magic[8] = {'\x89', 'N', 'O', 'R', 'M', '\r', '\n', '\n'};

enum { VERSION_AT = 8, CHECKSUM_AT = 12, LENGTH_AT = 16, HEADER_BYTES = 24 };
enum { MOST_KERNELS = 4096, FLAG_TUNED = 1, FLAG_DEPENDENT_LAUNCH = 1, FLAG_COOPERATIVE = 2 };
enum { FIRST_VERSION = 1, VERSION_WITH_ASSERTS = 2, VERSION_WITH_KERNEL_CODE = 3 };

bool normBundleHasMagic(const void *bytes, size_t size) {
  return size >= sizeof magic && memcmp(bytes, magic, sizeof magic) == 0;
}

//===-- Writing --------------------------------------------------------------------------------===

static void storeInteger(char *bytes, uint64_t value, int width) {
  for (int i = 0; i < width; i++)
    bytes[i] = (char)(value >> (8 * i));
}

static void writeWord(Text *out, uint64_t value) {
  char bytes[4];
  storeInteger(bytes, value, sizeof bytes);
  textAppendBytes(out, bytes, sizeof bytes);
  out->failed |= value > UINT32_MAX;
}

static void writeBytes(Text *out, const void *bytes, size_t size) {
  writeWord(out, size);
  textAppendBytes(out, bytes, size);
}

static void writeString(Text *out, const char *string) {
  writeBytes(out, string, strlen(string) + 1);
}

static void writeStrings(Text *out, const char *const *strings, size_t count) {
  writeWord(out, count);
  for (size_t i = 0; i < count; i++)
    writeString(out, strings[i]);
}

static void writeKernel(Text *out, const NormKernelInfo *kernel, int version) {
  const NormResources *uses = &kernel->resources;
  int32_t flags = (kernel->dependentLaunch ? FLAG_DEPENDENT_LAUNCH : 0) |
                  (kernel->cooperative ? FLAG_COOPERATIVE : 0);
  int32_t words[] = {
      kernel->threads,          kernel->cluster,       kernel->dynamicLocalBytes, flags,
      uses->registers,          uses->scalarRegisters, uses->localBytes,          uses->spillBytes,
      uses->blocksPerProcessor, uses->residentBlocks};
  writeString(out, kernel->name);
  for (size_t i = 0; i < COUNT_OF(words); i++)
    writeWord(out, (uint32_t)words[i]);
  if (version >= VERSION_WITH_KERNEL_CODE)
    writeBytes(out, kernel->code ? kernel->code : "", kernel->codeBytes);
}

static void writeLaunch(Text *out, const NormLaunchInfo *launch) {
  writeString(out, launch->kernel);
  for (int axis = 0; axis < 3; axis++)
    writeString(out, launch->grid[axis]);
  writeStrings(out, launch->arguments, launch->argumentCount);
}

static void writeVariant(Text *out, const Variant *variant, int version) {
  const NormVariantInfo *info = &variant->info;
  writeStrings(out, info->guards, info->guardCount);
  writeString(out, info->target);
  writeString(out, info->workspace);
  writeString(out, info->schedule);
  writeString(out, info->reason);
  writeWord(out, info->tuned ? FLAG_TUNED : 0);
  writeWord(out, info->format);
  writeBytes(out, info->code, info->codeBytes);
  if (version >= VERSION_WITH_ASSERTS)
    writeStrings(out, info->asserts, info->assertCount);
  writeWord(out, variant->kernels.count);
  for (size_t i = 0; i < variant->kernels.count; i++)
    writeKernel(out, &variant->kernels.items[i], version);
  writeWord(out, variant->launches.count);
  for (size_t i = 0; i < variant->launches.count; i++)
    writeLaunch(out, &variant->launches.items[i].info);
}

static void writeExecutable(Text *out, const NormExecutable *executable, int version) {
  writeString(out, executable->name);
  writeString(out, executable->signature->text);
  writeWord(out, executable->requirements.count);
  for (size_t i = 0; i < executable->requirements.count; i++)
    writeString(out, executable->requirements.items[i].text);
  writeWord(out, executable->variants.count);
  for (size_t i = 0; i < executable->variants.count; i++)
    writeVariant(out, &executable->variants.items[i], version);
}

static int versionOf(const Variant *variant) {
  bool isCooperative = false;
  for (size_t i = 0; i < variant->kernels.count; i++) {
    if (variant->kernels.items[i].code)
      return VERSION_WITH_KERNEL_CODE;
    isCooperative |= variant->kernels.items[i].cooperative;
  }
  return variant->hasAsserts || variant->hasCounters || isCooperative ? VERSION_WITH_ASSERTS
                                                                      : FIRST_VERSION;
}

// The oldest that holds the bundle, so that as many runtimes as possible can read it.
static int chooseVersion(const NormBundle *bundle) {
  int64_t version = FIRST_VERSION;
  for (size_t i = 0; i < bundle->count; i++)
    for (size_t v = 0; v < bundle->executables[i]->variants.count; v++)
      version = maxInt(version, versionOf(&bundle->executables[i]->variants.items[v]));
  return (int)version;
}

NormStatus bundleEncode(const NormBundle *bundle, Text *out_bytes) {
  int version = chooseVersion(bundle);
  char header[HEADER_BYTES] = {0};
  memcpy(header, magic, sizeof magic);
  textAppendBytes(out_bytes, header, sizeof header);
  writeWord(out_bytes, bundle->count);
  for (size_t i = 0; i < bundle->count; i++)
    writeExecutable(out_bytes, bundle->executables[i], version);
  if (out_bytes->failed)
    return statusOutOfMemory();
  char *bytes = out_bytes->data;
  size_t length = out_bytes->length - HEADER_BYTES;
  storeInteger(bytes + VERSION_AT, (uint64_t)version, 4);
  storeInteger(bytes + CHECKSUM_AT, digestCrc32(bytes + HEADER_BYTES, length), 4);
  storeInteger(bytes + LENGTH_AT, length, 8);
  return normStatusOk();
}

//===-- Reading --------------------------------------------------------------------------------===

// A failure sticks, and from then on every count is 0 and every string is empty.
typedef struct Reader {
  const char *bytes;
  size_t size;
  size_t at;
  uint64_t version;
  bool failed;
  Arena arena;
} Reader;

static uint64_t loadInteger(const char *bytes, int width) {
  uint64_t value = 0;
  for (int i = 0; i < width; i++)
    value |= (uint64_t)(uint8_t)bytes[i] << (8 * i);
  return value;
}

static const char *take(Reader *reader, size_t size) {
  reader->failed |= size > reader->size - reader->at;
  if (reader->failed)
    return NULL;
  reader->at += size;
  return reader->bytes + reader->at - size;
}

static uint32_t readWord(Reader *reader, uint64_t largest) {
  const char *bytes = take(reader, 4);
  uint64_t value = bytes ? loadInteger(bytes, 4) : 0;
  reader->failed |= value > largest;
  return reader->failed ? 0 : (uint32_t)value;
}

static int32_t readInt(Reader *reader) {
  return (int32_t)readWord(reader, UINT32_MAX);
}

// Every item takes a word at least, so a false count cannot ask for much memory.
static size_t readCount(Reader *reader) {
  return readWord(reader, (reader->size - reader->at) / 4);
}

static const char *readString(Reader *reader) {
  size_t size = readWord(reader, UINT32_MAX);
  const char *string = take(reader, size);
  reader->failed |= !string || strnlen(string, size) + 1 != size;
  return reader->failed ? "" : string;
}

static const char *const *readStrings(Reader *reader, size_t *out_count) {
  *out_count = readCount(reader);
  const char **strings = ARENA_NEW(&reader->arena, const char *, *out_count);
  reader->failed |= !strings;
  for (size_t i = 0; strings && i < *out_count; i++)
    strings[i] = readString(reader);
  return strings;
}

static NormStatus readerStatus(const Reader *reader) {
  return reader->failed ? DAMAGED("a field before byte %zu is out of range", reader->at)
                        : normStatusOk();
}

static NormStatus readKernel(Reader *reader, NormExecutable *executable) {
  NormKernelInfo kernel = {.structSize = sizeof kernel, .name = readString(reader)};
  kernel.threads = readInt(reader);
  kernel.cluster = readInt(reader);
  kernel.dynamicLocalBytes = readInt(reader);
  uint32_t flags = readWord(reader, FLAG_DEPENDENT_LAUNCH | FLAG_COOPERATIVE);
  kernel.dependentLaunch = flags & FLAG_DEPENDENT_LAUNCH;
  kernel.cooperative = flags & FLAG_COOPERATIVE;
  kernel.resources.registers = readInt(reader);
  kernel.resources.scalarRegisters = readInt(reader);
  kernel.resources.localBytes = readInt(reader);
  kernel.resources.spillBytes = readInt(reader);
  kernel.resources.blocksPerProcessor = readInt(reader);
  kernel.resources.residentBlocks = readInt(reader);
  if (reader->version >= VERSION_WITH_KERNEL_CODE)
    kernel.codeBytes = readWord(reader, UINT32_MAX);
  kernel.code = kernel.codeBytes ? take(reader, kernel.codeBytes) : NULL;
  RETURN_IF_FAILED(readerStatus(reader));
  return normExecutableAddKernel(executable, &kernel);
}

static NormStatus readLaunch(Reader *reader, NormExecutable *executable) {
  NormLaunchInfo launch = {.structSize = sizeof launch, .kernel = readString(reader)};
  for (int axis = 0; axis < 3; axis++)
    launch.grid[axis] = readString(reader);
  launch.arguments = readStrings(reader, &launch.argumentCount);
  RETURN_IF_FAILED(readerStatus(reader));
  return normExecutableAddLaunch(executable, &launch);
}

static NormStatus readVariant(Reader *reader, NormExecutable *executable) {
  NormVariantInfo info = {.structSize = sizeof info};
  info.guards = readStrings(reader, &info.guardCount);
  info.target = readString(reader);
  info.workspace = readString(reader);
  info.schedule = readString(reader);
  info.reason = readString(reader);
  info.tuned = readWord(reader, FLAG_TUNED);
  info.format = (NormCodeFormat)readWord(reader, NORM_CODE_SIMULATOR);
  info.codeBytes = readWord(reader, UINT32_MAX);
  info.code = take(reader, info.codeBytes);
  if (reader->version >= VERSION_WITH_ASSERTS)
    info.asserts = readStrings(reader, &info.assertCount);
  RETURN_IF_FAILED(readerStatus(reader));
  RETURN_IF_FAILED(normExecutableAddVariant(executable, &info));
  for (size_t left = readWord(reader, MOST_KERNELS); left; left--)
    RETURN_IF_FAILED(readKernel(reader, executable));
  for (size_t left = readCount(reader); left; left--)
    RETURN_IF_FAILED(readLaunch(reader, executable));
  return readerStatus(reader);
}

static NormStatus readExecutable(Reader *reader, NormBundle *bundle) {
  const char *name = readString(reader);
  const char *signature = readString(reader);
  size_t count = 0;
  const char *const *requirements = readStrings(reader, &count);
  RETURN_IF_FAILED(readerStatus(reader));
  NormExecutable *executable = NULL;
  RETURN_IF_FAILED(normExecutableCreate(name, signature, &executable));
  RETURN_IF_FAILED(bundlePush(bundle, executable));
  for (size_t i = 0; i < count; i++)
    RETURN_IF_FAILED(normExecutableAddRequirement(executable, requirements[i]));
  for (size_t left = readCount(reader); left; left--)
    RETURN_IF_FAILED(readVariant(reader, executable));
  return readerStatus(reader);
}

static NormStatus readContents(Reader *reader, NormBundle *bundle) {
  for (size_t left = readCount(reader); left; left--)
    RETURN_IF_FAILED(readExecutable(reader, bundle));
  reader->failed |= reader->at != reader->size;
  return readerStatus(reader);
}

static NormStatus checkHeader(const char *bytes, size_t size) {
  if (!normBundleHasMagic(bytes, size))
    return DAMAGED("not a bundle: %s", size ? "it does not start as one does" : "it is empty");
  if (size < HEADER_BYTES)
    return DAMAGED("the bundle is cut short: it has %zu bytes", size);
  uint64_t version = loadInteger(bytes + VERSION_AT, 4);
  if (version < FIRST_VERSION || version > NORM_BUNDLE_VERSION)
    return DAMAGED("the bundle has format version %" PRIu64 ", but this runtime reads up to %d; "
                   "update the runtime, or make the bundle again",
                   version, NORM_BUNDLE_VERSION);
  uint64_t length = loadInteger(bytes + LENGTH_AT, 8);
  if (length != size - HEADER_BYTES)
    return DAMAGED("the bundle %s: it has %zu bytes, not %" PRIu64,
                   length > size - HEADER_BYTES ? "is cut short" : "has trailing bytes", size,
                   length + HEADER_BYTES);
  if (loadInteger(bytes + CHECKSUM_AT, 4) != digestCrc32(bytes + HEADER_BYTES, length))
    return DAMAGED("the bundle is damaged: its checksum does not match");
  return normStatusOk();
}

NormStatus bundleDecode(const void *bytes, size_t size, NormBundle *bundle) {
  RETURN_IF_FAILED(checkHeader(bytes, size));
  Reader reader = {.bytes = bytes, .size = size, .at = HEADER_BYTES};
  reader.version = loadInteger(reader.bytes + VERSION_AT, 4);
  NormStatus status = readContents(&reader, bundle);
  arenaDestroy(&reader.arena);
  if (normStatusIsOk(status) || normStatusGetCode(status) == NORM_OUT_OF_MEMORY)
    return status;
  NormStatus damaged = DAMAGED("the bundle is damaged: %s", normStatusGetMessage(status));
  normStatusDestroy(status);
  return damaged;
}

static bool isFalseGuard(Reader *reader, const NormSignature *signature,
                         const Environment *environment) {
  Formula guard = {0};
  int64_t value = 1;
  NormStatus status = signatureCompile(signature, NULL, &reader->arena, readString(reader), &guard);
  bool evaluated = normStatusIsOk(status) && formulaEvaluate(&guard, environment->slots, &value);
  normStatusDestroy(status);
  return evaluated && !value;
}

bool bundleRulesOut(const void *start, size_t size, const NormSignature *signature,
                    const Environment *environment) {
  Reader reader = {.bytes = start, .size = size};
  size_t requirementCount = 0;
  take(&reader, HEADER_BYTES);
  readCount(&reader);  // executables
  readString(&reader); // name
  readString(&reader); // signature
  readStrings(&reader, &requirementCount);
  readCount(&reader); // variants
  bool ruledOut = false;
  for (size_t left = readCount(&reader); left && !ruledOut && !reader.failed; left--)
    ruledOut = isFalseGuard(&reader, signature, environment);
  arenaDestroy(&reader.arena);
  return ruledOut;
}
