softwarp_layer(hostmath USES softwarp_support softwarp_numerics softwarp_engine ${CMAKE_DL_LIBS})
if(NOT SOFTWARP_SANITIZE)
  # GCC leaves these loops scalar at -O2.
  set_source_files_properties(elementwise.cpp simd/loops.cpp PROPERTIES COMPILE_OPTIONS -O3)
endif()

function(softwarp_math_loops level)
  set(target softwarp_math_loops_${level})
  add_library(${target} OBJECT simd/loops.cpp)
  target_link_libraries(${target} PRIVATE softwarp_numerics softwarp_support)
  target_compile_definitions(${target} PRIVATE SOFTWARP_SIMD_LEVEL=${level})
  # As in OpenBLAS, sums of products are fused where the CPU can.
  target_compile_options(${target} PRIVATE -ffp-contract=fast -fno-trapping-math ${ARGN})
  target_sources(softwarp_hostmath PRIVATE $<TARGET_OBJECTS:${target}>)
endfunction()

softwarp_math_loops(portable)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64")
  softwarp_math_loops(avx2 -mavx2 -mfma -mf16c -mtune=haswell)
  softwarp_math_loops(avx512 -mavx512f -mavx512vl -mavx512bw -mavx512dq -mfma -mf16c
                      -mtune=icelake-server -mprefer-vector-width=512)
  target_sources(softwarp_hostmath PRIVATE simd/bf16.cpp)
  set_source_files_properties(simd/bf16.cpp PROPERTIES COMPILE_OPTIONS
    "-mavx512f;-mavx512vl;-mavx512bw;-mavx512bf16;-mtune=icelake-server")
endif()

# Puts a private copy of a library in lib/softwarp, for open_private_library().
function(softwarp_private_library user name original)
  set(copy ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/softwarp/lib${name}.so)
  set(isolate ${PROJECT_SOURCE_DIR}/scripts/isolate_library.py)
  add_custom_command(OUTPUT ${copy} COMMAND Python::Interpreter ${isolate} ${original} ${copy}
                     DEPENDS ${isolate} ${original} VERBATIM)
  add_custom_target(${name} DEPENDS ${copy})
  add_dependencies(${user} ${name})
endfunction()

softwarp_private_library(softwarp_hostmath openblas ${SOFTWARP_SDK}/openblas/lib/libscipy_openblas.so)

add_subdirectory(dnn)
add_subdirectory(fft)
add_subdirectory(random)
