// The index of each point's nearest centre. The points have one array for each feature.
extern "C" __global__ void kmeans(const float* points, const float* centres, int* nearest,
                                  int features, int clusters, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= n) return;
  float least = INFINITY;
  int best = 0;
  for (int cluster = 0; cluster < clusters; ++cluster) {
    float distance = 0;
    for (int feature = 0; feature < features; ++feature) {
      float difference = points[feature * n + i] - centres[cluster * features + feature];
      distance += difference * difference;
    }
    if (distance < least) {
      least = distance;
      best = cluster;
    }
  }
  nearest[i] = best;
}
