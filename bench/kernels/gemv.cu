// A row-major matrix times a vector, with one thread for each row.

extern "C" __global__ void gemv_thread(const float* matrix, const float* x, float* y, int rows,
                                       int columns) {
  int row = blockIdx.x * blockDim.x + threadIdx.x;
  if (row >= rows) return;
  float sum = 0;
  for (int i = 0; i < columns; ++i) sum += matrix[row * columns + i] * x[i];
  y[row] = sum;
}

// Each word holds four signed bytes.
extern "C" __global__ void gemv_dp4a(const int* matrix, const int* x, int* y, int rows, int words) {
  int row = blockIdx.x * blockDim.x + threadIdx.x;
  if (row >= rows) return;
  int sum = 0;
  for (int i = 0; i < words; ++i) sum = __dp4a(matrix[row * words + i], x[i], sum);
  y[row] = sum;
}
