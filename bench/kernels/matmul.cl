#define MULTIPLY(TILE)                                                                       \
  kernel void matmul##TILE(global const float* a, global const float* b, global float* c,    \
                           int n) {                                                          \
    local float a_tile[TILE][TILE];                                                          \
    local float b_tile[TILE][TILE];                                                          \
    int tx = get_local_id(0);                                                                \
    int ty = get_local_id(1);                                                                \
    int row = get_global_id(1);                                                              \
    int column = get_global_id(0);                                                           \
    float sum = 0;                                                                           \
    for (int start = 0; start < n; start += TILE) {                                          \
      a_tile[ty][tx] = a[row * n + start + tx];                                              \
      b_tile[ty][tx] = b[(start + ty) * n + column];                                         \
      barrier(CLK_LOCAL_MEM_FENCE);                                                          \
      for (int k = 0; k < TILE; ++k) sum += a_tile[ty][k] * b_tile[k][tx];                   \
      barrier(CLK_LOCAL_MEM_FENCE);                                                          \
    }                                                                                        \
    c[row * n + column] = sum;                                                               \
  }

MULTIPLY(16)
MULTIPLY(32)
