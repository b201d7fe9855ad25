softwarp_cuda_program(shuffled SOURCES main.cu bugs.cu orders.cu waits.cu FLAGS -arch=sm_90
                      PART_OF ${folder_tests})
softwarp_cuda_program(fresh_tensor_memory SOURCES tensor_memory.cu
                      FLAGS -gencode=arch=compute_100a,code=compute_100a PART_OF ${folder_tests})
add_dependencies(${folder_tests} tests_programs)
