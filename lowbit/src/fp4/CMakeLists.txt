# Adds the FP4 GEMM and the quantisers to the target lowbit.

find_path(LOWBIT_CUTLASS_INCLUDE cutlass/gemm/collective/sm120_blockscaled_mma_tma.hpp
          DOC "The folder of the headers of CUTLASS, 4.2 or later")
# Another toolkit's would not compile with this one's headers.
find_path(LOWBIT_CUBLASLT_INCLUDE cublasLt.h HINTS ${CMAKE_CUDA_TOOLKIT_INCLUDE_DIRECTORIES}
          NO_DEFAULT_PATH DOC "The folder of cublasLt.h")
foreach(backend CUTLASS CUBLASLT)
  set(found OFF)
  if(LOWBIT_${backend}_INCLUDE)
    set(found ON)
  endif()
  option(LOWBIT_FP4_${backend} "Build the FP4 back end ${backend}" ${found})
  if(LOWBIT_FP4_${backend} AND NOT found)
    message(FATAL_ERROR "LOWBIT_FP4_${backend} is on, but its headers were not found; "
                        "set LOWBIT_${backend}_INCLUDE to their folder")
  endif()
  message(STATUS "FP4 back end ${backend}: ${LOWBIT_FP4_${backend}}")
endforeach()
option(LOWBIT_FP4_ALL_CONFIGS "Build more CUTLASS kernels for the autotuner to choose from" OFF)
set(LOWBIT_FP4_ARCHITECTURES 100 120 CACHE STRING "The cards that get CUTLASS kernels")

foreach(architecture ${LOWBIT_FP4_ARCHITECTURES})
  if(NOT architecture MATCHES "^(100|120)$")
    message(FATAL_ERROR "LOWBIT_FP4_ARCHITECTURES may hold 100 and 120, but not ${architecture}")
  endif()
endforeach()

# Each has the architecture, the values per scale, the tile's M, N and K, the cluster's M and N.
set(kernels 100,16,128,128,256,1,1 100,32,128,128,128,1,1
            120,16,128,128,128,1,1 120,32,128,128,128,1,1)
if(LOWBIT_FP4_ALL_CONFIGS)
  list(APPEND kernels 100,16,256,256,256,2,1 100,32,256,256,128,2,1 120,16,128,128,256,1,1)
endif()

# Each target here names its architectures, and CUTLASS's kernels compile for no other.
string(REGEX REPLACE "-gencode[= ][^ ]+" "" CMAKE_CUDA_FLAGS "${CMAKE_CUDA_FLAGS}")

# lowbit_device_code(NAME SOURCE ARCHITECTURES...)
function(lowbit_device_code name source)
  add_library(${name} OBJECT ${source})
  lowbit_compile_options(${name})
  target_compile_features(${name} PRIVATE cuda_std_17)
  target_include_directories(${name} PRIVATE ${PROJECT_SOURCE_DIR}/include ${PROJECT_SOURCE_DIR}/src)
  set_target_properties(${name} PROPERTIES CUDA_ARCHITECTURES "${ARGN}"
    POSITION_INDEPENDENT_CODE ON CUDA_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON)
  target_sources(lowbit PRIVATE $<TARGET_OBJECTS:${name}>)
endfunction()

file(GLOB sources CONFIGURE_DEPENDS *.cpp */backend.cpp quantize/*.cpp)
target_sources(lowbit PRIVATE ${sources})

# Only code for one exact architecture may use the conversion instructions. Other cards emulate them.
list(TRANSFORM LOWBIT_FP4_ARCHITECTURES APPEND a OUTPUT_VARIABLE exact)
if(CMAKE_CUDA_ARCHITECTURES MATCHES "^[0-9]")
  set(quantiser_architectures ${CMAKE_CUDA_ARCHITECTURES} ${exact})
  list(REMOVE_DUPLICATES quantiser_architectures)
else()
  set(quantiser_architectures ${CMAKE_CUDA_ARCHITECTURES})  # A word, such as "native".
endif()
lowbit_device_code(fp4_quantizers quantize/kernels.cu ${quantiser_architectures})

if(LOWBIT_FP4_CUBLASLT)
  target_sources(lowbit PRIVATE cublaslt/library.cpp cublaslt/gemm.cpp)
  set_source_files_properties(cublaslt/backend.cpp TARGET_DIRECTORY lowbit
                              PROPERTIES COMPILE_DEFINITIONS LOWBIT_FP4_CUBLASLT)
  target_include_directories(lowbit SYSTEM PRIVATE ${LOWBIT_CUBLASLT_INCLUDE})
  target_link_libraries(lowbit PRIVATE ${CMAKE_DL_LIBS})
endif()

if(LOWBIT_FP4_CUTLASS)
  # A kernel takes 4 GiB to compile. Ninja runs as many at once as fit in half of the memory.
  cmake_host_system_information(RESULT mebibytes QUERY TOTAL_PHYSICAL_MEMORY)
  math(EXPR jobs "(${mebibytes} + 4096) / 8192")
  if(jobs EQUAL 0)
    set(jobs 1)
  endif()
  set_property(GLOBAL APPEND PROPERTY JOB_POOLS lowbit_cutlass=${jobs})

  foreach(kernel ${kernels})
    string(REGEX MATCH "^[0-9]+" architecture ${kernel})
    if(NOT architecture IN_LIST LOWBIT_FP4_ARCHITECTURES)
      continue()
    endif()
    string(REPLACE , _ name cutlass_${kernel})
    file(CONFIGURE OUTPUT ${name}.cu
         CONTENT "#define LOWBIT_KERNEL ${kernel}\n#include \"fp4/cutlass/kernel.cu\"\n")
    lowbit_device_code(${name} ${CMAKE_CURRENT_BINARY_DIR}/${name}.cu ${architecture}a)
    target_include_directories(${name} SYSTEM PRIVATE ${LOWBIT_CUTLASS_INCLUDE})
    target_compile_options(${name} PRIVATE --expt-relaxed-constexpr)
    set_target_properties(${name} PROPERTIES JOB_POOL_COMPILE lowbit_cutlass)
  endforeach()
endif()
