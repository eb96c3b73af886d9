// Random programs of stores, copies, loads and conversions on several buffers, in loops and
// branches, with no barriers written. The simulator reports any race that the placed barriers and
// the shared memory leave, and a model on the host gives the values.

#include "test/gpu/tile/tile_harness.h"

enum { SIDE = 16, ELEMENTS = SIDE * SIDE, LAYOUTS = 3, BUFFERS = 3, MOST_SLOTS = 3, STEPS = 12 };

typedef enum Kind { STORE, COPY, LOAD, CONVERT, LOOP, BRANCH } Kind;

// A store or copy writes input `number`; a load or conversion writes output `number`.
typedef struct Step {
  Kind kind;
  int number, layout, buffer, shift;
  int end; // The step after a loop's or branch's body.
} Step;

typedef struct Program {
  Step steps[STEPS];
  int slots[BUFFERS];
  Text text;
  // The model: the input that each slot and each output holds, or -1.
  int held[BUFFERS][MOST_SLOTS], outputs[STEPS];
} Program;

static void pickSteps(Random *random, Program *p, int first, int end) {
  for (int i = first; i < end; i = p->steps[i].end) {
    Step *step = &p->steps[i];
    step->number = i;
    step->kind =
        (Kind)PICK_OF(random, STORE, STORE, COPY, LOAD, LOAD, LOAD, CONVERT, LOOP, LOOP, BRANCH);
    step->layout = (int)pick(random, LAYOUTS);
    step->buffer = (int)pick(random, BUFFERS);
    step->shift = (int)pick(random, MOST_SLOTS);
    step->end = i + 1 + (step->kind >= LOOP ? (int)pick(random, end - i) : 0);
    pickSteps(random, p, i + 1, step->end);
  }
}

static void model(Program *p, int first, int end, int counter) {
  for (int i = first; i < end; i = p->steps[i].end) {
    const Step *step = &p->steps[i];
    int *slot = &p->held[step->buffer][(counter + step->shift) % p->slots[step->buffer]];
    if (step->kind == STORE || step->kind == COPY)
      *slot = step->number + counter;
    else if (step->kind == LOAD || step->kind == CONVERT)
      p->outputs[i] = step->kind == LOAD ? *slot : step->number + counter;
    else if (step->kind == BRANCH && counter != step->shift)
      model(p, i + 1, step->end, counter);
    for (int trip = 0; step->kind == LOOP && trip < 2 * step->shift; trip++)
      model(p, i + 1, step->end, trip);
  }
}

// Defines %in_N, %out_N and %view_N. `counter` names the innermost loop's index.
static void writeOperands(Program *p, const Step *step, int counter) {
  int n = step->number, buffer = step->buffer;
  textAppend(&p->text,
             "%%sum_%d = arith.addi %%k%d, %%c%d : i32\n"
             "%%slot_%d = arith.remui %%sum_%d, %%c%d : i32\n"
             "%%view_%d = norm.local_view %%buffer%d[%%slot_%d] : !buffers%d, i32\n",
             n, counter, step->shift, n, n, p->slots[buffer], n, buffer, n, buffer);
  textAppend(&p->text,
             "%%which_%d = arith.addi %%k%d, %%c%d : i32\n"
             "%%read_%d = arith.muli %%which_%d, %%size : i32\n"
             "%%in_%d = norm.advance %%x, %%read_%d : !norm.ptr<f32>, i32\n"
             "%%written_%d = arith.muli %%c%d, %%size : i32\n"
             "%%out_%d = norm.advance %%y, %%written_%d : !norm.ptr<f32>, i32\n",
             n, counter, n, n, n, n, n, n, n, n, n);
}

static void writeAccess(Program *p, const Step *step) {
  Text *text = &p->text;
  int n = step->number, l = step->layout, from = step->kind == CONVERT ? step->buffer : l;
  if (step->kind == STORE || step->kind == CONVERT)
    textAppend(text, "%%v_%d = norm.load %%in_%d[%%l%d_at] : !l%d_i32 -> !l%d_f32\n", n, n, from,
               from, from);
  if (step->kind == STORE)
    textAppend(text, "norm.local_store %%v_%d, %%view_%d : !l%d_f32, !buffer\n", n, n, l);
  if (step->kind == COPY)
    textAppend(text,
               "norm.async_copy %%in_%d[%%l%d_at], %%view_%d : !l%d_i32, !buffer\n"
               "norm.async_commit\nnorm.async_wait 0\n",
               n, l, n, l);
  if (step->kind == LOAD)
    textAppend(text, "%%w_%d = norm.local_load %%view_%d : !buffer -> !l%d_f32\n", n, n, l);
  if (step->kind == CONVERT)
    textAppend(text, "%%w_%d = norm.convert_layout %%v_%d : !l%d_f32 -> !l%d_f32\n", n, n, from, l);
  if (step->kind == LOAD || step->kind == CONVERT)
    textAppend(text, "norm.store %%w_%d, %%out_%d[%%l%d_at] : !l%d_f32, !l%d_i32\n", n, n, l, l, l);
}

static void writeSteps(Program *p, int first, int end, int counter) {
  for (int i = first; i < end; i = p->steps[i].end) {
    const Step *step = &p->steps[i];
    if (step->kind < LOOP) {
      writeOperands(p, step, counter);
      writeAccess(p, step);
      continue;
    }
    if (step->kind == LOOP)
      textAppend(&p->text, "scf.for %%k%d = %%c0 to %%c%d step %%c1 : i32 {\n", i, 2 * step->shift);
    else
      textAppend(&p->text, "%%if_%d = arith.cmpi ne, %%k%d, %%c%d : i32\nscf.if %%if_%d {\n", i,
                 counter, step->shift, i);
    writeSteps(p, i + 1, step->end, step->kind == LOOP ? i : counter);
    textAppend(&p->text, "}\n");
  }
}

// Every slot starts with input 0.
static void writeBuffer(Program *p, int buffer) {
  textAppend(&p->text, "%%buffer%d = norm.local_alloc : !buffers%d\n", buffer, buffer);
  for (int slot = 0; slot < p->slots[buffer]; slot++)
    textAppend(&p->text,
               "%%fill%d_%d = norm.local_view %%buffer%d[%%c%d] : !buffers%d, i32\n"
               "norm.local_store %%first, %%fill%d_%d : !l0_f32, !buffer\n",
               buffer, slot, buffer, slot, buffer, buffer, slot);
}

// The last layout, and the buffers', are left to the compiler.
static void writeProgram(Random *random, Program *p) {
  Text *text = &p->text;
  const TileShape shape = {2, {SIDE, SIDE}};
  const char *const names[LAYOUTS] = {"l0", "l1", "l2"};
  int64_t threads = PICK_OF(random, 128, 256);
  for (int l = 0; l < LAYOUTS; l++) {
    Layout layout = pickLayout(random, 2, threads, 1);
    layout.elements[0] = PICK_OF(random, 1, 2);
    layout.elements[1] = PICK_OF(random, 1, 2);
    writeTypes(text, names[l], &shape, l + 1 < LAYOUTS ? &layout : NULL);
  }
  textAppend(text, "!buffer = !norm.local<%dx%dxf32>\n", SIDE, SIDE);
  for (int b = 0; b < BUFFERS; b++)
    textAppend(text, "!buffers%d = !norm.local<%dx%dxf32, buffers = %d>\n", b, SIDE, SIDE,
               p->slots[b]);
  writeEntry(text, (int64_t)STEPS * ELEMENTS, threads, 1);
  for (int i = 0; i < STEPS; i++)
    textAppend(text, "%%c%d = arith.constant %d : i32\n", i, i);
  textAppend(text, "%%k%d = arith.constant 0 : i32\n%%size = arith.constant %d : i32\n", STEPS,
             ELEMENTS);
  for (int l = 0; l < LAYOUTS; l++)
    writeOffsets(text, names[l], &shape, 0);
  textAppend(text, "%%first = norm.load %%x[%%l0_at] : !l0_i32 -> !l0_f32\n");
  for (int b = 0; b < BUFFERS; b++)
    writeBuffer(p, b);
  writeSteps(p, 0, STEPS, STEPS);
  textAppend(text, "}\n");
}

static void testSeed(Random random, Devices devices) {
  static float input[2 * STEPS * ELEMENTS], output[STEPS * ELEMENTS];
  Program p = {0};
  for (size_t i = 0; i < COUNT_OF(input); i++)
    input[i] = (float)i;
  for (int b = 0; b < BUFFERS; b++)
    p.slots[b] = 1 + (int)pick(&random, MOST_SLOTS);
  pickSteps(&random, &p, 0, STEPS);
  writeProgram(&random, &p);
  memset(p.outputs, -1, sizeof p.outputs);
  model(&p, 0, STEPS, 0);
  NormFunction *function =
      compileKernel(devices.names[pick(&random, (int64_t)devices.count)], &p.text);
  runKernel(function, &p.text, input, COUNT_OF(input), output, COUNT_OF(output));
  for (int i = 0; i < STEPS * ELEMENTS; i++) {
    int source = p.outputs[i / ELEMENTS];
    require(source < 0 || output[i] == input[source * ELEMENTS + i % ELEMENTS], "wrong element",
            &p.text);
  }
  normFunctionDestroy(function);
  textDestroy(&p.text);
}

int main(int argc, char **argv) {
  return runSeeds(argc, argv, 40, testSeed);
}
