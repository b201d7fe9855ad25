softwarp_layer(dnn SOURCES *.cpp convolution/*.cpp rnn/*.cpp USES softwarp_hostmath)
target_include_directories(softwarp_dnn SYSTEM PRIVATE ${prebuilt}/onednn/include)
# For `omp simd`, and so that loops with conditions vectorise.
target_compile_options(softwarp_dnn PRIVATE -fopenmp-simd -fno-trapping-math)

# Unmodified copies, for open_isolated_library(). oneDNN's RPATH finds the libstdc++ beside it.
set(folder ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/softwarp/onednn)
set(originals ${prebuilt}/onednn/lib/libdnnl.so.3
              ${prebuilt}/libstdcxx/lib/libstdc++.so.6)
add_custom_command(OUTPUT ${folder}/libdnnl.so.3 ${folder}/libstdc++.so.6
                   COMMAND ${CMAKE_COMMAND} -E copy ${originals} ${folder} DEPENDS ${originals} VERBATIM)
add_custom_target(onednn DEPENDS ${folder}/libdnnl.so.3)
add_dependencies(softwarp_dnn onednn isolation)
