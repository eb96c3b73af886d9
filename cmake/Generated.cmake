# Two generated sources: the models of lib/gpu/schedule/models as C arrays, and the build's identity.

file(GLOB models CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/lib/gpu/schedule/models/*.forest)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${models})
set(arrays "")
set(entries "")
foreach(model IN LISTS models)
  get_filename_component(target ${model} NAME_WE)
  file(READ ${model} bytes HEX)
  string(REGEX REPLACE "(..)" "0x\\1," bytes "${bytes}")
  string(APPEND arrays "static const unsigned char ${target}[] = {${bytes}};\n")
  string(APPEND entries "{\"${target}\", ${target}, sizeof ${target}}, ")
endforeach()
file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/forest_files.c @ONLY CONTENT
  "#include \"lib/gpu/schedule/forest.h\"\n@arrays@const ForestFile forestFiles[] = {@entries@{0}};\n")
target_sources(norm_gpu_schedule PRIVATE ${PROJECT_BINARY_DIR}/forest_files.c)

# The cache's keys hold this, so no kernel outlives a change to the compiler. It depends on the
# sources alone, so that two builds of one commit can share tuning records.
file(GLOB_RECURSE inputs CONFIGURE_DEPENDS LIST_DIRECTORIES false ${PROJECT_SOURCE_DIR}/lib/*
  ${PROJECT_SOURCE_DIR}/dialect/* ${PROJECT_SOURCE_DIR}/capi/* ${PROJECT_SOURCE_DIR}/runtime/*
  ${PROJECT_SOURCE_DIR}/include/*)
file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/build_id.cmake @ONLY CONTENT [[
set(inputs "@inputs@")
set(digests "@PROJECT_VERSION@ @LLVM_PACKAGE_VERSION@")
foreach(input IN LISTS inputs)
  file(SHA256 ${input} digest)
  string(APPEND digests ${digest})
endforeach()
string(SHA256 id "${digests}")
file(WRITE "@PROJECT_BINARY_DIR@/build_id.c" "const char buildId[] = \"${id}\";\n")
]])
add_custom_command(OUTPUT ${PROJECT_BINARY_DIR}/build_id.c
  COMMAND ${CMAKE_COMMAND} -P ${PROJECT_BINARY_DIR}/build_id.cmake
  DEPENDS ${inputs} ${PROJECT_BINARY_DIR}/build_id.cmake)
target_sources(norm_driver PRIVATE ${PROJECT_BINARY_DIR}/build_id.c)
