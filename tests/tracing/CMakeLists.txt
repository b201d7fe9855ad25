add_executable(cudawrap_client EXCLUDE_FROM_ALL wrapper.c)
target_include_directories(cudawrap_client PRIVATE ${PROJECT_BINARY_DIR}/include)
target_link_libraries(cudawrap_client PRIVATE cudawrap cuda13_headers)
add_dependencies(${folder_tests} cudawrap_client vector_add_program)
