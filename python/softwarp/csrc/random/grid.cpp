#include "random/grid.h"

#include <ATen/TensorIterator.h>

#include <algorithm>
#include <cstring>

#include "common/stream.h"

namespace softwarp::bridge::rng {

Grid::Grid(const Tensor& out, int unroll)
    : threads(kBatch * std::min(divide_up(out.numel(), kBatch),
                                Stream(out.get_device()).resident_blocks(kBatch))),
      unroll(unroll),
      rounds(divide_up(out.numel(), threads * unroll)) {}

void draw(const Tensor& out, const Grid& grid, Philox philox, const Sampler& sampler) {
  const int64_t total = out.numel();
  const int64_t size = out.element_size();
  const int64_t blocks = grid.threads / kBatch;
  write_in_order(out, [&](std::byte* data) {
    in_parallel(grid.rounds * blocks, kBatchesPerTask, [&](int64_t task) {
      const int64_t round = task / blocks;
      const int64_t thread = task % blocks * kBatch;
      const int64_t first = round * grid.unroll * grid.threads + thread;
      int count = 0;
      for (int part = 0; part < grid.unroll; ++part) {
        count += std::clamp<int64_t>(total - first - part * grid.threads, 0, kBatch);
      }
      if (count == 0) return;
      alignas(64) Words words;
      alignas(64) std::array<std::byte, 4 * kBatch * sizeof(int64_t)> elements;
      generate(words, std::min(count, kBatch), philox.seed, philox.counter(round), thread,
               Increment::Subsequence);
      sampler(words, count, elements.data());
      for (int done = 0; done < count; done += kBatch) {
        std::memcpy(data + (first + done / kBatch * grid.threads) * size, &elements[done * size],
                    std::min(count - done, kBatch) * size);
      }
    });
  });
}

void fill(const char* name, at::TensorIteratorBase& operands, const OptionalGenerator& generator,
          int unroll, const Sampler& sampler) {
  if (operands.numel() == 0) return;
  const Tensor out = operand(operands, 0);
  const Grid grid(out, unroll);
  // A tensor that spans over 2 GiB is filled in pieces, each with its own reservation. PyTorch
  // makes this one all the same, and leaves it unused.
  const Reservation reservation(generator, grid.words());
  if (!operands.can_use_32bit_indexing()) {
    for (at::TensorIterator& piece : operands.with_32bit_indexing()) {
      fill(name, piece, generator, unroll, sampler);
    }
    return;
  }
  launch(name, {out}, {},
         [=](Tensors tensors) { draw(tensors[0], grid, reservation.philox(), sampler); });
}

}  // namespace softwarp::bridge::rng
