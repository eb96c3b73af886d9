# The stand-in driver. The second has the symbols of ROCm 5, and keeps to its own state.
foreach(library IN ITEMS norm_stand_in norm_stand_in_rocm_5)
  add_library(${library} SHARED stand_in.c stand_in_kernels.c)
  target_link_libraries(${library} PRIVATE pthread)
  # The runtime calls these through opaque pointer types, which UBSan would take for a mismatch.
  target_compile_options(${library} PRIVATE $<$<C_COMPILER_ID:Clang>:-fno-sanitize=function>)
endforeach()
target_compile_definitions(norm_stand_in_rocm_5 PRIVATE STAND_IN_ROCM_5)
target_link_options(norm_stand_in_rocm_5 PRIVATE -Wl,-Bsymbolic)

# These need no MLIR.
foreach(name IN ITEMS asserts_test bundle_test cache_test clusters_test cooperative_test
    driver_test expr_test function_test signature_test tuner_test)
  add_executable(${name} ${name}.c)
  target_link_libraries(${name} PRIVATE ${norm_runtime_targets} norm_stand_in m dl pthread)
  add_dependencies(${name} norm_stand_in_rocm_5)
  target_compile_definitions(${name} PRIVATE
    STAND_IN_PATH="$<TARGET_FILE:norm_stand_in>"
    STAND_IN_ROCM_5_PATH="$<TARGET_FILE:norm_stand_in_rocm_5>"
    INPUTS="${CMAKE_CURRENT_SOURCE_DIR}/Inputs")
endforeach()

add_executable(norm-conformance conformance.c)
target_link_libraries(norm-conformance PRIVATE norm pthread)
