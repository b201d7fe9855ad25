# softwarp_private_module(NAME FOLDER SOURCES...)
# Makes lib/FOLDER/libNAME.so, for support/private_library.h to load. It is never sanitized, since a
# process can have only one sanitizer runtime, in its first link-map namespace.
function(softwarp_private_module name folder)
  add_library(${name} MODULE EXCLUDE_FROM_ALL ${ARGN})
  set_target_properties(${name} PROPERTIES CXX_VISIBILITY_PRESET hidden
                        LIBRARY_OUTPUT_DIRECTORY ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/${folder})
  target_include_directories(${name} PRIVATE ${PROJECT_SOURCE_DIR}/src)
  target_compile_options(${name} PRIVATE -fno-sanitize=all)
  target_link_options(${name} PRIVATE -fno-sanitize=all LINKER:--as-needed LINKER:-z,defs)
endfunction()

softwarp_private_module(isolation softwarp interposers.cpp)
