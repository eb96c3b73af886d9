#include "lib/abi/expr_table.h"
#include "runtime/executable/argument.h"
#include "test/expect.h"

#include <math.h>

static NormStatus reprint(const char *text, Text *out_text) {
  Arena arena = {0};
  const Expr *expr = NULL;
  NormStatus status = exprParse(&arena, text, strlen(text), &expr);
  if (expr)
    exprPrint(expr, out_text);
  arenaDestroy(&arena);
  return status;
}

static void printsWithFewestParentheses(void) {
  static const char *const cases[][2] = {
      {"((a)+(b*c))", "a + b * c"},
      {"(a+b)*c", "(a + b) * c"},
      {"(a-b)-(c-d)", "a - b - (c - d)"},
      {"!(a<=b)||(c&&!!d)", "!(a <= b) || c && !!d"},
      {"-a * -2", "(0 - a) * -2"},
      {"cdiv( size(x,0) ,\n0x1F)!=stride(x.1,7)", "cdiv(size(x, 0), 31) != stride(x.1, 7)"},
      {"min(size, contiguous(min))", "min(size, contiguous(min))"},
      {"-9223372036854775808", "-9223372036854775808"},
  };
  for (size_t i = 0; i < COUNT_OF(cases); i++) {
    for (int side = 0; side < 2; side++) {
      Text text = {0};
      EXPECT_OK(reprint(cases[i][side], &text));
      EXPECT_TEXT(textString(&text), cases[i][1]);
      textDestroy(&text);
    }
  }
}

static void refusesBadText(void) {
  static const char *const cases[][2] = {
      {"", "expected a number, a name or '(' at column 1 of \"\""},
      {"a +", "expected a number, a name or '(' at column 4 of \"a +\""},
      {"(a", "expected ')' at column 3"},
      {"a = 1", "unexpected text at column 3"},
      {"1.5", "unexpected text at column 2"},
      {"0x", "expected an integer at column 3"},
      {"9223372036854775808", "the integer does not fit in 64 bits at column 1"},
      {"floor(a)", "'floor' is not one of cdiv, min, max, size, stride and contiguous"},
      {"size(x, d)", "expected an integer"},
      {"size(1, 1)", "expected a name"},
      {"min(a)", "expected ','"},
      {"0 < a <= 8", "comparisons do not chain"},
  };
  for (size_t i = 0; i < COUNT_OF(cases); i++)
    EXPECT_ERROR(reprint(cases[i][0], NULL), NORM_INVALID_PROGRAM, cases[i][1]);
}

static void refusesHugeText(void) {
  static const char *const cases[][2] = {{"(", "nests more than 64 deep"},
                                         {"!", "nests more than 64 deep"},
                                         {"a+", "has more than 2048 terms"}};
  for (size_t i = 0; i < COUNT_OF(cases); i++) {
    Text text = {0};
    for (int n = 0; n < 200000; n++)
      textAppend(&text, "%s", cases[i][0]);
    EXPECT_ERROR(reprint(textString(&text), NULL), NORM_INVALID_PROGRAM, cases[i][1]);
    textDestroy(&text);
  }
}

static NormStatus evaluate(const char *text, int64_t *out_value) {
  NormSignature *signature = NULL;
  EXPECT_OK(normSignatureParse("(x: i32[A, B, C], k: i8, e: f32) -> ()", &signature));
  NormArgument arguments[] = {
      normArgumentTensor((void *)4096, NORM_I32, 3, (int64_t[]){5, 1, 7}, (int64_t[]){32, -99, 2}),
      normArgumentInteger(255), normArgumentInteger(1)};
  NormStatus status = normSignatureEvaluate(signature, text, arguments, 3, out_value);
  normSignatureDestroy(signature);
  return status;
}

static void evaluates(void) {
  static const struct {
    const char *text;
    int64_t value;
  } cases[] = {
      {"A * 100 + B * 10 + size(x, 2)", 517},
      {"x", 4096},
      {"x % 4096 == 0", 1},
      {"x % 8192 == 0", 0},
      {"k % 2 == 1", 0},
      {"k == -1", 1},
      {"C % 7 == 0", 1},
      {"(A + 1) % 2 == 0", 1},
      {"A == 4", 0},
      {"k", -1},
      {"e", 0x3f800000},
      {"stride(x, 1)", 14},
      {"contiguous(x)", 0},
      {"100 - (A - (C - A * 2))", 92},
      {"-7 / 2", -3},
      {"-7 % 2", -1},
      {"C % 4", 3},
      {"cdiv(C, 2)", 4},
      {"cdiv(-7, 2)", -3},
      {"cdiv(-7, -2)", 4},
      {"cdiv(6, 3)", 2},
      {"cdiv(9223372036854775807, 2)", INT64_C(1) << 62},
      {"min(A, C) * max(A, C + 1)", 40},
      {"A < C == C >= A", 1},
      {"A > 5 || A != 5", 0},
      {"B == 0 && A / 0 == 1", 0},
      {"A || A / 0", 1},
      {"A && C + 1", 1},
      {"!A + !0", 1},
      {"1 + (0 && A + 1 || C + 1)", 2},
  };
  for (size_t i = 0; i < COUNT_OF(cases); i++) {
    int64_t value = 0;
    EXPECT_OK(evaluate(cases[i].text, &value));
    expectAt(value == cases[i].value, __FILE__, __LINE__, "another value", cases[i].text);
  }
}

// Adding 0 hides the form of a guard, so that it is evaluated step by step.
static void shortFormsAgreeWithSteps(void) {
  static const char *const subjects[] = {"A", "k", "A % 2", "x % 8"};
  static const char *const operators[] = {"==", "!=", "<", "<=", ">", ">="};
  static const char *const bounds[] = {"-1", "0", "4", "5", "6", "9223372036854775807"};
  static const char *const tails[] = {"", " && A > 4", " && A < 5", " && k % 4 == 0"};
  for (int i = 0; i < 4 * 6 * 6 * 4; i++) {
    char text[2][96];
    int64_t values[2] = {0, 1};
    for (int hide = 0; hide < 2; hide++) {
      (void)snprintf(text[hide], sizeof text[hide], "(%s %s %s%s)%s", subjects[i % 4],
                     operators[i / 4 % 6], bounds[i / 24 % 6], tails[i / 144], hide ? " + 0" : "");
      EXPECT_OK(evaluate(text[hide], &values[hide]));
    }
    expectAt(values[0] == values[1], __FILE__, __LINE__, "one value", text[0]);
  }
}

static void reportsWhatCannotBeEvaluated(void) {
  int64_t value = 0;
  EXPECT_INVALID(
      evaluate("A / (B - 1)", &value),
      "overflow or division by zero in A / (B - 1), where A is 5 (dimension 0 of 'x') and B is 1");
  EXPECT_INVALID(evaluate("A * 9223372036854775807", &value), "overflow");
  EXPECT_INVALID(evaluate("-9223372036854775808 % k", &value), "overflow");
  EXPECT_ERROR(evaluate("D + 1", &value), NORM_INVALID_PROGRAM, "in \"D + 1\": unknown name 'D'");
  EXPECT_ERROR(evaluate("size(k, 0)", &value), NORM_INVALID_PROGRAM, "'k' is not a tensor");
  EXPECT_ERROR(evaluate("stride(x, 3)", &value), NORM_INVALID_PROGRAM,
               "'x' has rank 3, so it has no dimension 3");
}

static void evaluatesTheDeepestExpression(void) {
  Text text = {0};
  for (int i = 1; i < EXPR_MAX_NESTING; i++)
    textAppend(&text, "1 == 0 < 1 + 1 * max(0, ");
  textAppend(&text, "A");
  for (int i = 1; i < EXPR_MAX_NESTING; i++)
    textAppend(&text, ")");
  int64_t value = 0;
  EXPECT_OK(evaluate(textString(&text), &value));
  EXPECT(value == 1);
  textDestroy(&text);
}

static void encodesScalars(void) {
  static const struct {
    NormElementType type;
    double value;
    uint64_t bits;
  } cases[] = {
      {NORM_F64, -2, UINT64_C(0xc) << 60},
      {NORM_F32, 1e-5, 0x3727c5ac},
      {NORM_BF16, 1 + 0x1p-8, 0x3f80},
      {NORM_BF16, 1 + 0x1p-8 + 0x1p-40, 0x3f81},
      {NORM_BF16, -INFINITY, 0xff80},
      {NORM_BF16, NAN, 0x7fc0},
      {NORM_F16, 65519, 0x7bff},
      {NORM_F16, 65520, 0x7c00},
      {NORM_F16, 0x1p-24, 1},
      {NORM_F16, 0x1p-25, 0},
      {NORM_F16, -0.0, 0x8000},
      {NORM_F16, 2 - 0x1p-12, 0x4000},
      {NORM_F8E4M3FN, 448, 0x7e},
      {NORM_F8E4M3FN, -1e9, 0xfe},
      {NORM_F8E4M3FNUZ, 240, 0x7f},
      {NORM_F8E4M3FNUZ, -0.0, 0},
      {NORM_F8E4M3FNUZ, 1, 0x40},
      {NORM_F8E5M2, 57344, 0x7b},
  };
  for (size_t i = 0; i < COUNT_OF(cases); i++)
    expectAt(argumentEncodeReal(cases[i].type, cases[i].value) == cases[i].bits, __FILE__, (int)i,
             "other bits for this case", "");
}

// The tree is not the text's own, which shows where it came from.
static void tableSavesParses(void) {
  ExprTable table = {0};
  Arena arena = {0};
  const Expr *expr = NULL;
  exprTableAdd(&table, "a", &(Expr){.kind = EXPR_CONSTANT, .value = 7});
  EXPECT_OK(exprTableRead(&table, &arena, "a", &expr));
  EXPECTF(expr->kind == EXPR_CONSTANT && expr->value == 7, "the kept tree");
  EXPECT_OK(exprTableRead(&table, &arena, "b", &expr));
  EXPECT_TEXT(expr->name, "b");

  Expr nots[EXPR_MAX_NESTING + 1] = {{.kind = EXPR_CONSTANT}};
  for (size_t i = 1; i < COUNT_OF(nots); i++)
    nots[i] = (Expr){.kind = EXPR_NOT, .left = &nots[i - 1]};
  Text deep = {0};
  exprPrint(&nots[EXPR_MAX_NESTING], &deep);
  exprTableAdd(&table, textString(&deep), &nots[EXPR_MAX_NESTING]);
  EXPECTF(!statusSucceeds(exprTableRead(&table, &arena, textString(&deep), &expr)), "too deep");
  textDestroy(&deep);
  arenaDestroy(&arena);
  arenaDestroy(&table.arena);
}

int main(void) {
  tableSavesParses();
  printsWithFewestParentheses();
  refusesBadText();
  refusesHugeText();
  evaluates();
  shortFormsAgreeWithSteps();
  reportsWhatCannotBeEvaluated();
  evaluatesTheDeepestExpression();
  encodesScalars();
}
