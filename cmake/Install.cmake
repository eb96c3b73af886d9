# The tools, libraries and headers, with a CMake package and pkg-config files. All are relocatable.

include(CMakePackageConfigHelpers)
set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/norm)

install(TARGETS norm-opt norm-run norm-cache norm-lsp-server norm-collect)
install(TARGETS ${norm_public_libraries} EXPORT norm-targets)
install(DIRECTORY include/ TYPE INCLUDE)
include(cmake/Notices.cmake)
norm_install_notices(${CMAKE_INSTALL_DATADIR}/licenses/norm LLVM zlib zstd minizip Jansson)

install(EXPORT norm-targets NAMESPACE norm:: FILE normConfig.cmake DESTINATION ${package_dir})
write_basic_package_version_file(${PROJECT_BINARY_DIR}/normConfigVersion.cmake
  COMPATIBILITY AnyNewerVersion)
install(FILES ${PROJECT_BINARY_DIR}/normConfigVersion.cmake DESTINATION ${package_dir})

file(RELATIVE_PATH pc_prefix ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_PREFIX})
function(norm_install_pkg_config pc_name pc_library pc_description)
  configure_file(${PROJECT_SOURCE_DIR}/cmake/norm.pc.in ${pc_name}.pc @ONLY)
  install(FILES ${PROJECT_BINARY_DIR}/${pc_name}.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
endfunction()
norm_install_pkg_config(norm norm "A compiler of normalization layers to GPU kernels")
norm_install_pkg_config(norm-rt norm_rt "Runs functions that norm has compiled")
if(TARGET norm_mlir)
  # Its header includes MLIR's C API, which a client therefore calls too.
  set(mlir_includes ${MLIR_INCLUDE_DIRS} ${LLVM_INCLUDE_DIRS})
  list(REMOVE_DUPLICATES mlir_includes)
  list(JOIN mlir_includes " -I" pc_cflags)
  set(pc_cflags -I${pc_cflags})
  set(pc_libs "-L${LLVM_LIBRARY_DIR} -Wl,-rpath,${LLVM_LIBRARY_DIR} -lMLIRCAPIIR -lMLIR -lLLVM -lstdc++")
  norm_install_pkg_config(norm-mlir norm_mlir "norm, on the host compiler's own MLIR")
endif()

# The packed build adds these, for its run-tests.
foreach(program IN ITEMS norm-test norm-conformance norm-properties norm-fuzz norm-bundle-widths
    norm-tuning norm-endurance norm-launch-cost run_bundle)
  if(TARGET ${program})
    install(TARGETS ${program} COMPONENT tests EXCLUDE_FROM_ALL)
  endif()
endforeach()
