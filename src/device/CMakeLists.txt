# Each folder includes only those before it: base, memory, queues, contexts, modules, streams,
# graphs, allocation, textures, transfers, lifecycle.
softwarp_layer(device
  SOURCES */*.cpp
  USES softwarp_ptx_image softwarp_ptx softwarp_engine softwarp_machine cuda13_headers
       ${CMAKE_DL_LIBS})
