# One program, linked in each way in which a program can come by CUDA.
set(folder ${CMAKE_CURRENT_BINARY_DIR}/programs)
add_custom_command(OUTPUT ${folder}/done
                   COMMAND sh ${CMAKE_CURRENT_SOURCE_DIR}/make_programs.sh ${SOFTWARP_SDK}
                           ${Python_SITELIB}/nvidia/cuda_runtime/lib ${folder}
                   DEPENDS make_programs.sh old_runtime.c probe.cu triple.cu
                   COMMENT "Linking the loader's test programs")
add_custom_target(loader_programs DEPENDS ${folder}/done)
add_dependencies(tests loader_programs)
