// Loads whose lanes have a pattern that is known at compile time.

#include <llvm/IR/InlineAsm.h>

#include <algorithm>
#include <map>
#include <numeric>

#include "engine/jit/compiler/transfers.h"

namespace softwarp::engine::jit {
namespace {

/// This many loads for each vector still beat a gather.
constexpr size_t kMaxPieces = 4;

/// Plans each vector of the CPU by itself, as the cheapest of several ways that fits its lanes.
class PatternLoad {
 public:
  PatternLoad(Context& context, const Placement& placement, uint32_t size, uint32_t count)
      : c_(context),
        b_(context.b),
        placement_(placement),
        size_(size),
        count_(count),
        length_(c_.vector_lanes(size)),
        element_(b_.getIntNTy(8 * size)),
        may_unroll_(context.may_unroll_lanes()) {}

  /// Nothing, if a gather is better.
  Values emit() {
    const LanePattern& pattern = *placement_.pattern;
    const LaneOffsets all = pattern.common().first(c_.width);
    if (pattern.is_regular() && is_plain(all)) return load_plain(all);
    llvm::SmallVector<Values, 4> parts;
    for (uint32_t first = 0; first < c_.width; first += length_) {
      parts.push_back(pattern.is_regular() ? load_regular(all.subspan(first, length_))
                                           : load_irregular(first));
      if (parts.back().empty()) return {};
    }
    return joined(parts);
  }

 private:
  [[nodiscard]] int64_t unit() const { return int64_t{size_} * count_; }
  [[nodiscard]] bool can_mask() const {
    return count_ == 1 && size_ >= c_.target.traits.least_masked_bytes;
  }

  Value* load(llvm::Type* type, int64_t offset) {
    return c_.load(type, c_.at(placement_.pointer, offset), placement_.memory);
  }

  Values joined(llvm::ArrayRef<Values> parts) {
    Values elements;
    for (uint32_t k = 0; k < count_; ++k) {
      Values pieces;
      for (const Values& part : parts) pieces.push_back(part[k]);
      elements.push_back(c_.concatenate(pieces));
    }
    return elements;
  }

  [[nodiscard]] bool is_contiguous(LaneOffsets lanes) const {
    return count_ == 1 && lanes.front() && lanes.back() && find_runs(lanes, size_).size() == 1;
  }

  /// Whether the lanes are made of a few broadcasts and whole vectors.
  [[nodiscard]] bool is_plain(LaneOffsets lanes) const {
    const bool has_holes = count_lanes(lanes) % lanes.size() != 0;
    if (has_holes && lanes.size() < length_) return false;
    if (extent_of(lanes).span() == 0) return size_ >= 4 || lanes.size() >= std::min(length_, 8U);
    if (is_contiguous(lanes)) return true;
    const size_t half = lanes.size() / 2;
    return half * kMaxPieces >= length_ && half * size_ >= (size_ == 4 ? 16 : 8) &&
           is_plain(lanes.first(half)) && is_plain(lanes.last(half));
  }

  Values load_plain(LaneOffsets lanes) {
    llvm::Type* type = Context::vector_of(element_, lanes.size());
    if (count_lanes(lanes) == 0) return Values(count_, llvm::Constant::getNullValue(type));
    const ir::Extent extent = extent_of(lanes);
    if (extent.span() == 0) {
      Values elements;
      for (uint32_t k = 0; k < count_; ++k) {
        elements.push_back(
            b_.CreateVectorSplat(lanes.size(), load(element_, extent.least + int64_t{k} * size_)));
      }
      return elements;
    }
    if (is_contiguous(lanes)) return {load(type, extent.least)};
    const size_t half = lanes.size() / 2;
    return joined({load_plain(lanes.first(half)), load_plain(lanes.last(half))});
  }

  /// Loads one run's lanes, and keeps `others` in the rest.
  Value* merge_run(Value* start, Value* lanes, int64_t stride, Value* others) {
    Value* bits = b_.CreateBitCast(lanes, Context::vector_of(b_.getInt1Ty(), length_));
    Value* pointer = c_.at(placement_.pointer, start);
    if (stride == 0) {
      Value* same = b_.CreateVectorSplat(length_, c_.load(element_, pointer, placement_.memory));
      return b_.CreateSelect(bits, same, others);
    }
    llvm::CallInst* all =
        b_.CreateMaskedLoad(others->getType(), pointer, llvm::Align(1), bits, others);
    c_.set_memory(all, placement_.memory);
    return all;
  }

  /// Where rows do not divide warps, each warp looks up its runs in a table.
  Values load_irregular(uint32_t first) {
    const LanePattern& pattern = *placement_.pattern;
    for (const int64_t stride : {int64_t{0}, unit()}) {
      if (stride == 0 ? count_ != 1 : !can_mask()) continue;
      std::array<std::vector<Run>, ir::kMaxWarps> runs;
      size_t most = 0;
      for (const uint32_t warp : c_.warps_among(*c_.threads)) {
        runs[warp] = find_runs(pattern.of(warp).subspan(first, length_), stride);
        most = std::max(most, runs[warp].size());
      }
      if (most > kMaxPieces) continue;
      Value* all = llvm::Constant::getNullValue(Context::vector_of(element_, length_));
      for (size_t k = 0; k < most; ++k) {
        const auto run = [&](uint32_t warp) {
          return k < runs[warp].size() ? runs[warp][k] : Run{extent_of(pattern.of(warp)).least, 0};
        };
        all = merge_run(
            c_.per_warp(b_.getInt64Ty(), *c_.threads, [&](uint32_t w) { return run(w).start; }),
            c_.per_warp(b_.getIntNTy(length_), *c_.threads,
                        [&](uint32_t w) { return run(w).lanes; }),
            stride, all);
      }
      return {all};
    }
    return {};
  }

  /// The elements in a window. Narrow ones fill at least the 16 bytes that any CPU can shuffle.
  [[nodiscard]] uint32_t window_length() const { return std::max(length_, 16 / size_); }

  /// Loads a vector that has the window's bytes. It may move the window's start back, to stay in
  /// memory that is known to be there.
  Value* load_window(ir::Extent& window) {
    const uint32_t length = window_length();
    llvm::Type* type = Context::vector_of(element_, length);
    // LLVM would load narrow elements one by one, if it saw that few are needed.
    const auto whole = [&] {
      Value* all = load(type, window.least);
      llvm::cast<llvm::LoadInst>(all)->setVolatile(size_ < 4);
      return all;
    };
    if (placement_.memory == Memory::Shared) return whole();
    const ir::Extent all = extent_of(placement_.pattern->common());
    const int64_t start = std::min(window.least, all.most + unit() - int64_t{length} * size_);
    if (start >= all.least && (window.least - start) % size_ == 0) {
      window.least = start;
      return whole();
    }
    const auto count = static_cast<uint32_t>((window.span() + unit()) / size_);
    if (size_ >= c_.target.traits.least_masked_bytes && length == length_) {
      return merge_run(b_.getInt64(window.least), b_.getIntN(length, ir::low_mask(count)), size_,
                       llvm::Constant::getNullValue(type));
    }
    llvm::SmallVector<int, kWarpSize> picks(length);
    std::iota(picks.begin(), picks.begin() + count, 0);
    return b_.CreateShuffleVector(load(Context::vector_of(element_, count), window.least), picks);
  }

  /// Loads each window as a vector, and shuffles its elements to their lanes.
  Values load_windows(LaneOffsets lanes, std::vector<ir::Extent> windows) {
    const uint32_t length = window_length();
    Values vectors;
    for (ir::Extent& window : windows) vectors.push_back(load_window(window));
    Values elements;
    for (uint32_t k = 0; k < count_; ++k) {
      const auto pick = [&](uint32_t lane, size_t i) -> std::optional<int> {
        const int64_t offset = lane < length_ ? lanes[lane].value_or(INT64_MIN) : INT64_MIN;
        if (offset < windows[i].least || offset > windows[i].most ||
            (offset - windows[i].least) % size_ != 0) {
          return std::nullopt;
        }
        return static_cast<int>((offset - windows[i].least) / size_ + k);
      };
      // The first shuffle takes two windows, and each later one adds another.
      Value* all = vectors[0];
      for (size_t i = windows.size() > 1 ? 1 : 0; i < windows.size(); ++i) {
        llvm::SmallVector<int, kWarpSize> picks;
        for (uint32_t lane = 0; lane < length; ++lane) {
          const std::optional<int> own = pick(lane, i);
          const std::optional<int> earlier = i > 1 ? std::nullopt : pick(lane, 0);
          picks.push_back(own ? *own + static_cast<int>(length) : earlier.value_or(lane));
        }
        all = b_.CreateShuffleVector(all, vectors[i], picks);
      }
      elements.push_back(c_.slice(all, 0, length_));
    }
    return elements;
  }

  /// A few narrow elements, each broadcast to its lanes; or null. LLVM would turn a visible mask
  /// into an insertion for every lane.
  Value* load_few(LaneOffsets lanes) {
    std::map<int64_t, uint32_t> lanes_at;
    for (const Run& run : find_runs(lanes, 0)) lanes_at[run.start] |= run.lanes;
    if (lanes_at.size() > kMaxPieces) return nullptr;
    llvm::Type* word = b_.getInt32Ty();
    auto* opaque =
        llvm::InlineAsm::get(llvm::FunctionType::get(word, {word}, false), "", "=r,0", false);
    Value* all = nullptr;
    for (const auto& [offset, mask] : lanes_at) {
      Value* same = b_.CreateVectorSplat(length_, load(element_, offset));
      Value* hidden = c_.hoist({}, [&, mask = mask] {
        llvm::CallInst* call = b_.CreateCall(opaque, b_.getInt32(mask));
        call->setDoesNotAccessMemory();
        call->addFnAttr(llvm::Attribute::WillReturn);
        call->setDoesNotThrow();
        return b_.CreateBitCast(b_.CreateTrunc(call, b_.getIntNTy(length_)),
                                Context::vector_of(b_.getInt1Ty(), length_));
      });
      all = all != nullptr ? b_.CreateSelect(hidden, same, all) : same;
    }
    return all;
  }

  Values load_regular(LaneOffsets lanes) {
    if (is_plain(lanes)) return load_plain(lanes);
    const std::vector<Run> runs = find_runs(lanes, size_);
    const int64_t span = int64_t{window_length()} * size_;
    const std::vector<ir::Extent> narrow = find_windows(lanes, size_, unit(), span);
    if (size_ < 4 && c_.target.traits.has_predication && narrow.size() > 2) {
      if (Value* all = load_few(lanes)) return {all};
    }
    // Stores are forwarded only to loads that match them, and they too go by lines where they can.
    if (placement_.skew && count_ == 1 && size_ >= 4) {
      const std::vector<ir::Extent> lines = find_lines(lanes, size_, *placement_.skew, span);
      if (lines.size() == narrow.size() && lines.size() <= kMaxPieces)
        return load_windows(lanes, lines);
    }
    // A masked load merges a run for the price of a load. A window takes a shuffle too.
    if (can_mask() && runs.size() <= std::min(kMaxPieces, narrow.size())) {
      Value* all = llvm::Constant::getNullValue(Context::vector_of(element_, length_));
      for (const Run& run : runs)
        all = merge_run(b_.getInt64(run.start), b_.getIntN(length_, run.lanes), size_, all);
      return {all};
    }
    const bool shuffles_well = c_.target.traits.has_wide_shuffles && narrow.size() <= kMaxPieces;
    if (size_ == 4 && count_ == 4 && !shuffles_well) {
      const int64_t any = extent_of(lanes).least;
      return load_quads(c_, placement_.memory, length_, [&](uint32_t lane) {
        return c_.at(placement_.pointer, lanes[lane].value_or(any));
      });
    }
    if (narrow.size() <= kMaxPieces && count_ <= length_) return load_windows(lanes, narrow);
    return may_unroll_ ? load_each(lanes) : Values();
  }

  Values load_each(LaneOffsets lanes) {
    Values elements(count_, llvm::Constant::getNullValue(Context::vector_of(element_, length_)));
    for (uint32_t lane = 0; lane < length_; ++lane) {
      const std::optional<int64_t>& offset = lanes[lane];
      for (uint32_t k = 0; offset && k < count_; ++k) {
        Value* own = load(element_, *offset + int64_t{k} * size_);
        elements[k] = b_.CreateInsertElement(elements[k], own, lane);
      }
    }
    c_.unrolled_lanes += count_lanes(lanes) * count_;
    return elements;
  }

  Context& c_;
  Builder& b_;
  const Placement& placement_;
  uint32_t size_;
  uint32_t count_;
  uint32_t length_;  ///< The lanes in one of the CPU's vectors.
  llvm::Type* element_;
  bool may_unroll_;
};

}  // namespace

Values emit_load(Context& c, const Placement& placement, uint32_t element_bytes, uint32_t count) {
  if (element_bytes < 4 && count > 1) {
    const uint32_t word = std::min(element_bytes * count, 4U);
    return unpack_words(c, emit_load(c, placement, word, element_bytes * count / word),
                        element_bytes);
  }
  if (placement.pattern != nullptr) {
    Values elements = PatternLoad(c, placement, element_bytes, count).emit();
    if (!elements.empty()) return elements;
  }
  return emit_gather(c, placement, element_bytes, count);
}

Value* emit_uniform_load(Context& c, const Placement& placement, uint32_t element_bytes) {
  const bool is_plain = placement.pattern == nullptr && placement.indices == nullptr;
  Value* pointer = is_plain ? placement.pointer : common_pointer(c, placement);
  if (pointer == nullptr) pointer = locate_lanes(c, placement)(c.first_active());
  return c.load(c.b.getIntNTy(8 * element_bytes), pointer, placement.memory);
}

}  // namespace softwarp::engine::jit
