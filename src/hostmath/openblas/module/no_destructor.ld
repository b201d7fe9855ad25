/* Leaves out OpenBLAS's destructor, which unmaps its work buffers. Streams may still be running
   while the process exits, and a program's own destructors may call cuBLAS. */
SECTIONS { /DISCARD/ : { *libopenblas.a:*(.fini_array .fini_array.*) } } INSERT BEFORE .init_array;
