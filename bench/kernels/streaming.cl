kernel void saxpy(int n, float a, global const float* x, global float* y) {
  int i = get_global_id(0);
  if (i < n) y[i] = a * x[i] + y[i];
}

kernel void add_float4(global const float4* a, global const float4* b, global float4* c, int n) {
  int i = get_global_id(0);
  if (i < n) c[i] = a[i] + b[i];
}

kernel void grid_stride(global const float* restrict in, global float* restrict out, float slope,
                        int n) {
  for (int i = get_global_id(0); i < n; i += get_global_size(0)) {
    float x = in[i];
    out[i] = x > 0 ? x : slope * x;
  }
}
