# norm::runtime         libnorm_rt.so   runs compiled functions; no LLVM
# norm::runtime_static  libnorm_rt.a
# norm::norm            libnorm.so      all of norm, with a private copy of MLIR and LLVM
# norm::mlir            libnorm_mlir.so all of norm, on the shared MLIR; also mlir-opt's plugin

set(objects_of REPLACE ".+" "$<TARGET_OBJECTS:\\0>")
list(TRANSFORM norm_runtime_targets ${objects_of} OUTPUT_VARIABLE runtime_objects)
list(TRANSFORM norm_library_targets ${objects_of} OUTPUT_VARIABLE c_objects)
set(compiler_objects ${c_objects} $<TARGET_OBJECTS:norm_dialect>)
set(system_libraries m dl pthread)

# Parsing MLIR's headers is most of the time that a small C++ file takes. GCC gains little from
# precompiling them, clang-tidy reads only its own Clang's, and a compiler cache does better without.
if(norm_has_ci_compiler AND NOT CMAKE_CXX_COMPILER_LAUNCHER)
  target_precompile_headers(norm_dialect PRIVATE <mlir/CAPI/IR.h> <mlir/CAPI/Pass.h>
    <mlir/Bytecode/BytecodeOpInterface.h> <mlir/IR/Builders.h> <mlir/IR/DialectImplementation.h>
    <mlir/IR/OpImplementation.h> <mlir/Interfaces/InferTypeOpInterface.h>
    <mlir/Interfaces/SideEffectInterfaces.h>)
endif()

# `exports` is a version script in this folder, or STATIC.
function(norm_add_public_library target export_name file_name exports)
  if(exports STREQUAL "STATIC")
    add_library(${target} STATIC ${ARGN})
  else()
    add_library(${target} SHARED ${ARGN})
    set(exports ${PROJECT_SOURCE_DIR}/cmake/${exports})
    target_link_options(${target} PRIVATE
      -Wl,--version-script=${exports},-Bsymbolic-functions)
    set_target_properties(${target} PROPERTIES SOVERSION 0 LINK_DEPENDS ${exports})
  endif()
  add_library(norm::${export_name} ALIAS ${target})
  set_target_properties(${target} PROPERTIES EXPORT_NAME ${export_name} OUTPUT_NAME ${file_name})
  target_include_directories(${target} INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
    $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
  target_link_libraries(${target} PRIVATE ${system_libraries})
  set(norm_public_libraries ${norm_public_libraries} ${target} PARENT_SCOPE)
endfunction()

# Lets the dynamic loader run a library as a program, as lib/frontend/source/isolate.h describes.
function(norm_make_runnable target)
  target_sources(${target} PRIVATE ${PROJECT_SOURCE_DIR}/capi/process/main.c)
  target_link_options(${target} PRIVATE -l:Scrt1.o -Wl,--entry=_start)
endfunction()

norm_add_public_library(norm_rt runtime norm_rt exports.map ${runtime_objects})

# The archive has one object, whose internal names are local, so that none can clash with a host's.
set(runtime_object ${PROJECT_BINARY_DIR}/norm_rt.o)
add_custom_command(OUTPUT ${runtime_object}
  COMMAND ${CMAKE_LINKER} -r -T ${PROJECT_SOURCE_DIR}/cmake/one_object.ld
    -o ${runtime_object} ${runtime_objects}
  COMMAND ${CMAKE_OBJCOPY} --localize-hidden --strip-unneeded ${runtime_object}
  DEPENDS ${norm_runtime_targets} ${runtime_objects}
  COMMAND_EXPAND_LISTS VERBATIM)
norm_add_public_library(norm_rt_static runtime_static norm_rt STATIC ${runtime_object})
set_target_properties(norm_rt_static PROPERTIES LINKER_LANGUAGE C)

# MLIR's imported targets would bring in libLLVM.so, so the archives are named by path.
file(GLOB llvm_archives ${LLVM_LIBRARY_DIR}/libMLIR*.a ${LLVM_LIBRARY_DIR}/libLLVM*.a)
find_library(NORM_ZLIB_ARCHIVE libz.a REQUIRED)
find_library(NORM_ZSTD_ARCHIVE libzstd.a REQUIRED)
norm_add_public_library(norm norm norm exports.map ${c_objects}
  ${PROJECT_SOURCE_DIR}/capi/process/old_glibc.c)
norm_make_runnable(norm)
add_dependencies(norm norm_dialect)
set_target_properties(norm PROPERTIES LINKER_LANGUAGE CXX)
# The linker keeps the first copy of each inline function. The dialect's are not optimized, so they
# come after LLVM's own; before them, they make every compile a third slower.
target_link_libraries(norm PRIVATE ${llvm_archives} ${NORM_ZSTD_ARCHIVE} ${NORM_ZLIB_ARCHIVE}
  $<TARGET_OBJECTS:norm_dialect>)
target_link_options(norm PRIVATE -static-libstdc++ -static-libgcc)
# These need no search path. CMake would pad one with empty entries, which mean the working folder.
set_target_properties(norm norm_rt PROPERTIES INSTALL_RPATH "")

# MLIR's C API comes only as archives, which go with its shared library.
file(GLOB capi_archives ${LLVM_LIBRARY_DIR}/libMLIRCAPI*.a)

if(TARGET MLIR AND TARGET LLVM)
  norm_add_public_library(norm_mlir mlir norm_mlir exports_mlir.map
    $<TARGET_OBJECTS:norm_capi_mlir> ${compiler_objects})
  norm_make_runnable(norm_mlir)
  set_target_properties(norm_mlir PROPERTIES LINKER_LANGUAGE CXX INSTALL_RPATH_USE_LINK_PATH ON)
  target_link_libraries(norm_mlir PRIVATE ${capi_archives} MLIR LLVM)
  set(internal_dependencies ${capi_archives} MLIR LLVM)
else()
  message(STATUS "This MLIR has no shared library, so libnorm_mlir is not built")
  set(internal_dependencies ${llvm_archives} ${NORM_ZSTD_ARCHIVE} ${NORM_ZLIB_ARCHIVE})
endif()

# For tests of the internals.
add_library(norm_compiler STATIC EXCLUDE_FROM_ALL ${compiler_objects})
set_target_properties(norm_compiler PROPERTIES LINKER_LANGUAGE CXX)
target_link_libraries(norm_compiler PUBLIC ${internal_dependencies} ${system_libraries})
