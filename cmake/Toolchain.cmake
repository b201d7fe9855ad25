# Language level, warnings, sanitizers and output folders.
set(SOFTWARP_SANITIZE "" CACHE STRING "Value for -fsanitize=, such as thread")
option(SOFTWARP_WERROR "Treat warnings as errors" OFF)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
set(CMAKE_C_FLAGS_RELEASE "-O2")
set(CMAKE_CXX_FLAGS_RELEASE "-O2")

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_BUILD_RPATH_USE_ORIGIN ON)

# Results must not depend on whether the host compiler chooses to fuse a multiply and an add.
add_compile_options(-Wall -Wextra -Wshadow -ffp-contract=off -fno-semantic-interposition)
if(SOFTWARP_WERROR)
  add_compile_options(-Werror)
endif()
if(SOFTWARP_SANITIZE)
  add_compile_options(-fsanitize=${SOFTWARP_SANITIZE} -fno-sanitize-recover=all -O1 -g1)
  # Beside the shared libasan, the shared libubsan ignores its log_path.
  add_link_options(-fsanitize=${SOFTWARP_SANITIZE} $<$<CXX_COMPILER_ID:GNU>:-static-libubsan>)
endif()

find_program(CCACHE ccache)
if(CCACHE)
  set(launcher ${PROJECT_BINARY_DIR}/ccache)
  configure_file(cmake/ccache.in ${launcher} @ONLY)
  set(CMAKE_C_COMPILER_LAUNCHER ${launcher})
  set(CMAKE_CXX_COMPILER_LAUNCHER ${launcher})
endif()

set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
