#pragma once

#include <cstdint>

namespace softwarp::ptx {

/// The place of one argument in a kernel's parameter buffer.
struct ParameterInfo {
  uint32_t offset = 0;
  uint32_t size = 0;
};

}  // namespace softwarp::ptx
