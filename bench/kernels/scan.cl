#define BLOCK 256

kernel void scan(global const int* in, global int* out, int n) {
  local int sums[BLOCK];
  int t = get_local_id(0);
  int i = get_global_id(0);
  sums[t] = i < n ? in[i] : 0;
  barrier(CLK_LOCAL_MEM_FENCE);
  for (int offset = 1; offset < get_local_size(0); offset *= 2) {
    int earlier = t >= offset ? sums[t - offset] : 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    sums[t] += earlier;
    barrier(CLK_LOCAL_MEM_FENCE);
  }
  if (i < n) out[i] = sums[t];
}
