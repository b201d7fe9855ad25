#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "ir/assumptions.h"
#include "ir/kernel.h"

namespace softwarp::engine::jit {

/// What a kernel is compiled for.
struct Options {
  ir::Assumptions assumptions;
  uint32_t vector_bits = 0;
  uint64_t cpu = 0;       ///< Tells CPU models apart, since code is tuned for the one at hand.
  bool shuffles = false;  ///< Whether it heeds Frame::first_warp and Frame::poison.
};

/// The compiler's input: everything that determines a kernel's machine code.
struct Request {
  ir::Kernel kernel;
  Options options;
  /// As for ir::Plan. Code serves the same launches either way, so this is no part of a cache's
  /// key.
  bool resumable = false;
};

/// Makes the kernel the same in every run: each constant that may be an address becomes
/// ir::kLowestHostAddress plus its place in the list that is returned.
std::vector<uint64_t> take_out_addresses(ir::Kernel& kernel);

/// The bytes are for a compiler of the same build. Names and line numbers are left out.
std::string encode(Request request);
std::string encode(Options options);
/// Throws Error if the bytes are not what encode() gives.
Request decode(std::string_view bytes);

}  // namespace softwarp::engine::jit
