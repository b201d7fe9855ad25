softwarp_layer(ir SOURCES *.cpp analysis/*.cpp passes/*.cpp
               USES softwarp_support softwarp_numerics)
