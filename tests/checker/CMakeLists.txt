softwarp_cuda_program(planted SOURCES planted.cu FLAGS -arch=sm_80 -lineinfo -g PART_OF ${folder_tests})
add_dependencies(${folder_tests} tests_programs)
