# The libraries go in a folder of their own, where no program finds them without `softwarp`.
set(folder lib/softwarp)
install(TARGETS softwarp RUNTIME DESTINATION bin)
install(DIRECTORY ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/ DESTINATION ${folder} USE_SOURCE_PERMISSIONS
        PATTERN __pycache__ EXCLUDE PATTERN lock EXCLUDE PATTERN nvidia-smi EXCLUDE
        REGEX "/lib/(cmake|python|liblowbit[^/]*)$" EXCLUDE)  # `make lowbit` leaves those.
install(PROGRAMS ${PROJECT_BINARY_DIR}/src/cli/installed/nvidia-smi DESTINATION ${folder}/softwarp/bin)
install(DIRECTORY ${PROJECT_BINARY_DIR}/include/cudawrap DESTINATION include)
install(FILES LICENSE NOTICE DESTINATION share/doc/softwarp)
