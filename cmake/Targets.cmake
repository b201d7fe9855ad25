# Reading the standard headers is half of the time that most files take to compile. A file whose flags
# do not suit the precompiled form reads them as usual.
set(CMAKE_PCH_WARN_INVALID OFF)
file(CONFIGURE OUTPUT standard_headers.cpp CONTENT "")
add_library(standard_headers OBJECT ${PROJECT_BINARY_DIR}/standard_headers.cpp)
target_link_libraries(standard_headers PRIVATE fmt::fmt)
set(headers algorithm array atomic bit chrono cmath complex condition_variable cstring deque functional
    map memory mutex optional set shared_mutex span string thread unordered_map variant vector fmt/core.h)
list(TRANSFORM headers REPLACE ".+" "<\\0>")
target_precompile_headers(standard_headers PRIVATE ${headers})

function(softwarp_precompiled_headers target)
  target_link_libraries(${target} PRIVATE fmt::fmt)
  target_precompile_headers(${target} REUSE_FROM standard_headers)
endfunction()

# softwarp_layer(NAME [BARE] [SOURCES globs...] [USES targets...])
# Makes the static library softwarp_NAME from this folder's *.cpp, or from the given globs.
# A BARE one does without fmt.
function(softwarp_layer name)
  cmake_parse_arguments(ARG "BARE" "" "SOURCES;USES" ${ARGN})
  if(NOT ARG_SOURCES)
    set(ARG_SOURCES *.cpp)
  endif()
  file(GLOB sources CONFIGURE_DEPENDS ${ARG_SOURCES})
  add_library(softwarp_${name} STATIC ${sources})
  target_include_directories(softwarp_${name} PUBLIC ${PROJECT_SOURCE_DIR}/src)
  target_link_libraries(softwarp_${name} PUBLIC ${ARG_USES})
  if(NOT ARG_BARE)
    softwarp_precompiled_headers(softwarp_${name})
  endif()
endfunction()

# softwarp_test(NAME [SOURCES globs...] [USES targets...])
# Makes the GoogleTest program NAME_test from this folder's *_test.cpp, or from the given globs.
# CTest runs each of its tests in a process of its own.
function(softwarp_test name)
  cmake_parse_arguments(ARG "" "" "SOURCES;USES" ${ARGN})
  if(NOT ARG_SOURCES)
    set(ARG_SOURCES *_test.cpp)
  endif()
  file(GLOB sources CONFIGURE_DEPENDS ${ARG_SOURCES})
  add_executable(${name}_test EXCLUDE_FROM_ALL ${sources})
  target_compile_options(${name}_test PRIVATE -O0)
  target_include_directories(${name}_test PRIVATE ${PROJECT_SOURCE_DIR}/tests)
  target_link_libraries(${name}_test PRIVATE ${ARG_USES} GTest::gmock GTest::gtest_main)
  gtest_discover_tests(${name}_test DISCOVERY_MODE PRE_TEST PROPERTIES TIMEOUT 120
                       ENVIRONMENT SOFTWARP_CACHE_SIZE=0)
  add_dependencies(unit_tests ${name}_test)
endfunction()

# softwarp_embed(RESULT FILE FUNCTION)
# Sets RESULT to a source that defines `std::string_view FUNCTION()`, which returns FILE's bytes.
function(softwarp_embed result file function)
  set(script ${PROJECT_SOURCE_DIR}/scripts/embed.py)
  add_custom_command(OUTPUT ${file}.cpp COMMAND Python::Interpreter ${script} ${file} ${function} ${file}.cpp
                     DEPENDS ${file} ${script} VERBATIM)
  set(${result} ${file}.cpp PARENT_SCOPE)
endfunction()
