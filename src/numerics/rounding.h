#pragma once

#include <cstdint>

namespace softwarp::numerics {

/// PTX's .rn, .rz, .rm and .rp.
enum class Rounding : uint8_t { NearestEven, TowardZero, Down, Up };

}  // namespace softwarp::numerics
