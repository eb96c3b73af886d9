file(GLOB sources CONFIGURE_DEPENDS common/*.c norm-run/*.c)
list(FILTER sources EXCLUDE REGEX "/main\\.c$")
add_library(norm_tools STATIC ${sources})
# The packed build runs on hosts that lack these libraries, so their archives are linked.
add_library(norm_file_formats INTERFACE)
target_link_libraries(norm_file_formats INTERFACE -l:libminizip.a -l:libjansson.a ${NORM_ZLIB_ARCHIVE})
target_link_libraries(norm_tools INTERFACE norm_file_formats m pthread)

add_executable(norm-opt norm-opt/main.c norm-opt/bundle.c)
add_executable(norm-run norm-run/main.c)
add_executable(norm-test norm-test/main.c norm-test/cases.c)
add_executable(norm-cache norm-cache/main.c)
add_executable(norm-lsp-server norm-lsp-server/main.c norm-lsp-server/document.c
  norm-lsp-server/relay.c)
add_executable(norm-collect norm-collect/main.c norm-collect/bench.c norm-collect/evaluate.c)
add_executable(norm-launch-cost ../bench/launch_cost.c)
target_link_libraries(norm-launch-cost PRIVATE dl)
foreach(tool IN ITEMS norm-opt norm-run norm-test norm-cache norm-lsp-server norm-collect
    norm-launch-cost)
  target_link_libraries(${tool} PRIVATE norm_tools norm)
endforeach()
