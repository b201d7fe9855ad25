#pragma once

#include <cstdint>
#include <memory>
#include <span>

#include "hostmath/matrix.h"

/// Random numbers in the order that cuRAND's manual gives under "Order".
namespace softwarp::hostmath::random {

enum class Law : uint8_t { Bits, Uniform, Normal, LogNormal, Poisson };

struct Request {
  Law law;
  Type type;  ///< I32 or I64, which stand for unsigned types, F32 or F64.
  void* out;
  int64_t count;
  double mean = 0;  ///< Of the normal law, or Poisson's lambda.
  double deviation = 1;

  [[nodiscard]] bool is_normal() const { return law == Law::Normal || law == Law::LogNormal; }
};

class Source {
 public:
  Source() = default;
  Source(const Source&) = delete;
  Source& operator=(const Source&) = delete;
  virtual ~Source() = default;

  /// How far a request moves the offset.
  [[nodiscard]] virtual uint64_t steps(const Request& request) const = 0;

  /// Computes on all cores. Each call's offset is where the one before it ended.
  virtual void fill(uint64_t offset, const Request& request) = 0;
};

/// These two make normal values in pairs, so the count of those must be even.
std::unique_ptr<Source> make_xorwow(uint64_t seed);
std::unique_ptr<Source> make_mrg32k3a(uint64_t seed, int64_t streams);

std::unique_ptr<Source> make_philox(uint64_t seed);

inline constexpr int kMostSobolDimensions = 20'000;

/// Of 32 or 64 bits. The count must be a multiple of the dimensions, each of which gets one run.
std::unique_ptr<Source> make_sobol(int bits, int dimensions);

/// 64 numbers for each dimension. The 32-bit ones are the high halves of the first 32.
std::span<const uint64_t> sobol_directions();

}  // namespace softwarp::hostmath::random
