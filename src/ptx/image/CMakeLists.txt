find_library(LZ4_LIBRARY lz4 REQUIRED)
find_library(ZSTD_LIBRARY zstd REQUIRED)
softwarp_layer(ptx_image USES softwarp_support ${LZ4_LIBRARY} ${ZSTD_LIBRARY})
