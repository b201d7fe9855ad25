#define BINS 256

kernel void histogram(global const uchar* bytes, global uint* bins, int n) {
  local uint counts[BINS];
  int t = get_local_id(0);
  for (int bin = t; bin < BINS; bin += get_local_size(0)) counts[bin] = 0;
  barrier(CLK_LOCAL_MEM_FENCE);
  for (int i = get_global_id(0); i < n; i += get_global_size(0)) atomic_add(&counts[bytes[i]], 1);
  barrier(CLK_LOCAL_MEM_FENCE);
  for (int bin = t; bin < BINS; bin += get_local_size(0)) atomic_add(&bins[bin], counts[bin]);
}
