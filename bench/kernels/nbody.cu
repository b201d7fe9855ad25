constexpr int kBlock = 256;

// A body is its position and its mass. n is a multiple of the block.
extern "C" __global__ void nbody(const float4* bodies, float4* accelerations, float softening,
                                 int n) {
  __shared__ float4 tile[kBlock];
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  float4 self = bodies[i];
  float4 sum = {0, 0, 0, 0};
  for (int start = 0; start < n; start += kBlock) {
    tile[threadIdx.x] = bodies[start + threadIdx.x];
    __syncthreads();
    for (float4 other : tile) {
      float dx = other.x - self.x;
      float dy = other.y - self.y;
      float dz = other.z - self.z;
      float inverse = rsqrtf(dx * dx + dy * dy + dz * dz + softening);
      float pull = other.w * inverse * inverse * inverse;
      sum.x += dx * pull;
      sum.y += dy * pull;
      sum.z += dz * pull;
    }
    __syncthreads();
  }
  accelerations[i] = sum;
}
