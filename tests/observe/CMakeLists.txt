softwarp_cuda_program(without_ptx SOURCES without_ptx.cu
                      FLAGS -gencode arch=compute_80,code=sm_80 PART_OF ${folder_tests})
softwarp_cuda_program(unchecked SOURCES unchecked.cu
                      FLAGS -gencode arch=compute_80,code=sm_80 PART_OF ${folder_tests})
add_dependencies(${folder_tests} planted_program)
