// What the language server reads before MLIR's does. The input is a stream from the editor, and
// then one from the server; and again with a header before each line, so that mutations reach the
// messages.
#include "lib/support/text.h"
#include "test/fuzz/fuzz.h"
#include "tools/norm-lsp-server/relay.h"

static void relayBothWays(const char *bytes, size_t size) {
  static Relay relay;
  relay = (Relay){.fromEditor = fmemopen((void *)bytes, size, "r"),
                  .toServer = fopen("/dev/null", "w"),
                  .fromServer = fmemopen((void *)bytes, size, "r"),
                  .lock = PTHREAD_MUTEX_INITIALIZER,
                  .subjects = json_object()};
  relay.toEditor = relay.toServer;
  if (!relay.fromEditor || !relay.toServer || !relay.fromServer)
    abort();
  if (!setjmp(onToolFailure)) {
    relayRequests(&relay);
    relayReplies(&relay);
  }
  while (relay.documents)
    documentClose(&relay.documents, relay.documents->uri);
  json_decref(relay.subjects);
  fclose(relay.fromEditor);
  fclose(relay.toServer);
  fclose(relay.fromServer);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  if (size == 0)
    return 0;
  char *lines = copyOf(data, size), *rest = lines;
  relayBothWays(lines, size);
  Text framed = {0};
  for (const char *line; (line = strsep(&rest, "\n"));)
    textAppend(&framed, "Content-Length: %zu\r\n\r\n%s", strlen(line), line);
  relayBothWays(textString(&framed), framed.length);
  textDestroy(&framed);
  free(lines);
  return 0;
}
