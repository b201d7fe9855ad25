softwarp_layer(engine SOURCES *.cpp pool/*.cpp launch/*.cpp shadow/*.cpp interpreter/*.cpp interpreter/check/*.cpp
               texture/*.cpp jit/*.cpp USES softwarp_ir)
target_link_libraries(softwarp_engine PRIVATE ${SODIUM_LIBRARY} ${CMAKE_DL_LIBS})
if(NOT SOFTWARP_SANITIZE)
  # GCC leaves their loops over lanes scalar at -O2.
  file(GLOB checks interpreter/check/*.cpp)
  set_source_files_properties(${checks} PROPERTIES COMPILE_OPTIONS -O3)
endif()

# interpreter/simd/ is plain loops over 32 lanes, compiled once for each instruction set.
function(softwarp_simd_level level)
  set(target softwarp_simd_${level})
  file(GLOB sources CONFIGURE_DEPENDS interpreter/simd/*.cpp)
  add_library(${target} OBJECT ${sources})
  target_link_libraries(${target} PRIVATE softwarp_ir)
  target_compile_definitions(${target} PRIVATE SOFTWARP_SIMD_LEVEL=${level})
  target_compile_options(${target} PRIVATE -fno-math-errno -fno-trapping-math ${ARGN})
  if(NOT SOFTWARP_SANITIZE)
    target_compile_options(${target} PRIVATE -O3)
  endif()
  target_sources(softwarp_engine PRIVATE $<TARGET_OBJECTS:${target}>)
endfunction()

softwarp_simd_level(portable)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64")
  softwarp_simd_level(avx2 -mavx2 -mfma -mf16c -mbmi2 -mtune=haswell)
  softwarp_simd_level(avx512 -mavx512f -mavx512vl -mavx512bw -mavx512dq -mavx512cd -mfma -mbmi2
                      -mtune=icelake-server -mprefer-vector-width=512)
  if(SOFTWARP_JIT)
    add_subdirectory(jit/compiler)
  endif()
endif()
