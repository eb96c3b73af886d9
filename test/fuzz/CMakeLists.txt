add_executable(norm-mutate mutate.c)
target_link_libraries(norm-mutate PRIVATE norm_tools norm)

if(NOT TARGET norm_asan)
  return()
endif()

# The parsers outside the runtime. None needs MLIR.
set(parsers lib/driver/program_notes.c lib/frontend/source/nesting.c lib/frontend/source/source.c
  lib/frontend/source/template.c lib/gpu/schedule/features.c lib/gpu/schedule/forest.c
  tools/common/flags.c tools/norm-lsp-server/document.c tools/norm-lsp-server/relay.c
  tools/norm-run/array_file.c tools/norm-run/literal.c tools/norm-run/npy.c
  tools/norm-run/npz.c tools/norm-run/safetensors.c tools/norm-run/stored.c)
list(TRANSFORM parsers PREPEND ${PROJECT_SOURCE_DIR}/)
norm_add_sanitized(norm_parsers address,undefined ${parsers})
target_compile_options(norm_parsers PRIVATE -fsanitize=fuzzer-no-link)
target_link_libraries(norm_parsers PUBLIC norm_file_formats)

file(GLOB targets CONFIGURE_DEPENDS fuzz_*.c)
foreach(source IN LISTS targets)
  get_filename_component(name ${source} NAME_WE)
  add_executable(${name} ${source} tool_stand_in.c)
  target_link_libraries(${name} PRIVATE norm_parsers norm_asan)
  target_link_options(${name} PRIVATE -fsanitize=fuzzer)
endforeach()
