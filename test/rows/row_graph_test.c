// The verifier finds each fault that is put into a sound graph, and the op table names real ops.
#include "lib/frontend/source/unit.h"
#include "lib/rows/verify.h"
#include "test/expect.h"

static const char text[] = "!m = tensor<64x32xf32>\n"
                           "func.func @f(%x: !m) -> (tensor<64xf32>, tensor<32xf32>) {\n"
                           "  %e = math.exp %x : !m\n"
                           "  %rows = norm.reduce max(%e) axes [1] : (!m) -> (tensor<64xf32>)\n"
                           "  %columns = norm.reduce sum(%e) axes [0] : (!m) -> (tensor<32xf32>)\n"
                           "  return %rows, %columns : tensor<64xf32>, tensor<32xf32>\n"
                           "}\n";

// Sets `place` to `value`, expects `check` to find the fault, and puts the old value back.
#define EXPECT_FAULT(check, place, value, words)                                                   \
  do {                                                                                             \
    EXPECT(!(check));                                                                              \
    __typeof__(place) old_ = (place);                                                              \
    (place) = (value);                                                                             \
    const char *fault_ = (check);                                                                  \
    EXPECTF(fault_ && strstr(fault_, words), "%s", fault_ ? fault_ : "no fault");                  \
    (place) = old_;                                                                                \
  } while (0)

static void checkNodes(RowProgram *program) {
  Node *max = program->stores.items[0].value, *exp = max->inputs[0], *load = exp->inputs[0];
  MlirType other = program->builder->i32;
  EXPECT_FAULT(programFindFault(program), exp->inputs[0], max, "before its user");
  EXPECT_FAULT(programFindFault(program), exp->op, OP_ADDF, "number of inputs");
  EXPECT_FAULT(programFindFault(program), exp->op, OP_NONE, "not in the table");
  EXPECT_FAULT(programFindFault(program), load->type, other, "another type");
  EXPECT_FAULT(programFindFault(program), exp->varies, 0, "varies along more");
  EXPECT_FAULT(programFindFault(program), max->domain, max->varies, "domain lacks");
  EXPECT_FAULT(programFindFault(program), max->reduced, max->spans, "differs from its list");
  EXPECT_FAULT(programFindFault(program), max->reduction, REDUCE_DEVIATIONS, "reducer's inputs");
}

static void checkAccesses(RowProgram *program) {
  Store *store = program->stores.items;
  Node *exp = store->value->inputs[0];
  Term *terms = exp->inputs[0]->access.terms.items;
  EXPECT_FAULT(programFindFault(program), terms[1].axis, terms[0].axis, "twice");
  EXPECT_FAULT(programFindFault(program), terms[1].dimension, 2, "dimension of its operand");
  EXPECT_FAULT(programFindFault(program), terms[1].axis->outer, terms[0].axis, "stands for others");
  EXPECT_FAULT(programFindFault(program), store->value, exp, "many values");
  EXPECT_FAULT(programFindFault(program), store->axes, 0, "not those of its access");
}

static void checkParts(RowProgram *program) {
  PartArray parts = {0};
  EXPECT(partsForm(program, false, &parts) && parts.count == 2);
  Part *first = parts.items[0], *second = parts.items[1];
  EXPECT_FAULT(partsFindFault(program, parts), second->stage, 0, "no earlier stage");
  EXPECT_FAULT(partsFindFault(program, parts), first->stage, 2, "order of stage");
  EXPECT_FAULT(partsFindFault(program, parts), second->levelCount, 0, "none of its part's levels");
  EXPECT_FAULT(partFindFault(program, first), first->levels[0], second->levels[0], "a level");
  EXPECT_FAULT(partFindFault(program, first), first->nodes.count, 1, "lacks a node");
  EXPECT_FAULT(partFindFault(program, first), first->order.count, 1, "differs from its list");
  EXPECT_FAULT(partFindFault(program, first), first->walker, NULL, "a walker");
}

static void checkOpTable(MlirContext context) {
  for (ElementOp op = OP_NONE + 1; op < OP_COUNT; op++) {
    const ElementOpInfo *info = elementOpInfo(op);
    EXPECTF(mlirContextIsRegisteredOperation(context, irString(info->name)), "%s", info->name);
    EXPECTF(elementOpNamed(info->name) == op && info->arity <= MAX_NODE_INPUTS, "%s", info->name);
  }
}

static bool run(Pass *pass) {
  RowProgram *program = programTrace(pass, programFunctions(pass).items[0]);
  EXPECT(program);
  checkNodes(program);
  checkAccesses(program);
  checkParts(program);
  checkOpTable(pass->builder->context);
  return true;
}

int main(void) {
  Source source;
  Unit unit;
  EXPECT_OK(sourceCreate(text, strlen(text), NULL, &source));
  EXPECT_OK(unitCreate(&source, &unit));
  EXPECT(passRun(&(PassInfo){.name = "test", .run = run}, unit.module));
  unitDestroy(&unit);
  sourceDestroy(&source);
  return 0;
}
