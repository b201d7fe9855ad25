softwarp_layer(ir SOURCES *.cpp analysis/*.cpp passes/*.cpp plan/*.cpp
               USES softwarp_support softwarp_numerics)
