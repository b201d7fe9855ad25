# Sets SOFTWARP_LIBRARIES to the folder of prebuilt OpenBLAS and oneDNN, which src/hostmath needs.
set(fetch ${PROJECT_SOURCE_DIR}/scripts/fetch_libraries.py)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS
             ${PROJECT_SOURCE_DIR}/requirements/libraries.txt)
execute_process(COMMAND ${Python_EXECUTABLE} ${fetch} OUTPUT_VARIABLE SOFTWARP_LIBRARIES
                OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
