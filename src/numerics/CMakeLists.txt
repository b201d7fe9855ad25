add_library(softwarp_numerics INTERFACE)
target_include_directories(softwarp_numerics INTERFACE ${PROJECT_SOURCE_DIR}/src)
