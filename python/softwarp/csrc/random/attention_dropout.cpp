#include "random/attention_dropout.h"

#include <algorithm>
#include <cmath>

#include "common/vectorized.h"
#include "random/grid.h"
#include "random/operators.h"

namespace softwarp::bridge::rng {
namespace {

/// The memory-efficient kernel gives each weight the next uniform of the first subsequence. Calls
/// `use(first, uniforms, count)` for runs of them, where `first` counts the weights of all heads.
void for_each_run(Philox philox, int64_t heads, int64_t per_head, int64_t head_stride,
                  c10::function_ref<void(int64_t, const float*, int)> use) {
  constexpr int kRun = 4 * (kBatch - 1);  // A run may begin in the middle of a counter's words.
  const int64_t runs = divide_up(per_head, kRun);
  in_parallel(heads * runs, kBatchesPerTask, [&](int64_t task) {
    const int64_t head = task / runs;
    const int64_t first = task % runs * kRun;
    const int count = std::min<int64_t>(per_head - first, kRun);
    const uint64_t offset = philox.offset + head * head_stride + first;
    const int counters = divide_up(offset % 4 + count, 4);
    alignas(64) Words words;
    alignas(64) std::array<float, 4 * kBatch> uniforms;
    generate(words, counters, philox.seed, offset / 4, 0, Increment::Counter);
    uniform_in_order(words, counters, uniforms.data());
    use(head * per_head + first, &uniforms[offset % 4], count);
  });
}

constexpr uint32_t kFlashRounds = 7;
constexpr int kTileRows = 16;
constexpr int kTileColumns = 32;

/// Flash attention draws by tiles of 16 x 32 weights. A tile's coordinates are the subsequence, and
/// the counter is the offset plus 32 * head + lane. A lane's 16 random bytes go to its own elements
/// of the tile's four mma.m16n8 accumulator fragments.
void draw_tiles(const Tensor& factors, Philox philox, int64_t first_head, float keep) {
  const int64_t heads = factors.size(0) * factors.size(1);
  const int64_t rows = factors.size(2);
  const int64_t columns = factors.size(3);
  const int64_t tile_rows = divide_up(rows, kTileRows);
  const int64_t tile_columns = divide_up(columns, kTileColumns);
  const auto bound = static_cast<int>(std::floor(keep * 255.0));
  float* const data = factors.data_ptr<float>();
  in_parallel(heads * tile_rows * tile_columns, 2 * kBatchesPerTask, [&](int64_t task) {
    const int64_t head = task / tile_columns / tile_rows;
    const int64_t row = task / tile_columns % tile_rows * kTileRows;
    const int64_t column = task % tile_columns * kTileColumns;
    alignas(64) Words words;
    generate(words, 32, philox.seed, philox.offset + (first_head + head) * 32,
             column / kTileColumns << 32 | row / kTileRows, Increment::Counter, kFlashRounds);
    std::array<uint16_t, kTileRows * kTileColumns / 2> pairs;
    for (int lane = 0; lane < 32; ++lane) {
      for (int accumulator = 0; accumulator < 4; ++accumulator) {
        const int index = lane / 4 * (kTileColumns / 2) + 4 * accumulator + lane % 4;
        pairs[index] = words[accumulator * kBatch + lane];
        pairs[index + pairs.size() / 2] = words[accumulator * kBatch + lane] >> 16;
      }
    }
    alignas(64) std::array<float, kTileRows * kTileColumns> tile;
    vectorized(tile.size(), [bound, scale = 1 / keep, out = tile.data(),
                             bytes = reinterpret_cast<const uint8_t*>(pairs.data())](int i) {
      out[i] = bytes[i] <= bound ? scale : 0;
    });
    for (int i = 0; i < std::min<int64_t>(rows - row, kTileRows); ++i) {
      std::copy_n(&tile[i * kTileColumns], std::min<int64_t>(columns - column, kTileColumns),
                  data + (head * rows + row + i) * columns + column);
    }
  });
}

}  // namespace

void AttentionDropout::draw(const Tensor& factors, int64_t first_head) const {
  if (!head_stride)
    return draw_tiles(factors, philox, first_head, 1 - static_cast<float>(probability));
  const auto bound = static_cast<float>(probability);
  const float scale = 1 / (1.0 - bound);
  float* const data = factors.data_ptr<float>();
  for_each_run({philox.seed, philox.offset + first_head * *head_stride},
               factors.size(0) * factors.size(1), factors.size(2) * factors.size(3), *head_stride,
               [&](int64_t first, const float* uniforms, int count) {
                 vectorized(count, [bound, scale, uniforms, out = data + first](int i) {
                   out[i] = uniforms[i] > bound ? scale : 0;
                 });
               });
}

Values reserve_for_attention(const Call& call) {
  const Reservation reservation(std::nullopt, call["words"].toInt());
  launch("softwarp::reserve_random", {call.tensor("seed"), call.tensor("offset")}, {},
         [=](Tensors tensors) {
           *tensors[0].data_ptr<int64_t>() = reservation.philox().seed;
           *tensors[1].data_ptr<int64_t>() = reservation.philox().offset;
         });
  return {};
}

Values fill_attention_uniforms(const Call& call) {
  const Tensor& out = call.first();
  TORCH_CHECK(out.is_contiguous() && out.scalar_type() == at::kFloat && out.dim() == 4,
              "_fill_mem_eff_dropout_mask_ needs contiguous floats of four dimensions");
  const Philox philox{static_cast<uint64_t>(call["seed"].toInt()),
                      static_cast<uint64_t>(call["offset"].toInt())};
  launch("aten::_fill_mem_eff_dropout_mask_", {out}, {}, [=](Tensors tensors) {
    float* const data = tensors[0].data_ptr<float>();
    for_each_run(philox, 1, tensors[0].numel(), 0, [&](int64_t first, const float* run, int count) {
      std::copy_n(run, count, data + first);
    });
  });
  return {out};
}

}  // namespace softwarp::bridge::rng
