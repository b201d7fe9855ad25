#include "engine/jit/compiler/addressing.h"

#include <algorithm>
#include <bit>
#include <cstdlib>
#include <limits>

namespace softwarp::engine::jit {
namespace {

using ir::Space;

/// Lanes that lie further apart are checked one by one.
constexpr int64_t kWidestSpan = 1 << 24;

/// Accesses whose offsets are further apart do not share a check.
constexpr int64_t kWidestGroup = 1 << 20;

/// An access is in bounds if address - `begin` is below `limit`, unsigned. `limit` already allows
/// for the access's size.
struct Window {
  Value* begin;
  Value* limit;
  Value* host;
  Fallback::SiteUpdate update{};
};

/// The size that a state space has in every launch of the kernel.
int64_t fixed_size(const Context& c, const AccessGroup& group) {
  if (group.space == Space::Param) return group.writes ? 0 : c.request.parameter_bytes;
  if (group.space == Space::Local) return c.request.kernel.local_bytes;
  return ir::kReservedSharedBytes + c.request.kernel.static_shared_bytes;
}

Value* host_of(Context& c, Space space) {
  return c.frame_pointer(space == Space::Param ? offsetof(Frame, parameters)
                                               : offsetof(Frame, shared));
}

Window read_site(Context& c, uint32_t number, Space space, uint32_t span) {
  llvm::IRBuilder<>& b = c.b;
  Value* site = c.at(c.frame_pointer(offsetof(Frame, sites)), number * sizeof(Site));
  const auto read = [&](size_t offset, llvm::Type* type) {
    return c.load(type, c.at(site, offset));
  };
  Value* begin = read(offsetof(Site, begin), b.getInt64Ty());
  Value* host = space == Space::Global ? nullptr : read(offsetof(Site, host), b.getPtrTy());
  return {begin, read(offsetof(Site, limit), b.getInt64Ty()), host, {site, span}};
}

Window open_window(Context& c, const AccessGroup& group, uint32_t span) {
  llvm::IRBuilder<>& b = c.b;
  if (ir::is_windowed(group.space)) {
    Value* size = group.space == Space::Param
                      ? b.getInt32(fixed_size(c, group))
                      : c.frame_constant(offsetof(Frame, shared_bytes), b.getInt32Ty());
    Value* limit = b.CreateBinaryIntrinsic(llvm::Intrinsic::usub_sat, size, b.getInt32(span - 1));
    return {b.getInt32(0), limit, host_of(c, group.space)};
  }
  return read_site(c, c.sites++, group.space, span);
}

Value* pointer_to(Context& c, const Window& window, Value* address) {
  if (window.host == nullptr) return c.b.CreateIntToPtr(address, c.b.getPtrTy());
  return c.at(window.host, c.b.CreateZExt(c.b.CreateSub(address, window.begin), c.b.getInt64Ty()));
}

/// Whether an address, or each of a vector of them, is in bounds and aligned.
Value* in_bounds(Context& c, const Window& window, Value* address, uint32_t alignment) {
  llvm::IRBuilder<>& b = c.b;
  const auto like = [&](Value* scalar) {
    return address->getType()->isVectorTy() ? b.CreateVectorSplat(kWarpSize, scalar) : scalar;
  };
  return b.CreateAnd(b.CreateICmpULT(b.CreateSub(address, like(window.begin)), like(window.limit)),
                     b.CreateIsNull(b.CreateAnd(address, alignment - 1)));
}

Value* plus(Context& c, Value* value, int64_t offset) {
  return c.b.CreateAdd(value, llvm::ConstantInt::get(value->getType(), offset, true));
}

/// Whether the analysis has shown that all lanes are aligned and within what every launch has.
bool is_proven(const Context& c, const AccessGroup& group, const ir::AffineForm& form) {
  if (!ir::is_windowed(group.space) || form.low + group.lowest < 0 ||
      form.high + group.highest + group.bytes > fixed_size(c, group)) {
    return false;
  }
  return std::countr_zero(group.bytes) <= static_cast<int>(form.known_bits) &&
         (form.residue + group.lowest) % group.bytes == 0;
}

/// Whether the lanes of an index stay clear of the point where it wraps around.
Value* stays_in_range(Context& c, const Lanes& address, uint32_t first, uint32_t count) {
  const ir::AffineForm& form = address.shape.word;
  if (form.low >= 0) return c.b.getTrue();
  int64_t least = 0;
  int64_t most = 0;
  for (uint32_t lane = first; lane < first + count; ++lane) {
    const auto offset = static_cast<int32_t>(form.offsets[lane] - form.offsets[first]);
    least = std::min<int64_t>(least, offset);
    most = std::max<int64_t>(most, offset);
  }
  const int64_t bias = address.shape.wide.is_signed ? int64_t{1} << 31 : 0;
  Value* lowest = c.b.CreateAdd(word_at(c, address, first), c.b.getInt32(least + bias));
  return c.b.CreateICmpULE(lowest, c.b.getInt32(~0U - (most - least)));
}

std::optional<Placement> place_linear(Context& c, const AccessGroup& group, const Lanes& address) {
  llvm::IRBuilder<>& b = c.b;
  const ir::Shape& shape = address.shape;
  const int64_t scale = shape.type == ir::Type::B64 ? shape.wide.scale : 1;
  if (shape.has_vector() || scale < -kWidestSpan || scale > kWidestSpan) return std::nullopt;
  const auto starts = row_starts(c, shape.word.per_row || shape.wide.per_row);
  const uint32_t length = kWarpSize / starts.size();

  Placement placement{.valid = b.getTrue()};
  for (uint32_t lane = 0; lane < kWarpSize; ++lane) {
    const uint32_t offset = shape.word.offsets[lane] - shape.word.offsets[lane / length * length];
    const int64_t distance = scale * static_cast<int32_t>(offset);
    if (std::abs(distance) > kWidestSpan || distance % group.bytes != 0) return std::nullopt;
    placement.distances[lane] = distance;
  }
  if (is_proven(c, group, shape.word)) {
    for (const uint32_t lane : starts) {
      Value* offset = b.CreateSExt(lane_at(c, address, lane), b.getInt64Ty());
      placement.rows.push_back(c.at(c.at(host_of(c, group.space), offset), group.lowest));
    }
    return placement;
  }

  const auto [least, most] = std::ranges::minmax(placement.distances);
  const Window window =
      open_window(c, group, most - least + group.highest - group.lowest + group.bytes);
  placement.update = window.update;
  for (const uint32_t lane : starts) {
    Value* lowest = plus(c, lane_at(c, address, lane), group.lowest + least);
    Value* valid = in_bounds(c, window, lowest, group.bytes);
    if (shape.wide.scale != 0) valid = b.CreateAnd(valid, stays_in_range(c, address, lane, length));
    placement.valid = b.CreateAnd(valid, placement.valid);
    placement.rows.push_back(c.at(pointer_to(c, window, lowest), -least));
  }
  return placement;
}

Value* holds_in_active_lanes(Context& c, Value* bits) {
  return c.b.CreateIsNull(c.b.CreateAnd(c.to_mask(c.b.CreateNot(bits)), c.active));
}

/// For base + scale * index, the bounds are turned into bounds on the 32-bit index.
Placement place_indexed(Context& c, const AccessGroup& group, const Lanes& address,
                        const Window& window) {
  llvm::IRBuilder<>& b = c.b;
  const ir::Shape::Wide& wide = address.shape.wide;
  Value* base = plus(c, address.wide[0], group.lowest);
  // The least index whose address is at or above `bound`, clamped to the range in which a signed
  // 32-bit comparison of indices is valid.
  const auto first_reaching = [&](Value* bound) {
    Value* index = b.CreateAShr(plus(c, b.CreateSub(bound, base), wide.scale - 1),
                                std::countr_zero(static_cast<uint64_t>(wide.scale)));
    using Limits = std::numeric_limits<int32_t>;
    index = b.CreateBinaryIntrinsic(llvm::Intrinsic::smax, index,
                                    b.getInt64(wide.is_signed ? Limits::min() : 0));
    index = b.CreateBinaryIntrinsic(llvm::Intrinsic::smin, index, b.getInt64(Limits::max()));
    return b.CreateTrunc(index, b.getInt32Ty());
  };
  Value* first = first_reaching(window.begin);
  Value* last = first_reaching(b.CreateAdd(window.begin, window.limit));
  Value* indices = word_vector(c, address);
  Value* inside = b.CreateICmpULT(b.CreateSub(indices, b.CreateVectorSplat(kWarpSize, first)),
                                  b.CreateVectorSplat(kWarpSize, b.CreateSub(last, first)));
  // A base with its top bit set could make the differences above overflow.
  Value* base_is_valid = b.CreateIsNull(b.CreateAnd(base, uint64_t{3} << 62 | (group.bytes - 1)));
  return {.valid = b.CreateAnd(base_is_valid, holds_in_active_lanes(c, inside)),
          .update = window.update,
          .base = pointer_to(c, window, base),
          .indices = indices,
          .scale = wide.scale};
}

Placement place_scattered(Context& c, const AccessGroup& group, const Lanes& address) {
  llvm::IRBuilder<>& b = c.b;
  const Window window = open_window(c, group, group.highest - group.lowest + group.bytes);
  const ir::Shape::Wide& wide = address.shape.wide;
  if (!wide.per_row && wide.scale >= group.bytes && wide.scale <= kWidestSpan &&
      std::has_single_bit(static_cast<uint64_t>(wide.scale))) {
    return place_indexed(c, group, address, window);
  }
  Value* addresses = plus(c, vector_of(c, address), group.lowest);
  Value* offsets = b.CreateSub(addresses, b.CreateVectorSplat(kWarpSize, window.begin));
  return {.valid = holds_in_active_lanes(c, in_bounds(c, window, addresses, group.bytes)),
          .update = window.update,
          .base = pointer_to(c, window, window.begin),
          .indices = offsets};
}

uint32_t bytes_of(const ir::Instruction& access) {
  const size_t count =
      access.op == ir::Op::Store ? access.operands.size() - 1 : access.results.size();
  return access.element_bytes * static_cast<uint32_t>(count);
}

}  // namespace

std::pair<AccessGroup, std::vector<const ir::Instruction*>> find_group(
    std::span<const ir::Instruction> rest) {
  const ir::Instruction& first = rest.front();
  AccessGroup group{first.space, first.op != ir::Op::Load, bytes_of(first), first.immediate,
                    first.immediate};
  std::vector<const ir::Instruction*> members;
  for (const ir::Instruction& other : rest) {
    const auto apart =
        static_cast<int64_t>(static_cast<uint64_t>(other.immediate) - first.immediate);
    if (other.op == first.op && other.space == first.space &&
        other.operands[0] == first.operands[0] && bytes_of(other) == group.bytes &&
        apart % group.bytes == 0 && apart >= -kWidestGroup && apart <= kWidestGroup) {
      members.push_back(&other);
      group.lowest = std::min(group.lowest, other.immediate);
      group.highest = std::max(group.highest, other.immediate);
    }
    if (std::ranges::count(other.results, first.operands[0]) != 0) break;
  }
  return {group, members};
}

Placement place(Context& c, const AccessGroup& group, const Lanes& address) {
  if (std::optional<Placement> linear = place_linear(c, group, address)) return *linear;
  return place_scattered(c, group, address);
}

Placement place_local(Context& c, const AccessGroup& access, const Lanes& address) {
  llvm::IRBuilder<>& b = c.b;
  Value* size = c.frame_constant(offsetof(Frame, local_bytes), b.getInt32Ty());
  Value* own = b.CreateZExt(b.CreateMul(c.warp, size), b.getInt64Ty());
  Value* host =
      c.at(c.frame_pointer(offsetof(Frame, local)), b.CreateMul(own, b.getInt64(kWarpSize)));
  const Window window{
      b.getInt32(0),
      b.CreateBinaryIntrinsic(llvm::Intrinsic::usub_sat, size, b.getInt32(access.bytes - 1)), host};
  Value* start = plus(c, materialise(c, address), access.lowest);
  Value* valid = is_proven(c, access, address.shape.word)
                     ? b.getTrue()
                     : in_bounds(c, window, start, access.bytes);
  if (valid->getType()->isVectorTy()) valid = holds_in_active_lanes(c, valid);

  Value* offset = b.CreateOr(b.CreateShl(b.CreateAnd(start, ~3U), 5),
                             b.CreateAnd(start, access.bytes < 4 ? 3 : 0));
  if (!address.shape.is_uniform())
    return {.valid = valid, .base = host, .indices = b.CreateAdd(offset, c.iota(4))};
  Placement row{.valid = valid, .rows = {c.at(host, b.CreateZExt(offset, b.getInt64Ty()))}};
  for (uint32_t lane = 0; lane < kWarpSize; ++lane) row.distances[lane] = int64_t{4} * lane;
  return row;
}

Bounds bounds_of(Context& c, uint32_t site, const AccessGroup& group) {
  const Window window = read_site(c, site, Space::Global, group.bytes);
  return {plus(c, window.begin, -group.lowest),
          c.b.CreateBinaryIntrinsic(llvm::Intrinsic::usub_sat, window.limit,
                                    c.b.getInt64(group.highest - group.lowest))};
}

std::optional<std::pair<Value*, Lanes>> guess_contiguous(Context& c, const Lanes& address,
                                                         uint32_t bytes) {
  const ir::Shape& shape = address.shape;
  const bool is_wide = shape.type == ir::Type::B64;
  const bool by_word = shape.word.varies && (!is_wide || shape.wide.scale == bytes);
  if (!by_word && !shape.wide.varies) return std::nullopt;

  const bool has_rows = c.rules.row_lanes() != kWarpSize;
  Value* all = by_word ? address.word[0] : address.wide[0];
  Values firsts;
  for (const uint32_t lane : row_starts(c, has_rows))
    firsts.push_back(c.b.CreateExtractElement(all, lane));
  Lanes guess =
      by_word
          ? Lanes{{shape.type, {.per_row = has_rows}, shape.wide}, firsts, address.wide}
          : Lanes{
                {shape.type, {}, {.per_row = has_rows, .scale = bytes}}, {c.b.getInt32(0)}, firsts};
  for (uint32_t lane = 0; lane < kWarpSize; ++lane) {
    guess.shape.word.offsets[lane] = lane % c.rules.row_lanes() * (is_wide ? 1 : bytes);
  }
  Value* guessed = by_word ? word_vector(c, guess) : vector_of(c, guess);
  return std::pair(holds_in_active_lanes(c, c.b.CreateICmpEQ(all, guessed)), guess);
}

std::function<Value*(Value*)> locate_lanes(Context& c, const Placement& placement) {
  llvm::IRBuilder<>& b = c.b;
  if (placement.is_scattered()) {
    Value* indices = c.scratch(0);
    c.store(placement.indices, indices);
    return [&c, &b, placement, indices](Value* lane) {
      llvm::Type* type = placement.indices->getType()->getScalarType();
      Value* index = b.CreateSExt(c.load(type, b.CreateGEP(type, indices, lane)), b.getInt64Ty());
      return c.at(placement.base, b.CreateMul(index, b.getInt64(placement.scale)));
    };
  }
  Value* distances = c.table(llvm::ConstantDataArray::get(b.getContext(), placement.distances));
  Value* rows = c.scratch(0);
  for (size_t row = 0; placement.rows.size() > 1 && row < placement.rows.size(); ++row) {
    c.store(placement.rows[row], c.at(rows, row * 8));
  }
  return [&c, &b, placement, distances, rows](Value* lane) {
    Value* row = placement.rows[0];
    if (placement.rows.size() > 1) {
      Value* number = b.CreateUDiv(lane, b.getInt64(kWarpSize / placement.rows.size()));
      row = c.load(b.getPtrTy(), b.CreateGEP(b.getPtrTy(), rows, number));
    }
    return c.at(row, c.load(b.getInt64Ty(), b.CreateGEP(b.getInt64Ty(), distances, lane)));
  };
}

Placement advanced(Context& c, Placement placement, int64_t offset) {
  if (placement.is_scattered()) placement.base = c.at(placement.base, offset);
  for (Value*& row : placement.rows) row = c.at(row, offset);
  return placement;
}

}  // namespace softwarp::engine::jit
