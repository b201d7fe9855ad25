#include "engine/jit/compiler/addressing.h"

#include <algorithm>
#include <bit>
#include <cstdlib>

#include "engine/interpreter/block.h"
#include "engine/jit/compiler/guard.h"

namespace softwarp::engine::jit {
namespace {

using ir::Space;

/// Lanes that lie further apart have no pattern, and accesses that do share no check.
constexpr int64_t kWidestSpan = 1 << 29;
constexpr int64_t kLargestScale = 1 << 16;
constexpr int64_t kWidestUnit = 32;

/// The size that a state space has in every launch.
int64_t least_size(const Context& c, const ir::Instruction& access) {
  const ir::Assumptions& assumptions = c.plan.assumptions();
  if (access.space == Space::Param)
    return access.op == ir::Op::Load ? assumptions.parameter_bytes : 0;
  return access.space == Space::Local ? c.plan.kernel().local_bytes : assumptions.shared_bytes;
}

Value* is_aligned(Context& c, Value* address, const AccessGroup& group) {
  return c.b.CreateIsNull(c.b.CreateAnd(c.plus(address, group.lowest), group.alignment - 1));
}

Value* holds_in_active_lanes(Context& c, Value* bits) {
  return c.b.CreateIsNull(c.b.CreateAnd(c.to_mask(c.b.CreateNot(bits)), c.active));
}

/// Shared memory itself is aligned for vectors.
std::optional<int64_t> find_skew(const Context& c, const ir::Shape& address,
                                 const LanePattern& pattern) {
  const uint32_t bytes = c.target.traits.vector_bytes;
  if (address.is_guessed() || static_cast<int>(address.range.known_bits) < std::countr_zero(bytes))
    return std::nullopt;
  const auto skew = [&](uint32_t warp) {
    return static_cast<int64_t>((address.range.residue + pattern.shift(warp)) % bytes);
  };
  const auto warps = c.warps_among(*c.threads);
  if (!llvm::all_equal(llvm::map_range(warps, skew))) return std::nullopt;
  return skew(warps[0]);
}

/// A 64-bit value that is `base` + scale * index, with a 32-bit index that is extended.
struct Indexed {
  Value* base;
  Node* index;
  int64_t scale;
  bool is_signed;
};

/// Compilers form addresses that way, and it lets a gather use half as many registers.
std::optional<Indexed> find_index(Context& c, Graph& graph, Node* node) {
  using enum ir::Op;
  if (node->instruction == nullptr || !node->shape.varies()) return std::nullopt;
  const ir::Op op = node->instruction->op;
  const Nodes& x = node->operands;
  if (op == ZeroExtend || op == SignExtend)
    return Indexed{c.b.getInt64(0), x[0], 1, op == SignExtend};
  if (op == Add) {
    const size_t side = x[0]->shape.is_uniform_in_warps() ? 1 : 0;
    if (!x[1 - side]->shape.is_uniform_in_warps()) return std::nullopt;
    std::optional<Indexed> inner = find_index(c, graph, x[side]);
    if (inner) inner->base = c.b.CreateAdd(inner->base, graph.first_of(x[1 - side], *c.threads));
    return inner;
  }
  if (op != MulWideU && op != MulWideS && op != Shl && op != Mul) return std::nullopt;
  const uint64_t amount = x[1]->shape.constant().value_or(UINT64_MAX);
  const uint64_t factor = op == Shl ? uint64_t{1} << std::min<uint64_t>(amount, 63) : amount;
  if (factor == 0 || factor > kLargestScale) return std::nullopt;
  std::optional<Indexed> inner = op == Shl || op == Mul
                                     ? find_index(c, graph, x[0])
                                     : Indexed{c.b.getInt64(0), x[0], 1, op == MulWideS};
  if (!inner || inner->scale * factor > kLargestScale) return std::nullopt;
  inner->base = c.b.CreateMul(inner->base, c.b.getInt64(factor));
  inner->scale *= static_cast<int64_t>(factor);
  return inner;
}

}  // namespace

AccessGroup AccessGroup::of(const ir::Instruction& access, Node* address) {
  const size_t count =
      access.op == ir::Op::Store ? access.operands.size() - 1 : access.results.size();
  const auto bytes = static_cast<uint32_t>(access.element_bytes * count);
  return {address, &access, bytes, access.immediate, access.immediate + bytes};
}

bool AccessGroup::absorb(const AccessGroup& other) {
  const int64_t least = std::min(lowest, other.lowest);
  const int64_t most = std::max(end, other.end);
  if (other.address != address || other.first->space != first->space ||
      other.alignment != alignment || (other.lowest - lowest) % alignment != 0 ||
      most - least > kWidestSpan) {
    return false;
  }
  lowest = least;
  end = most;
  return true;
}

/// The addresses [begin, end) that are allowed, and the host's pointer for address 0.
struct Addressing::Window {
  Value* begin;
  Value* end;
  Value* host;

  /// An address with its top bit set fails the first comparison, so the sum cannot overflow.
  Value* holds(Context& c, Value* first, Value* bytes) const {
    return c.b.CreateAnd(c.b.CreateICmpSGE(first, begin),
                         c.b.CreateICmpULE(c.b.CreateAdd(first, bytes), end));
  }
};

Value* Addressing::site_of(const ir::Instruction& access) {
  if (c_.site != nullptr) return c_.site;
  if (ir::is_windowed(access.space)) return c_.b.getInt32(kNoSite);
  return c_.b.getInt32(sites_.try_emplace(&access, sites_.size()).first->second);
}

Addressing::Window Addressing::open_window(const AccessGroup& group) {
  Builder& b = c_.b;
  const Space space = group.first->space;
  if (ir::is_windowed(space)) {
    Value* size = space == Space::Param
                      ? b.getInt32(least_size(c_, *group.first))
                      : c_.frame_constant(offsetof(Frame, shared_bytes), b.getInt32Ty());
    return {b.getInt64(0), b.CreateZExt(size, b.getInt64Ty()),
            c_.frame_pointer(space == Space::Param ? offsetof(Frame, parameters)
                                                   : offsetof(Frame, shared))};
  }
  Value* site = c_.at(
      c_.frame_pointer(offsetof(Frame, sites)),
      b.CreateMul(b.CreateZExt(site_of(*group.first), b.getInt64Ty()), b.getInt64(sizeof(Site))));
  const auto read = [&](size_t offset, llvm::Type* type) {
    return c_.load(type, c_.at(site, offset), Memory::Frame);
  };
  return {read(offsetof(Site, begin), b.getInt64Ty()), read(offsetof(Site, end), b.getInt64Ty()),
          read(offsetof(Site, to_host), b.getPtrTy())};
}

bool Addressing::is_proven(const AccessGroup& group) const {
  const ir::Shape& shape = group.address->shape;
  if (!ir::is_windowed(group.first->space) || shape.is_guessed() ||
      shape.nan == ir::Shape::Nan::Deferred) {
    return false;
  }
  const ir::Extent extent = ir::extent_in_block(shape.offsets, *c_.threads);
  const ir::Range all = shape.values();
  return shape.range.low + extent.least + group.lowest >= 0 &&
         shape.range.high + extent.most + group.end <= least_size(c_, *group.first) &&
         std::countr_zero(group.alignment) <= static_cast<int>(all.known_bits) &&
         (all.residue + group.lowest) % group.alignment == 0;
}

const LanePattern* Addressing::pattern_of(const AccessGroup& group) {
  const ir::Shape& shape = group.address->shape;
  if (shape.varies()) return nullptr;
  if (shape.offsets != nullptr) {
    const ir::Range& range = shape.offsets->range;
    if (range.low < -kWidestSpan || range.high > kWidestSpan ||
        static_cast<int>(range.known_bits) < std::countr_zero(group.alignment)) {
      return nullptr;
    }
  }
  const auto warps = c_.warps_among(*c_.threads);
  return &patterns_
              .try_emplace({shape.offsets, *c_.threads, c_.fixed_warp()}, shape.offsets,
                           *c_.threads, std::span<const uint32_t>(warps.data(), warps.size()))
              .first->second;
}

void Addressing::place_affine(Graph& graph, const AccessGroup& group, Placement& placement) {
  Builder& b = c_.b;
  const LanePattern& pattern = *placement.pattern;
  const ir::ThreadSet& threads = *c_.threads;
  Value* narrow = graph.exact(group.address, graph.base(group.address));
  Value* base = c_.hoist(narrow, [&] { return b.CreateSExt(narrow, b.getInt64Ty()); });
  placement.valid = graph.holds(group.address);
  placement.base = base;
  placement.offsets = group.address->shape.offsets;

  // Every warp loads all lanes of a regular pattern. Shared memory is padded for that.
  const ir::Extent common = extent_of(pattern.common());
  const bool checks_common =
      pattern.is_regular() &&
      (group.first->space != Space::Shared ||
       common.span() + kWidestUnit + c_.target.traits.vector_bytes > interpreter::kSharedPadding);
  std::array<ir::Extent, ir::kMaxWarps> extents{};
  ir::Extent all{INT64_MAX, INT64_MIN};
  for (const uint32_t warp : c_.warps_among(threads)) {
    const ir::Extent own = checks_common ? common : extent_of(pattern.of(warp));
    extents[warp] = {own.least + pattern.shift(warp), own.most + pattern.shift(warp)};
    all = all.joined(extents[warp]);
  }
  const ir::Extent strict = ir::extent_in_block(placement.offsets, threads);
  const bool is_safe = is_proven(group) && all.least >= strict.least && all.most <= strict.most;

  const auto per_warp = [&](auto value) { return c_.per_warp(b.getInt64Ty(), threads, value); };
  const Space space = group.first->space;
  Window window{};
  Value* start = nullptr;
  if (is_safe) {
    window = open_window(group);
  } else if (space != Space::Generic && !c_.may_be_private(*group.first) && c_.can_assume(base)) {
    // Accesses that differ by constants share one check.
    const Guard::Sum sum = Guard::split(base);
    const int64_t least = sum.offset + all.least + group.lowest;
    const auto skew = static_cast<uint32_t>((sum.offset + group.lowest) & (group.alignment - 1));
    const Guard::Kind kind{static_cast<uint32_t>(group.first->op), static_cast<uint32_t>(space),
                           group.alignment, skew};
    c_.hoist({}, [&] { return (window = open_window(group)).begin; });
    c_.guard->assume_within(
        sum.root, kind, {least, sum.offset + all.most + group.end},
        [&c = c_, window, root = sum.root, skew, alignment = group.alignment](ir::Extent bytes) {
          Value* aligned = c.b.CreateIsNull(c.b.CreateAnd(c.plus(root, skew), alignment - 1));
          return c.b.CreateAnd(
              window.holds(c, c.plus(root, bytes.least), c.b.getInt64(bytes.span())), aligned);
        });
    if (space == Space::Global) {
      // Only the first access's site is checked, so its translation serves them all.
      Value* root =
          c_.guard->once_for(sum.root, kind, [&] { return c_.at(window.host, sum.root); });
      start = c_.at(root, sum.offset);
    }
  } else {
    window = open_window(group);
    Value* first = b.CreateAdd(c_.plus(base, group.lowest),
                               per_warp([&](uint32_t warp) { return extents[warp].least; }));
    Value* span = c_.plus(per_warp([&](uint32_t warp) { return extents[warp].span(); }),
                          group.end - group.lowest);
    placement.valid =
        b.CreateAnd({placement.valid, window.holds(c_, first, span), is_aligned(c_, base, group)});
  }
  if (space == Space::Shared && pattern.is_regular())
    placement.skew = find_skew(c_, group.address->shape, pattern);
  placement.host = window.host;
  if (start == nullptr) start = c_.at(window.host, base);
  placement.pointer = c_.at(start, per_warp([&](uint32_t warp) { return pattern.shift(warp); }));
}

void Addressing::place_varying(Graph& graph, const AccessGroup& group, Placement& placement) {
  Builder& b = c_.b;
  const bool is_wide = group.address->shape.type() == ir::Type::B64;
  std::optional<Indexed> indexed = is_wide ? find_index(c_, graph, group.address)
                                           : Indexed{b.getInt64(0), group.address, 1, true};
  Node* index = indexed ? indexed->index : group.address;
  placement.indices = graph.exact(index, graph.lanes(index));
  const Window window = open_window(group);
  Value* base = indexed ? indexed->base : b.getInt64(0);
  placement.pointer = c_.at(window.host, base);
  placement.host = window.host;
  placement.is_from_memory = index->shape.from_memory;
  placement.scale = indexed ? indexed->scale : 1;
  if (is_proven(group)) {
    placement.valid = b.getTrue();
    return;
  }

  // The indices [first, end) are in bounds.
  Value* first = c_.plus(window.begin, -group.lowest);
  Value* end = c_.plus(window.end, 1 - group.end);
  Value* is_sane = b.getTrue();
  if (indexed) {
    // An index is kept small enough to be scaled to an offset in 32 bits, if it may have to be.
    const bool is_scalable = std::has_single_bit<uint64_t>(placement.scale) &&
                             placement.scale <= 8 && group.first->element_bytes >= 4;
    const int64_t limit =
        (INT32_MAX - kWidestUnit * kWarpSize) / (is_scalable ? 1 : placement.scale);
    const auto first_reaching = [&](Value* bound) {
      Value* bytes = b.CreateSub(bound, base);
      bytes = b.CreateBinaryIntrinsic(llvm::Intrinsic::smin, bytes,
                                      b.getInt64(limit * placement.scale));
      bytes =
          b.CreateBinaryIntrinsic(llvm::Intrinsic::smax, bytes,
                                  b.getInt64(indexed->is_signed ? -limit * placement.scale : 0));
      // Rounds up, with a dividend that is never negative.
      bytes = c_.plus(bytes, (limit + 1) * placement.scale - 1);
      return b.CreateTrunc(c_.plus(b.CreateUDiv(bytes, b.getInt64(placement.scale)), -limit),
                           b.getInt32Ty());
    };
    first = first_reaching(first);
    end = first_reaching(end);
    // A base with a top bit set could make the differences above overflow.
    is_sane = b.CreateICmpULT(base, b.getInt64(uint64_t{1} << 62));
  }
  Value* inside = b.CreateICmpULT(b.CreateSub(placement.indices, c_.splat(first)),
                                  c_.splat(b.CreateSub(end, first)));
  Value* aligned = b.getTrue();
  if (placement.scale % group.alignment == 0) {
    aligned = is_aligned(c_, base, group);
  } else {
    llvm::Type* type = placement.indices->getType();
    Value* offsets = b.CreateMul(placement.indices, llvm::ConstantInt::get(type, placement.scale));
    Value* low_bits = b.CreateAdd(offsets, c_.splat(b.CreateTrunc(base, type->getScalarType())));
    inside = b.CreateAnd(inside, is_aligned(c_, low_bits, group));
  }
  placement.valid = b.CreateAnd(
      {is_sane, aligned, b.CreateICmpSLT(first, end), holds_in_active_lanes(c_, inside)});
}

Placement Addressing::place(Graph& graph, const AccessGroup& group) {
  Placement placement{.memory = memory_of(group.first->space), .pattern = pattern_of(group)};
  if (placement.pattern != nullptr) {
    place_affine(graph, group, placement);
  } else {
    place_varying(graph, group, placement);
  }
  return placement;
}

Placement Addressing::place_local(Graph& graph, const AccessGroup& access) {
  Builder& b = c_.b;
  Value* size = c_.frame_constant(offsetof(Frame, local_bytes), b.getInt32Ty());
  Value* own = b.CreateZExt(b.CreateMul(c_.warp, size), b.getInt64Ty());
  Value* host =
      c_.at(c_.frame_pointer(offsetof(Frame, local)), b.CreateMul(own, b.getInt64(kWarpSize)));
  Value* address = graph.scalar_or_lanes(access.address);
  const bool varies = address->getType()->isVectorTy();
  Value* start = c_.plus(address, access.lowest);
  Value* valid = b.getTrue();
  if (!is_proven(access)) {
    Value* limit =
        b.CreateBinaryIntrinsic(llvm::Intrinsic::usub_sat, size, b.getInt32(access.alignment - 1));
    valid = b.CreateAnd(b.CreateICmpULT(start, varies ? c_.splat(limit) : limit),
                        is_aligned(c_, address, access));
    if (varies) valid = holds_in_active_lanes(c_, valid);
  }
  Value* offset = b.CreateOr(b.CreateShl(b.CreateAnd(start, ~3U), 5),
                             b.CreateAnd(start, access.alignment < 4 ? 3 : 0));
  Placement placement{.valid = valid, .memory = Memory::Local, .pointer = host};
  if (!varies) {
    placement.pointer = c_.at(host, b.CreateZExt(offset, b.getInt64Ty()));
    return placement;
  }
  llvm::SmallVector<uint32_t, kWarpSize> columns;
  while (columns.size() < c_.width) columns.push_back(4 * columns.size());
  placement.indices = b.CreateAdd(offset, c_.words(columns));
  placement.base = offset;
  return placement;
}

std::pair<Value*, Value*> find_uniform(Context& c, Value* lanes) {
  Value* first = c.b.CreateExtractElement(lanes, c.first_active());
  return {holds_in_active_lanes(c, c.b.CreateICmpEQ(lanes, c.splat(first))), first};
}

Placement scattered(Context& c, Placement placement) {
  if (placement.pattern == nullptr) return placement;
  if (placement.pattern->is_regular()) {
    llvm::SmallVector<uint32_t, kWarpSize> offsets;
    for (const auto& offset : placement.pattern->common().first(c.width))
      offsets.push_back(offset.value_or(0));
    placement.indices = c.words(offsets);
  } else {
    placement.indices = c.per_lane(placement.offsets, c.b.getInt32(0));
  }
  placement.pattern = nullptr;
  return placement;
}

std::function<Value*(Value*)> locate_lanes(Context& c, const Placement& placement) {
  const Placement each = scattered(c, placement);
  llvm::Type* type = each.indices->getType()->getScalarType();
  auto* known = llvm::dyn_cast<llvm::Constant>(each.indices);
  Value* indices = known != nullptr ? c.table(known) : c.scratch(0);
  if (known == nullptr) c.store(each.indices, indices);
  return [&c, each, type, indices](Value* lane) {
    Builder& b = c.b;
    Value* index = c.load(type, b.CreateGEP(type, indices, b.CreateZExt(lane, b.getInt64Ty())));
    return c.at(each.pointer,
                b.CreateMul(b.CreateSExt(index, b.getInt64Ty()), b.getInt64(each.scale)));
  };
}

Placement advanced(Context& c, Placement placement, int64_t offset) {
  placement.pointer = c.at(placement.pointer, offset);
  if (placement.skew) *placement.skew += offset;
  return placement;
}

}  // namespace softwarp::engine::jit
