#include "lib/check/reference/runs.h"

#include "lib/support/integer.h"

int shapeInnerDimension(const Shape *shape) {
  for (int d = shape->rank - 1; d > 0; d--)
    if (shape->sizes[d] > 1)
      return d;
  return 0;
}

static Run *addRun(Runs *runs, int length, int dim, int64_t step) {
  Run *run = &runs->items[runs->count++];
  run->length = length;
  run->dim = dim;
  run->step = step;
  runs->length += length;
  return run;
}

static void advance(Box *box, int dim, int64_t distance) {
  box->next[dim] += distance;
  while (box->next[dim] >= box->end[dim]) {
    box->next[dim] = box->begin[dim];
    if (dim-- == 0) {
      box->finished = true;
      return;
    }
    box->next[dim]++;
  }
}

bool boxTakeRuns(Box *box, int innerDimension, Runs *out_runs) {
  out_runs->count = out_runs->length = 0;
  while (!box->finished && out_runs->length < STRIP_LENGTH) {
    int64_t left = box->rank ? box->end[innerDimension] - box->next[innerDimension] : 1;
    int length = (int)minInt(left, STRIP_LENGTH - out_runs->length);
    Run *run = addRun(out_runs, length, innerDimension, box->rank ? 1 : 0);
    memcpy(run->index, box->next, sizeof run->index);
    advance(box, innerDimension, length);
  }
  return out_runs->count > 0;
}

int64_t runOffset(const Run *run, int rank, const int64_t *strides, int64_t *out_stride) {
  int64_t offset = 0;
  for (int d = 0; d < rank; d++)
    offset += run->index[d] * strides[d];
  *out_stride = run->step ? run->step * strides[run->dim] : 0;
  return offset;
}

static void mapThroughView(const Vertex *view, const Run *run, Runs *out_runs) {
  Run *mapped = addRun(out_runs, run->length, 0, 0);
  for (int d = 0; d < view->operands[0]->shape.rank; d++) {
    Coordinate coordinate = view->slice[d];
    mapped->index[d] = coordinate.offset;
    if (coordinate.dim < 0)
      continue;
    mapped->index[d] += coordinate.step * run->index[coordinate.dim];
    if (coordinate.dim == run->dim) {
      mapped->dim = d;
      mapped->step = coordinate.step * run->step;
    }
  }
}

// A run's row-major positions are evenly spaced. In the source they follow the outermost dimension
// whose packed stride divides that spacing, and a new run starts wherever that dimension ends.
static void mapThroughReshape(const Vertex *reshape, const Run *run, Runs *out_runs) {
  const Shape *shape = &reshape->operands[0]->shape;
  int64_t packed[SHAPE_MAX_RANK], spacing = 0;
  shapePackedStrides(shape, packed);
  int64_t position = runOffset(run, reshape->shape.rank, reshape->strides, &spacing);
  int dim = 0;
  while (spacing % packed[dim] != 0)
    dim++;
  int64_t step = spacing / packed[dim];
  for (int64_t left = run->length; left > 0;) {
    int64_t index[SHAPE_MAX_RANK] = {0}, rest = position;
    for (int d = 0; d < shape->rank; d++) {
      index[d] = rest / packed[d];
      rest %= packed[d];
    }
    int64_t room = step > 0 ? shape->sizes[dim] - 1 - index[dim] : -index[dim];
    int64_t length = step ? minInt(left, room / step + 1) : left;
    memcpy(addRun(out_runs, (int)length, dim, step)->index, index, sizeof index);
    position += length * spacing;
    left -= length;
  }
}

void runsThroughView(const Vertex *view, const Runs *runs, Runs *out_runs) {
  out_runs->count = out_runs->length = 0;
  for (int i = 0; i < runs->count; i++)
    (view->kind == VERTEX_VIEW ? mapThroughView : mapThroughReshape)(view, &runs->items[i],
                                                                     out_runs);
}

static void moveByOffset(Run *run, const Shape *shape, int64_t offset) {
  for (int d = shape->rank - 1; d >= 0; offset /= shape->sizes[d--])
    run->index[d] += offset % shape->sizes[d];
}

// Neighbours with one offset stay one run, so a row of a table costs no more than a view.
void runsThroughGather(const Vertex *gather, const Runs *runs, const Strip *offsets,
                       Runs *out_runs) {
  const Shape *shape = &gather->operands[0]->shape;
  out_runs->count = out_runs->length = 0;
  for (int i = 0, at = 0; i < runs->count; at += runs->items[i++].length)
    for (Run part = runs->items[i]; part.length > 0;) {
      int first = at + runs->items[i].length - part.length, left = part.length;
      Interval offset = stripGet(offsets, first);
      for (part.length = 1; part.length < left; part.length++)
        if (offsets->low[first + part.length].integer != offset.low.integer ||
            offsets->high[first + part.length].integer != offset.high.integer)
          break;
      if (offsetIsRead(offset)) {
        mapThroughView(gather, &part, out_runs);
        moveByOffset(&out_runs->items[out_runs->count - 1], shape, offset.low.integer);
      }
      part.index[part.dim] += part.length * part.step;
      part.length = left - part.length;
    }
}

static bool liesInSlice(const Vertex *insert, int dim, int64_t index) {
  Coordinate slice = insert->slice[dim];
  index -= slice.offset;
  if (slice.step != 1) {
    if (index % slice.step != 0)
      return false;
    index /= slice.step;
  }
  return index >= 0 && index < insert->operands[1]->shape.sizes[dim];
}

static void markRun(const Vertex *insert, const Run *run, bool *out_inserted) {
  bool crosses = true;
  for (int d = 0; d < insert->shape.rank; d++)
    crosses = crosses && ((d == run->dim && run->step) || liesInSlice(insert, d, run->index[d]));
  for (int i = 0; i < run->length; i++)
    out_inserted[i] = crosses && (!run->step || liesInSlice(insert, run->dim,
                                                            run->index[run->dim] + i * run->step));
}

void runsMarkInserted(const Vertex *insert, const Runs *runs, bool *out_inserted) {
  for (int i = 0; i < runs->count; i++) {
    markRun(insert, &runs->items[i], out_inserted);
    out_inserted += runs->items[i].length;
  }
}

static void moveIntoSlice(const Vertex *insert, Run *run) {
  for (int d = 0; d < insert->shape.rank; d++)
    run->index[d] = (run->index[d] - insert->slice[d].offset) / insert->slice[d].step;
  if (run->step)
    run->step /= insert->slice[run->dim].step;
}

void runsThroughInsert(const Vertex *insert, int operand, const Runs *runs, Runs *out_runs) {
  out_runs->count = out_runs->length = 0;
  for (const Run *run = runs->items; run < runs->items + runs->count; run++) {
    bool inserted[STRIP_LENGTH];
    markRun(insert, run, inserted);
    for (int first = 0, end = 0; first < run->length; first = end) {
      while (end < run->length && inserted[end] == inserted[first])
        end++;
      if (inserted[first] != (operand == 1))
        continue;
      Run *part = addRun(out_runs, end - first, run->dim, run->step);
      memcpy(part->index, run->index, sizeof run->index);
      part->index[run->dim] += first * run->step;
      if (operand == 1)
        moveIntoSlice(insert, part);
    }
  }
}
