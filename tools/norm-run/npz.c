#include "tools/norm-run/npz.h"

#include "tools/common/tool.h"
#include "tools/norm-run/npy.h"

#include <minizip/unzip.h>

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

// The least that a zip archive spends on a file, and the most that deflate can shrink one.
enum { LEAST_ENTRY_BYTES = 46, MOST_COMPRESSION = 1032 };

typedef struct Archive {
  unzFile zip;
  size_t size;
  size_t count; // of its .npy files
  char **names; // without the suffix
  unz64_file_pos *places;
} Archive;

bool npzMatches(const char *bytes, size_t size) {
  return size >= 4 && (memcmp(bytes, "PK\3\4", 4) == 0 || memcmp(bytes, "PK\5\6", 4) == 0);
}

static NormStatus damaged(void) {
  return DAMAGED("the zip archive is damaged or cut short");
}

static voidpf openMemory(voidpf archive, const void *bytes, int mode) {
  (void)mode;
  return fmemopen((void *)bytes, ((const Archive *)archive)->size, "r");
}

static NormStatus openArchive(const char *bytes, Archive *archive) {
  zlib_filefunc64_def functions;
  fill_fopen64_filefunc(&functions);
  functions.zopen64_file = openMemory;
  functions.opaque = archive;
  archive->zip = unzOpen2_64(bytes, &functions);
  return archive->zip ? normStatusOk() : damaged();
}

static void closeArchive(Archive *archive) {
  if (archive->zip)
    unzClose(archive->zip);
  for (size_t i = 0; i < archive->count; i++)
    free(archive->names[i]);
  free(archive->names);
  free(archive->places);
}

static NormStatus noteCurrentFile(Archive *archive) {
  char name[UINT16_MAX + 1];
  if (unzGetCurrentFileInfo64(archive->zip, NULL, name, sizeof name, NULL, 0, NULL, 0) != UNZ_OK ||
      unzGetFilePos64(archive->zip, &archive->places[archive->count]) != UNZ_OK)
    return damaged();
  const char *suffix = strrchr(name, '.');
  if (!suffix || strcmp(suffix, ".npy") != 0)
    return normStatusOk();
  archive->names[archive->count] = strndup(name, (size_t)(suffix - name));
  return archive->names[archive->count++] ? normStatusOk() : storedOutOfMemory();
}

static NormStatus listArrays(Archive *archive) {
  unz_global_info64 info;
  if (unzGetGlobalInfo64(archive->zip, &info) != UNZ_OK ||
      info.number_entry > archive->size / LEAST_ENTRY_BYTES)
    return damaged();
  archive->names = calloc(info.number_entry + 1, sizeof *archive->names);
  archive->places = calloc(info.number_entry + 1, sizeof *archive->places);
  if (!archive->names || !archive->places)
    return storedOutOfMemory();
  for (size_t i = 0; i < info.number_entry; i++) {
    if ((i ? unzGoToNextFile(archive->zip) : unzGoToFirstFile(archive->zip)) != UNZ_OK)
      return damaged();
    TOOL_TRY(noteCurrentFile(archive));
  }
  if (archive->count == 0)
    return DAMAGED("this zip archive holds no .npy file; if torch.save wrote it, save the tensors "
                   "as .safetensors instead");
  return normStatusOk();
}

// This also compares the checksum.
static bool readCurrentFile(unzFile zip, char *bytes, size_t size) {
  enum { PIECE = 1 << 30 };
  if (unzOpenCurrentFile(zip) != UNZ_OK)
    return false;
  size_t done = 0;
  for (int count = 1; done < size && count > 0; done += count > 0 ? (size_t)count : 0)
    count = unzReadCurrentFile(zip, bytes + done, size - done < PIECE ? size - done : PIECE);
  return unzCloseCurrentFile(zip) == UNZ_OK && done == size;
}

static NormStatus readArray(const Archive *archive, size_t index, NormElementType rawElement,
                            Array *out_array) {
  unz_file_info64 info;
  if (unzGoToFilePos64(archive->zip, &archive->places[index]) != UNZ_OK ||
      unzGetCurrentFileInfo64(archive->zip, &info, NULL, 0, NULL, 0, NULL, 0) != UNZ_OK)
    return damaged();
  if ((info.flag & 1) || (info.compression_method != 0 && info.compression_method != Z_DEFLATED))
    return DAMAGED("it is encrypted, or not compressed as np.savez_compressed does it");
  if (info.uncompressed_size / MOST_COMPRESSION > archive->size)
    return damaged();
  size_t size = info.uncompressed_size;
  char *bytes = malloc(size + 1);
  if (!bytes)
    return storedOutOfMemory();
  NormStatus status = readCurrentFile(archive->zip, bytes, size)
                          ? npyParse(bytes, size, rawElement, out_array)
                          : damaged();
  free(bytes);
  return status;
}

static NormStatus parse(const char *bytes, Archive *archive, const ArrayRequest *request,
                        Array *out_array) {
  TOOL_TRY(openArchive(bytes, archive));
  TOOL_TRY(listArrays(archive));
  size_t index = 0;
  TOOL_TRY(storedChoose(request, (const char *const *)archive->names, archive->count, &index));
  return normStatusPrefix(readArray(archive, index, request->element, out_array), "array '%s'",
                          archive->names[index]);
}

NormStatus npzParse(const char *bytes, size_t size, const ArrayRequest *request, Array *out_array) {
  Archive archive = {.size = size};
  NormStatus status = parse(bytes, &archive, request, out_array);
  closeArchive(&archive);
  return status;
}
