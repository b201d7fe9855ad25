#include "collectives/reduction.h"

#include <cstring>
#include <type_traits>

#include "numerics/half.h"
#include "numerics/minifloat.h"

namespace softwarp::collectives {
namespace {

// Each format gives its `Stored` type, and the `Value` type that it is computed in.
template <class T>
struct Native {
  using Stored = T;
  using Value = T;
  static T load(T stored) { return stored; }
  static T store(T value) { return value; }
};

template <float (*Widen)(uint16_t), uint16_t (*Narrow)(float)>
struct Float16 {
  using Stored = uint16_t;
  using Value = float;
  static float load(uint16_t stored) { return Widen(stored); }
  static uint16_t store(float value) { return Narrow(value); }
};

template <const numerics::Format& Format>
struct Float8 {
  using Stored = uint8_t;
  using Value = float;
  static float load(uint8_t stored) { return numerics::widen(stored, Format); }
  static uint8_t store(float value) {
    const float largest = load(Format.largest);
    return numerics::narrow(std::clamp(value, -largest, largest), Format,
                            numerics::Rounding::NearestEven);
  }
};

template <class Function>
auto with_format(Type type, const Function& function) {
  using namespace numerics;
  switch (type) {
    case Type::I8: return function(Native<int8_t>{});
    case Type::U8: return function(Native<uint8_t>{});
    case Type::I32: return function(Native<int32_t>{});
    case Type::U32: return function(Native<uint32_t>{});
    case Type::I64: return function(Native<int64_t>{});
    case Type::U64: return function(Native<uint64_t>{});
    case Type::F16: return function(Float16<f16_to_float, float_to_f16>{});
    case Type::BF16: return function(Float16<bf16_to_float, float_to_bf16>{});
    case Type::E4M3: return function(Float8<kE4M3>{});
    case Type::E5M2: return function(Float8<kE5M2>{});
    case Type::F32: return function(Native<float>{});
    default: return function(Native<double>{});
  }
}

/// Max and Min ignore a NaN, as fmax and fmin do.
template <Operator Op, class T>
T apply(T a, T b) {
  if constexpr (Op == Operator::Max) {
    return a > b || std::isnan(b) ? a : b;
  } else if constexpr (Op == Operator::Min) {
    return a < b || std::isnan(b) ? a : b;
  } else if constexpr (std::is_integral_v<T>) {
    using Bits = std::make_unsigned_t<T>;
    const auto x = static_cast<Bits>(a);
    const auto y = static_cast<Bits>(b);
    return static_cast<T>(Op == Operator::Sum ? x + y : x * y);
  } else {
    return Op == Operator::Sum ? a + b : a * b;
  }
}

template <class Format, Operator Op>
void combine_all(void* result, const void* a, const void* b, size_t count) {
  using Stored = typename Format::Stored;
  auto* const to = static_cast<Stored*>(result);
  const auto* const x = static_cast<const Stored*>(a);
  const auto* const y = static_cast<const Stored*>(b);
  for (size_t i = 0; i < count; ++i) {
    to[i] = Format::store(apply<Op>(Format::load(x[i]), Format::load(y[i])));
  }
}

bool is_integer(Type type) { return type <= Type::U64; }

}  // namespace

Reduction::Reduction(const Operation& operation, int ranks)
    : type_(operation.type), op_(operation.op), ranks_(ranks), factor_(operation.factor) {
  if (factor_.address != nullptr) std::memcpy(&factor_.value, factor_.address, size_of(type_));
}

void Reduction::prepare(std::byte* to, const std::byte* from, size_t bytes) const {
  const bool averages = op_ == Operator::Average && !is_integer(type_);
  if (!averages && op_ != Operator::PremultipliedSum) {
    if (to != from) std::memcpy(to, from, bytes);
    return;
  }
  with_format(type_, [&]<class Format>(Format) {
    using Stored = typename Format::Stored;
    using Value = typename Format::Value;
    Stored scalar{};
    std::memcpy(&scalar, &factor_.value, sizeof scalar);
    const Value factor = averages ? static_cast<Value>(1.0 / ranks_) : Format::load(scalar);
    auto* const results = reinterpret_cast<Stored*>(to);
    const auto* const values = reinterpret_cast<const Stored*>(from);
    for (size_t i = 0, count = bytes / sizeof(Stored); i < count; ++i) {
      results[i] = Format::store(apply<Operator::Product>(Format::load(values[i]), factor));
    }
  });
}

Combine Reduction::combine() const {
  return with_format(type_, [&]<class Format>(Format) -> Combine {
    switch (op_) {
      case Operator::Product: return combine_all<Format, Operator::Product>;
      case Operator::Max: return combine_all<Format, Operator::Max>;
      case Operator::Min: return combine_all<Format, Operator::Min>;
      default: return combine_all<Format, Operator::Sum>;
    }
  });
}

void Reduction::finalize(std::byte* values, size_t bytes) const {
  if (op_ != Operator::Average) return;
  with_format(type_, [&]<class Format>(Format) {
    using Value = typename Format::Value;
    if constexpr (std::is_integral_v<Value>) {
      using Wide = std::conditional_t<std::is_signed_v<Value>, int64_t, uint64_t>;
      for (Value& sum : std::span(reinterpret_cast<Value*>(values), bytes / sizeof(Value))) {
        sum = static_cast<Value>(Wide{sum} / static_cast<Wide>(ranks_));
      }
    }
  });
}

}  // namespace softwarp::collectives
