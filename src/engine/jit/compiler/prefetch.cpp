#include "engine/jit/compiler/prefetch.h"

#include <algorithm>
#include <cstdlib>

#include "engine/jit/compiler/guard.h"

namespace softwarp::engine::jit {
namespace {

constexpr int64_t kCacheLine = 64;
constexpr int64_t kWidestStride = 16;
constexpr int64_t kBlocksAhead = 2;
constexpr int64_t kIterationsAhead = 2;
constexpr int64_t kLongestStep = int64_t{1} << 32;
constexpr int64_t kLeastAhead = 512;
constexpr size_t kMaxLines = 16;

void prefetch_line(Context& c, Value* pointer) {
  constexpr int kLocality = 3;
  Builder& b = c.b;
  b.CreateIntrinsic(llvm::Intrinsic::prefetch, b.getPtrTy(),
                    {pointer, b.getInt32(0), b.getInt32(kLocality), b.getInt32(1)});
}

}  // namespace

void Prefetcher::emit(const Placement& placement, std::span<const int64_t> offsets,
                      const ir::Instruction& first) {
  const LanePattern* pattern = placement.pattern;
  if (placement.memory != Memory::Global || pattern == nullptr || !pattern->is_regular()) return;
  int64_t step = 0;
  if (const auto found = c_.plan.strides().find(&first); found != c_.plan.strides().end())
    step = found->second.value_or(0);
  // Threads that run one by one walk along rows, which tend to follow each other in memory.
  if (c_.thread != nullptr && step > 0 && step <= kCacheLine)
    return prefetch_line(c_, c_.at(placement.pointer, 2 * kLeastAhead));
  const int64_t stride = least_gap(pattern->common());
  if (stride == 0 || stride > kWidestStride) return;
  // An address that stays the same is still in the cache in a loop's next iteration.
  const bool is_fixed = c_.preheader != nullptr && c_.is_hoisted(placement.base);
  if (is_fixed && c_.in_loop) return;

  const Guard::Sum sum = Guard::split(placement.base);
  std::set<int64_t>& covered = covered_[{sum.root, pattern}];
  std::vector<int64_t> lines;
  for (const int64_t offset : offsets) {
    for (const std::optional<int64_t>& lane : pattern->common()) {
      if (!lane) continue;
      const int64_t at = sum.offset + offset + *lane;
      const auto near = covered.lower_bound(at - kCacheLine + 1);
      if (near != covered.end() && *near < at + kCacheLine) continue;
      covered.insert(at);
      lines.push_back(offset + *lane);
    }
  }
  if (lines.empty() || lines.size() > kMaxLines) return;

  int64_t ahead = std::max(kBlocksAhead * c_.plan.assumptions().block.x * stride, kLeastAhead);
  if (step != 0 && step > -kLongestStep && step < kLongestStep)
    ahead = step * std::max(kIterationsAhead, kLeastAhead / std::abs(step));
  for (const int64_t line : lines) prefetch_line(c_, c_.at(placement.pointer, ahead + line));
}

}  // namespace softwarp::engine::jit
