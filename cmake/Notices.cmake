# The licence notices of what is linked statically, taken from the packages that supply it.
# -DNORM_NOTICE_<name>=FILE names one that lies elsewhere than on Debian, Fedora or Arch.

set(norm_packages_LLVM llvm-22-dev llvm22-libs llvm-libs llvm)
set(norm_packages_zlib zlib1g-dev zlib-static zlib)
set(norm_packages_zstd libzstd-dev libzstd zstd)
set(norm_packages_minizip libminizip-dev minizip-compat minizip)
set(norm_packages_Jansson libjansson-dev jansson)

# Installs NAME.txt in `destination` for each name that follows. A notice that is not found stops
# nothing here, since a build for one's own use needs none; the scripts that pack a build check.
function(norm_install_notices destination)
  foreach(name IN LISTS ARGN)
    list(TRANSFORM norm_packages_${name} PREPEND /usr/share/doc/ OUTPUT_VARIABLE docs)
    list(TRANSFORM norm_packages_${name} PREPEND /usr/share/licenses/ OUTPUT_VARIABLE licenses)
    find_file(NORM_NOTICE_${name} NAMES copyright LICENSE LICENSE.TXT COPYING
      PATHS ${docs} ${licenses} NO_DEFAULT_PATH)
    if(NOT NORM_NOTICE_${name})
      message(STATUS "No licence notice of ${name} was found; NORM_NOTICE_${name} can name it")
      continue()
    endif()
    file(READ ${NORM_NOTICE_${name}} text)
    # Debian's notices point to one shared copy of the Apache licence.
    set(apache /usr/share/common-licenses/Apache-2.0)
    if(text MATCHES ${apache} AND EXISTS ${apache})
      file(READ ${apache} full)
      string(APPEND text "\n${full}")
    endif()
    file(WRITE ${PROJECT_BINARY_DIR}/notices/${name}.txt "${text}")
    install(FILES ${PROJECT_BINARY_DIR}/notices/${name}.txt DESTINATION ${destination})
  endforeach()
endfunction()
