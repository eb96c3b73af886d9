# Each FooOps.td gives FooOps.h.inc and FooOps.cpp.inc, so that an edit recompiles one file.
set(LLVM_TARGET_DEFINITIONS NormBase.td)
mlir_tablegen(Dialect.h.inc -gen-dialect-decls -dialect=norm)
mlir_tablegen(Dialect.cpp.inc -gen-dialect-defs -dialect=norm)
set(LLVM_TARGET_DEFINITIONS Types.td)
mlir_tablegen(Attributes.h.inc -gen-attrdef-decls -attrdefs-dialect=norm)
mlir_tablegen(Attributes.cpp.inc -gen-attrdef-defs -attrdefs-dialect=norm)
mlir_tablegen(Types.h.inc -gen-typedef-decls -typedefs-dialect=norm)
mlir_tablegen(Types.cpp.inc -gen-typedef-defs -typedefs-dialect=norm)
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
# A small file's time goes to reading MLIR's headers, so those files are compiled as one.
set_target_properties(norm_dialect PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
list(FILTER sources INCLUDE REGEX "Ops\\.cpp$")
set_source_files_properties(${sources} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
target_include_directories(norm_dialect PRIVATE ${PROJECT_BINARY_DIR})
# More optimization only lengthens the build. Less slows every compile by a quarter, since the
# linker also gives MLIR itself these copies of its inline functions.
target_compile_options(norm_dialect PRIVATE -O1 -g0 -fno-exceptions -Wno-unused-parameter)
