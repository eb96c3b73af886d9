# Clang 22 is the compiler that CI uses, so it is preferred where none is asked for.
find_program(NORM_CLANG clang-22)
if(NORM_CLANG AND NOT CMAKE_C_COMPILER AND NOT DEFINED ENV{CC})
  set(CMAKE_C_COMPILER clang-22)
  set(CMAKE_CXX_COMPILER clang++-22)
endif()
