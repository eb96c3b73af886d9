#include "tools/norm-lsp-server/document.h"

#include "norm/Opt.h"
#include "tools/common/tool.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

Document *documentFind(Document *list, const char *uri) {
  while (list && (!uri || strcmp(list->uri, uri) != 0))
    list = list->next;
  return list;
}

static void dropTexts(Document *document) {
  free(document->written);
  free(document->expanded);
  free(document->error);
  *document = (Document){.next = document->next, .uri = document->uri};
}

static void keepExpanded(const char *bytes, size_t size, void *document) {
  ((Document *)document)->expanded = toolFormat("%.*s", (int)size, bytes);
}

// With an empty name, a message is ":line:column: error: cause", or ": cause".
static void keepError(Document *document, const char *message) {
  static const char mark[] = ": error: ";
  const char *cause = strstr(message, mark);
  document->error =
      toolFormat("%s", cause ? cause + strlen(mark) : message + strspn(message, ": "));
  document->expanded = toolFormat("%s", "");
  if (!cause)
    return;
  char *end = NULL;
  document->errorAt.line = strtol(message + 1, &end, 10) - 1;
  document->errorAt.column = strtol(end + 1, NULL, 10) - 1;
}

Document *documentUpdate(Document **list, const char *uri, const char *text, size_t size) {
  Document *document = documentFind(*list, uri);
  if (!document) {
    document = toolAllocateZeroed(1, sizeof *document);
    *document = (Document){.next = *list, .uri = toolFormat("%s", uri)};
    *list = document;
  }
  dropTexts(document);
  document->written = toolFormat("%s", text);
  NormStatus status = normOptExpand(text, size, "", keepExpanded, document);
  if (!normStatusIsOk(status))
    keepError(document, normStatusGetMessage(status));
  normStatusDestroy(status);
  return document;
}

void documentClose(Document **list, const char *uri) {
  Document *document = documentFind(*list, uri);
  if (!document)
    return;
  while (*list != document)
    list = &(*list)->next;
  *list = document->next;
  dropTexts(document);
  free(document->uri);
  free(document);
}

// Columns

static const char *nextLine(const char *line) {
  line += strcspn(line, "\n");
  return line + (*line != '\0');
}

static const char *lineAt(const char *text, long number) {
  for (; number > 0 && *text; number--)
    text = nextLine(text);
  return text;
}

static bool opensExpression(const char *text) {
  return text[0] == '$' && text[1] == '{';
}

// The length of a run of expressions, digits and minus signs, which expands to one of the last two.
static long numberLength(const char *start) {
  const char *end = start;
  for (;;) {
    end += strspn(end, "-0123456789");
    if (!opensExpression(end))
      return end - start;
    end += strcspn(end, "}\n");
    end += *end == '}';
  }
}

Position documentMap(const Document *document, Position position, bool toExpanded) {
  const char *lines[] = {lineAt(document->written, position.line),
                         lineAt(document->expanded, position.line)};
  long at[] = {0, 0};
  int from = !toExpanded, to = toExpanded;
  while (at[from] < position.column) {
    const char *written = lines[0] + at[0], *expanded = lines[1] + at[1];
    long steps[] = {1, 1};
    if (opensExpression(written) && *expanded != '$') {
      steps[0] = numberLength(written);
      steps[1] = numberLength(expanded);
    } else if (*written != *expanded || !*written || *written == '\n') {
      break;
    }
    if (at[from] + steps[from] > position.column)
      return (Position){position.line, at[to]};
    at[0] += steps[0];
    at[1] += steps[1];
  }
  return (Position){position.line, at[to] + position.column - at[from]};
}

// Parameters

static bool isInName(char letter) {
  return isalnum((unsigned char)letter) || letter == '_';
}

// What follows `word` and its spaces, if the line starts with it.
static const char *afterWord(const char *line, const char *word) {
  line += strspn(line, " \t");
  if (strncmp(line, word, strlen(word)) != 0)
    return NULL;
  line += strlen(word);
  return isInName(*line) ? NULL : line + strspn(line, " \t");
}

static bool isInExpression(const char *line, const char *place) {
  if (afterWord(line, "norm.parameter") || afterWord(line, "norm.constraint"))
    return true;
  while (place > line && !opensExpression(place) && place[-1] != '}')
    place--;
  return opensExpression(place);
}

bool documentFindParameter(const Document *document, Position position,
                           Declaration *out_declaration) {
  const char *line = lineAt(document->written, position.line);
  if (position.column < 0 || position.column > (long)strcspn(line, "\n"))
    return false;
  const char *start = line + position.column, *end = start;
  while (start > line && isInName(start[-1]))
    start--;
  while (isInName(*end))
    end++;
  if (start == end || !isInExpression(line, start))
    return false;
  line = document->written;
  for (long number = 0; *line; line = nextLine(line), number++) {
    const char *name = afterWord(line, "norm.parameter");
    if (!name || strncmp(name, start, (size_t)(end - start)) != 0 || isInName(name[end - start]))
      continue;
    *out_declaration =
        (Declaration){{number, name - line}, (int)(end - start), line, (int)strcspn(line, "\r\n")};
    return true;
  }
  return false;
}
