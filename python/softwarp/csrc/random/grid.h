#pragma once

// The grid-stride loop of ATen/native/cuda/DistributionTemplates.h, which decides which element
// gets which random word. Each thread has its own subsequence. In each round it takes four words
// and makes `unroll` samples of them, for elements that are a whole grid apart.

#include <functional>

#include "random/launch.h"

namespace softwarp::bridge::rng {

/// How many batches one of PyTorch's threads takes at a time.
inline constexpr int64_t kBatchesPerTask = 16;

/// The launch configuration: a thread for each element, up to as many as can be resident at once.
struct Grid {
  int64_t threads;
  int unroll;  ///< 4, or 2 for samples of 64 bits.
  int64_t rounds;

  Grid(const Tensor& out, int unroll);

  /// How far the kernel advances its generator.
  [[nodiscard]] uint64_t words() const { return 4 * rounds; }
};

/// Writes the first `count` of a batch's samples, laid out like its words, in the tensor's type.
using Sampler = std::function<void(const Words& words, int count, void* elements)>;

/// Fills a CPU tensor, in the order of its indices.
void draw(const Tensor& out, const Grid& grid, Philox philox, const Sampler& sampler);

/// Fills the iterator's only operand, as PyTorch's distribution_nullary_kernel does.
void fill(const char* name, at::TensorIteratorBase& operands, const OptionalGenerator& generator,
          int unroll, const Sampler& sampler);

}  // namespace softwarp::bridge::rng
