add_subdirectory(image)
