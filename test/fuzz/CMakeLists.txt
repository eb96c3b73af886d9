add_executable(norm-mutate mutate.c)
target_link_libraries(norm-mutate PRIVATE norm_tools norm)

# The rest are second builds of a few files, with Clang's sanitizers. None needs MLIR.
execute_process(COMMAND ${CMAKE_C_COMPILER} --print-runtime-dir
  OUTPUT_VARIABLE runtimes OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
file(GLOB fuzzer ${runtimes}/libclang_rt.fuzzer* ${runtimes}/../linux/libclang_rt.fuzzer*)
if(NORM_SANITIZE OR NOT runtimes OR NOT fuzzer)
  return()
endif()

set(root ${PROJECT_SOURCE_DIR})
file(GLOB runtime CONFIGURE_DEPENDS ${root}/lib/base/*.c ${root}/runtime/src/*.c)

function(norm_add_sanitized name sanitizers)
  add_library(${name} STATIC ${ARGN})
  target_compile_options(${name} PUBLIC -O1 -fsanitize=${sanitizers} -fno-sanitize-recover=all)
  target_link_options(${name} PUBLIC -fsanitize=${sanitizers})
  target_link_libraries(${name} PUBLIC m dl pthread)
  set_target_properties(${name} PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
endfunction()

norm_add_sanitized(norm_tsan thread ${runtime})
norm_add_sanitized(norm_asan address,undefined ${runtime}
  ${root}/capi/src/program_notes.c ${root}/lib/pipeline/nesting.c
  ${root}/lib/pipeline/source.c ${root}/lib/pipeline/template.c
  ${root}/lib/tune/features.c ${root}/lib/tune/forest.c ${root}/tools/common/flags.c
  ${root}/tools/norm-run/literal.c ${root}/tools/norm-run/npy.c)
target_compile_options(norm_asan PRIVATE -fsanitize=fuzzer-no-link)

file(GLOB targets CONFIGURE_DEPENDS fuzz_*.c)
foreach(source IN LISTS targets)
  get_filename_component(name ${source} NAME_WE)
  add_executable(${name} ${source} tool_stand_in.c)
  target_link_libraries(${name} PRIVATE norm_asan)
  target_link_options(${name} PRIVATE -fsanitize=fuzzer)
endforeach()

# The runtime's unit tests, as bundle_test_asan and so on.
function(norm_add_sanitized_tests suffix)
  foreach(name IN LISTS ARGN)
    add_executable(${name}_${suffix} ../runtime/${name}.c)
    target_link_libraries(${name}_${suffix} PRIVATE norm_${suffix} norm_stand_in)
    target_compile_options(${name}_${suffix} PRIVATE -O0)
    target_compile_definitions(${name}_${suffix} PRIVATE
      $<TARGET_PROPERTY:${name},COMPILE_DEFINITIONS>)
    add_dependencies(${name}_${suffix} norm_stand_in_rocm_5)
    set_target_properties(${name}_${suffix} PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
  endforeach()
endfunction()
norm_add_sanitized_tests(asan
  bundle_test cache_test driver_test expr_test function_test signature_test)
norm_add_sanitized_tests(tsan cache_test function_test)
