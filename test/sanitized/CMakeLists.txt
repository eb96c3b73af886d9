if(NOT TARGET norm_asan)
  return()
endif()

# Builds each program again, from its own sources, as PROGRAM_asan or PROGRAM_tsan.
function(norm_add_twins suffix libraries)
  foreach(name IN LISTS ARGN)
    get_target_property(folder ${name} SOURCE_DIR)
    get_target_property(sources ${name} SOURCES)
    list(TRANSFORM sources PREPEND ${folder}/ REGEX "^[^/]")
    add_executable(${name}_${suffix} ${sources})
    target_link_libraries(${name}_${suffix} PRIVATE ${libraries} norm_${suffix})
    target_compile_definitions(${name}_${suffix} PRIVATE
      $<TARGET_PROPERTY:${name},COMPILE_DEFINITIONS>)
    set_source_files_properties(${sources} PROPERTIES COMPILE_OPTIONS -O0)
    add_dependencies(${name}_${suffix} norm_stand_in_rocm_5)
    set_target_properties(${name}_${suffix} PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
  endforeach()
endfunction()

norm_add_twins(asan norm_stand_in
  asserts_test bundle_test cache_test clusters_test driver_test expr_test function_test
  signature_test tuner_test)
norm_add_twins(tsan norm_stand_in cache_test function_test)

if(NOT NORM_TEST_SANITIZED_COMPILER)
  return()
endif()

# All the C of the compiler and the tools. The dialect's C++ stays as it is, since MLIR's inline
# allocators must agree with those in its libraries.
set(parts ${norm_library_targets} norm_tools)
list(REMOVE_ITEM parts ${norm_runtime_targets})
list(TRANSFORM parts ${sources_of} OUTPUT_VARIABLE sources)
norm_add_sanitized(norm_compiler_asan address,undefined ${sources} $<TARGET_OBJECTS:norm_dialect>)
add_dependencies(norm_compiler_asan norm_driver)
set_source_files_properties(${PROJECT_BINARY_DIR}/build_id.c PROPERTIES GENERATED ON)
set_target_properties(norm_compiler_asan PROPERTIES LINKER_LANGUAGE CXX)
target_compile_options(norm_compiler_asan PRIVATE -ffp-contract=off)
target_compile_definitions(norm_compiler_asan PRIVATE
  $<TARGET_PROPERTY:norm_capi,COMPILE_DEFINITIONS>)
target_link_libraries(norm_compiler_asan PUBLIC
  norm_asan norm_file_formats $<TARGET_PROPERTY:norm_compiler,INTERFACE_LINK_LIBRARIES>)
norm_add_twins(asan norm_compiler_asan ${unit_test_names} norm-fuzz norm-mutate norm-test norm-opt)
