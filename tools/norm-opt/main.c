#include "dialect/dialect.h"
#include "lib/pipeline/passes.h"

#include <mlir-c/Dialect/Arith.h>
#include <mlir-c/Dialect/ControlFlow.h>
#include <mlir-c/Dialect/Func.h>
#include <mlir-c/Dialect/LLVM.h>
#include <mlir-c/Dialect/Linalg.h>
#include <mlir-c/Dialect/MLProgram.h>
#include <mlir-c/Dialect/Math.h>
#include <mlir-c/Dialect/NVVM.h>
#include <mlir-c/Dialect/ROCDL.h>
#include <mlir-c/Dialect/SCF.h>
#include <mlir-c/Dialect/Tensor.h>
#include <mlir-c/Transforms.h>

int main(int argc, char **argv) {
  MlirDialectHandle dialects[] = {
      mlirGetDialectHandle__norm__(),   mlirGetDialectHandle__arith__(),
      mlirGetDialectHandle__math__(),   mlirGetDialectHandle__func__(),
      mlirGetDialectHandle__scf__(),    mlirGetDialectHandle__cf__(),
      mlirGetDialectHandle__tensor__(), mlirGetDialectHandle__llvm__(),
      mlirGetDialectHandle__nvvm__(),   mlirGetDialectHandle__rocdl__(),
      mlirGetDialectHandle__linalg__(), mlirGetDialectHandle__ml_program__(),
  };
  MlirDialectRegistry registry = mlirDialectRegistryCreate();
  for (size_t i = 0; i < COUNT_OF(dialects); i++)
    mlirDialectHandleInsertDialect(dialects[i], registry);
  mlirRegisterTransformsPasses();
  passesRegister();
  int code = shimOptMain(argc, argv, registry);
  mlirDialectRegistryDestroy(registry);
  return code;
}
