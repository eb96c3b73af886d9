#include "tools/norm-test/cases.h"

#include <ctype.h>
#include <dirent.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "tools/common/files.h"
#include "tools/common/tool.h"

enum { MAX_CASES_FILE_SIZE = 64 << 20 };

static bool startsWith(const char *text, const char *prefix) {
  return strncmp(text, prefix, strlen(prefix)) == 0;
}

static char *skipSpaces(char *text) {
  while (isspace((unsigned char)*text))
    text++;
  return text;
}

// Cuts the body out of "opening...):" at `*cursor`. False if the text does not start that way.
static bool readPrefix(const TestCase *testCase, char **cursor, const char *opening,
                       const char **out_body) {
  if (!startsWith(*cursor, opening))
    return false;
  char *end = strstr(*cursor, "):");
  if (!end)
    toolFail("%s: '%s' has no closing '):'", testCase->place, opening);
  *end = '\0';
  *out_body = *cursor + strlen(opening);
  *cursor = end + 2;
  return true;
}

static char *readPrefixes(TestCase *testCase, char *cursor) {
  for (;;) {
    cursor = skipSpaces(cursor);
    if (startsWith(cursor, "gpu:")) {
      testCase->needsGpu = true;
      cursor += strlen("gpu:");
    } else if (!readPrefix(testCase, &cursor, "only(", &testCase->devices) &&
               !readPrefix(testCase, &cursor, "fails(", &testCase->failure)) {
      return cursor;
    }
  }
}

// Removes the quotes of the word at `word` and ends it. Returns what follows.
static char *cutWord(const TestCase *testCase, char *word) {
  char *from = word;
  char quote = '\0';
  for (; *from && (quote || !isspace((unsigned char)*from)); from++) {
    if (*from == quote)
      quote = '\0';
    else if (!quote && (*from == '"' || *from == '\''))
      quote = *from;
    else
      *word++ = *from;
  }
  if (quote)
    toolFail("%s: a quote is not closed", testCase->place);
  char *rest = *from ? from + 1 : from;
  *word = '\0';
  return rest;
}

static bool checksSomething(const TestCase *testCase) {
  for (int i = 0; i < testCase->arguments.count; i++) {
    const char *word = testCase->arguments.items[i];
    if (strcmp(word, "--check") == 0 || startsWith(word, "--expect"))
      return true;
  }
  return testCase->failure != NULL;
}

static TestCase parseCase(const char *path, int lineNumber, const char *line) {
  TestCase testCase = {.place = toolFormat("%s:%d", path, lineNumber),
                       .text = toolFormat("%s", line),
                       .storage = toolFormat("%s", line)};
  char *cursor = readPrefixes(&testCase, testCase.storage);
  for (; *cursor && *cursor != '#'; cursor = skipSpaces(cursor)) {
    wordListAppend(&testCase.arguments, cursor);
    cursor = cutWord(&testCase, cursor);
  }
  if (!checksSomething(&testCase))
    toolFail("%s: the case checks nothing; give --check, --expect or fails(...):", testCase.place);
  return testCase;
}

// Ends the line at `line`, joining those that a backslash continues. Returns the next one.
static char *cutLine(char *line, int *lineNumber) {
  for (char *end = strchr(line, '\n'); end; end = strchr(end, '\n')) {
    ++*lineNumber;
    if (end == line || end[-1] != '\\') {
      *end = '\0';
      return end + 1;
    }
    end[-1] = end[0] = ' ';
  }
  return line + strlen(line);
}

static void readCasesFile(const char *path, TestCaseList *cases) {
  FileContents file = inputFileRead(path, MAX_CASES_FILE_SIZE);
  int nextNumber = 1;
  for (char *next = file.bytes; *next;) {
    int number = nextNumber;
    char *line = next;
    next = cutLine(line, &nextNumber);
    line = skipSpaces(line);
    if (!*line || *line == '#')
      continue;
    cases->items = toolResize(cases->items, (size_t)cases->count + 1, sizeof *cases->items);
    cases->items[cases->count++] = parseCase(path, number, line);
  }
  free(file.bytes);
}

static bool isFolder(const char *path) {
  struct stat info;
  return stat(path, &info) == 0 && S_ISDIR(info.st_mode);
}

static void readCasesFolder(const char *folder, TestCaseList *cases) {
  struct dirent **entries = NULL;
  int count = scandir(folder, &entries, NULL, alphasort);
  if (count < 0)
    toolFail("cannot list '%s'", folder);
  for (int i = 0; i < count; i++) {
    const char *name = entries[i]->d_name;
    const char *extension = strrchr(name, '.');
    char *path = toolFormat("%s/%s", folder, name);
    if (name[0] != '.' && (isFolder(path) || (extension && strcmp(extension, ".cases") == 0)))
      casesRead(path, cases);
    free(path);
    free(entries[i]);
  }
  free(entries);
}

void casesRead(const char *path, TestCaseList *cases) {
  if (isFolder(path))
    readCasesFolder(path, cases);
  else
    readCasesFile(path, cases);
}

void casesFree(TestCaseList *cases) {
  for (int i = 0; i < cases->count; i++) {
    free(cases->items[i].place);
    free(cases->items[i].text);
    free(cases->items[i].storage);
    wordListFree(&cases->items[i].arguments);
  }
  free(cases->items);
}

static bool isListed(const char *prefixes, const char *device) {
  while (*(prefixes += strspn(prefixes, ", "))) {
    size_t length = strcspn(prefixes, ", ");
    if (strncmp(device, prefixes, length) == 0)
      return true;
    prefixes += length;
  }
  return false;
}

const char *caseSkipReason(const TestCase *testCase, const char *device) {
  if (testCase->needsGpu && startsWith(device, "sim"))
    return "needs a GPU";
  if (testCase->devices && !isListed(testCase->devices, device))
    return "is for other devices";
  return NULL;
}
