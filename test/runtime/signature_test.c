#include "lib/support/arena.h"
#include "runtime/executable/overlap.h"
#include "test/expect.h"

static char memory[1 << 16] __attribute__((aligned(16)));

static NormSignature *parse(const char *text) {
  NormSignature *signature = NULL;
  EXPECT_OK(normSignatureParse(text, &signature));
  return signature;
}

static NormArgument matrix(int offset, int64_t rows, int64_t columns, int64_t rowStride) {
  return normArgumentTensor(memory + offset, NORM_BF16, 2, (int64_t[]){rows, columns},
                            (int64_t[]){rowStride, 1});
}

static void describesParameters(void) {
  NormSignature *signature =
      parse("(in: bf16[d0, 8], eps: f32) -> (y: f16[d0, 8] in in, t: f32[])");
  EXPECT(normSignatureGetInputCount(signature) == 2);
  EXPECT(normSignatureGetParameterCount(signature) == 4);
  const NormParameter *input = normSignatureGetParameter(signature, 0);
  EXPECT(input->element == NORM_BF16 && input->sizes[0] == -1 && input->sizes[1] == 8);
  EXPECT(input->overwrittenBy == 2 && normSignatureGetParameter(signature, 2)->overwrites == 0);
  EXPECT(normSignatureGetParameter(signature, 1)->rank == NORM_RANK_SCALAR);
  EXPECT(normSignatureGetParameter(signature, 3)->rank == 0);
  EXPECT(!normSignatureGetParameter(signature, 4));
  normSignatureDestroy(signature);
}

static void refusesBadSignatures(void) {
  static const char *const cases[][2] = {
      {"(x: f32[N])", "expected '->' at column 12"},
      {"(x: float[N]) -> ()", "unknown element type 'float'"},
      {"(x: f32, x: f32) -> ()", "the name 'x' is used twice"},
      {"(workspace: f32) -> ()", "the name 'workspace' is reserved"},
      {"(x: f32[1,1,1,1,1,1,1,1,1]) -> ()", "'x' has more than 8 dimensions"},
      {"(x: f32[N]) -> (y: f32[M])", "in dimension 0 of 'y': unknown name 'M'"},
      {"(x: f32[-1]) -> ()", "a size cannot be negative"},
      {"(x: f32[N]) -> (y: f32[stride(x, 0)])", "a size may use only symbols"},
      {"(e: f32) -> (y: f32[e])", "a size may use only symbols"},
      {"() -> (y: f32)", "result 'y' must be a tensor, such as f32[]"},
      {"(x: f32[N]) -> (y: f32[N] in z)", "'z' is not an input"},
      {"(x: f32[N]) -> (y: f16[N] in x)", "'y' cannot overwrite 'x', whose rank or element size"},
      {"(x: f32[N]) -> (y: f32[N] in x, z: f32[N] in x)", "'x' is overwritten twice"},
      {"() -> () extra", "unexpected text"},
  };
  NormSignature *signature = NULL;
  for (size_t i = 0; i < COUNT_OF(cases); i++)
    EXPECT_ERROR(normSignatureParse(cases[i][0], &signature), NORM_INVALID_PROGRAM, cases[i][1]);
  char text[4096] = "(a: i8";
  for (int i = 0; i < NORM_MAX_PARAMETERS; i++)
    (void)snprintf(text + strlen(text), 32, ", a%d: i8", i);
  EXPECT_ERROR(normSignatureParse(text, &signature), NORM_INVALID_PROGRAM, "more than 128 inputs");
}

// Applies a change to a valid call, and checks the outcome.
#define AFTER(change, ...)                                                                         \
  do {                                                                                             \
    NormArgument a[] = {matrix(0, 4, 8, 8), matrix(64, 4, 8, 8), normArgumentInteger(1),           \
                        matrix(128, 4, 8, 8), matrix(64, 4, 8, 8)};                                \
    change;                                                                                        \
    EXPECT_ERROR(normSignatureCheck(signature, a, 5), __VA_ARGS__);                                \
  } while (0)
#define REFUSES(change, message) AFTER(change, NORM_INVALID_ARGUMENT, message)
#define ACCEPTS(change) AFTER(change, NORM_OK, "success")

static void checksTypesAndShapes(const NormSignature *signature) {
  EXPECT_INVALID(normSignatureCheck(signature, NULL, 0), "expected 5 arguments (the inputs, then");
  REFUSES(a[0].element = NORM_F16, "'x' must hold bf16, but holds f16");
  REFUSES(a[0].rank = 99, "'x' must have rank 2, but has rank 99");
  REFUSES(a[0] = a[2], "'x' must be a tensor of rank 2, but is a scalar");
  REFUSES(a[2] = a[0], "'k' must be a scalar, but is a tensor of rank 2");
  REFUSES(a[2] = normArgumentReal(1), "'k' must be an integer (i16), but is a float");
  REFUSES(a[2].integer = 65536, "'k' is 65536, which does not fit in i16");
  REFUSES(a[2].element = NORM_ELEMENT_INVALID, "'k' has no valid element type");
  REFUSES(a[3].sizes[1] = 7,
          "dimension 1 of 'y' is 7, but must be N, where N is 8 (dimension 1 of 'x')");
  REFUSES(a[0].sizes[0] = -4, "'x' has the negative size -4 in dimension 0");
  REFUSES(a[0].strides[1] = -1, "'x' has the negative stride -1 in dimension 1");
  REFUSES(a[0].strides[0] = INT64_MAX / 5, "'x' is too large");
}

static void checksMemory(const NormSignature *signature) {
  REFUSES(a[0].data = NULL, "'x' has elements, but its pointer is NULL");
  REFUSES(a[0].data = memory + 1, "but bf16 needs a multiple of 2");
  REFUSES(a[3] = a[0], "result 'y' overlaps 'x', which the program does not declare");
  REFUSES(a[3].data = memory + 126, "result 'y' overlaps 'r'");
  REFUSES(a[0] = a[1], "result 'sum' overlaps 'x'");
  REFUSES(a[3].strides[0] = 0, "result 'y' overlaps itself");
  REFUSES(a[3].strides[0] = 7, "result 'y' overlaps itself");
  REFUSES(a[4].data = memory + 1024, "result 'sum' overwrites 'r' in place, so it must have the");
  REFUSES(a[4].strides[0] = 16, "result 'sum' overwrites 'r' in place");
  ACCEPTS(a[0].strides[0] = 0);
  ACCEPTS((a[3].strides[0] = 1, a[3].strides[1] = 5));
  ACCEPTS((a[0] = matrix(0, 4, 8, 24), a[3] = matrix(16, 4, 8, 24),
           a[1] = a[4] = matrix(32, 4, 8, 24)));
  ACCEPTS((a[0] = a[1] = a[3] = a[4] =
               normArgumentTensor(NULL, NORM_BF16, 2, (int64_t[]){0, 8}, NULL)));
}

static int pick(int count) {
  static uint64_t state = 1;
  state = state * UINT64_C(6364136223846793005) + 1;
  return (int)(state >> 33) % count;
}

static NormArgument randomView(void) {
  NormArgument view = {.element = pick(2) ? NORM_F32 : NORM_I8, .rank = pick(4)};
  view.data = memory + (size_t)pick(24) * normElementTypeGetSize(view.element);
  for (int d = 0; d < view.rank; d++) {
    view.sizes[d] = 1 + pick(4);
    view.strides[d] = pick(20);
  }
  return view;
}

// Sets `bit` in each byte of the view. Returns the bits that were set there before.
static int mark(const NormArgument *view, int dimension, char *at, int bit) {
  int64_t width = (int64_t)normElementTypeGetSize(view->element);
  int seen = 0;
  for (int64_t i = 0; dimension < view->rank && i < view->sizes[dimension]; i++)
    seen |= mark(view, dimension + 1, at + i * view->strides[dimension] * width, bit);
  for (int64_t i = 0; dimension == view->rank && i < width; i++) {
    seen |= at[i];
    at[i] = (char)(at[i] | bit);
  }
  return seen;
}

static void overlapAgreesWithMarkingEveryByte(void) {
  int disjoint = 0;
  for (int i = 0; i < 100000; i++) {
    NormArgument a = randomView();
    NormArgument b = randomView();
    memset(memory, 0, 1024);
    Overlap within = mark(&a, 0, a.data, 1) ? OVERLAP_SOME : OVERLAP_NONE;
    Overlap between = mark(&b, 0, b.data, 2) & 1 ? OVERLAP_SOME : OVERLAP_NONE;
    EXPECT(overlapWithin(&a) == within && overlapBetween(&a, &b) == between);
    disjoint += between == OVERLAP_NONE;
  }
  EXPECT(disjoint > 10000 && disjoint < 90000);
}

static void separatesHeadsOfAHugeTensor(void) {
  int64_t strides[] = {6144, 128, 1};
  NormArgument q = normArgumentTensor(memory, NORM_BF16, 3, (int64_t[]){1 << 24, 32, 128}, strides);
  NormArgument k =
      normArgumentTensor(memory + 8192, NORM_BF16, 3, (int64_t[]){1 << 24, 8, 128}, strides);
  EXPECT(overlapBetween(&q, &k) == OVERLAP_NONE);
  k.sizes[1] = 17;
  EXPECT(overlapBetween(&q, &k) == OVERLAP_SOME);
}

static void infersResults(void) {
  NormSignature *signature =
      parse("(x: bf16[M, N]) -> (y: bf16[M, N] in x, s: f32[M, N / 128 - 1])");
  NormArgument arguments[3] = {matrix(64, 3, 512, 600)};
  EXPECT_OK(normSignatureInferResults(signature, arguments, 3));
  EXPECT(!memcmp(&arguments[0], &arguments[1], sizeof *arguments)); // NOLINT: there is no padding
  EXPECT(arguments[2].element == NORM_F32 && !arguments[2].data);
  EXPECT(arguments[2].sizes[1] == 3 && arguments[2].strides[0] == 3);
  arguments[0].sizes[1] = 5;
  EXPECT_INVALID(normSignatureInferResults(signature, arguments, 3),
                 "dimension 1 of 's' would be -1");
  normSignatureDestroy(signature);
}

static NormStatus solve(const char *text, const NormShape *shapes, size_t count,
                        NormArgument *arguments) {
  NormSignature *signature = parse(text);
  size_t parameters = normSignatureGetParameterCount(signature);
  memset(arguments, 0, parameters * sizeof *arguments);
  NormStatus status = normSignatureSolve(signature, shapes, count, arguments, parameters);
  normSignatureDestroy(signature);
  return status;
}

static void solvesShapes(void) {
  NormArgument a[4];
  NormShape shapes[] = {{2, {4, 256}}, {1, {256}}, {1, {9}}};
  const char *norm = "(x: f32[M, N], w: f32[N], e: f32) -> (y: f32[M])";
  EXPECT_OK(solve(norm, shapes, 1, a));
  EXPECT(a[1].sizes[0] == 256 && a[2].rank == NORM_RANK_SCALAR && a[3].sizes[0] == 4);
  EXPECT_OK(solve(norm, shapes, 2, a));
  EXPECT_INVALID(solve(norm, shapes, 3, a), "more shapes were given than there are tensors");
  EXPECT_INVALID(solve(norm, shapes, 0, a), "the shape of 'x' is not known");
  EXPECT_INVALID(solve(norm, shapes + 1, 1, a), "'x' must have rank 2, but has rank 1");
  EXPECT_OK(solve("(x: f32[M, G * 128], s: f32[M, G]) -> ()", shapes, 1, a));
  EXPECT(a[1].sizes[1] == 2);
  EXPECT_OK(solve("(n: i32, x: f32[4, n + 1]) -> (y: f32[n])", shapes, 1, a));
  EXPECT(a[0].integer == 255 && a[2].sizes[0] == 255);
  const char *ambiguous = "(s: f32[cdiv(N, 4)], x: f32[N]) -> ()";
  EXPECT_INVALID(solve(ambiguous, shapes + 1, 1, a), "the shape of 'x' is not known");
  EXPECT_INVALID(solve(ambiguous, shapes + 1, 2, a), "dimension 0 of 's' is 256, but must be cdiv");
  EXPECT_INVALID(solve("(x: f32[4, 8]) -> ()", shapes, 1, a),
                 "dimension 1 of 'x' is 256, but must be 8");
  EXPECT_INVALID(solve(norm, &(NormShape){2, {INT64_MAX, 2}}, 1, a), "'x' is too large");
}

int main(void) {
  describesParameters();
  refusesBadSignatures();
  NormSignature *signature =
      parse("(x: bf16[M, N], r: bf16[M, N], k: i16) -> (y: bf16[M, N], sum: bf16[M, N] in r)");
  checksTypesAndShapes(signature);
  checksMemory(signature);
  normSignatureDestroy(signature);
  overlapAgreesWithMarkingEveryByte();
  separatesHeadsOfAHugeTensor();
  infersResults();
  solvesShapes();
}
