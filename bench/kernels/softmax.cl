#define BLOCK 256

kernel void softmax(global const float* in, global float* out, int rows, int columns) {
  local float partial[BLOCK];
  if (get_group_id(0) >= rows) return;
  int t = get_local_id(0);
  global const float* x = in + get_group_id(0) * columns;
  global float* y = out + get_group_id(0) * columns;

  float peak = -INFINITY;
  for (int i = t; i < columns; i += get_local_size(0)) peak = fmax(peak, x[i]);
  partial[t] = peak;
  barrier(CLK_LOCAL_MEM_FENCE);
  for (int step = get_local_size(0) / 2; step > 0; step >>= 1) {
    if (t < step) partial[t] = fmax(partial[t], partial[t + step]);
    barrier(CLK_LOCAL_MEM_FENCE);
  }
  peak = partial[0];
  barrier(CLK_LOCAL_MEM_FENCE);

  float sum = 0;
  for (int i = t; i < columns; i += get_local_size(0)) {
    float e = exp(x[i] - peak);
    y[i] = e;
    sum += e;
  }
  partial[t] = sum;
  barrier(CLK_LOCAL_MEM_FENCE);
  for (int step = get_local_size(0) / 2; step > 0; step >>= 1) {
    if (t < step) partial[t] += partial[t + step];
    barrier(CLK_LOCAL_MEM_FENCE);
  }

  float scale = 1 / partial[0];
  for (int i = t; i < columns; i += get_local_size(0)) y[i] *= scale;
}
