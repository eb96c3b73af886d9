# For test/fuzz and test/sanitized, which build parts of the code again with Clang's sanitizers.

execute_process(COMMAND ${CMAKE_C_COMPILER} --print-runtime-dir
  OUTPUT_VARIABLE runtimes OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
file(GLOB fuzzer ${runtimes}/libclang_rt.fuzzer* ${runtimes}/../linux/libclang_rt.fuzzer*)
if(NORM_SANITIZE OR NOT runtimes OR NOT fuzzer)
  return()
endif()

function(norm_add_sanitized name sanitizers)
  add_library(${name} STATIC ${ARGN})
  target_compile_options(${name} PUBLIC -O1 -fsanitize=${sanitizers} -fno-sanitize-recover=all)
  target_link_options(${name} PUBLIC -fsanitize=${sanitizers})
  target_link_libraries(${name} PUBLIC m dl pthread)
  set_target_properties(${name} PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
endfunction()

set(sources_of REPLACE ".+" "$<TARGET_PROPERTY:\\0,SOURCES>")
list(TRANSFORM norm_runtime_targets ${sources_of} OUTPUT_VARIABLE runtime)
norm_add_sanitized(norm_tsan thread ${runtime})
norm_add_sanitized(norm_asan address,undefined ${runtime})
target_compile_options(norm_asan PRIVATE -fsanitize=fuzzer-no-link)
