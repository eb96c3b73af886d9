// An open file, as the editor has it and as MLIR's parser gets it. The two have the same lines, but
// a `${...}` moves the columns that follow it.
#ifndef NORM_TOOLS_LSP_DOCUMENT_H
#define NORM_TOOLS_LSP_DOCUMENT_H

#include <stdbool.h>
#include <stddef.h>

/// Both count from 0, as in the protocol.
typedef struct Position {
  long line, column;
} Position;

typedef struct Document {
  struct Document *next;
  char *uri;
  char *written;
  char *expanded; ///< Empty if there is an `error`.
  char *error;    ///< Why the text cannot be given to the parser, or NULL.
  Position errorAt;
} Document;

/// NULL if the list has none, or `uri` is NULL.
Document *documentFind(Document *list, const char *uri);
/// Opens the document, or replaces its text.
Document *documentUpdate(Document **list, const char *uri, const char *text, size_t size);
void documentClose(Document **list, const char *uri);

/// The same place in the other text.
Position documentMap(const Document *document, Position position, bool toExpanded);

typedef struct Declaration {
  Position name;
  int nameLength;
  const char *line; ///< In the written text.
  int lineLength;
} Declaration;

/// False unless the written text names a tunable parameter at `position`.
bool documentFindParameter(const Document *document, Position position,
                           Declaration *out_declaration);

#endif
