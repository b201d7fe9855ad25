#include "engine/jit/compiler/transfers.h"

#include <llvm/Analysis/VectorUtils.h>

#include <algorithm>
#include <array>
#include <span>
#include <utility>

namespace softwarp::engine::jit {
namespace {

using Distances = std::span<const int64_t>;

/// Loading this many times the bytes that are needed, and shuffling, still beats single loads.
constexpr int64_t kMaxOverfetch = 4;
constexpr size_t kMinRun = 8;
constexpr int64_t kCacheLine = 64;
constexpr int64_t kPrefetchBlocks = 2;
constexpr int64_t kMinPrefetchBytes = 256;
constexpr int kHighestLocality = 3;
constexpr int64_t kLocalRowBytes = int64_t{4} * kWarpSize;

bool has_stride(Distances run, int64_t stride) {
  return std::ranges::adjacent_find(run, [=](int64_t a, int64_t b) { return b - a != stride; }) ==
         run.end();
}

/// What each lane moves: `count` elements.
class Transfer {
 public:
  Transfer(Context& context, ir::Space space, uint32_t size, size_t count)
      : c_(context),
        b_(context.b),
        space_(space),
        size_(size),
        count_(static_cast<uint32_t>(count)),
        element_(b_.getIntNTy(size_ * 8)) {}

  Values load_scalars(Value* pointer) {
    Values elements;
    for (uint32_t k = 0; k < count_; ++k) {
      elements.push_back(c_.load(element_, c_.at(pointer, k * size_), space_));
    }
    return elements;
  }

  Values load(const Placement& placement) {
    if (placement.is_scattered()) return gather(placement);
    prefetch(placement, false);
    const size_t length = kWarpSize / placement.rows.size();
    llvm::SmallVector<Values, 4> runs;
    for (size_t row = 0; row < placement.rows.size(); ++row) {
      runs.push_back(load_run(placement.rows[row],
                              Distances(placement.distances).subspan(row * length, length)));
    }
    return joined(runs);
  }

  void store(const Placement& placement, Values data) {
    if (placement.rows.size() == 1 && has_stride(placement.distances, 0)) {
      return store_last_lane(placement.rows[0], data);
    }
    for (Value*& element : data) {
      if (!element->getType()->isVectorTy()) element = b_.CreateVectorSplat(kWarpSize, element);
    }
    const uint32_t length = placement.is_scattered() ? 0 : contiguous_length(placement);
    if (length == 0) return scatter(placement, data);
    prefetch(placement, true);
    const auto store_runs = [&](bool masked) {
      for (uint32_t first = 0; first < kWarpSize; first += length) {
        store_run(start_of(placement, first), data, first, length, masked);
      }
      return Values();
    };
    // Inactive lanes' memory is never written, not even with its old value: others may own it.
    c_.if_else(
        c_.is_full(), Context::BranchHint::None, [&] { return store_runs(false); },
        [&] {
          if (c_.request.avx512 || size_ >= 4) return store_runs(true);
          scatter(placement, data);
          return Values();
        });
  }

 private:
  [[nodiscard]] int64_t unit() const { return int64_t{size_} * count_; }

  /// On AVX2, LLVM lowers one wide shuffle to a long chain of blends. A .v4 access of 32-bit
  /// elements is common enough to be transposed explicitly, eight lanes at a time.
  [[nodiscard]] bool transposes_quads(uint32_t length) const {
    return !c_.request.avx512 && size_ == 4 && count_ == 4 && length % 8 == 0;
  }

  /// Transposes the 4 x 4 words in the low halves of four vectors, and those in the high halves.
  Values transpose_4x4(const Values& rows) {
    const auto mix = [&](Value* a, Value* b, std::array<int, 4> low) {
      return b_.CreateShuffleVector(
          a, b, {low[0], low[1], low[2], low[3], low[0] + 4, low[1] + 4, low[2] + 4, low[3] + 4});
    };
    Values columns;
    for (const int k : {0, 2}) {
      Value* upper = mix(rows[0], rows[1], {k, k + 8, k + 1, k + 9});
      Value* lower = mix(rows[2], rows[3], {k, k + 8, k + 1, k + 9});
      columns.push_back(mix(upper, lower, {0, 1, 8, 9}));
      columns.push_back(mix(upper, lower, {2, 3, 10, 11}));
    }
    return columns;
  }

  Values load_quads(Value* start, uint32_t length) {
    const auto quad = [&](uint32_t lane) {
      return c_.load(Context::lanes_of(element_, 4), c_.at(start, lane * unit()), space_);
    };
    llvm::SmallVector<Values, 4> runs;
    for (uint32_t first = 0; first < length; first += 8) {
      Values rows;
      for (uint32_t i = first; i < first + 4; ++i)
        rows.push_back(c_.concatenate({quad(i), quad(i + 4)}));
      runs.push_back(transpose_4x4(rows));
    }
    return joined(runs);
  }

  void store_quads(Value* start, const Values& data, uint32_t first, uint32_t length) {
    for (uint32_t done = 0; done < length; done += 8) {
      Values columns;
      for (Value* element : data) columns.push_back(c_.slice(element, first + done, 8));
      const Values rows = transpose_4x4(columns);
      for (uint32_t i = 0; i < 8; ++i) {
        c_.store(c_.slice(rows[i % 4], i / 4 * 4, 4), c_.at(start, (done + i) * unit()), space_);
      }
    }
  }

  /// Blocks run in order, and a later one most likely continues where this one's rows end. The
  /// hardware prefetcher misses that when a block touches many rows, or computes for long between
  /// accesses.
  void prefetch(const Placement& placement, bool writes) {
    const uint32_t length = contiguous_length(placement);
    if (space_ != ir::Space::Global || length == 0) return;
    const int64_t ahead =
        std::max(kPrefetchBlocks * c_.request.block.x * unit(), kMinPrefetchBytes);
    for (uint32_t first = 0; first < kWarpSize; first += length) {
      for (int64_t offset = 0; offset < length * unit(); offset += kCacheLine) {
        b_.CreateIntrinsic(
            llvm::Intrinsic::prefetch, b_.getPtrTy(),
            {c_.at(start_of(placement, first), ahead + offset), b_.getInt32(writes ? 1 : 0),
             b_.getInt32(kHighestLocality), b_.getInt32(1)});
      }
    }
  }

  Value* start_of(const Placement& placement, uint32_t lane) {
    return c_.at(placement.rows[lane * placement.rows.size() / kWarpSize],
                 placement.distances[lane]);
  }

  Values joined(llvm::ArrayRef<Values> runs) {
    Values elements;
    for (uint32_t k = 0; k < count_; ++k) {
      Values pieces;
      for (const Values& run : runs) pieces.push_back(run[k]);
      elements.push_back(c_.concatenate(pieces));
    }
    return elements;
  }

  /// Whether a run is made of broadcasts and plain vector loads.
  [[nodiscard]] bool is_plain(Distances run) const {
    if (has_stride(run, 0) || has_stride(run, unit())) return true;
    const size_t half = run.size() / 2;
    return half >= kMinRun && is_plain(run.first(half)) && is_plain(run.last(half));
  }

  Values load_run(Value* row, Distances run) {
    const auto length = static_cast<uint32_t>(run.size());
    const auto [least, most] = std::ranges::minmax(run);
    Values elements;
    if (least == most) {
      for (Value* scalar : load_scalars(c_.at(row, least))) {
        elements.push_back(b_.CreateVectorSplat(length, scalar));
      }
    } else if (has_stride(run, unit()) && transposes_quads(length)) {
      return load_quads(c_.at(row, least), length);
    } else if (!has_stride(run, unit()) && is_plain(run)) {
      return joined({load_run(row, run.first(length / 2)), load_run(row, run.last(length / 2))});
    } else if (const int64_t span = most - least + unit();
               span <= kMaxOverfetch * length * unit()) {
      Value* all = c_.load(Context::lanes_of(element_, span / size_), c_.at(row, least), space_);
      for (uint32_t k = 0; k < count_; ++k) {
        llvm::SmallVector<int, kWarpSize> picks;
        for (const int64_t distance : run) picks.push_back((distance - least) / size_ + k);
        elements.push_back(b_.CreateShuffleVector(all, picks));
      }
    } else {
      elements.assign(count_, llvm::PoisonValue::get(Context::lanes_of(element_, length)));
      for (uint32_t i = 0; i < length; ++i) {
        const Values scalars = load_scalars(c_.at(row, run[i]));
        for (uint32_t k = 0; k < count_; ++k)
          elements[k] = b_.CreateInsertElement(elements[k], scalars[k], i);
      }
    }
    return elements;
  }

  Values gather(const Placement& placement) {
    llvm::Type* type = Context::lanes_of(element_);
    Values elements;
    if (c_.request.avx512 && size_ >= 4 && count_ == 1) {
      Value* pointers = b_.CreateGEP(llvm::ArrayType::get(b_.getInt8Ty(), placement.scale),
                                     placement.base, placement.indices);
      llvm::CallInst* all =
          b_.CreateMaskedGather(type, pointers, llvm::Align(size_), c_.to_bits(c_.active),
                                llvm::Constant::getNullValue(type));
      c_.set_alias_space(all, space_);
      return {all};
    }
    const auto locate = locate_lanes(c_, placement);
    c_.for_each_lane([&](Value* lane) {
      const Values scalars = load_scalars(locate(lane));
      for (uint32_t k = 0; k < count_; ++k)
        c_.store(scalars[k], b_.CreateGEP(element_, c_.scratch(1 + k), lane));
    });
    for (uint32_t k = 0; k < count_; ++k)
      elements.push_back(b_.CreateFreeze(c_.load(type, c_.scratch(1 + k))));
    return elements;
  }

  /// How many lanes at a time are contiguous, or 0 if that is too few.
  [[nodiscard]] uint32_t contiguous_length(const Placement& placement) const {
    for (uint32_t length = kWarpSize / placement.rows.size(); length >= kMinRun; length /= 2) {
      bool all = true;
      for (uint32_t first = 0; first < kWarpSize; first += length) {
        all = all && has_stride(Distances(placement.distances).subspan(first, length), unit());
      }
      if (all) return length;
    }
    return 0;
  }

  void store_run(Value* pointer, const Values& data, uint32_t first, uint32_t length, bool masked) {
    if (!masked && transposes_quads(length)) return store_quads(pointer, data, first, length);
    Values pieces;
    for (Value* element : data) pieces.push_back(c_.slice(element, first, length));
    Value* all =
        b_.CreateShuffleVector(c_.concatenate(pieces), llvm::createInterleaveMask(length, count_));
    if (!masked) return c_.store(all, pointer, space_);
    Value* bits = b_.CreateShuffleVector(c_.slice(c_.to_bits(c_.active), first, length),
                                         llvm::createReplicatedMask(count_, length));
    c_.set_alias_space(b_.CreateMaskedStore(all, pointer, llvm::Align(1), bits), space_);
  }

  /// Of lanes that write one address the highest wins, as in the interpreter.
  void store_last_lane(Value* pointer, const Values& data) {
    Value* last =
        b_.CreateSub(b_.getInt32(kWarpSize - 1),
                     b_.CreateBinaryIntrinsic(llvm::Intrinsic::ctlz, c_.active, b_.getTrue()));
    for (uint32_t k = 0; k < count_; ++k) {
      const bool varies = data[k]->getType()->isVectorTy();
      c_.store(varies ? b_.CreateExtractElement(data[k], last) : data[k], c_.at(pointer, k * size_),
               space_);
    }
  }

  void scatter(const Placement& placement, const Values& data) {
    const auto locate = locate_lanes(c_, placement);
    for (uint32_t k = 0; k < count_; ++k) c_.store(data[k], c_.scratch(1 + k));
    c_.for_each_lane([&](Value* lane) {
      Value* pointer = locate(lane);
      for (uint32_t k = 0; k < count_; ++k) {
        c_.store(c_.load(element_, b_.CreateGEP(element_, c_.scratch(1 + k), lane)),
                 c_.at(pointer, k * size_), space_);
      }
    });
  }

  Context& c_;
  llvm::IRBuilder<>& b_;
  ir::Space space_;
  uint32_t size_;
  uint32_t count_;
  llvm::Type* element_;
};

}  // namespace

Values emit_load(Context& c, const ir::Instruction& load, const Placement& placement,
                 bool uniform) {
  Transfer transfer(c, load.space, load.element_bytes, load.results.size());
  return uniform ? transfer.load_scalars(placement.rows[0]) : transfer.load(placement);
}

void emit_store(Context& c, const ir::Instruction& store, const Placement& placement, Values data) {
  Transfer transfer(c, store.space, store.element_bytes, data.size());
  transfer.store(placement, std::move(data));
}

Values emit_local_load(Context& c, const ir::Instruction& load, Placement placement) {
  llvm::IRBuilder<>& b = c.b;
  const auto next_word = [&] {
    const Placement word = std::exchange(placement, advanced(c, placement, kLocalRowBytes));
    return Transfer(c, ir::Space::Local, 4, 1).load(word)[0];
  };
  Values elements;
  for (const ir::Value result : load.results) {
    Value* element = next_word();
    if (result.type == ir::Type::B64) {
      element =
          b.CreateShuffleVector(element, next_word(), llvm::createInterleaveMask(kWarpSize, 2));
      element = b.CreateBitCast(element, Context::lanes_of(b.getInt64Ty()));
    }
    elements.push_back(element);
  }
  return elements;
}

void emit_local_store(Context& c, Placement placement, const Values& data) {
  llvm::IRBuilder<>& b = c.b;
  llvm::Type* type = Context::lanes_of(b.getInt32Ty());
  for (Value* element : data) {
    if (!element->getType()->isVectorTy()) element = b.CreateVectorSplat(kWarpSize, element);
    for (uint32_t shift = 0; shift < element->getType()->getScalarSizeInBits(); shift += 32) {
      Value* word = b.CreateTrunc(b.CreateLShr(element, shift), type);
      if (placement.is_scattered()) {
        Transfer(c, ir::Space::Local, 4, 1).store(placement, {word});
      } else {  // No other warp has this row, so the inactive lanes may be written back.
        Value* old = c.load(type, placement.rows[0], ir::Space::Local);
        c.store(b.CreateSelect(c.to_bits(c.active), word, old), placement.rows[0],
                ir::Space::Local);
      }
      placement = advanced(c, placement, kLocalRowBytes);
    }
  }
}

}  // namespace softwarp::engine::jit
