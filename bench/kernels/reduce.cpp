extern "C" void reduce_tree(const int* in, int* total, int n) {
  int sum = 0;
#pragma omp parallel for reduction(+ : sum)
  for (int i = 0; i < n; ++i) sum += in[i];
  *total = sum;
}

extern "C" void reduce_shuffle(const float* a, const float* b, float* total, int n) {
  float sum = 0;
#pragma omp parallel for reduction(+ : sum)
  for (int i = 0; i < n; ++i) sum += a[i] * b[i];
  *total = sum;
}
