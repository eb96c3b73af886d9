#include "tools/norm-lsp-server/relay.h"

#include "norm/Compiler.h"
#include "tools/common/tool.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

// Messages

// NULL at the end of the stream. What is not a JSON object is dropped.
static json_t *readMessage(FILE *stream) {
  static const char header[] = "Content-Length:";
  char line[256];
  for (size_t size = 0; fgets(line, sizeof line, stream);) {
    if (!strncasecmp(line, header, strlen(header)))
      size = strtoull(line + strlen(header), NULL, 10);
    if (line[strspn(line, "\r\n")] || !size)
      continue;
    if (size > NORM_MAX_SOURCE_BYTES)
      toolFail("a message of %zu bytes is too long", size);
    char *body = toolAllocateZeroed(size, 1);
    json_t *message = json_loadb(body, fread(body, 1, size, stream), JSON_ALLOW_NUL, NULL);
    free(body);
    if (json_is_object(message))
      return message;
    json_decref(message);
    toolNote("a message is not a JSON object, and is ignored");
    size = 0;
  }
  return NULL;
}

static void writeMessage(FILE *stream, const json_t *message) {
  char *body = json_dumps(message, JSON_COMPACT);
  if (!body)
    toolFail("out of memory");
  fprintf(stream, "Content-Length: %zu\r\n\r\n%s", strlen(body), body);
  fflush(stream);
  free(body);
}

static const char *stringAt(const json_t *object, const char *key) {
  return json_string_value(json_object_get(object, key));
}

static bool hasMethod(const json_t *message, const char *method) {
  return stringAt(message, "method") && !strcmp(stringAt(message, "method"), method);
}

// The caller frees it. NULL for a notification.
static char *idOf(const json_t *message) {
  return json_dumps(json_object_get(message, "id"), JSON_ENCODE_ANY);
}

// Positions

// The protocol's own range is from 0 to 2^31 - 1.
static long readIndex(const json_t *object, const char *key) {
  json_int_t index = json_integer_value(json_object_get(object, key));
  return index < 0 ? 0 : index > INT32_MAX ? INT32_MAX : (long)index;
}

static Position readPosition(const json_t *object) {
  return (Position){readIndex(object, "line"), readIndex(object, "character")};
}

static json_t *createRange(Position start, long length) {
  return json_pack("{s:{s:I,s:I},s:{s:I,s:I}}", "start", "line", (json_int_t)start.line,
                   "character", (json_int_t)start.column, "end", "line", (json_int_t)start.line,
                   "character", (json_int_t)start.column + length);
}

// Positions are in `document`, unless an object around them names another.
static void mapPositions(const Relay *relay, const Document *document, json_t *value,
                         bool toExpanded) {
  if (stringAt(value, "uri"))
    document = documentFind(relay->documents, stringAt(value, "uri"));
  if (document && json_is_integer(json_object_get(value, "character"))) {
    Position moved = documentMap(document, readPosition(value), toExpanded);
    json_object_set_new(value, "character", json_integer(moved.column));
  }
  for (size_t i = 0; i < json_array_size(value); i++)
    mapPositions(relay, document, json_array_get(value, i), toExpanded);
  for (void *at = json_object_iter(value); at; at = json_object_iter_next(value, at))
    mapPositions(relay, document, json_object_iter_value(at), toExpanded);
}

// From the editor

// The server asks for whole texts, so of several changes only the last counts.
static void expandText(Relay *relay, const char *uri, json_t *parameters) {
  json_t *changes = json_object_get(parameters, "contentChanges");
  json_t *holder = changes ? json_array_get(changes, json_array_size(changes) - 1)
                           : json_object_get(parameters, "textDocument");
  const json_t *text = json_object_get(holder, "text");
  if (!uri || !json_is_string(text))
    return;
  const Document *document =
      documentUpdate(&relay->documents, uri, json_string_value(text), json_string_length(text));
  json_object_set_new(holder, "text", json_string(document->expanded));
  while (json_array_size(changes) > 1)
    json_array_remove(changes, 0);
}

// The server has never seen the parameters.
static bool answerForParameter(Relay *relay, const Document *document, const json_t *request) {
  bool isHover = hasMethod(request, "textDocument/hover");
  const json_t *position = json_object_get(json_object_get(request, "params"), "position");
  Declaration found;
  if (!(isHover || hasMethod(request, "textDocument/definition")) ||
      !documentFindParameter(document, readPosition(position), &found))
    return false;
  char *text = toolFormat("```mlir\n%.*s\n```", found.lineLength, found.line);
  json_t *result = isHover
                       ? json_pack("{s:{s:s,s:s}}", "contents", "kind", "markdown", "value", text)
                       : json_pack("[{s:s,s:o}]", "uri", document->uri, "range",
                                   createRange(found.name, found.nameLength));
  json_t *reply = json_pack("{s:s,s:O?,s:o}", "jsonrpc", "2.0", "id",
                            json_object_get(request, "id"), "result", result);
  writeMessage(relay->toEditor, reply);
  json_decref(reply);
  free(text);
  return true;
}

// Returns whether the server is to get the message.
static bool editRequest(Relay *relay, json_t *message) {
  json_t *parameters = json_object_get(message, "params");
  const char *uri = stringAt(json_object_get(parameters, "textDocument"), "uri");
  if (hasMethod(message, "textDocument/didOpen") || hasMethod(message, "textDocument/didChange"))
    expandText(relay, uri, parameters);
  else if (hasMethod(message, "textDocument/didClose"))
    documentClose(&relay->documents, uri);
  const Document *document = documentFind(relay->documents, uri);
  if (!document)
    return true;
  if (answerForParameter(relay, document, message))
    return false;
  mapPositions(relay, document, parameters, true);
  char *id = idOf(message);
  if (id)
    json_object_set_new(relay->subjects, id, json_string(uri));
  free(id);
  return true;
}

void relayRequests(Relay *relay) {
  for (json_t *message; (message = readMessage(relay->fromEditor)); json_decref(message)) {
    pthread_mutex_lock(&relay->lock);
    bool isForServer = editRequest(relay, message);
    pthread_mutex_unlock(&relay->lock);
    if (isForServer)
      writeMessage(relay->toServer, message);
  }
}

// From the server

static void editReply(Relay *relay, json_t *message) {
  char *id = idOf(message);
  mapPositions(relay, id ? documentFind(relay->documents, stringAt(relay->subjects, id)) : NULL,
               message, false);
  if (id)
    json_object_del(relay->subjects, id);
  free(id);
  json_t *parameters = json_object_get(message, "params");
  const Document *document = documentFind(relay->documents, stringAt(parameters, "uri"));
  if (hasMethod(message, "textDocument/publishDiagnostics") && document && document->error)
    json_object_set_new(parameters, "diagnostics",
                        json_pack("[{s:o,s:i,s:s,s:s}]", "range", createRange(document->errorAt, 1),
                                  "severity", 1, "source", "norm", "message", document->error));
}

void relayReplies(Relay *relay) {
  for (json_t *message; (message = readMessage(relay->fromServer)); json_decref(message)) {
    pthread_mutex_lock(&relay->lock);
    editReply(relay, message);
    writeMessage(relay->toEditor, message);
    pthread_mutex_unlock(&relay->lock);
  }
}
