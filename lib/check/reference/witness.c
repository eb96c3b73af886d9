#include "lib/check/reference/witness.h"

#include "lib/check/reference/arithmetic.h"
#include "lib/support/integer.h"

// From a view's elements to its source's, or NULL unless it shows each of them once.
static Vertex *undoView(Graph *graph, const Vertex *view, Vertex *got) {
  const Vertex *source = view->operands[0];
  Coordinate back[SHAPE_MAX_RANK];
  for (int d = 0; d < view->shape.rank; d++)
    back[d] = (Coordinate){-1, 0, 0};
  for (int d = 0; d < source->shape.rank; d++) {
    Coordinate forth = view->slice[d];
    if (source->shape.sizes[d] != (forth.dim < 0 ? 1 : view->shape.sizes[forth.dim]) ||
        (forth.dim >= 0 && forth.step != 1 && forth.step != -1))
      return NULL;
    if (forth.dim >= 0)
      back[forth.dim] = (Coordinate){d, forth.offset, forth.step};
  }
  return graphView(graph, got, &source->shape, back);
}

// `largest` is the largest number that the casts on the way keep, or -1 if there were none.
static bool survivesCasts(const Vertex *vertex, int64_t largest) {
  return largest < 0 ||
         (vertex->kind == VERTEX_WHOLE && vertex->operands[0]->shape.sizes[1] - 1 <= largest);
}

void witnessOffer(Graph *graph, Vertex *result, Vertex *got) {
  int64_t largest = -1;
  for (; got && got->count > 0; result = result->operands[0]) {
    if (result->takesWitness && !result->witness && survivesCasts(result, largest))
      result->witness = got;
    if (result->kind == VERTEX_RESHAPE) {
      got = graphReshape(graph, got, &result->operands[0]->shape);
    } else if (result->kind == VERTEX_VIEW) {
      got = undoView(graph, result, got);
    } else if (result->kind == VERTEX_APPLY && result->op.code == OP_INT_RESIZE) {
      int64_t kept = formatRange(result->element).high.integer;
      largest = largest < 0 ? kept : minInt(largest, kept);
      got = arithmeticCast(graph, got, result->op.source);
    } else {
      return;
    }
  }
}

// A witness that shows nothing allowed is replaced by the first choice.
void witnessChooseAny(Graph *graph) {
  for (size_t i = 0; i < graph->vertices.count; i++) {
    Vertex *vertex = graph->vertices.items[i];
    if (vertex->takesWitness)
      vertex->witness = graphNumber(graph, vertex, -1);
  }
}
