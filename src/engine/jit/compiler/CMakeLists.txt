# The compiler is a program of its own, so that LLVM never enters the user's process.
find_program(LLVM_CONFIG NAMES llvm-config-19 llvm-config REQUIRED)
foreach(setting includedir bindir version)
  execute_process(COMMAND ${LLVM_CONFIG} --${setting} OUTPUT_VARIABLE llvm_${setting}
                  OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
endforeach()
if(NOT llvm_version MATCHES "^19[.]")
  message(FATAL_ERROR "The kernel compiler needs LLVM 19, and ${LLVM_CONFIG} is ${llvm_version}. "
                      "Install llvm-19-dev and clang-19, or set LLVM_CONFIG.")
endif()
# Loading the shared LLVM takes as long as compiling a small kernel.
execute_process(COMMAND ${LLVM_CONFIG} --link-static --libfiles x86codegen x86asmparser passes
                OUTPUT_VARIABLE llvm_libraries COMMAND_ERROR_IS_FATAL ANY)
separate_arguments(llvm_libraries UNIX_COMMAND "${llvm_libraries}")
find_program(LLVM_CLANG clang++ PATHS ${llvm_bindir} NO_DEFAULT_PATH REQUIRED)

set(bitcode ${CMAKE_CURRENT_BINARY_DIR}/lane_ops.bc)
add_custom_command(OUTPUT ${bitcode}
  COMMAND ${LLVM_CLANG} -std=c++20 -O2 -emit-llvm -I${PROJECT_SOURCE_DIR}/src
          -ffp-contract=off -fno-math-errno -fno-vectorize -fno-slp-vectorize -fno-jump-tables
          -mllvm -inline-threshold=100000 -MD -MF ${bitcode}.d
          -c ${CMAKE_CURRENT_SOURCE_DIR}/lane_ops.cpp -o ${bitcode}
  DEPENDS lane_ops.cpp DEPFILE ${bitcode}.d VERBATIM)

softwarp_embed(embedded ${bitcode} softwarp::engine::jit::lane_ops_bitcode)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
# Not for building: it lets editors and the linter find each file's flags.
add_library(softwarp_compiler_files OBJECT EXCLUDE_FROM_ALL ${sources})
target_include_directories(softwarp_compiler_files SYSTEM PRIVATE ${llvm_includedir})
target_link_libraries(softwarp_compiler_files PRIVATE softwarp_ir)

list(FILTER sources EXCLUDE REGEX "/lane_ops.cpp$")
add_executable(softwarp_compiler ${sources} ${embedded})
target_include_directories(softwarp_compiler SYSTEM PRIVATE ${llvm_includedir})
target_link_libraries(softwarp_compiler PRIVATE softwarp_engine softwarp_fmt ${llvm_libraries}
                      libz.a libzstd.a)
# Most of its time is spent inside LLVM, whose headers are slow to read and to optimise.
target_compile_options(softwarp_compiler PRIVATE -O1)
set_target_properties(softwarp_compiler PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 10)
# The cache keys code by the build id.
target_link_options(softwarp_compiler PRIVATE -no-pie -s LINKER:--build-id LINKER:--gc-sections)
set_target_properties(softwarp_compiler PROPERTIES
  OUTPUT_NAME compiler RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/softwarp)
