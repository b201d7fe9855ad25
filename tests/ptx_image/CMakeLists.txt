# The images are made by NVIDIA's own tools, so that the reader is checked against their formats.
set(images ${CMAKE_CURRENT_BINARY_DIR}/images)
add_custom_command(OUTPUT ${images}/plain.fatbin
                   COMMAND sh ${CMAKE_CURRENT_SOURCE_DIR}/make_images.sh
                           ${SOFTWARP_SDK}/cuda13/bin ${images}
                   DEPENDS make_images.sh COMMENT "Making fatbins and cubins")
add_custom_target(test_images DEPENDS ${images}/plain.fatbin)

softwarp_test(ptx_image USES softwarp_ptx_image)
target_compile_definitions(ptx_image_test PRIVATE IMAGES="${images}")
add_dependencies(ptx_image_test test_images)
