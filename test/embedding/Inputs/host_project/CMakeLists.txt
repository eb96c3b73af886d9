cmake_minimum_required(VERSION 3.20)
project(host C CXX)

find_package(norm REQUIRED)
find_package(MLIR REQUIRED CONFIG)

add_executable(host ../../host.c)
target_include_directories(host PRIVATE ${MLIR_INCLUDE_DIRS})
set_target_properties(host PROPERTIES LINKER_LANGUAGE CXX)
target_link_libraries(host PRIVATE norm::mlir ${LLVM_LIBRARY_DIR}/libMLIRCAPIIR.a MLIR LLVM)
