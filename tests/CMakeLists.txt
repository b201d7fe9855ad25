find_package(GTest REQUIRED)
include(GoogleTest)

# Builds everything that `make test` runs.
add_custom_target(tests)

file(GLOB lists CONFIGURE_DEPENDS */CMakeLists.txt)
foreach(list ${lists})
  get_filename_component(folder ${list} DIRECTORY)
  add_subdirectory(${folder})
endforeach()
