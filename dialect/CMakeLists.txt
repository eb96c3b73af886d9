# Each FooOps.td gives FooOps.h.inc and FooOps.cpp.inc, so that an edit recompiles one file.
set(LLVM_TARGET_DEFINITIONS NormBase.td)
mlir_tablegen(Dialect.h.inc -gen-dialect-decls -dialect=norm)
mlir_tablegen(Dialect.cpp.inc -gen-dialect-defs -dialect=norm)
file(GLOB op_files CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *Ops.td)
foreach(op_file IN LISTS op_files)
  get_filename_component(stem ${op_file} NAME_WE)
  set(LLVM_TARGET_DEFINITIONS ${op_file})
  mlir_tablegen(${stem}.h.inc -gen-op-decls)
  mlir_tablegen(${stem}.cpp.inc -gen-op-defs)
endforeach()
add_public_tablegen_target(norm_tablegen)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(norm_dialect OBJECT ${sources})
add_dependencies(norm_dialect norm_tablegen)
target_include_directories(norm_dialect PRIVATE ${PROJECT_BINARY_DIR})
# Nothing here is hot, and optimizing MLIR's templates doubles the build time.
target_compile_options(norm_dialect PRIVATE -O0 -g0 -fno-exceptions -Wno-unused-parameter)
