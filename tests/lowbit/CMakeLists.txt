# lowbit is built and installed as a user would, and client/ then finds its package.
include(ExternalProject)

set(prefix ${CMAKE_CURRENT_BINARY_DIR}/installed)
get_filename_component(toolkit ${SOFTWARP_NVCC}/../.. ABSOLUTE)
# `softwarp run` searches build/lib, where `make lowbit` leaves another copy. Only RPATH comes first.
set(common -DCMAKE_EXE_LINKER_FLAGS=-Wl,--disable-new-dtags -DCUDAToolkit_ROOT=${toolkit}
           -DCMAKE_CXX_COMPILER_LAUNCHER=${CMAKE_CXX_COMPILER_LAUNCHER})

# The source is the same from sm_80 on, so one PTX serves to check four architectures for spills.
set(library ${common} -DCMAKE_CUDA_COMPILER=${SOFTWARP_NVCC}
  -DCMAKE_CUDA_COMPILER_LAUNCHER=${CMAKE_CXX_COMPILER_LAUNCHER} -DCMAKE_CUDA_ARCHITECTURES=75
  "-DCMAKE_CUDA_FLAGS=-gencode=arch=compute_80,code=[compute_80,sm_80,sm_86,sm_89,sm_90]"
  -DLOWBIT_WERROR=${SOFTWARP_WERROR} --log-level=WARNING)
set(find_cublas -DCMAKE_LIBRARY_PATH=${Python_SITELIB}/nvidia/cu13/lib)

ExternalProject_Add(lowbit_library
  SOURCE_DIR ${PROJECT_SOURCE_DIR}/lowbit BINARY_DIR library
  CMAKE_ARGS ${library} ${find_cublas} -DLOWBIT_BENCHMARK=ON
    -DLOWBIT_CUTLASS_INCLUDE=${SOFTWARP_SDK}/cutlass/include -DLOWBIT_FP4_CUTLASS=ON
    -DCMAKE_INSTALL_PREFIX=${prefix} -DCMAKE_INSTALL_LIBDIR=lib -DCMAKE_INSTALL_MESSAGE=NEVER
  BUILD_COMMAND ${CMAKE_COMMAND} --build . -j 2
  BUILD_ALWAYS ON EXCLUDE_FROM_ALL ON)

# With no FP4 back end. It comes second, so that the compiler cache has nearly all of it.
ExternalProject_Add(lowbit_bare
  SOURCE_DIR ${PROJECT_SOURCE_DIR}/lowbit BINARY_DIR bare
  CMAKE_ARGS ${library} -DLOWBIT_FP4_CUTLASS=OFF -DLOWBIT_FP4_CUBLASLT=OFF
  BUILD_COMMAND ${CMAKE_COMMAND} --build . -j 2
  INSTALL_COMMAND "" DEPENDS lowbit_library BUILD_ALWAYS ON EXCLUDE_FROM_ALL ON)

ExternalProject_Add(lowbit_client
  SOURCE_DIR ${CMAKE_CURRENT_SOURCE_DIR}/client BINARY_DIR client
  CMAKE_ARGS ${common} ${find_cublas} -DCMAKE_PREFIX_PATH=${prefix}
    -DCMAKE_COMPILE_WARNING_AS_ERROR=${SOFTWARP_WERROR} --log-level=WARNING
  BUILD_COMMAND ${CMAKE_COMMAND} --build . -j 2
  INSTALL_COMMAND "" DEPENDS lowbit_library BUILD_ALWAYS ON EXCLUDE_FROM_ALL ON)

add_dependencies(${folder_tests} lowbit_client lowbit_bare)
