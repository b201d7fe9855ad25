find_package(nlohmann_json 3.11 REQUIRED)

set(calling trace/calling_${CMAKE_SYSTEM_PROCESSOR}.cpp)
if(NOT EXISTS ${CMAKE_CURRENT_SOURCE_DIR}/${calling})
  message(FATAL_ERROR "src/observe/${calling} is missing: see site.h for what this processor needs")
endif()
softwarp_layer(trace BARE SOURCES trace/calls.cpp trace/events.cpp trace/file.cpp
               trace/json_string.cpp trace/line.cpp trace/signature.cpp ${calling})
target_link_libraries(softwarp_trace PRIVATE nlohmann_json::nlohmann_json)
if(NOT SOFTWARP_SANITIZE)
  target_compile_options(softwarp_trace PRIVATE -O3)  # It writes a line for every call.
  set_source_files_properties(trace/json_string.cpp PROPERTIES COMPILE_OPTIONS -O1)
endif()

# The part that the `softwarp` command links too. It depends on machine, but not on device.
softwarp_layer(report SOURCES report/*.cpp USES softwarp_machine softwarp_trace)
target_link_libraries(softwarp_report PRIVATE nlohmann_json::nlohmann_json)
target_compile_definitions(softwarp_report PRIVATE SOFTWARP_VERSION="${PROJECT_VERSION}")
# They run once, and this compiles in a third of the time.
set_source_files_properties(report/json.cpp report/sarif.cpp PROPERTIES COMPILE_OPTIONS -O0)

# libbacktrace comes with GCC, beside headers that only GCC can read.
function(find_in_gcc result name)
  execute_process(COMMAND gcc -print-file-name=${name} OUTPUT_VARIABLE path
                  OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
  set(${result} ${path} PARENT_SCOPE)
endfunction()
find_in_gcc(backtrace_header include/backtrace.h)
find_in_gcc(backtrace_library libbacktrace.a)
configure_file(${backtrace_header} include/backtrace.h COPYONLY)

softwarp_layer(observe SOURCES *.cpp check/*.cpp USES softwarp_report softwarp_device)
target_include_directories(softwarp_observe SYSTEM PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/include)
target_link_libraries(softwarp_observe PRIVATE ${backtrace_library})
