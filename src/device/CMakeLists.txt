softwarp_layer(device
  SOURCES *.cpp graphs/*.cpp memory/*.cpp modules/*.cpp streams/*.cpp
  USES softwarp_support cuda13_headers ${CMAKE_DL_LIBS})
foreach(layer ptx_image ptx engine machine)
  target_link_libraries(softwarp_device PUBLIC $<TARGET_NAME_IF_EXISTS:softwarp_${layer}>)
endforeach()
