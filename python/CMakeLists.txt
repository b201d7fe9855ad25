# The Python package is copied beside the libraries. It includes the bridge's C++ sources, and an
# extension that is compiled from them for the PyTorch of the build's Python.
set(folder ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/softwarp/python)
set(patterns *.py *.cpp *.h METADATA entry_points.txt)  # pytest finds its plugin through the last two.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} ${patterns})

# The copy of a deleted source would still be imported or compiled.
list(TRANSFORM patterns PREPEND ${folder}/)
file(GLOB_RECURSE stale RELATIVE ${folder} ${patterns})
list(REMOVE_ITEM stale ${sources})
foreach(copy ${stale})
  file(REMOVE ${folder}/${copy})
endforeach()

set(copies)
foreach(source ${sources})
  add_custom_command(
    OUTPUT ${folder}/${source}
    COMMAND ${CMAKE_COMMAND} -E copy ${CMAKE_CURRENT_SOURCE_DIR}/${source} ${folder}/${source}
    DEPENDS ${source}
    VERBATIM)
  list(APPEND copies ${folder}/${source})
endforeach()

# It runs on every build, and compiles only if the sources or PyTorch have changed.
add_custom_target(bridge ALL
  COMMAND Python::Interpreter -I ${folder}/softwarp/bridge/build.py ${folder}/softwarp/prebuilt
  DEPENDS ${copies}
  COMMENT "Checking the PyTorch bridge"
  VERBATIM)

# Never built. It gives clang-tidy and editors the extension's flags.
list(FILTER sources INCLUDE REGEX "\\.cpp$")
add_library(bridge_flags OBJECT EXCLUDE_FROM_ALL ${sources})
target_compile_options(bridge_flags PRIVATE -iquote ${CMAKE_CURRENT_SOURCE_DIR}/softwarp/csrc)
target_include_directories(bridge_flags SYSTEM PRIVATE ${Python_SITELIB}/torch/include
                           softwarp/csrc/cuda)
target_compile_definitions(bridge_flags PRIVATE SOFTWARP_CUDA_MAJOR=13 SOFTWARP_TORCH_RELEASE=216)
