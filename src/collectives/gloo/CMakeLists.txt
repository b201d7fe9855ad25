# libmesh.so is the only code that uses Gloo. It is loaded with the system's Gloo into a link-map
# namespace of their own, because PyTorch exports another version under the same symbol names.
find_path(GLOO_INCLUDE_DIR gloo/allreduce.h)
find_library(GLOO_LIBRARY gloo)
if(NOT GLOO_INCLUDE_DIR OR NOT GLOO_LIBRARY)
  message(FATAL_ERROR "Gloo is missing; install libgloo-dev, which requirements/apt.txt lists")
endif()

softwarp_private_module(mesh softwarp/gloo mesh.cpp)
target_compile_options(mesh PRIVATE -O1)
target_include_directories(mesh SYSTEM PRIVATE ${GLOO_INCLUDE_DIR})
target_link_libraries(mesh PRIVATE ${GLOO_LIBRARY})

# An installation has copies of Gloo and its dependencies beside libmesh.so. Unlike DT_RUNPATH,
# DT_RPATH also applies to indirect dependencies, so the copies need no search path of their own.
set_target_properties(mesh PROPERTIES BUILD_RPATH $ORIGIN)
target_link_options(mesh PRIVATE LINKER:--disable-new-dtags)
install(CODE [[
  file(GET_RUNTIME_DEPENDENCIES MODULES "$<TARGET_FILE:mesh>" RESOLVED_DEPENDENCIES_VAR needed
       PRE_EXCLUDE_REGEXES "^ld-linux" "^lib(c|dl|gcc_s|m|pthread|rt|stdc\\+\\+)\\.so")
  set(folder "$ENV{DESTDIR}${CMAKE_INSTALL_PREFIX}/lib/softwarp/softwarp/gloo")
  file(MAKE_DIRECTORY "${folder}")
  foreach(library IN LISTS needed)
    cmake_path(GET library FILENAME soname)
    file(COPY_FILE "${library}" "${folder}/${soname}" ONLY_IF_DIFFERENT)
  endforeach()
]])
