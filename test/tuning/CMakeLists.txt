add_executable(norm-tuning tuning.c)
target_link_libraries(norm-tuning PRIVATE norm_tools norm)

add_executable(norm-widths widths.c)
target_link_libraries(norm-widths PRIVATE norm_tools norm)

add_executable(norm-ranges ../../bench/ranges.c)
target_link_libraries(norm-ranges PRIVATE norm_tools norm)

add_executable(norm-narrow narrow.c)
target_link_libraries(norm-narrow PRIVATE norm_tools norm dl)
