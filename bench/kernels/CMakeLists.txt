# Each group of kernels has a CUDA file (.cu), from which bench/opencl.py derives OpenCL, and OpenMP
# baselines (.cpp). The baseline of the matmul, SGEMM and tensor-core kernels is OpenBLAS instead.
set(tensor_cores_flags -arch=compute_80)
file(GLOB cuda_sources CONFIGURE_DEPENDS *.cu)
set(modules)
foreach(source ${cuda_sources})
  get_filename_component(group ${source} NAME_WE)
  add_custom_command(OUTPUT ${group}.ptx
    COMMAND ${SOFTWARP_NVCC} -ptx ${${group}_flags} ${source} -o ${group}.ptx
    DEPENDS ${source} VERBATIM)
  list(APPEND modules ${group}.ptx)
endforeach()
add_custom_target(benchmark_kernels DEPENDS ${modules})
add_dependencies(benchmarks benchmark_kernels)

# -ffast-math is kept from the linker, where it would set flush-to-zero for the whole process.
file(GLOB openmp_sources CONFIGURE_DEPENDS *.cpp)
function(softwarp_openmp_baseline name)
  add_library(${name} MODULE EXCLUDE_FROM_ALL ${openmp_sources})
  target_compile_options(${name} PRIVATE -O3 -ffast-math -ffp-contract=fast -fopenmp ${ARGN})
  target_link_options(${name} PRIVATE -fopenmp)
  set_target_properties(${name} PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
  add_dependencies(benchmarks ${name})
endfunction()

if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64")
  softwarp_openmp_baseline(openmp_native -march=native -mprefer-vector-width=512)
  softwarp_openmp_baseline(openmp_avx2 -march=x86-64-v3 -mtune=native)
endif()
