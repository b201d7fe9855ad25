#pragma once

#include <array>
#include <atomic>
#include <memory>
#include <optional>

#include "api/cufft/declarations.h"
#include "api/math/host_math.h"
#include "hostmath/fft/fft.h"

namespace softwarp::api::cufft {

/// Where the elements of the input or of the output lie: the manual's "advanced data layout".
struct Layout {
  std::array<int64_t, 3> embedding{};
  int64_t stride = 1;
  int64_t distance = 0;
};

/// What a plan computes.
struct Problem {
  int rank = 0;
  std::array<int64_t, 3> lengths{};
  int64_t batch = 1;
  cudaDataType input = CUDA_C_32F;
  cudaDataType output = CUDA_C_32F;
  /// The input's and the output's. Without them the data is contiguous, except that an in-place
  /// transform pads its real array.
  std::optional<std::array<Layout, 2>> layouts = {};

  /// Throws unless a card of this compute capability could plan it.
  void check(unsigned sm) const;

  [[nodiscard]] hostmath::fft::Transform bind(void* in, void* out, bool forward) const;
};

/// The types of the input and the output. Throws if `type` is invalid.
std::array<cudaDataType, 2> data_types_of(cufftType type);

struct Plan {
  std::optional<Problem> problem;
  const device::Context* context = nullptr;  ///< Current when the plan was made.
  std::atomic<cudaStream_t> stream = nullptr;
};

/// Throws if the handle names no plan, and in a forked child.
std::shared_ptr<Plan> to_plan(cufftHandle handle);
/// Also throws unless a cufftMakePlan* function has initialised the plan.
std::shared_ptr<Plan> to_made_plan(cufftHandle handle);

}  // namespace softwarp::api::cufft
