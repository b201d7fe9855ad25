# Libraries from the system, and headers and tools from the SDK folder (scripts/fetch_sdk.py).
find_package(Python 3.11 REQUIRED COMPONENTS Interpreter)

# The build reaches the SDK through a link, so the compiler cache outlives a change of its contents.
set(SOFTWARP_SDK ${PROJECT_BINARY_DIR}/sdk)
set(fetch ${PROJECT_SOURCE_DIR}/scripts/fetch_sdk.py)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${fetch} requirements/sdk.txt)
execute_process(COMMAND ${Python_EXECUTABLE} ${fetch} OUTPUT_VARIABLE fetched
                OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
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
