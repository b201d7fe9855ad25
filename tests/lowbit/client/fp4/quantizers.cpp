// The expected bytes come from the host functions of cuda_fp4.h and cuda_fp8.h.

#include <algorithm>
#include <cfloat>

#include "harness.h"

namespace {

constexpr Format kFormats[] = {Format::NVFP4, Format::MXFP4, Format::MXFP8};

float largest(const float* values, size_t count) {
  float found = 0;
  for (size_t i = 0; i < count; ++i) found = std::max(found, std::fabs(values[i]));
  return found;
}

Codes on_host(Format format, const std::vector<float>& x, int k, int batches, float global) {
  Codes codes(format, x.size() / k / batches, k, batches);
  for (size_t i = 0; i < x.size(); ++i) {
    const float top = largest(&x[i - i % codes.block], codes.block);
    uint8_t& scale = codes.scale(i / k, i % k);
    float value = 0;
    if (format == Format::NVFP4) {
      scale = __nv_cvt_float_to_fp8(global * top / 6, __NV_SATFINITE, __NV_E4M3);
      if (scale != 0) value = x[i] * global / decode<__nv_fp8_e4m3>(scale);
    } else {
      const float limit = format == Format::MXFP4 ? 6 : 448;
      scale = __nv_cvt_float_to_e8m0(top / limit, __NV_SATFINITE, cudaRoundPosInf);
      value = std::ldexp(x[i], 127 - scale);
    }
    codes.put(i, format == Format::MXFP8
                     ? __nv_cvt_float_to_fp8(value, __NV_SATFINITE, __NV_E4M3)
                     : __nv_cvt_float_to_fp4(value, __NV_E2M1, cudaRoundNearest));
  }
  return codes;
}

/// Quantises `numbers`, rounded to T and with `gap` elements between rows, in each format.
template <class T>
void check_bytes(std::vector<float> numbers, int k, int batches, int gap = 0, float forced = 0) {
  const int rows = numbers.size() / k;
  std::vector<T> spaced(rows * (k + gap) - gap, T(1e4F));
  for (size_t i = 0; i < numbers.size(); ++i) numbers[i] = spaced[i + i / k * gap] = T(numbers[i]);
  const Buffer input(spaced), scale(std::vector{forced});
  const ConstMatrix x{input.as<T>(), rows, k, k + gap};
  float global = forced;
  if (forced == 0) {
    global = 448 * 6 / largest(numbers.data(), numbers.size());
    compute_global_scale(scale.as<float>(), x);
    EXPECT_EQ(scale.read<float>()[0], global);
  }
  for (const Format format : kFormats) {
    const Buffer values(value_bytes(format, rows / batches, k, batches));
    const Buffer scales(scale_bytes(format, rows / batches, k, batches));
    quantize(format, values.as(), scales.as(), x,
             format == Format::NVFP4 ? scale.as<float>() : nullptr, batches);
    const Codes expected = on_host(format, numbers, k, batches, global);
    EXPECT_EQ(scales.read(), expected.scales) << "format " << static_cast<int>(format);
    EXPECT_EQ(values.read(), expected.values) << "format " << static_cast<int>(format);
  }
}

/// Normal values, whose size changes by up to 2^spread from block to block. Some blocks are zero.
std::vector<float> blocks(size_t count, int spread) {
  std::mt19937 random(count);
  std::normal_distribution<float> normal;
  std::vector<float> values(count);
  float size = 0;
  for (size_t i = 0; i < count; ++i) {
    const int exponent = static_cast<int>(random() % (2 * spread + 1)) - spread;
    if (i % 32 == 0) size = random() % 16 == 0 ? 0 : std::ldexp(1.0F, exponent);
    values[i] = size * normal(random);
  }
  return values;
}

/// The first two cards convert by instructions, and the last by arithmetic.
class Quantizers : public testing::TestWithParam<Device> {
  void SetUp() override { use(GetParam()); }
};

TEST_P(Quantizers, EachInputTypeWithPaddingAndBatches) {
  check_bytes<float>(blocks(2 * 131 * 160, 12), 160, 2);
  check_bytes<__half>(blocks(3 * 5 * 288, 10), 288, 3, 8);
  check_bytes<__nv_bfloat16>(blocks(33 * 32, 4), 32, 1, 3);
}

TEST_P(Quantizers, TheWholeRangeOfFloats) {
  std::vector<float> values = blocks(512 * 32, 124);
  values[0] = FLT_MAX;
  for (int i = 0; i < 64; ++i) values[32 + i] = FLT_TRUE_MIN * (i < 32 ? i : i << 19);
  check_bytes<float>(values, 128, 1);
}

TEST_P(Quantizers, TiesAndTheirNeighbours) {
  std::vector<float> values;
  for (const float top : {6.0F, 448.0F}) {
    const auto number = top == 6 ? decode<__nv_fp4_e2m1> : decode<__nv_fp8_e4m3>;
    for (int code = 0; number(code) < top; ++code) {
      const float tie = (number(code) + number(code + 1)) / 2;
      const float below = std::nextafter(tie, 0.0F), above = std::nextafter(tie, top);
      for (int i = 0; i < 4; ++i) {
        values.insert(values.end(), {top, -0.0F, tie, -tie, below, -below, above, -above});
      }
    }
    values.insert(values.end(), 32, std::nextafter(top, FLT_MAX));  // The MX scale goes up.
  }
  check_bytes<float>(values, 32, 1, 0, 1);
  check_bytes<float>(values, 32, 1, 0, 1000);  // NVFP4's scales saturate.
}

TEST_P(Quantizers, ABlockThatIsNotFiniteGetsTheScaleNaN) {
  std::vector<float> numbers(128, 2);
  numbers[1] = NAN;
  numbers[40] = -INFINITY;
  const Buffer x(numbers), global(4), values(128), scales(1024);
  compute_global_scale(global.as<float>(), {x.as<float>(), 1, 128});
  EXPECT_EQ(global.read<float>()[0], 448 * 3);
  const auto first_scales = [&](Format format, const float* scale) {
    quantize(format, values.as(), scales.as(), {x.as<float>(), 1, 128}, scale);
    Bytes bytes = scales.read();
    bytes.resize(4);
    return bytes;
  };
  EXPECT_EQ(first_scales(Format::NVFP4, global.as<float>()), (Bytes{0x7F, 0x7E, 0x7F, 0x7E}));
  EXPECT_EQ(first_scales(Format::MXFP4, nullptr), (Bytes{0xFF, 0xFF, 126, 126}));
}

INSTANTIATE_TEST_SUITE_P(, Quantizers, testing::Values(kB200, kRtx5090, kH100));

TEST(GlobalScales, StayFinite) {
  use(kH100);
  const Buffer x(std::vector<float>{0, 1e-38F, 0x1p70F}), result(4);
  compute_global_scale(result.as<float>(), {x.as<float>(), 1, 1});
  EXPECT_EQ(result.read<float>()[0], 1);
  compute_global_scale(result.as<float>(), {x.as<float>(), 1, 2});
  EXPECT_EQ(result.read<float>()[0], FLT_MAX);
  compute_alpha(result.as<float>(), x.as<float>() + 2, x.as<float>() + 2);
  EXPECT_EQ(result.read<float>()[0], 0x1p-140F);
}

TEST(Refusals, TheQuantizersWriteNothing) {
  use(kB200);
  const Buffer input(3 * 64 * 4), values(3 * 64), scales(512);
  const auto check = [&](const char* cause, Format format, int k, const float* global, int batches,
                         int offset = 0) {
    EXPECT_TRUE(refuses(cause, [&] {
      quantize(format, values.as() + offset, scales.as(), {input.as<float>(), 3, k}, global,
               batches);
    }));
    EXPECT_TRUE(values.untouched() && scales.untouched()) << cause;
  };
  check("k is 48, but MXFP4 needs a multiple of 32", Format::MXFP4, 48, nullptr, 1);
  check("global_scale is null", Format::NVFP4, 64, nullptr, 1);
  check("MXFP8 has no global scale", Format::MXFP8, 64, input.as<float>(), 1);
  check("the 3 rows of x are not 2 equal batches", Format::MXFP8, 64, nullptr, 2);
  check("values is not aligned to 16 bytes", Format::MXFP4, 64, nullptr, 1, 4);
  check("invalid format 3", Format{3}, 64, nullptr, 1);
}

}  // namespace
