#include "hostmath/base/convert.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>

#include "hostmath/base/simd.h"
#include "numerics/half.h"
#include "numerics/minifloat.h"

namespace softwarp::hostmath {
namespace {

using numerics::Format;

constexpr Format kFp4{2, 1, 7, false};

/// Applies `convert` to each element.
template <class From, class To, class Convert>
void map(const Matrix& from, const Matrix& to, Convert convert) {
  const int64_t rows = from.rows;
  const int64_t in_stride = from.row_stride;
  const int64_t out_stride = to.row_stride;
  for (int64_t column = 0; column < from.columns; ++column) {
    const From* in = from.column<From>(column);
    To* out = to.column<To>(column);
    for (int64_t i = 0; i < rows; ++i)
      out[i * out_stride] = static_cast<To>(convert(in[i * in_stride]));
  }
}

/// Like map(), with a SIMD loop. Returns false, having done nothing, unless both matrices have
/// contiguous columns.
template <class From, class To>
bool map_runs(const Matrix& from, const Matrix& to, void (*convert)(const From*, To*, int64_t)) {
  if (from.row_stride != 1 || to.row_stride != 1) return false;
  for (int64_t column = 0; column < from.columns; ++column) {
    convert(from.column<From>(column), to.column<To>(column), from.rows);
  }
  return true;
}

constexpr auto kUnchanged = [](auto value) { return value; };

template <class T>
void copy(const Matrix& from, const Matrix& to) {
  const auto run = [](const T* in, T* out, int64_t count) { std::copy_n(in, count, out); };
  if (!map_runs<T, T>(from, to, run)) map<T, T>(from, to, kUnchanged);
}

template <const Format& Small>
const std::array<float, 256>& values_of() {
  static const auto values = [] {
    std::array<float, 256> all{};
    for (uint32_t code = 0; code < all.size(); ++code) all[code] = numerics::widen(code, Small);
    return all;
  }();
  return values;
}

uint32_t saturate(double value, Format format) {
  const uint32_t code = numerics::narrow(value, format, numerics::Rounding::NearestEven);
  return !std::isnan(value) && code % format.sign_bit() > format.largest ? code - 1 : code;
}

/// Each byte of `from` gives two rows of `to`.
template <class T>
void widen_fp4(const Matrix& from, Matrix to) {
  const auto& values = values_of<kFp4>();
  to.row_stride = 2;
  map<uint8_t, T>(from, to, [&](uint8_t pair) { return values[pair % 16]; });
  to.data += sizeof(T);
  map<uint8_t, T>(from, to, [&](uint8_t pair) { return values[pair / 16]; });
}

template <class T>
void narrow_fp4(Matrix from, const Matrix& to) {
  from.rows /= 2;
  map<std::array<T, 2>, uint8_t>(from, to, [](const std::array<T, 2>& pair) {
    return saturate(pair[0], kFp4) + 16 * saturate(pair[1], kFp4);
  });
}

template <class T>
void widen_real(const Matrix& from, const Matrix& to) {
  using namespace numerics;
  const auto look_up = [&](const std::array<float, 256>& values) {
    map<uint8_t, T>(from, to, [&](uint8_t code) { return values[code]; });
  };
  const bool single = std::is_same_v<T, float>;
  switch (from.type) {
    case Type::I8: map<int8_t, T>(from, to, kUnchanged); break;
    case Type::I32: map<int32_t, T>(from, to, kUnchanged); break;
    case Type::E2M1x2: widen_fp4<T>(from, to); break;
    case Type::E4M3: look_up(values_of<kE4M3>()); break;
    case Type::E5M2: look_up(values_of<kE5M2>()); break;
    case Type::F16:
      if (single && map_runs(from, to, simd().widen_f16)) break;
      map<uint16_t, T>(from, to, [](uint16_t x) { return f16_to_float(x); });
      break;
    case Type::BF16:
      if (single && map_runs(from, to, simd().widen_bf16)) break;
      map<uint16_t, T>(from, to, [](uint16_t x) { return bf16_to_float(x); });
      break;
    case Type::F32: map<float, T>(from, to, kUnchanged); break;
    default: map<double, T>(from, to, kUnchanged);
  }
}

template <class T>
void narrow_real(const Matrix& from, const Matrix& to) {
  using namespace numerics;
  const bool single = std::is_same_v<T, float>;
  switch (to.type) {
    case Type::I8:
      map<T, int8_t>(from, to, [](double x) {
        return std::isnan(x) ? 0 : std::clamp(std::rint(x), -128.0, 127.0);
      });
      break;
    case Type::I32:
    case Type::I64: {
      const auto whole = [](double x) {
        return std::isnan(x) ? 0 : std::llrint(std::clamp(x, -0x1p62, 0x1p62));
      };
      to.type == Type::I32 ? map<T, int32_t>(from, to, whole) : map<T, int64_t>(from, to, whole);
      break;
    }
    case Type::E2M1x2: narrow_fp4<T>(from, to); break;
    case Type::E4M3: map<T, uint8_t>(from, to, [](T x) { return saturate(x, kE4M3); }); break;
    case Type::E5M2: map<T, uint8_t>(from, to, [](T x) { return saturate(x, kE5M2); }); break;
    case Type::F16:
      if (single && map_runs(from, to, simd().narrow_f16)) break;
      map<T, uint16_t>(from, to, [](float x) { return float_to_f16(x); });
      break;
    case Type::BF16:
      if (single && map_runs(from, to, simd().narrow_bf16)) break;
      map<T, uint16_t>(from, to, [](float x) { return float_to_bf16(x); });
      break;
    case Type::F32: map<T, float>(from, to, kUnchanged); break;
    default: map<T, double>(from, to, kUnchanged);
  }
}

Matrix cell(void* address, Type type) { return {static_cast<std::byte*>(address), type, 1, 1}; }

}  // namespace

void widen(const Matrix& from, const Matrix& to) {
  with_accumulator_type(to.type, [&]<class T>(T) {
    if (from.type == to.type && !from.conjugated) {
      copy<T>(from, to);
    } else if constexpr (std::is_floating_point_v<T>) {
      widen_real<T>(from, to);
    } else {
      const typename T::value_type sign = from.conjugated ? -1 : 1;
      if (from.type == Type::CI8) {
        using Pair = std::array<int8_t, 2>;
        map<Pair, T>(from, to, [&](Pair x) { return T(x[0], sign * x[1]); });
      } else {
        map<T, T>(from, to, [&](T x) { return T(x.real(), sign * x.imag()); });
      }
    }
  });
}

void narrow(const Matrix& from, const Matrix& to) {
  with_accumulator_type(from.type, [&]<class T>(T) {
    if (from.type == to.type) {
      copy<T>(from, to);
    } else if constexpr (std::is_floating_point_v<T>) {
      narrow_real<T>(from, to);
    }
  });
}

void round_in_place(float* values, int64_t count, Rounding rounding) {
  if (rounding != Rounding::None) simd().round(values, values, count, rounding);
}

Number read_scalar(const void* address, Type type) {
  if (type == Type::C32) {
    std::array<float, 2> parts{};
    std::memcpy(parts.data(), address, sizeof parts);
    return {parts[0], parts[1]};
  }
  alignas(16) std::array<std::byte, 16> stored{};
  std::memcpy(stored.data(), address, size_of(type));
  Number wide;
  widen(cell(stored.data(), type), cell(&wide, is_complex(type) ? Type::C64 : Type::F64));
  return wide;
}

void write_scalar(void* address, Type type, Number value) {
  alignas(16) std::array<std::byte, 16> stored{};
  if (type == Type::C32) {
    const std::complex<float> rounded(value);
    std::memcpy(stored.data(), &rounded, sizeof rounded);
  } else {
    narrow(cell(&value, is_complex(type) ? Type::C64 : Type::F64), cell(stored.data(), type));
  }
  std::memcpy(address, stored.data(), size_of(type));
}

}  // namespace softwarp::hostmath
