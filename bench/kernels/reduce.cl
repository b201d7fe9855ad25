#define BLOCK 256

kernel void reduce_tree(global const int* in, global int* total, int n) {
  local int partial[BLOCK];
  uint t = get_local_id(0);
  uint size = get_local_size(0);
  int i = get_group_id(0) * size * 2 + t;
  int sum = i < n ? in[i] : 0;
  if (i + size < n) sum += in[i + size];
  partial[t] = sum;
  barrier(CLK_LOCAL_MEM_FENCE);
  for (uint step = size / 2; step > 0; step >>= 1) {
    if (t < step) partial[t] += partial[t + step];
    barrier(CLK_LOCAL_MEM_FENCE);
  }
  if (t == 0) atomic_add(total, partial[0]);
}

// PoCL 3 has no sub-groups, so the lanes exchange values through local memory. OpenCL 1.2 has no
// atomic addition of floats either.
kernel void reduce_shuffle(global const float* a, global const float* b, global float* total,
                           int n) {
  local float values[BLOCK];
  int t = get_local_id(0);
  int i = get_global_id(0);
  values[t] = i < n ? a[i] * b[i] : 0;
  barrier(CLK_LOCAL_MEM_FENCE);
  for (int offset = 16; offset > 0; offset /= 2) {
    if (t % 32 < offset) values[t] += values[t + offset];
    barrier(CLK_LOCAL_MEM_FENCE);
  }
  if (t == 0) {
    float sum = 0;
    for (int warp = 0; warp < BLOCK / 32; ++warp) sum += values[32 * warp];
    volatile global int* word = (volatile global int*)total;
    int seen;
    do {
      seen = *word;
    } while (atomic_cmpxchg(word, seen, as_int(as_float(seen) + sum)) != seen);
  }
}
