#include "hostmath/convert.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <type_traits>

#include "numerics/half.h"

namespace softwarp::hostmath {
namespace {

template <class Stored, class T, class Convert>
void load(const Matrix& from, T* to, int64_t lead, Convert convert) {
  const int64_t rows = from.rows;
  const int64_t step = from.row_step;
  for (int64_t column = 0; column < from.columns; ++column) {
    const auto* in = reinterpret_cast<const Stored*>(from.at(0, column));
    T* out = to + column * lead;
    if (step == 1) {  // Apart, so that it vectorises.
      for (int64_t i = 0; i < rows; ++i) out[i] = convert(in[i]);
    } else {
      for (int64_t i = 0; i < rows; ++i) out[i] = convert(in[i * step]);
    }
  }
}

template <class Stored, class T, class Convert>
void store(const T* from, int64_t lead, const Matrix& to, Convert convert) {
  const int64_t rows = to.rows;
  const int64_t step = to.row_step;
  for (int64_t column = 0; column < to.columns; ++column) {
    const T* in = from + column * lead;
    auto* out = reinterpret_cast<Stored*>(to.at(0, column));
    if (step == 1) {
      for (int64_t i = 0; i < rows; ++i) out[i] = convert(in[i]);
    } else {
      for (int64_t i = 0; i < rows; ++i) out[i * step] = convert(in[i]);
    }
  }
}

constexpr auto kUnchanged = [](auto value) { return value; };

float to_float(double value) { return static_cast<float>(value); }

int8_t saturate_to_i8(double value) {
  return static_cast<int8_t>(std::isnan(value) ? 0 : std::clamp(std::rint(value), -128.0, 127.0));
}

int32_t wrap_to_i32(double value) {
  return static_cast<int32_t>(static_cast<int64_t>(std::clamp(value, -0x1p62, 0x1p62)));
}

template <class T>
std::complex<double> read_as(const Matrix& cell) {
  T value{};
  widen(cell, &value, 1);
  return value;
}

}  // namespace

template <class T>
void widen(const Matrix& from, T* to, int64_t lead) {
  using namespace numerics;
  if constexpr (std::is_same_v<T, float>) {
    if (from.type == Type::F16) {
      load<uint16_t>(from, to, lead, [](uint16_t x) { return f16_to_float(x); });
    } else if (from.type == Type::BF16) {
      load<uint16_t>(from, to, lead, [](uint16_t x) { return bf16_to_float(x); });
    } else {
      load<T>(from, to, lead, kUnchanged);
    }
  } else if constexpr (std::is_same_v<T, double>) {
    const auto to_double = [](auto x) { return static_cast<double>(x); };
    switch (from.type) {
      case Type::I8: load<int8_t>(from, to, lead, to_double); break;
      case Type::I32: load<int32_t>(from, to, lead, to_double); break;
      case Type::F32: load<float>(from, to, lead, to_double); break;
      default: load<T>(from, to, lead, kUnchanged);
    }
  } else if (from.conjugated) {
    load<T>(from, to, lead, [](T x) { return std::conj(x); });
  } else {
    load<T>(from, to, lead, kUnchanged);
  }
}

template <class T>
void narrow(const T* from, int64_t lead, const Matrix& to) {
  using namespace numerics;
  if constexpr (std::is_same_v<T, float>) {
    if (to.type == Type::F16) {
      store<uint16_t>(from, lead, to, [](float x) { return float_to_f16(x); });
    } else if (to.type == Type::BF16) {
      store<uint16_t>(from, lead, to, [](float x) { return float_to_bf16(x); });
    } else {
      store<T>(from, lead, to, kUnchanged);
    }
  } else if constexpr (std::is_same_v<T, double>) {
    switch (to.type) {
      case Type::I8: store<int8_t>(from, lead, to, saturate_to_i8); break;
      case Type::I32: store<int32_t>(from, lead, to, wrap_to_i32); break;
      case Type::F32: store<float>(from, lead, to, to_float); break;
      default: store<T>(from, lead, to, kUnchanged);
    }
  } else {
    store<T>(from, lead, to, kUnchanged);
  }
}

void round_in_place(float* values, int64_t count, Rounding rounding) {
  using namespace numerics;
  const auto apply = [&](auto round) { std::transform(values, values + count, values, round); };
  switch (rounding) {
    case Rounding::None: break;
    case Rounding::TF32: apply([](float x) { return round_to_tf32(x); }); break;
    case Rounding::F16: apply([](float x) { return f16_to_float(float_to_f16(x)); }); break;
    case Rounding::BF16: apply([](float x) { return bf16_to_float(float_to_bf16(x)); }); break;
  }
}

std::complex<double> read_scalar(const void* address, Type type) {
  alignas(16) std::array<std::byte, 16> bytes{};
  std::memcpy(bytes.data(), address, size_of(type));
  const Matrix cell{.data = bytes.data(), .type = type, .rows = 1, .columns = 1};
  switch (type) {
    case Type::F16:
    case Type::BF16: return read_as<float>(cell);
    case Type::C32: return read_as<std::complex<float>>(cell);
    case Type::C64: return read_as<std::complex<double>>(cell);
    default: return read_as<double>(cell);
  }
}

template void widen(const Matrix&, float*, int64_t);
template void widen(const Matrix&, double*, int64_t);
template void widen(const Matrix&, std::complex<float>*, int64_t);
template void widen(const Matrix&, std::complex<double>*, int64_t);
template void narrow(const float*, int64_t, const Matrix&);
template void narrow(const double*, int64_t, const Matrix&);
template void narrow(const std::complex<float>*, int64_t, const Matrix&);
template void narrow(const std::complex<double>*, int64_t, const Matrix&);

}  // namespace softwarp::hostmath
