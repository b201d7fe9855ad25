softwarp_cuda_program(shuffled SOURCES main.cu bugs.cu orders.cu waits.cu FLAGS -arch=sm_90
                      PART_OF ${folder_tests})
add_dependencies(${folder_tests} tests_programs)
