// How many elements of each argument a call must touch. The count travels from the results back to
// the inputs: a vertex is needed for as many elements as its users take, and for all at most.
#include "lib/check/reference/reference.h"

#include "lib/check/reference/import.h"
#include "lib/support/integer.h"

typedef struct Counting {
  const ReferenceCall *call;
  const int32_t *overwrites;
  ReferenceTraffic *traffic;
} Counting;

static void need(Vertex *vertex, int64_t count) {
  vertex->neededCount += minInt(count, vertex->count - vertex->neededCount);
}

static void needOperands(const Vertex *vertex) {
  bool takesAll = vertex->kind == VERTEX_REDUCE || vertex->kind == VERTEX_WHOLE;
  for (int i = 0; i < 3 && vertex->operands[i]; i++)
    need(vertex->operands[i], takesAll ? INT64_MAX : vertex->neededCount);
  for (int i = 0; i < vertex->otherCount; i++)
    need(vertex->others[i], INT64_MAX);
}

static Vertex *behindReshapes(Vertex *vertex) {
  while (vertex->kind == VERTEX_RESHAPE ||
         (vertex->kind == VERTEX_VIEW && vertex->count == vertex->operands[0]->count))
    vertex = vertex->operands[0];
  return vertex;
}

static bool isUpdate(const Vertex *vertex) {
  return vertex->kind == VERTEX_SCATTER || vertex->kind == VERTEX_INSERT;
}

// Returns how many elements are written. What stays of `overwritten` is neither read nor written.
static int64_t needResult(Vertex *result, const Vertex *overwritten) {
  Vertex *base = behindReshapes(result);
  while (isUpdate(base))
    base = behindReshapes(base->operands[0]);
  if (base != overwritten) {
    need(result, INT64_MAX);
    return result->count;
  }
  int64_t written = 0;
  for (Vertex *v = behindReshapes(result); v != base; v = behindReshapes(v->operands[0])) {
    need(v->operands[1], INT64_MAX);
    if (v->kind == VERTEX_SCATTER)
      need(v->operands[2], INT64_MAX);
    written += minInt(v->operands[1]->count, result->count - written);
  }
  return written;
}

static void countTraffic(Graph *graph, void *context) {
  const Counting *counting = context;
  const ReferenceCall *call = counting->call;
  ReferenceTraffic *traffic = counting->traffic;
  Importer *importer = importFunction(graph, call->function, call->arguments, call->inputCount);
  for (size_t i = call->inputCount; i < call->argumentCount; i++) {
    int32_t input = counting->overwrites[i];
    traffic->elements[i] = needResult(importResult(importer, i - call->inputCount),
                                      input < 0 ? NULL : importer->inputs[input]);
  }
  for (size_t i = graph->vertices.count; i-- > 0;)
    if (graph->vertices.items[i]->neededCount > 0)
      needOperands(graph->vertices.items[i]);
  traffic->isSparse = importer->log->indexUses.count > 0;
  for (size_t i = 0; i < call->inputCount; i++) {
    const Vertex *input = importer->inputs[i];
    traffic->elements[i] = input->neededCount;
    traffic->isSparse |= input->shape.rank > 0 && input->neededCount == 0;
  }
}

NormStatus referenceCountTraffic(const ReferenceCall *call, const int32_t *overwrites,
                                 ReferenceTraffic *out_traffic) {
  *out_traffic = (ReferenceTraffic){0};
  return graphRun(call->threads, countTraffic, &(Counting){call, overwrites, out_traffic});
}
