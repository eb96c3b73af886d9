add_executable(norm-tuning tuning.c)
target_link_libraries(norm-tuning PRIVATE norm_tools norm)
