softwarp_layer(device
  SOURCES *.cpp graphs/*.cpp memory/*.cpp modules/*.cpp streams/*.cpp
  USES softwarp_ptx_image softwarp_ptx softwarp_engine softwarp_machine cuda13_headers
       ${CMAKE_DL_LIBS})
