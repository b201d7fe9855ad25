softwarp_layer(collectives USES softwarp_device softwarp_numerics)
if(NOT SOFTWARP_SANITIZE)
  # GCC leaves these loops scalar at -O2.
  set_source_files_properties(reduction.cpp PROPERTIES COMPILE_OPTIONS "-O3;-fno-trapping-math")
endif()

add_subdirectory(gloo)
add_dependencies(softwarp_collectives mesh isolation)
