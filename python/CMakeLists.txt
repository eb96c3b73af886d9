# The wheel's native files; pip runs this through pyproject.toml. libnorm is built from the sources
# above, or taken from the finished build that NORM_BUILD names.
cmake_minimum_required(VERSION 3.26)

set(root ${CMAKE_CURRENT_SOURCE_DIR}/..)
include(${root}/cmake/PreferClang.cmake)
project(norm_torch LANGUAGES C)
find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.SABIModule)
find_path(DLPACK_INCLUDE_DIR dlpack/dlpack.h PATH_SUFFIXES tvm_ffi/include REQUIRED)

if(NORM_BUILD)
  add_library(norm::norm SHARED IMPORTED)
  set_target_properties(norm::norm PROPERTIES IMPORTED_LOCATION ${NORM_BUILD}/lib/libnorm.so.0)
  target_include_directories(norm::norm INTERFACE ${root}/include)
else()
  add_subdirectory(${root} norm EXCLUDE_FROM_ALL)
endif()

file(GLOB sources src/*.c)
Python_add_library(_native MODULE ${sources} USE_SABI 3.10 WITH_SOABI)
target_link_libraries(_native PRIVATE norm::norm)
target_include_directories(_native SYSTEM PRIVATE ${DLPACK_INCLUDE_DIR})
target_compile_options(_native PRIVATE -Wall -Wextra)
set_target_properties(_native PROPERTIES
  C_STANDARD 11 C_VISIBILITY_PRESET hidden INSTALL_RPATH $ORIGIN)

# A wheel cannot hold links, so only the library's real file goes in.
add_custom_command(TARGET _native POST_BUILD
  COMMAND ${CMAKE_STRIP} -o ${PROJECT_BINARY_DIR}/libnorm.so.0 $<TARGET_FILE:norm::norm>)
install(TARGETS _native DESTINATION norm_torch)
install(PROGRAMS ${PROJECT_BINARY_DIR}/libnorm.so.0 DESTINATION norm_torch)

# DLPack's header comes in a package whose licence covers it, and has the copyright line itself.
file(GLOB package_license ${DLPACK_INCLUDE_DIR}/../../apache_tvm_ffi-*.dist-info/licenses/LICENSE)
if(package_license AND NOT NORM_NOTICE_DLPack)
  file(STRINGS ${DLPACK_INCLUDE_DIR}/dlpack/dlpack.h copyright REGEX Copyright LIMIT_COUNT 1)
  file(READ ${package_license} text)
  set(NORM_NOTICE_DLPack ${PROJECT_BINARY_DIR}/DLPack.txt)
  file(WRITE ${NORM_NOTICE_DLPack} "DLPack\n${copyright}\n\n${text}")
endif()
include(${root}/cmake/Notices.cmake)
norm_install_notices(norm_torch/licenses LLVM zlib zstd DLPack)
