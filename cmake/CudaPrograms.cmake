# softwarp_cuda_program(NAME SOURCES files... [FLAGS nvcc-flags...] [PART_OF target])
# Builds the program NAME in this folder as a user would, with nvcc and nothing of Softwarp's.
# CMake's own CUDA language is not used, since it adds flags and would slow down every configure.
function(softwarp_cuda_program name)
  cmake_parse_arguments(ARG "" "PART_OF" "SOURCES;FLAGS" ${ARGN})
  set(objects)
  foreach(source ${ARG_SOURCES})
    get_filename_component(stem ${source} NAME_WE)
    get_filename_component(source ${source} ABSOLUTE)
    set(object ${CMAKE_CURRENT_BINARY_DIR}/${name}.${stem}.o)
    add_custom_command(OUTPUT ${object}
      COMMAND ${CMAKE_CXX_COMPILER_LAUNCHER} ${SOFTWARP_NVCC} ${ARG_FLAGS}
              -MD -MF ${object}.d -c ${source} -o ${object}
      DEPENDS ${source} DEPFILE ${object}.d VERBATIM)
    list(APPEND objects ${object})
  endforeach()
  set(program ${CMAKE_CURRENT_BINARY_DIR}/${name})
  add_custom_command(OUTPUT ${program}
    COMMAND ${SOFTWARP_NVCC} ${ARG_FLAGS} ${objects} -o ${program}
    DEPENDS ${objects} VERBATIM)
  add_custom_target(${name}_program DEPENDS ${program})
  if(ARG_PART_OF)
    add_dependencies(${ARG_PART_OF} ${name}_program)
  endif()
endfunction()
