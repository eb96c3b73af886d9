// norm-cache: lists, clears, exports and imports the cache of kernels and tuning records.
#include "tools/common/files.h"
#include "tools/common/flags.h"
#include "tools/common/tool.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void printHelp(const Flag *const *tables) {
  puts("Usage: norm-cache COMMAND [flags]\n"
       "Looks after the kernels and tuning records in $NORM_CACHE_DIR.\n\n"
       "  list          show each entry\n"
       "  path          show the directory\n"
       "  clear         remove every entry\n"
       "  export FILE   write the entries as one file; - is standard output\n"
       "  import FILE   add the entries of such a file\n");
  flagsPrintHelp(tables);
}

static void printEntry(const NormCacheEntry *entry, void *onlyTuned) {
  if (!entry->executable) {
    printf("damaged %s\n", entry->path);
    return;
  }
  const NormVariantInfo *variant = normExecutableGetVariant(entry->executable, 0);
  if (*(bool *)onlyTuned && !variant->tuned)
    return;
  printf("%s %s on %s%s, %" PRId64 " bytes\n  schedule: %s\n", variant->tuned ? "tuned" : "untuned",
         normExecutableGetName(entry->executable),
         variant->format == NORM_CODE_SIMULATOR ? "sim:" : "", variant->target, entry->bytes,
         variant->schedule);
  for (size_t i = 0; i < variant->guardCount; i++)
    printf("%s%s", i ? " && " : "  for: ", variant->guards[i]);
  printf("%s  why: %.*s\n", variant->guardCount ? "\n" : "", (int)strcspn(variant->reason, "\n"),
         variant->reason);
}

static void writeToFile(const char *bytes, size_t size, void *file) {
  outputFileWrite(file, bytes, size);
}

static void importFile(NormCache *cache, const char *path) {
  FileContents file = inputFileRead(path, SIZE_MAX / 2);
  NormStatus status = normCacheImport(cache, file.bytes, file.size);
  free(file.bytes);
  toolRequire(normStatusPrefix(status, "%s", inputFileName(path)));
}

static bool isCommand(const WordList *words, const char *name, int operands) {
  if (strcmp(words->items[0], name) != 0)
    return false;
  if (words->count != 1 + operands)
    toolFail("%s takes %s", name, operands ? "one FILE" : "no more words");
  return true;
}

static void runCommand(NormCache *cache, const WordList *words, bool onlyTuned) {
  if (isCommand(words, "list", 0))
    toolRequire(normCacheList(cache, printEntry, &onlyTuned));
  else if (isCommand(words, "export", 1))
    toolRequire(normCacheExport(cache, onlyTuned, writeToFile, outputFileCreate(words->items[1])));
  else if (onlyTuned)
    toolFail("--tuned applies only to list and export");
  else if (isCommand(words, "path", 0))
    puts(normCacheGetDirectory(cache));
  else if (isCommand(words, "clear", 0))
    toolRequire(normCacheClear(cache));
  else if (isCommand(words, "import", 1))
    importFile(cache, words->items[1]);
  else
    toolFail("unknown command '%s'; the commands are list, path, clear, export and import",
             words->items[0]);
  outputFilesCommit();
}

int main(int argc, char **argv) {
  toolStart("norm-cache");
  bool onlyTuned = false;
  bool wantsHelp = false;
  const Flag flags[] = {{"tuned", NULL, "only the tuning records", .isSet = &onlyTuned},
                        {"help", NULL, "show this text", .isSet = &wantsHelp},
                        {0}};
  const Flag *const tables[] = {flags, NULL};
  WordList words = {0};
  flagsParse(tables, argc, argv, &words);
  flagsRefuseUnknown(tables, &words);
  if (!wantsHelp && words.count == 0)
    toolFail("no COMMAND is given; see --help");
  NormCache *cache = NULL;
  if (wantsHelp) {
    printHelp(tables);
  } else {
    toolRequire(normCacheOpen(NULL, &cache));
    runCommand(cache, &words, onlyTuned);
  }
  normCacheRelease(cache);
  wordListFree(&words);
  toolFlushOutput();
  return EXIT_SUCCESS;
}
