# lib/softwarp/libopenblas.so: the routines that exports.cpp names, from OpenBLAS's static archive.
# The archive's symbols are hidden, so they cannot mix with those of a program's own BLAS.
softwarp_private_module(openblas softwarp exports.cpp)
set(script ${CMAKE_CURRENT_SOURCE_DIR}/no_destructor.ld)
target_link_libraries(openblas PRIVATE ${prebuilt}/openblas/lib/libopenblas.a Threads::Threads)
target_link_options(openblas PRIVATE LINKER:--exclude-libs,ALL LINKER:-T,${script})
set_property(TARGET openblas APPEND PROPERTY LINK_DEPENDS ${script})
