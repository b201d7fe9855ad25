cmake_minimum_required(VERSION 3.25)
project(Softwarp VERSION 0.1.0 LANGUAGES C CXX)

option(SOFTWARP_LIBRARIES "Build cuBLAS, cuDNN, NCCL and the other libraries, and the PyTorch bridge" ON)
option(SOFTWARP_JIT "Build the kernel compiler, which needs LLVM" ON)
option(SOFTWARP_TESTS "Offer the tests and benchmarks" ON)
option(SOFTWARP_FETCH "Download NVIDIA's headers and the pinned libraries while configuring" OFF)

include(cmake/Toolchain.cmake)
include(cmake/Dependencies.cmake)
include(cmake/Targets.cmake)
include(cmake/CudaPrograms.cmake)

# Each layer depends only on those before it. tests/structure keeps it so.
set(layers support numerics ir ptx engine machine device hostmath collectives observe api loader cli)
if(NOT SOFTWARP_LIBRARIES)
  list(REMOVE_ITEM layers hostmath collectives)
endif()
foreach(layer ${layers})
  add_subdirectory(src/${layer})
endforeach()

if(SOFTWARP_LIBRARIES)
  add_subdirectory(python)
  include(cmake/Install.cmake)
endif()

if(SOFTWARP_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
if(SOFTWARP_TESTS AND SOFTWARP_LIBRARIES)
  add_subdirectory(bench)
endif()
