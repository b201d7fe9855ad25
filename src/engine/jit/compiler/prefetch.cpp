#include "engine/jit/compiler/prefetch.h"

#include <algorithm>
#include <bit>

#include "engine/jit/compiler/guard.h"

namespace softwarp::engine::jit {
namespace {

constexpr int64_t kCacheLine = 64;
constexpr int64_t kWidestStride = 16;
constexpr int64_t kBlocksAhead = 2;
constexpr int64_t kLeastAhead = 256;
/// A longer step is one to another tile, and is taken only once.
constexpr int64_t kLongStep = 4096;
constexpr size_t kMaxLines = 16;
constexpr int kLocality = 3;

}  // namespace

Value* Prefetcher::predict(Value* root, Value* site, int64_t by_default) {
  Builder& b = c_.b;
  return c_.guard->memoised({UINT64_MAX, std::bit_cast<uintptr_t>(root)}, [&] {
    Value* noted = c_.at(c_.frame_pointer(offsetof(Frame, sites)),
                         c_.plus(b.CreateMul(b.CreateZExt(site, b.getInt64Ty()), b.getInt64(sizeof(Site))),
                                 offsetof(Site, previous)));
    Value* step = b.CreateSub(root, c_.load(b.getInt64Ty(), noted, Memory::Frame));
    c_.store(root, noted, Memory::Frame);
    return b.CreateSelect(b.CreateICmpUGT(step, b.getInt64(kLongStep)), step, b.getInt64(by_default));
  });
}

void Prefetcher::emit(const Placement& placement, std::span<const int64_t> offsets, Value* site) {
  const LanePattern* pattern = placement.pattern;
  if (placement.memory != Memory::Global || pattern == nullptr || !pattern->is_regular()) return;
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

  Builder& b = c_.b;
  const int64_t by_default = std::max(kBlocksAhead * c_.plan.assumptions().block.x * stride, kLeastAhead);
  Value* ahead = c_.guard != nullptr && is_fixed ? predict(sum.root, site, by_default) : b.getInt64(by_default);
  for (const int64_t line : lines) {
    b.CreateIntrinsic(llvm::Intrinsic::prefetch, b.getPtrTy(),
                      {c_.at(c_.at(placement.pointer, ahead), line), b.getInt32(0), b.getInt32(kLocality), b.getInt32(1)});
  }
}

}  // namespace softwarp::engine::jit
