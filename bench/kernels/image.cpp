#include <cstdint>

extern "C" void grayscale(const uint8_t* rgb, uint8_t* gray, int width, int height) {
#pragma omp parallel for
  for (int y = 0; y < height; ++y) {
    const uint8_t* __restrict in = rgb + 3 * y * width;
    uint8_t* __restrict out = gray + y * width;
    for (int x = 0; x < width; ++x) {
      out[x] =
          static_cast<uint16_t>(77 * in[3 * x] + 150 * in[3 * x + 1] + 29 * in[3 * x + 2]) >> 8;
    }
  }
}

extern "C" void blur_halo(const uint8_t* in, uint8_t* out, int width, int height) {
#pragma omp parallel for
  for (int y = 0; y < height; ++y) {
    const uint8_t* row = in + y * width;
    const uint8_t* above = y > 0 ? row - width : row;
    const uint8_t* below = y < height - 1 ? row + width : row;
    uint8_t* result = out + y * width;
    const auto column = [=](int x) -> uint16_t { return above[x] + 2 * row[x] + below[x]; };
    const auto update = [=](int left, int x, int right) {
      result[x] = static_cast<uint16_t>(column(left) + 2 * column(x) + column(right) + 8) >> 4;
    };
    const int last = width - 1;
    update(0, 0, 1);
#pragma omp simd
    for (int x = 1; x < last; ++x) update(x - 1, x, x + 1);
    update(last - 1, last, last);
  }
}

extern "C" void life(const uint8_t* in, uint8_t* out, int width, int height) {
#pragma omp parallel for
  for (int y = 0; y < height; ++y) {
    const uint8_t* row = in + y * width;
    const uint8_t* above = in + (y + height - 1) % height * width;
    const uint8_t* below = in + (y + 1) % height * width;
    uint8_t* result = out + y * width;
    const auto update = [=](int left, int x, int right) {
      const uint8_t alive = above[left] + above[x] + above[right] + row[left] + row[right] +
                            below[left] + below[x] + below[right];
      result[x] = (alive | row[x]) == 3;
    };
    const int last = width - 1;
    update(last, 0, 1);
#pragma omp simd
    for (int x = 1; x < last; ++x) update(x - 1, x, x + 1);
    update(last - 1, last, 0);
  }
}
