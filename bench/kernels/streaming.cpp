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

extern "C" void splitmix64(unsigned long seed, unsigned long* out, unsigned long n) {
#pragma omp parallel for simd
  for (unsigned long i = 0; i < n; ++i) {
    unsigned long z = seed + (i + 1) * 0x9e3779b97f4a7c15;
    z = (z ^ (z >> 30)) * 0xbf58476d1ce4e5b9;
    z = (z ^ (z >> 27)) * 0x94d049bb133111eb;
    out[i] = z ^ (z >> 31);
  }
}
