#pragma once

#include <cstdint>
#include <string_view>

#include "ptx/excerpt.h"
#include "ptx/module.h"

// Asks NVIDIA's ptxas how many registers and how much stack a kernel would use on a card.
namespace softwarp::device {

/// What a kernel's machine code takes, by `ptxas -v`.
struct ResourceUsage {
  uint32_t registers = 0;    ///< Per thread.
  uint32_t barriers = 0;     ///< Per block.
  uint32_t stack_bytes = 0;  ///< Local variables and spills, with the callees' if none recurses.
  /// Of the callees that have a frame of their own, as recursive ones do. 0 if there is none.
  uint32_t smallest_frame_bytes = 0;
  bool uses_alloca = false;
};

/// Has ptxas compile the kernel for compute capability `sm`, unless the answer is in the cache.
/// Throws an Error with the cause if no ptxas gives one.
[[nodiscard]] ResourceUsage ask_ptxas(const ptx::Excerpt& excerpt, const ptx::KernelInfo& kernel,
                                      int sm);

/// Prints each `cause` once in a process, however many kernels meet it.
void report_once(std::string_view consequence, std::string_view cause);

}  // namespace softwarp::device
