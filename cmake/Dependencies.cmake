# Libraries from the system, and headers and tools from the SDK folder (scripts/fetch_sdk.py).
find_package(Python 3.11 REQUIRED COMPONENTS Interpreter)

execute_process(COMMAND ${Python_EXECUTABLE} -c "import clang.cindex" ERROR_QUIET RESULT_VARIABLE lacks)
if(lacks)
  message(FATAL_ERROR "${Python_EXECUTABLE} lacks libclang; run `pip install -r requirements/build.txt`")
endif()

# softwarp_fetch(RESULT SCRIPT [arguments...])
# Sets RESULT to the folder in which a script of scripts/ caches its downloads.
function(softwarp_fetch result script)
  set(command ${Python_EXECUTABLE} ${PROJECT_SOURCE_DIR}/scripts/${script} ${ARGN})
  if(NOT SOFTWARP_FETCH)
    set(offline --offline)
  endif()
  execute_process(COMMAND ${command} ${offline} OUTPUT_VARIABLE folder RESULT_VARIABLE failed
                  OUTPUT_STRIP_TRAILING_WHITESPACE)
  list(JOIN command " " command)
  if(failed AND offline)
    message(FATAL_ERROR "Download it with `${command}`, or configure with -DSOFTWARP_FETCH=ON")
  elseif(failed)
    message(FATAL_ERROR "`${command}` failed")
  endif()
  set(${result} ${folder} PARENT_SCOPE)
endfunction()

file(GLOB pins requirements/*.txt scripts/fetch_*.py)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${pins})

# The option that makes our scripts leave out the math and communication libraries.
if(NOT SOFTWARP_LIBRARIES)
  set(core_only --core)
endif()

# The build reaches the SDK through a link, so the compiler cache outlives a change of its contents.
set(SOFTWARP_SDK ${PROJECT_BINARY_DIR}/sdk)
softwarp_fetch(fetched fetch_sdk.py ${core_only})
file(REAL_PATH ${fetched} fetched)
file(REAL_PATH ${SOFTWARP_SDK} linked)
if(NOT linked STREQUAL fetched)
  file(CREATE_LINK ${fetched} ${SOFTWARP_SDK} SYMBOLIC)
  # Without its log, Ninja asks that cache for every object again. An old precompiled header would
  # make all of those miss.
  file(GLOB precompiled ${PROJECT_BINARY_DIR}/CMakeFiles/*/*.gch)
  file(REMOVE ${PROJECT_BINARY_DIR}/.ninja_log ${precompiled})
endif()

find_package(Threads REQUIRED)
find_package(fmt REQUIRED)
# For BLAKE2b. Linked statically, it adds a few functions and nothing to load.
find_library(SODIUM_LIBRARY NAMES libsodium.a sodium REQUIRED)

foreach(major 12 13)
  add_library(cuda${major}_headers INTERFACE)
  target_include_directories(cuda${major}_headers SYSTEM INTERFACE ${SOFTWARP_SDK}/cuda${major}/include)
endforeach()

set(SOFTWARP_NVCC ${SOFTWARP_SDK}/cuda13/bin/nvcc CACHE FILEPATH "nvcc for tests and examples")
