#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "ir/kernel.h"
#include "support/dim3.h"

namespace softwarp::engine::jit {

/// The compiler's input: everything that determines a kernel's machine code.
struct Request {
  ir::Kernel kernel;
  Dim3 block;
  uint32_t parameter_bytes = 0;
  bool avx512 = false;  ///< Else AVX2.
  uint64_t cpu = 0;     ///< Tells CPU models apart, since code is tuned for the one at hand.
};

/// Makes the kernel the same in every run: each constant that may be an address becomes
/// ir::kLowestHostAddress plus its place in the list that is returned.
std::vector<uint64_t> take_out_addresses(ir::Kernel& kernel);

/// The bytes are for a compiler of the same build. Names and line numbers are left out.
std::string encode(Request request);
/// Throws Error if the bytes are not what encode() gives.
Request decode(std::string_view bytes);

}  // namespace softwarp::engine::jit
