extern "C" void saxpy(int n, float a, const float* x, float* y) {
#pragma omp parallel for simd
  for (int i = 0; i < n; ++i) y[i] = a * x[i] + y[i];
}

extern "C" void add_float4(const float* a, const float* b, float* c, int n) {
#pragma omp parallel for simd
  for (int i = 0; i < 4 * n; ++i) c[i] = a[i] + b[i];
}

extern "C" void grid_stride(const float* in, float* out, float slope, int n) {
#pragma omp parallel for simd
  for (int i = 0; i < n; ++i) out[i] = in[i] > 0 ? in[i] : slope * in[i];
}
