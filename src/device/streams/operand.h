#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace softwarp::device {

/// Memory that a library call, a collective or a bridged operator uses, as --check sees it.
struct Operand {
  enum class Use : uint8_t {
    Read,      ///< The result depends on every element.
    Select,    ///< Some elements are read.
    Move,      ///< It is read, but only to be copied, or not at all.
    Write,     ///< Its old values do not matter.
    Update,    ///< Read, and then Write.
    CopyFrom,  ///< The next operand becomes a copy of it, element by element.
  };
  struct Axis {
    int64_t length;
    int64_t step;  ///< In bytes. It may be zero or negative.
  };

  std::string name;
  uint64_t address = 0;
  uint64_t element_bytes = 1;
  std::vector<Axis> axes{};
  Use use = Use::Read;
};

}  // namespace softwarp::device
