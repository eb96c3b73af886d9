#include "lib/frontend/source/template.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#define INVALID(...) normStatusCreate(NORM_INVALID_PROGRAM, __VA_ARGS__)

static const char parameterWord[] = "norm.parameter";
static const char constraintWord[] = "norm.constraint";

//===-- Lines ----------------------------------------------------------------------------------===

static const char *nextLine(const char *line) {
  line += strcspn(line, "\n");
  return line + (*line != '\0');
}

// What follows the word, if the line starts with it.
static const char *afterWord(const char *line, const char *word) {
  line += strspn(line, " \t");
  size_t length = strlen(word);
  return !strncmp(line, word, length) && isspace((unsigned char)line[length]) ? line + length
                                                                              : NULL;
}

// Where the line's comment starts, or else where the line ends.
static const char *endOfCode(const char *c) {
  for (bool inString = false; *c && *c != '\n' && (inString || c[0] != '/' || c[1] != '/'); c++) {
    inString ^= *c == '"';
    c += inString && c[0] == '\\' && c[1] && c[1] != '\n';
  }
  return c;
}

static NormStatus locate(const Template *template, const char *place, NormStatus cause) {
  if (normStatusIsOk(cause))
    return cause;
  size_t number = 1;
  const char *line = template->text;
  for (; *nextLine(line) && nextLine(line) <= place; line = nextLine(line))
    number++;
  NormStatus status = INVALID("%s:%zu:%td: error: %s", template->fileName, number, place - line + 1,
                              normStatusGetMessage(cause));
  normStatusDestroy(cause);
  return status;
}

//===-- Choices --------------------------------------------------------------------------------===

static int findParameter(const Template *template, const char *name) {
  for (int i = 0; i < template->parameterCount; i++)
    if (!strcmp(template->parameters[i].name, name))
      return i;
  return -1;
}

static int findValue(const TemplateParameter *parameter, int64_t value) {
  for (int i = 0; i < parameter->count; i++)
    if (parameter->values[i] == value)
      return i;
  return -1;
}

static int placeOf(const Template *template, int choice, int parameter) {
  for (int i = template->parameterCount - 1; i > parameter; i--)
    choice /= template->parameters[i].count;
  return choice % template->parameters[parameter].count;
}

static int64_t valueOf(const Template *template, int choice, int parameter) {
  return template->parameters[parameter].values[placeOf(template, choice, parameter)];
}

static NormStatus checkNames(const Template *template, const Expr *expr) {
  if (expr->kind == EXPR_NAME && findParameter(template, expr->name) < 0)
    return INVALID("'%s' is not a parameter", expr->name);
  if (expr->kind == EXPR_SIZE || expr->kind == EXPR_STRIDE || expr->kind == EXPR_CONTIGUOUS)
    return INVALID("only parameters are known here, not tensors");
  if (expr->left)
    RETURN_IF_FAILED(checkNames(template, expr->left));
  return expr->right ? checkNames(template, expr->right) : normStatusOk();
}

// False on overflow or division by zero.
static bool evaluate(const Template *template, int choice, const Expr *expr, int64_t *out_value) {
  if (expr->kind == EXPR_CONSTANT || expr->kind == EXPR_NAME) {
    *out_value = expr->kind == EXPR_NAME
                     ? valueOf(template, choice, findParameter(template, expr->name))
                     : expr->value;
    return true;
  }
  int64_t left = 0;
  int64_t right = 0;
  if (!evaluate(template, choice, expr->left, &left))
    return false;
  if (expr->kind == EXPR_NOT)
    return exprApply(EXPR_EQ, left, 0, out_value);
  bool isDecided = expr->kind == (left ? EXPR_OR : EXPR_AND);
  return (isDecided || evaluate(template, choice, expr->right, &right)) &&
         exprApply(expr->kind, left, right, out_value);
}

static bool isAllowed(const Template *template, const TemplatePins *pins, int choice) {
  for (int i = 0; i < template->parameterCount; i++)
    if (pins->places[i] >= 0 && pins->places[i] != placeOf(template, choice, i))
      return false;
  int64_t holds = 1;
  for (size_t i = 0; i < template->constraints.count; i++)
    if (!evaluate(template, choice, template->constraints.items[i], &holds) || !holds)
      return false;
  return true;
}

int templateNextChoice(const Template *template, const TemplatePins *pins, int start) {
  for (int choice = start; choice < template->choiceCount; choice++)
    if (isAllowed(template, pins, choice))
      return choice;
  return -1;
}

int templateDistance(const Template *template, int a, int b) {
  int count = 0;
  for (int i = 0; i < template->parameterCount; i++)
    count += placeOf(template, a, i) != placeOf(template, b, i);
  return count;
}

void templatePrintChoice(const Template *template, int choice, Text *out_text) {
  for (int i = 0; i < template->parameterCount; i++)
    textAppend(out_text, "%s%s=%" PRId64, i ? "," : "", template->parameters[i].name,
               valueOf(template, choice, i));
}

static int64_t parseNumber(ExprParser *parser) {
  const Expr *expr = exprParserExpression(parser);
  int64_t value = 0;
  const Template none = {0};
  NormStatus status = checkNames(&none, expr);
  if (!normStatusIsOk(status) || !evaluate(&none, 0, expr, &value))
    exprParserFail(parser, "expected an integer");
  normStatusDestroy(status);
  return value;
}

static void parsePin(const Template *template, ExprParser *parser, TemplatePins *pins) {
  const char *name = exprParserName(parser);
  int index = findParameter(template, name);
  if (index < 0 || pins->places[index] >= 0) {
    exprParserFail(parser, index < 0 ? "'%s' is not a parameter" : "'%s' is given twice", name);
    return;
  }
  exprParserExpect(parser, "=");
  int64_t value = parseNumber(parser);
  pins->places[index] = findValue(&template->parameters[index], value);
  if (pins->places[index] < 0)
    exprParserFail(parser, "%" PRId64 " is not among the values of '%s'", value, name);
}

NormStatus templateParsePins(const Template *template, const char *text, TemplatePins *out_pins) {
  memset(out_pins, -1, sizeof *out_pins);
  if (!text || !*text)
    return normStatusOk();
  Arena arena = {0};
  ExprParser parser = {.arena = &arena, .text = text, .length = strlen(text)};
  do
    parsePin(template, &parser, out_pins);
  while (exprParserAccept(&parser, ","));
  NormStatus status = exprParserFinish(&parser);
  arenaDestroy(&arena);
  return normStatusPrefix(status, "the kernel's parameters");
}

NormStatus templateChoose(const Template *template, const char *text, int *out_choice) {
  TemplatePins pins;
  RETURN_IF_FAILED(templateParsePins(template, text, &pins));
  *out_choice = templateNextChoice(template, &pins, 0);
  if (*out_choice >= 0)
    return normStatusOk();
  return normStatusCreate(NORM_DOES_NOT_FIT,
                          "%s: no choice of the parameters%s%s meets the constraints",
                          template->fileName, text ? " with " : "", text ? text : "");
}

//===-- Declarations ---------------------------------------------------------------------------===

static void parseValues(ExprParser *parser, TemplateParameter *parameter) {
  exprParserExpect(parser, "[");
  do {
    int64_t value = parseNumber(parser);
    if (findValue(parameter, value) >= 0)
      exprParserFail(parser, "%" PRId64 " is listed twice", value);
    else if (parameter->count == TEMPLATE_MAX_VALUES)
      exprParserFail(parser, "a parameter has at most %d values", TEMPLATE_MAX_VALUES);
    else
      parameter->values[parameter->count++] = value;
  } while (exprParserAccept(parser, ","));
  exprParserExpect(parser, "]");
}

static NormStatus declareParameter(Template *template, const char *text) {
  ExprParser parser = {
      .arena = &template->arena, .text = text, .length = (size_t)(endOfCode(text) - text)};
  TemplateParameter parameter = {.name = exprParserName(&parser)};
  exprParserExpect(&parser, "=");
  parseValues(&parser, &parameter);
  RETURN_IF_FAILED(exprParserFinish(&parser));
  if (findParameter(template, parameter.name) >= 0)
    return INVALID("'%s' is declared twice", parameter.name);
  template->choiceCount *= parameter.count;
  if (template->parameterCount == TEMPLATE_MAX_PARAMETERS ||
      template->choiceCount > TEMPLATE_MAX_CHOICES)
    return INVALID("there may be at most %d parameters, with %d choices in all",
                   TEMPLATE_MAX_PARAMETERS, TEMPLATE_MAX_CHOICES);
  template->parameters[template->parameterCount++] = parameter;
  return normStatusOk();
}

static NormStatus declareConstraint(Template *template, const char *text) {
  if (template->constraints.count == TEMPLATE_MAX_CONSTRAINTS)
    return INVALID("there may be at most %d constraints", TEMPLATE_MAX_CONSTRAINTS);
  const Expr *expr = NULL;
  RETURN_IF_FAILED(exprParse(&template->arena, text, (size_t)(endOfCode(text) - text), &expr));
  RETURN_IF_FAILED(checkNames(template, expr));
  const Expr **items =
      (const Expr **)arenaGrow(&template->arena, (void *)template->constraints.items,
                               template->constraints.count, sizeof(const Expr *));
  if (!items)
    return statusOutOfMemory();
  template->constraints.items = items;
  items[template->constraints.count++] = expr;
  return normStatusOk();
}

static NormStatus declareAll(Template *template, const char *text, const char *fileName) {
  template->text = arenaCopyString(&template->arena, text, strlen(text));
  template->fileName = arenaCopyString(&template->arena, fileName, strlen(fileName));
  template->choiceCount = 1;
  if (!template->text || !template->fileName)
    return statusOutOfMemory();
  for (const char *line = template->text; *line; line = nextLine(line)) {
    const char *rest = afterWord(line, parameterWord);
    if (rest)
      RETURN_IF_FAILED(locate(template, line, declareParameter(template, rest)));
    rest = afterWord(line, constraintWord);
    if (rest)
      RETURN_IF_FAILED(locate(template, line, declareConstraint(template, rest)));
  }
  return normStatusOk();
}

NormStatus templateCreate(const char *text, const char *fileName, Template **out_template) {
  *out_template = NULL;
  const char *line = text;
  while (*line && !afterWord(line, parameterWord))
    line = nextLine(line);
  if (!*line)
    return normStatusOk();
  Template *template = calloc(1, sizeof *template);
  NormStatus status = template ? declareAll(template, text, fileName) : statusOutOfMemory();
  if (normStatusIsOk(status))
    *out_template = template;
  else
    templateDestroy(template);
  return status;
}

void templateDestroy(Template *template) {
  if (template)
    arenaDestroy(&template->arena);
  free(template);
}

//===-- Expanding ------------------------------------------------------------------------------===

static NormStatus expandExpression(const Template *template, int choice, const char *start,
                                   const char *end, Text *text) {
  Arena arena = {0};
  const Expr *expr = NULL;
  int64_t value = 0;
  NormStatus status = end ? exprParse(&arena, start, (size_t)(end - start), &expr)
                          : INVALID("'${' needs a '}' on its line");
  if (expr && normStatusIsOk(status)) {
    status = checkNames(template, expr);
    if (normStatusIsOk(status) && !evaluate(template, choice, expr, &value))
      status = INVALID("the expression overflows or divides by zero");
  }
  textAppend(text, "%" PRId64, value);
  arenaDestroy(&arena);
  return status;
}

static NormStatus expandLine(const Template *template, int choice, const char *c, Text *text) {
  const char *end = endOfCode(c);
  for (const char *open; (open = memmem(c, (size_t)(end - c), "${", 2));) {
    const char *close = memchr(open, '}', (size_t)(end - open));
    textAppendBytes(text, c, (size_t)(open - c));
    RETURN_IF_FAILED(
        locate(template, open, expandExpression(template, choice, open + 2, close, text)));
    c = close + 1;
  }
  textAppendBytes(text, c, (size_t)(nextLine(c) - c));
  return normStatusOk();
}

NormStatus templateExpand(const Template *template, int choice, Text *out_text) {
  if (choice < 0)
    return INVALID("there is no choice %d", choice);
  for (const char *line = template->text; *line; line = nextLine(line)) {
    if (afterWord(line, parameterWord) || afterWord(line, constraintWord))
      textAppend(out_text, "\n");
    else
      RETURN_IF_FAILED(expandLine(template, choice, line, out_text));
  }
  return out_text->failed ? statusOutOfMemory() : normStatusOk();
}
