# Static, so that they neither stand in for a program's own copies nor bind to them.
find_library(LZ4_ARCHIVE liblz4.a REQUIRED)
find_library(ZSTD_ARCHIVE libzstd.a REQUIRED)
softwarp_layer(ptx_image USES softwarp_support ${LZ4_ARCHIVE} ${ZSTD_ARCHIVE})
