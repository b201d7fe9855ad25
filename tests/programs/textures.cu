// Textures and surfaces as nvcc compiles them. tests/instructions has each rule in detail.

#include "check.cuh"

namespace {

constexpr int kSide = 16;

cudaResourceDesc resource_of(cudaArray_t array) {
  cudaResourceDesc resource{};
  resource.resType = cudaResourceTypeArray;
  resource.res.array.array = array;
  return resource;
}

cudaSurfaceObject_t surface_of(cudaArray_t array) {
  const cudaResourceDesc resource = resource_of(array);
  cudaSurfaceObject_t surface = 0;
  CUDA(cudaCreateSurfaceObject(&surface, &resource));
  return surface;
}

cudaTextureObject_t texture_of(const cudaResourceDesc& resource, const cudaTextureDesc& sampling) {
  cudaTextureObject_t texture = 0;
  CUDA(cudaCreateTextureObject(&texture, &resource, &sampling, nullptr));
  return texture;
}

__global__ void reverse(cudaTextureObject_t texture, int* out) {
  const short2 pair = tex1Dfetch<short2>(texture, static_cast<int>(blockDim.x - 1 - threadIdx.x));
  out[threadIdx.x] = pair.x - pair.y;
}

// Between four texels, linear filtering gives their mean.
__global__ void halve(cudaTextureObject_t finer, cudaSurfaceObject_t coarser) {
  const int x = static_cast<int>(threadIdx.x);
  const int y = static_cast<int>(threadIdx.y);
  const auto mean =
      tex2D<float>(finer, static_cast<float>(2 * x + 1), static_cast<float>(2 * y + 1));
  surf2Dwrite(mean, coarser, 4 * x, y);
}

__global__ void read_corner(cudaTextureObject_t texture, float* out) {
  out[threadIdx.x] = tex2DLod<float>(texture, 0, 0, static_cast<float>(threadIdx.x));
}

__global__ void paint_faces(cudaSurfaceObject_t cubes) {
  const int slice = static_cast<int>(threadIdx.x);
  surfCubemapLayeredwrite(make_char2(static_cast<char>(slice), -7), cubes, 0, 0, slice);
}

__global__ void look_along_axes(cudaTextureObject_t cubes, int* out) {
  const int face = static_cast<int>(threadIdx.x % 6);
  const auto along = [&](int axis) { return face / 2 != axis ? 0.0F : 1.0F - 2.0F * (face % 2); };
  const char2 texel = texCubemapLayered<char2>(cubes, along(0), along(1), along(2),
                                               static_cast<int>(threadIdx.x / 6));
  out[threadIdx.x] = texel.x * texel.y;
}

}  // namespace

CASE(fetch_from_linear_memory) {
  const DeviceArray<short2> pairs(tabulate(
      100, [](int i) { return make_short2(static_cast<short>(-i), static_cast<short>(2 * i)); }));
  cudaResourceDesc resource{};
  resource.resType = cudaResourceTypeLinear;
  resource.res.linear = {pairs.data(), cudaCreateChannelDesc<short2>(), 100 * sizeof(short2)};
  const DeviceArray<int> out(101);
  reverse<<<1, 101>>>(texture_of(resource, {}), out.data());
  EXPECT(out.read() == tabulate(101, [](int i) { return i == 0 ? 0 : -3 * (100 - i); }));
}

CASE(build_and_read_a_mipmap) {
  constexpr int kLevels = 5;
  const std::vector<float> image = random_values<float>(size_t{kSide} * kSide, 1000);
  const cudaChannelFormatDesc channels = cudaCreateChannelDesc<float>();
  cudaMipmappedArray_t mipmap = nullptr;
  CUDA(cudaMallocMipmappedArray(&mipmap, &channels, {kSide, kSide, 0}, kLevels,
                                cudaArraySurfaceLoadStore));
  const auto levels = tabulate(kLevels, [&](int level) {
    cudaArray_t array = nullptr;
    CUDA(cudaGetMipmappedArrayLevel(&array, mipmap, level));
    return array;
  });
  constexpr size_t kRow = kSide * sizeof(float);
  CUDA(cudaMemcpy2DToArray(levels[0], 0, 0, image.data(), kRow, kRow, kSide, cudaMemcpyDefault));

  cudaTextureDesc sampling{};
  sampling.filterMode = cudaFilterModeLinear;
  for (int level = 1; level < kLevels; ++level) {
    const cudaTextureObject_t finer = texture_of(resource_of(levels[level - 1]), sampling);
    halve<<<1, dim3(kSide >> level, kSide >> level)>>>(finer, surface_of(levels[level]));
    CUDA(cudaDestroyTextureObject(finer));
  }

  cudaResourceDesc resource{};
  resource.resType = cudaResourceTypeMipmappedArray;
  resource.res.mipmap.mipmap = mipmap;
  sampling = {};
  sampling.normalizedCoords = 1;
  sampling.maxMipmapLevelClamp = kLevels - 1;
  const DeviceArray<float> out(kLevels);
  read_corner<<<1, kLevels>>>(texture_of(resource, sampling), out.data());
  EXPECT(out.read() == tabulate(kLevels, [&](int level) {
           const int side = 1 << level;
           float sum = 0;
           for (int i = 0; i < side * side; ++i) sum += image[i / side * kSide + i % side];
           return sum / static_cast<float>(side * side);
         }));
}

CASE(write_and_sample_layered_cubemaps) {
  const cudaChannelFormatDesc channels = cudaCreateChannelDesc<char2>();
  cudaArray_t array = nullptr;
  CUDA(cudaMalloc3DArray(&array, &channels, {1, 1, 18},
                         cudaArrayCubemap | cudaArrayLayered | cudaArraySurfaceLoadStore));
  const DeviceArray<int> out(18);
  paint_faces<<<1, 18>>>(surface_of(array));
  look_along_axes<<<1, 18>>>(texture_of(resource_of(array), {}), out.data());
  EXPECT(out.read() == tabulate(18, [](int slice) { return -7 * slice; }));
}

int main(int argc, char** argv) { return run_case(argc, argv); }
