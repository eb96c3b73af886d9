# Folders and what they may use. The target of lib/gpu/tile is norm_gpu_tile, and so on.
#
#   norm_folders       every folder so far
#   norm_c_targets     the targets of those that norm_add_folder made
#   norm_uses_FOLDER   all that FOLDER may use, directly or not

function(norm_folder_target folder out_target)
  string(REGEX REPLACE "^lib/" "" name ${folder})
  string(REPLACE / _ name ${name})
  set(${out_target} norm_${name} PARENT_SCOPE)
endfunction()

# norm_declare_folder(FOLDER USED...), for a folder that has no code or builds itself.
macro(norm_declare_folder folder)
  set(norm_uses_${folder} ${ARGN})
  foreach(used IN ITEMS ${ARGN})
    if(NOT used IN_LIST norm_folders)
      message(FATAL_ERROR "${folder} cannot use ${used}, which does not come before it")
    endif()
    list(APPEND norm_uses_${folder} ${norm_uses_${used}})
  endforeach()
  list(REMOVE_DUPLICATES norm_uses_${folder})
  list(APPEND norm_folders ${folder})
endmacro()

# The same, and makes an object library of the folder's C files.
macro(norm_add_folder folder)
  norm_declare_folder(${folder} ${ARGN})
  norm_folder_target(${folder} target)
  file(GLOB sources CONFIGURE_DEPENDS ${folder}/*.c)
  add_library(${target} OBJECT ${sources})
  list(APPEND norm_c_targets ${target})
endmacro()
