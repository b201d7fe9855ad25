softwarp_layer(support USES fmt::fmt Threads::Threads ${CMAKE_DL_LIBS})

# fmt's compiled code. Each program and shared library links it in place of libfmt.so.
add_library(softwarp_fmt OBJECT fmt/code.cpp)
target_compile_options(softwarp_fmt PRIVATE -fno-inline)
target_link_libraries(softwarp_fmt PRIVATE fmt::fmt)
target_link_options(softwarp_fmt INTERFACE LINKER:--as-needed)

add_subdirectory(isolation)
