softwarp_layer(support USES fmt::fmt Threads::Threads)
