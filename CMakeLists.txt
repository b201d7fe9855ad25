cmake_minimum_required(VERSION 3.25)
project(Softwarp VERSION 0.1.0 LANGUAGES C CXX)

include(cmake/Toolchain.cmake)
include(cmake/Dependencies.cmake)
include(cmake/Targets.cmake)
include(cmake/CudaPrograms.cmake)

# Each folder depends only on those before it.
foreach(folder support numerics ir ptx engine machine device hostmath collectives observe api loader cli)
  add_subdirectory(src/${folder})
endforeach()

add_subdirectory(python)
include(cmake/Install.cmake)

option(SOFTWARP_TESTS "Offer the tests and benchmarks" ON)
if(SOFTWARP_TESTS)
  enable_testing()
  add_subdirectory(tests)
  add_subdirectory(bench)
endif()
