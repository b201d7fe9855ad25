constexpr int kTile = 16;

// Needleman-Wunsch scores of independent tiles. A block of 16 threads sweeps one's antidiagonals.
extern "C" __global__ void wavefront(const int* similarity, int* scores, int gap, int tiles) {
  __shared__ int match[kTile][kTile];
  __shared__ int score[kTile + 1][kTile + 1];
  if (blockIdx.x >= tiles) return;
  int t = threadIdx.x;
  int start = blockIdx.x * kTile * kTile;
  for (int row = 0; row < kTile; ++row) match[row][t] = similarity[start + row * kTile + t];
  if (t == 0) score[0][0] = 0;
  score[0][t + 1] = -gap * (t + 1);
  score[t + 1][0] = -gap * (t + 1);
  __syncthreads();
  for (int diagonal = 0; diagonal < 2 * kTile - 1; ++diagonal) {
    int row = diagonal - t;
    if (row >= 0 && row < kTile) {
      int gapped = max(score[row][t + 1], score[row + 1][t]) - gap;
      score[row + 1][t + 1] = max(score[row][t] + match[row][t], gapped);
    }
    __syncthreads();
  }
  for (int row = 0; row < kTile; ++row) scores[start + row * kTile + t] = score[row + 1][t + 1];
}
