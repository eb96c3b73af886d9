// Passes messages between an editor and MLIR's server. The server gets each document's expanded
// text, and the columns in every message move to match.
#ifndef NORM_TOOLS_LSP_RELAY_H
#define NORM_TOOLS_LSP_RELAY_H

#include "tools/norm-lsp-server/document.h"

#include <jansson.h>
#include <pthread.h>
#include <stdio.h>

typedef struct Relay {
  FILE *fromEditor, *toServer, *fromServer;
  pthread_mutex_t lock; ///< For the rest.
  FILE *toEditor;
  Document *documents;
  json_t *subjects; ///< By the id of each open request, the uri that it asks about.
} Relay;

/// Each returns at the end of the stream that it reads. The two may run at once.
void relayRequests(Relay *relay);
void relayReplies(Relay *relay);

#endif
