#include "lib/abi/expr.h"

#include <inttypes.h>
#include <string.h>

enum { LONGEST_QUOTE = 200 };
enum { CALL = 0, LOWEST = 1, UNARY = 7 };

typedef struct Operator {
  const char *spelling;
  int precedence;
} Operator;

static const Operator operators[] = {
    [EXPR_SIZE] = {"size", CALL},
    [EXPR_STRIDE] = {"stride", CALL},
    [EXPR_CONTIGUOUS] = {"contiguous", CALL},
    [EXPR_CDIV] = {"cdiv", CALL},
    [EXPR_MIN] = {"min", CALL},
    [EXPR_MAX] = {"max", CALL},
    [EXPR_NOT] = {"!", UNARY},
    [EXPR_MUL] = {"*", 6},
    [EXPR_DIV] = {"/", 6},
    [EXPR_MOD] = {"%", 6},
    [EXPR_ADD] = {"+", 5},
    [EXPR_SUB] = {"-", 5},
    [EXPR_LT] = {"<", 4},
    [EXPR_LE] = {"<=", 4},
    [EXPR_GT] = {">", 4},
    [EXPR_GE] = {">=", 4},
    [EXPR_EQ] = {"==", 3},
    [EXPR_NE] = {"!=", 3},
    [EXPR_AND] = {"&&", 2},
    [EXPR_OR] = {"||", LOWEST},
};

//===-- Tokens ---------------------------------------------------------------------------------===

void exprParserFail(ExprParser *parser, const char *format, ...) {
  if (!normStatusIsOk(parser->status))
    return;
  Text problem = {0};
  va_list arguments;
  va_start(arguments, format);
  textAppendList(&problem, format, arguments);
  va_end(arguments);
  bool cut = parser->length > LONGEST_QUOTE;
  parser->status = normStatusCreate(
      NORM_INVALID_PROGRAM, "%s at column %zu of \"%.*s%s\"", textString(&problem), parser->at + 1,
      cut ? LONGEST_QUOTE : (int)parser->length, parser->text, cut ? "..." : "");
  textDestroy(&problem);
}

// NULL after a failure.
static void *exprParserAllocate(ExprParser *parser, size_t count, size_t size) {
  void *memory = normStatusIsOk(parser->status) ? arenaAllocate(parser->arena, count, size) : NULL;
  if (!memory && normStatusIsOk(parser->status))
    parser->status = statusOutOfMemory();
  return memory;
}

// 0 at the end, and after a failure, which ends every loop.
static char current(const ExprParser *parser) {
  bool more = parser->at < parser->length && normStatusIsOk(parser->status);
  return more ? parser->text[parser->at] : '\0';
}

static char peek(ExprParser *parser) {
  while (current(parser) && strchr(" \t\r\n", current(parser)))
    parser->at++;
  return current(parser);
}

static bool isDigit(char c) {
  return c >= '0' && c <= '9';
}

static bool startsName(char c) {
  return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_';
}

static bool continuesName(char c) {
  return startsName(c) || isDigit(c) || c == '.' || c == '$';
}

static bool isNext(ExprParser *parser, const char *token) {
  size_t length = strlen(token);
  if (!peek(parser) || parser->length - parser->at < length)
    return false;
  const char *next = parser->text + parser->at;
  bool more = parser->length - parser->at > length;
  return !memcmp(next, token, length) &&
         !(startsName(token[0]) && more && continuesName(next[length]));
}

bool exprParserAccept(ExprParser *parser, const char *token) {
  bool found = isNext(parser, token);
  if (found)
    parser->at += strlen(token);
  return found;
}

void exprParserExpect(ExprParser *parser, const char *token) {
  if (!exprParserAccept(parser, token))
    exprParserFail(parser, "expected '%s'", token);
}

static const char *takeName(ExprParser *parser) {
  size_t start = parser->at;
  while (continuesName(current(parser)))
    parser->at++;
  char *name = exprParserAllocate(parser, parser->at - start + 1, 1);
  return name ? memcpy(name, parser->text + start, parser->at - start) : "";
}

const char *exprParserName(ExprParser *parser) {
  if (!startsName(peek(parser)))
    exprParserFail(parser, "expected a name");
  return takeName(parser);
}

NormStatus exprParserFinish(ExprParser *parser) {
  peek(parser);
  if (parser->at < parser->length)
    exprParserFail(parser, "unexpected text");
  return parser->status;
}

static int digitValue(char c) {
  if (isDigit(c))
    return c - '0';
  char lower = (char)(c | ('a' - 'A'));
  return lower >= 'a' && lower <= 'f' ? lower - 'a' + 10 : 16;
}

// Counts downwards, so that the most negative value can be written.
static int64_t parseInteger(ExprParser *parser, bool negative) {
  int base = exprParserAccept(parser, "0x") ? 16 : 10;
  size_t start = parser->at;
  int64_t value = 0;
  bool overflow = false;
  for (; digitValue(current(parser)) < base; parser->at++)
    overflow = overflow || __builtin_mul_overflow(value, base, &value) ||
               __builtin_sub_overflow(value, digitValue(current(parser)), &value);
  if (parser->at == start)
    exprParserFail(parser, "expected an integer");
  if (overflow || (!negative && __builtin_sub_overflow(0, value, &value))) {
    parser->at = start;
    exprParserFail(parser, "the integer does not fit in 64 bits");
  }
  return value;
}

//===-- Parsing --------------------------------------------------------------------------------===

static const Expr *makeExpr(ExprParser *parser, Expr contents) {
  static const Expr placeholder = {.kind = EXPR_CONSTANT};
  if (++parser->subexpressions > EXPR_MAX_TERMS)
    exprParserFail(parser, "the expression has more than %d terms", EXPR_MAX_TERMS);
  Expr *subexpression = exprParserAllocate(parser, 1, sizeof *subexpression);
  if (!subexpression)
    return &placeholder;
  *subexpression = contents;
  return subexpression;
}

static const Expr *parseBinary(ExprParser *parser, int precedence);

static const Expr *parseCall(ExprParser *parser, const char *name) {
  Expr call = {.kind = EXPR_CONSTANT};
  for (size_t kind = 0; kind < COUNT_OF(operators); kind++)
    if (operators[kind].spelling && !strcmp(operators[kind].spelling, name))
      call.kind = (ExprKind)kind;
  if (call.kind == EXPR_CONSTANT) {
    exprParserFail(parser, "'%s' is not one of cdiv, min, max, size, stride and contiguous", name);
  } else if (call.kind >= EXPR_ADD) {
    call.left = parseBinary(parser, LOWEST);
    exprParserExpect(parser, ",");
    call.right = parseBinary(parser, LOWEST);
  } else {
    call.name = exprParserName(parser);
    if (call.kind != EXPR_CONTIGUOUS) {
      exprParserExpect(parser, ",");
      call.value = parseInteger(parser, false);
    }
  }
  exprParserExpect(parser, ")");
  return makeExpr(parser, call);
}

static const Expr *parseUnary(ExprParser *parser);

static const Expr *parseOperand(ExprParser *parser) {
  if (exprParserAccept(parser, "!"))
    return makeExpr(parser, (Expr){.kind = EXPR_NOT, .left = parseUnary(parser)});
  bool negative = exprParserAccept(parser, "-");
  if (isDigit(peek(parser)))
    return makeExpr(parser, (Expr){.kind = EXPR_CONSTANT, .value = parseInteger(parser, negative)});
  if (negative) {
    const Expr *zero = makeExpr(parser, (Expr){.kind = EXPR_CONSTANT});
    return makeExpr(parser, (Expr){.kind = EXPR_SUB, .left = zero, .right = parseUnary(parser)});
  }
  if (exprParserAccept(parser, "(")) {
    const Expr *inner = parseBinary(parser, LOWEST);
    exprParserExpect(parser, ")");
    return inner;
  }
  // Only the runtime's own names start with '$', so no parameter can have one of them.
  if (!startsName(peek(parser)) && current(parser) != '$')
    exprParserFail(parser, "expected a number, a name or '('");
  const char *name = takeName(parser);
  if (exprParserAccept(parser, "("))
    return parseCall(parser, name);
  return makeExpr(parser, (Expr){.kind = EXPR_NAME, .name = name});
}

static const Expr *parseUnary(ExprParser *parser) {
  if (++parser->depth > EXPR_MAX_NESTING)
    exprParserFail(parser, "the expression nests more than %d deep", EXPR_MAX_NESTING);
  const Expr *operand = parseOperand(parser);
  parser->depth--;
  return operand;
}

// The binary operator that comes next, or EXPR_CONSTANT. "<=" follows "<" in the table, and wins.
static ExprKind peekOperator(ExprParser *parser) {
  ExprKind found = EXPR_CONSTANT;
  for (size_t kind = EXPR_ADD; kind < COUNT_OF(operators); kind++)
    if (operators[kind].precedence != CALL && isNext(parser, operators[kind].spelling))
      found = (ExprKind)kind;
  return found;
}

static const Expr *parseBinary(ExprParser *parser, int precedence) {
  const Expr *left = parseUnary(parser);
  for (;;) {
    ExprKind kind = peekOperator(parser);
    if (operators[kind].precedence < precedence)
      return left;
    // C would compare the truth of the first comparison, which nobody means.
    if (kind >= EXPR_LT && kind <= EXPR_GE && left->kind >= EXPR_LT && left->kind <= EXPR_GE)
      exprParserFail(parser, "comparisons do not chain; join them with '&&'");
    exprParserExpect(parser, operators[kind].spelling);
    const Expr *right = parseBinary(parser, operators[kind].precedence + 1);
    left = makeExpr(parser, (Expr){.kind = kind, .left = left, .right = right});
  }
}

const Expr *exprParserExpression(ExprParser *parser) {
  parser->subexpressions = 0;
  return parseBinary(parser, LOWEST);
}

NormStatus exprParse(Arena *arena, const char *text, size_t length, const Expr **out_expr) {
  ExprParser parser = {.arena = arena, .text = text, .length = length};
  const Expr *expr = exprParserExpression(&parser);
  RETURN_IF_FAILED(exprParserFinish(&parser));
  *out_expr = expr;
  return normStatusOk();
}

//===-- Printing -------------------------------------------------------------------------------===

static void printOperand(const Expr *operand, int precedence, Text *out_text) {
  int own = operators[operand->kind].precedence;
  bool enclose = own != CALL && own < precedence;
  textAppend(out_text, "%s", enclose ? "(" : "");
  exprPrint(operand, out_text);
  textAppend(out_text, "%s", enclose ? ")" : "");
}

void exprPrint(const Expr *expr, Text *out_text) {
  const Operator *op = &operators[expr->kind];
  if (expr->kind == EXPR_CONSTANT) {
    textAppend(out_text, "%" PRId64, expr->value);
  } else if (expr->kind == EXPR_NAME) {
    textAppend(out_text, "%s", expr->name);
  } else if (expr->kind == EXPR_CONTIGUOUS) {
    textAppend(out_text, "%s(%s)", op->spelling, expr->name);
  } else if (expr->kind == EXPR_SIZE || expr->kind == EXPR_STRIDE) {
    textAppend(out_text, "%s(%s, %" PRId64 ")", op->spelling, expr->name, expr->value);
  } else if (expr->kind == EXPR_NOT) {
    textAppend(out_text, "!");
    printOperand(expr->left, UNARY, out_text);
  } else if (op->precedence == CALL) {
    textAppend(out_text, "%s(", op->spelling);
    exprPrint(expr->left, out_text);
    textAppend(out_text, ", ");
    exprPrint(expr->right, out_text);
    textAppend(out_text, ")");
  } else {
    printOperand(expr->left, op->precedence, out_text);
    textAppend(out_text, " %s ", op->spelling);
    printOperand(expr->right, op->precedence + 1, out_text);
  }
}
