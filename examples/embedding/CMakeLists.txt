# Against an installed or unpacked norm:
#   cmake -B build -DCMAKE_PREFIX_PATH=/where/norm/is
# Or from a repository, which needs MLIR 22:
#   cmake -B build -DNORM_GIT_URL=file:///where/norm.git/is
cmake_minimum_required(VERSION 3.20)
project(rms_norm C)

if(NORM_GIT_URL)
  include(FetchContent)
  FetchContent_Declare(norm GIT_REPOSITORY ${NORM_GIT_URL} GIT_TAG HEAD)
  FetchContent_MakeAvailable(norm)
else()
  find_package(norm 0.1 REQUIRED)
endif()

add_executable(rms_norm rms_norm.c)
target_link_libraries(rms_norm PRIVATE norm::norm)

add_executable(run_bundle run_bundle.c)
target_link_libraries(run_bundle PRIVATE norm::runtime_static)
