# Each *_test.c is a program that may use the internals, and that exits with 0 if it passes. Those
# that need the stand-in driver are built by their own folders.
file(GLOB_RECURSE unit_tests CONFIGURE_DEPENDS *_test.c)
list(FILTER unit_tests EXCLUDE REGEX "/test/(runtime|faults)/[^/]*$")
foreach(source IN LISTS unit_tests)
  get_filename_component(name ${source} NAME_WE)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE norm_tools norm_compiler)
  list(APPEND unit_test_names ${name})
endforeach()

file(GLOB sources CONFIGURE_DEPENDS random/*.c)
if(sources)
  add_executable(norm-fuzz ${sources})
  target_link_libraries(norm-fuzz PRIVATE norm_tools norm)
endif()

# The packed build carries this example, since its host may have no compiler.
add_executable(run_bundle ${PROJECT_SOURCE_DIR}/examples/embedding/run_bundle.c)
target_link_libraries(run_bundle PRIVATE norm_rt_static)

include(${PROJECT_SOURCE_DIR}/cmake/Sanitized.cmake)

# A folder with programs of its own has a CMakeLists.txt.
file(GLOB lists CONFIGURE_DEPENDS */CMakeLists.txt)
foreach(list IN LISTS lists)
  get_filename_component(folder ${list} DIRECTORY)
  add_subdirectory(${folder})
endforeach()

find_program(NORM_LIT NAMES lit llvm-lit HINTS ${LLVM_TOOLS_BINARY_DIR} REQUIRED)
configure_file(norm-lit.in ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/norm-lit @ONLY)
