#include "lib/frontend/source/unit.h"

#include "dialect/dialect.h"
#include "dialect/driver.h"
#include "dialect/expression_shims.h"
#include "dialect/host_shims.h"
#include "lib/frontend/source/foreign.h"
#include "lib/support/arena.h"
#include "lib/support/invariant.h"

#include <mlir-c/Dialect/Arith.h>
#include <mlir-c/Dialect/ControlFlow.h>
#include <mlir-c/Dialect/Func.h>
#include <mlir-c/Dialect/GPU.h>
#include <mlir-c/Dialect/LLVM.h>
#include <mlir-c/Dialect/Linalg.h>
#include <mlir-c/Dialect/MLProgram.h>
#include <mlir-c/Dialect/Math.h>
#include <mlir-c/Dialect/MemRef.h>
#include <mlir-c/Dialect/NVVM.h>
#include <mlir-c/Dialect/ROCDL.h>
#include <mlir-c/Dialect/SCF.h>
#include <mlir-c/Dialect/Tensor.h>
#include <mlir-c/Dialect/Vector.h>

#include <stdatomic.h>
#include <stdlib.h>

// A context never frees a type or an attribute, so one that served for ever would only grow.
enum { MOST_LOANS = 32 };

void unitRegisterDialects(MlirDialectRegistry registry) {
  MlirDialectHandle dialects[] = {
      mlirGetDialectHandle__norm__(),   mlirGetDialectHandle__arith__(),
      mlirGetDialectHandle__math__(),   mlirGetDialectHandle__func__(),
      mlirGetDialectHandle__scf__(),    mlirGetDialectHandle__cf__(),
      mlirGetDialectHandle__tensor__(), mlirGetDialectHandle__llvm__(),
      mlirGetDialectHandle__nvvm__(),   mlirGetDialectHandle__rocdl__(),
      mlirGetDialectHandle__linalg__(), mlirGetDialectHandle__ml_program__(),
      mlirGetDialectHandle__gpu__(),    mlirGetDialectHandle__memref__(),
      mlirGetDialectHandle__vector__(), mlirGetDialectHandle__shim_bufferization__(),
  };
  for (size_t i = 0; i < COUNT_OF(dialects); i++)
    mlirDialectHandleInsertDialect(dialects[i], registry);
  shimRegisterInlining(registry);
}

void unitCreateEmpty(Unit *out_unit) {
  MlirDialectRegistry registry = mlirDialectRegistryCreate();
  unitRegisterDialects(registry);
  *out_unit = (Unit){.context = mlirContextCreateWithRegistry(registry, false)};
  mlirDialectRegistryDestroy(registry);
  shimOmitOpsFromDiagnostics(out_unit->context);
  shimKeepExpressions(out_unit->context);
  out_unit->handler = diagnosticsAttach(&out_unit->diagnostics, out_unit->context);
}

NormStatus unitParse(Unit *unit, const Source *source) {
  unit->module = shimParseModule(unit->context, mlirStringRefCreate(source->bytes, source->size),
                                 irString(source->name));
  if (!unit->module.ptr)
    RETURN_IF_FAILED(foreignCheck(source, true));
  // The reader of bytecode does not always say why it stops.
  if (!unit->module.ptr && unit->diagnostics.errors.length == 0 && sourceIsBytecode(source))
    return normStatusCreate(NORM_INVALID_PROGRAM, "%s: error: the bytecode is damaged",
                            source->name);
  return diagnosticsToStatus(&unit->diagnostics, unit->module.ptr ? NORM_OK : NORM_INVALID_PROGRAM);
}

NormStatus unitCreate(const Source *source, Unit *out_unit) {
  unitCreateEmpty(out_unit);
  return unitParse(out_unit, source);
}

static void destroyContext(Unit *unit) {
  for (int form = 0; form < UNIT_FORM_COUNT; form++)
    if (unit->kept[form].ptr)
      mlirOperationDestroy(unit->kept[form]);
  mlirContextDestroy(unit->context);
}

static bool goHome(const Unit *unit) {
  Unit *idle = unit->home && unit->loans < MOST_LOANS ? malloc(sizeof *idle) : NULL;
  if (!idle)
    return false;
  *idle = *unit;
  Unit *none = NULL;
  if (atomic_compare_exchange_strong(&unit->home->idle, &none, idle))
    return true;
  free(idle);
  return false;
}

void unitDestroy(Unit *unit) {
  if (!unit->context.ptr)
    return;
  if (unit->module.ptr)
    mlirOperationDestroy(unit->module);
  mlirContextDetachDiagnosticHandler(unit->context, unit->handler);
  diagnosticsDestroy(&unit->diagnostics);
  unit->module = noOp;
  unit->diagnostics = (Diagnostics){0};
  if (!goHome(unit))
    destroyContext(unit);
}

void unitBorrow(UnitHome *home, Unit *out_unit) {
  Unit *idle = atomic_exchange(&home->idle, NULL);
  if (idle) {
    *out_unit = *idle;
    out_unit->handler = diagnosticsAttach(&out_unit->diagnostics, out_unit->context);
    free(idle);
  } else {
    unitCreateEmpty(out_unit);
  }
  out_unit->home = home;
  out_unit->loans++;
}

void unitHomeClear(UnitHome *home) {
  Unit *idle = atomic_exchange(&home->idle, NULL);
  if (idle)
    destroyContext(idle);
  free(idle);
}

void unitKeep(Unit *unit, UnitForm form) {
  INVARIANT(!unit->kept[form].ptr);
  unit->kept[form] = mlirOperationClone(unit->module);
}

bool unitRestore(Unit *unit, UnitForm form) {
  INVARIANT(!unit->module.ptr);
  if (unit->kept[form].ptr)
    unit->module = mlirOperationClone(unit->kept[form]);
  return unit->module.ptr != NULL;
}
