#pragma once

#include <functional>
#include <string>

#include "ir/kernel.h"

namespace softwarp::ir {

// The IR as text, for people to read. Nothing parses it.

/// A constant, or a register: %p, %r or %rd, for a predicate, 32 or 64 bits, and its number.
std::string to_string(Value value);

/// Comments to print beside blocks and instructions. Either may be null, or return "".
struct Annotations {
  std::function<std::string(BlockId)> block{};
  std::function<std::string(BlockId, const Instruction&)> instruction{};
};

/// One line for each block and each instruction of a kernel that has passed verify().
std::string to_string(const Kernel& kernel, const Annotations& annotations = {});

}  // namespace softwarp::ir
