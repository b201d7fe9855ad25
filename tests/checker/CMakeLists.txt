function(checked_program name architecture)
  softwarp_cuda_program(checked_${name} SOURCES ${name}.cu PART_OF ${folder_tests}
                        FLAGS -gencode arch=compute_${architecture},code=compute_${architecture} -lineinfo -g)
endfunction()

softwarp_cuda_program(planted SOURCES planted.cu FLAGS -arch=sm_80 -lineinfo -g PART_OF ${folder_tests})
checked_program(kernels 90)
checked_program(streams 90)
checked_program(reported 90)
checked_program(hopper 90a)
checked_program(blackwell 100a)
softwarp_cuda_program(inlined SOURCES inlined.cu FLAGS -gencode arch=compute_80,code=sm_80 -lineinfo
                      PART_OF ${folder_tests})
add_dependencies(${folder_tests} tests_programs)
