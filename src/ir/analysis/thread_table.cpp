#include "ir/analysis/thread_table.h"

#include <algorithm>
#include <bit>
#include <string_view>
#include <utility>

namespace softwarp::ir {
namespace {

Range range_of(Type type, const std::vector<int64_t>& values, size_t step) {
  Range range{type, 0, 0};
  uint64_t bits = 0;
  for (size_t i = 0; i < values.size(); i += step) {
    range.low = std::min(range.low, values[i]);
    range.high = std::max(range.high, values[i]);
    bits |= values[i];
  }
  return range.with_low_bits(std::countr_zero(bits), 0);
}

int64_t difference(Type type, int64_t a, int64_t b) {
  return as_number(type, static_cast<uint64_t>(a) - b);
}

Extent extent_in(const ThreadTable* table, const ThreadSet& threads, uint32_t first, uint32_t end) {
  if (table == nullptr) return {};
  Extent extent{INT64_MAX, INT64_MIN};
  for (uint32_t warp = first; warp < end; ++warp) {
    for_each_thread(threads, warp, [&](uint32_t thread) {
      extent = extent.joined({table->values[thread], table->values[thread]});
    });
  }
  return extent.least <= extent.most ? extent : Extent{};
}

}  // namespace

Extent extent_in_warp(const ThreadTable* table, const ThreadSet& threads, uint32_t warp) {
  return extent_in(table, threads, warp, warp + 1);
}

Extent extent_in_block(const ThreadTable* table, const ThreadSet& threads) {
  return extent_in(table, threads, 0, kMaxWarps);
}

uint64_t widest_span(const ThreadTable* table, const ThreadSet& threads) {
  if (table == nullptr || table->within_warps == nullptr) return 0;
  uint64_t widest = 0;
  for (uint32_t warp = 0; warp < kMaxWarps; ++warp) {
    widest = std::max(widest, extent_in_warp(table, threads, warp).span());
  }
  return widest;
}

const ThreadTable* ThreadTables::intern(Type type, std::vector<int64_t> values) {
  const int64_t first = values[0];
  for (int64_t& value : values) value = difference(type, value, first);
  if (std::ranges::all_of(values, [](int64_t value) { return value == 0; })) return nullptr;

  const size_t hash = std::hash<std::string_view>()(
      {reinterpret_cast<const char*>(values.data()), values.size() * sizeof(int64_t)});
  for (auto [at, end] = by_hash_.equal_range(hash); at != end; ++at) {
    if (at->second->range.type == type && at->second->values == values) return at->second;
  }
  ThreadTable& table = tables_.emplace_back(ThreadTable{values, range_of(type, values, 1)});
  by_hash_.emplace(hash, &table);
  entries_ += values.size();
  table.warp_starts = range_of(type, values, kWarpSize);
  for (size_t thread = 0; thread < values.size(); ++thread) {
    values[thread] = difference(type, values[thread], table.values[thread - thread % kWarpSize]);
  }
  table.within_warps = intern(type, std::move(values));
  return &table;
}

}  // namespace softwarp::ir
