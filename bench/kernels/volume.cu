// Steps of the heat equation on a cube of side n, by the 7-point stencil.

extern "C" __global__ void heat3d_periodic(const double* in, double* out, double rate, int n) {
  int x = blockIdx.x * blockDim.x + threadIdx.x;
  int y = blockIdx.y * blockDim.y + threadIdx.y;
  int z = blockIdx.z * blockDim.z + threadIdx.z;
  if (x >= n || y >= n || z >= n) return;
  int west = (x + n - 1) % n;
  int east = (x + 1) % n;
  int south = (y + n - 1) % n;
  int north = (y + 1) % n;
  int down = (z + n - 1) % n;
  int up = (z + 1) % n;
  double centre = in[(z * n + y) * n + x];
  double around = in[(z * n + y) * n + west] + in[(z * n + y) * n + east] +
                  in[(z * n + south) * n + x] + in[(z * n + north) * n + x] +
                  in[(down * n + y) * n + x] + in[(up * n + y) * n + x];
  out[(z * n + y) * n + x] = centre + rate * (around - 6 * centre);
}

extern "C" __global__ void heat3d_clamped(const float* in, float* out, float rate, int n) {
  int x = blockIdx.x * blockDim.x + threadIdx.x;
  int y = blockIdx.y * blockDim.y + threadIdx.y;
  int z = blockIdx.z * blockDim.z + threadIdx.z;
  if (x >= n || y >= n || z >= n) return;
  int i = (z * n + y) * n + x;
  float around = in[x == 0 ? i : i - 1] + in[x == n - 1 ? i : i + 1] + in[y == 0 ? i : i - n] +
                 in[y == n - 1 ? i : i + n] + in[z == 0 ? i : i - n * n] +
                 in[z == n - 1 ? i : i + n * n];
  out[i] = in[i] + rate * (around - 6 * in[i]);
}
