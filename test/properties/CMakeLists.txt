file(GLOB sources CONFIGURE_DEPENDS *.c)
add_executable(norm-properties ${sources})
target_link_libraries(norm-properties PRIVATE norm_tools norm)
