extern "C" void reduce_tree(const int* in, int* total, int n) {
  int sum = 0;
#pragma omp parallel for reduction(+ : sum)
  for (int i = 0; i < n; ++i) sum += in[i];
  *total = sum;
}

extern "C" void sum_atomic(const float* in, float* total, int n) {
  float sum = 0;
#pragma omp parallel for reduction(+ : sum)
  for (int i = 0; i < n; ++i) sum += in[i];
  *total = sum;
}

/// n is a multiple of the segment.
extern "C" void segment_sums(const float* in, float* sums, int n) {
  constexpr int kSegment = 256;
#pragma omp parallel for
  for (int start = 0; start < n; start += kSegment) {
    float sum = 0;
    for (int i = 0; i < kSegment; ++i) sum += in[start + i];
    sums[start / kSegment] = sum;
  }
}
