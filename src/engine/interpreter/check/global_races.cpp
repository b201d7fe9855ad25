#include "engine/interpreter/check/global_races.h"

#include <algorithm>
#include <bit>
#include <cstring>

#include "engine/interpreter/memory.h"
#include "ir/tensor_map.h"
#include "support/vectorized.h"

namespace softwarp::engine::interpreter {
namespace {

/// A longer log loses its older half.
constexpr size_t kMaxLogged = 2048;
/// An epoch that uses more regions starts afresh.
constexpr size_t kMaxUses = 32;
/// The entries of a footprint, and of one whose block may be one of many that are resident.
constexpr size_t kMaxEntries = 1 << 15;
constexpr size_t kMaxResidentEntries = 1 << 9;

constexpr uint32_t bit_of(AccessKind kind) { return 1U << static_cast<uint32_t>(kind); }

/// The kinds with which an access can race within its block.
constexpr uint32_t rivals_of(AccessKind kind) {
  using enum AccessKind;
  const uint32_t plain_writes = bit_of(FirstWrite) | bit_of(Write);
  switch (kind) {
    case Read: return plain_writes | bit_of(BlockAtomic) | bit_of(StrongWrite);
    case StrongRead: return plain_writes;
    case FirstWrite: return ~bit_of(FirstWrite);
    case Write: return ~0U;
    default: return plain_writes | bit_of(Read);
  }
}

/// What to add to the access's addresses to get host pointers.
uintptr_t host_offset(const WarpAccess<uint64_t>& access) {
  const Window window =
      window_for(access.step, *access.warp, ir::Space::Global, access.addresses[0], Access::Read);
  return std::bit_cast<uintptr_t>(window.host) - window.begin;
}

/// Of `lanes`, those whose store changes memory.
Mask changing_lanes(const WarpAccess<uint64_t>& access, Mask lanes) {
  const Warp& warp = *access.warp;
  const ir::Instruction& store = warp.block.code.instruction(access.step);
  if (store.op != ir::Op::Store) return lanes;
  Mask changing = 0;
  uintptr_t host = host_offset(access);
  for (size_t i = 1; i < store.operands.size(); ++i, host += store.element_bytes) {
    const auto compare = [&]<class T>(T old) {
      const auto* values =
          warp.at<std::conditional_t<sizeof(T) == 8, T, uint32_t>>(access.step->operands[i]);
      for_each_lane(lanes & ~changing, [&](uint32_t lane) {
        std::memcpy(&old, std::bit_cast<const void*>(host + access.addresses[lane]), sizeof old);
        changing |= (old != static_cast<T>(values[lane]) ? 1U : 0U) << lane;
      });
    };
    switch (store.element_bytes) {
      case 1: compare(uint8_t{}); break;
      case 2: compare(uint16_t{}); break;
      case 4: compare(uint32_t{}); break;
      default: compare(uint64_t{});
    }
  }
  return changing;
}

bool has_equal_addresses(const WarpAccess<uint64_t>& access, const Runs& runs) {
  if (runs.repeats()) return true;
  bool ascends = true;
  uint64_t end = 0;
  runs.for_each([&](uint64_t address, uint64_t bytes, Mask /*lanes*/) {
    ascends = ascends && address >= end;
    end = address + bytes;
  });
  if (ascends) return false;
  const Mask lanes = runs.lanes();
  std::array<uint64_t, 4> hashes{};
  bool found = false;
  for_each_lane(lanes, [&](uint32_t lane) {
    const uint64_t hash = access.addresses[lane] * 0x9e37'79b9'7f4a'7c15 >> 56;
    if ((hashes[hash / 64] >> hash % 64 & 1) != 0) {
      for_each_lane(lanes & ((1U << lane) - 1), [&](uint32_t other) {
        found = found || access.addresses[other] == access.addresses[lane];
      });
    }
    hashes[hash / 64] |= uint64_t{1} << hash % 64;
  });
  return found;
}

}  // namespace

GlobalRaces::GlobalRaces(const BlockState& first, ThreadClocks& clocks, RaceDetector& detector)
    : launch_(*first.grid.checker),
      clocks_(clocks),
      detector_(detector),
      recorder_(inspector->history(), launch_.operation,
                [](RaceSide latest, RaceSide other, uint64_t address) {
                  inspector->raced(latest, other, address);
                }),
      max_entries_(first.code.may_wait() ? kMaxResidentEntries : kMaxEntries) {}

GlobalRaces::~GlobalRaces() {
  publish_all(footprint_, cluster_);
  publish_all(inputs_, PageAccess::kSeveral);
}

void GlobalRaces::publish_all(Footprint& footprint, uint32_t cluster) {
  footprint.publish(recorder_, cluster, [](Moment) { return true; }, [] { return Ticket{0}; });
}

void GlobalRaces::start(uint32_t cluster) {
  publish_all(footprint_, cluster_);
  cluster_ = cluster;
  if (launch_.facts.acquires) observed_ = {};
  start_epoch();
}

void GlobalRaces::start_epoch() {
  uses_.clear();
  log_.clear();
  scattered_.clear();
}

void GlobalRaces::release(const Warp& warp) {
  const Agent agent = clocks_.agent_of(warp);
  const auto precedes = [&](Moment moment) {
    return moment.agent == Footprint::kAnyAgent || moment.agent == agent ||
           clocks_.precedes(moment, agent);
  };
  // What other warps' fences have published may precede this one too, and their tickets have come
  // along with the barrier that made it so.
  footprint_.publish(recorder_, cluster_, precedes, [&] {
    const Ticket ticket = inspector->history().releases().new_ticket();
    clocks_.tickets(agent).add(ticket);
    return ticket;
  });
}

void GlobalRaces::limit_footprints(const Warp& warp) {
  if (inputs_.size() > max_entries_) publish_all(inputs_, PageAccess::kSeveral);
  if (footprint_.size() <= max_entries_) return;
  const auto ticket = [&] {
    const Ticket fresh = inspector->history().releases().new_ticket();
    for (const BlockState* block : warp.block.cluster) {
      for (const Warp& each : block->warps) clocks_.tickets(clocks_.agent_of(each)).add(fresh);
    }
    return fresh;
  };
  footprint_.publish(recorder_, cluster_, [](Moment) { return true; }, ticket);
}

Footprint::Key GlobalRaces::key_of(const AccessInfo& access, AccessKind kind, bool is_input) {
  const std::string* source = launch_.facts.at(access.step).source;
  Moment moment = clocks_.now(*access.warp);
  const Knowledge& known = clocks_.tickets(moment.agent);
  if (!launch_.facts.releases || !access.writes) moment.agent = Footprint::kAnyAgent;
  if (is_input) return {kind, source, PageAccess::kSeveral, moment, no_tickets_};
  return {kind, source, static_cast<uint32_t>(access.warp->block.index), moment, known};
}

void GlobalRaces::check_copy(const WarpAccess<uint64_t>& access, uint32_t lane,
                             const LaunchRegion& region) {
  if (region.is_heap_block) return;
  const ir::Instruction& copy = access.warp->block.code.instruction(access.step);
  AccessKind kind = access.writes ? AccessKind::Write : AccessKind::Read;
  if (access.writes && ir::BulkForm::of(copy.immediate).reduces) kind = AccessKind::StrongWrite;
  Footprint::Key key = key_of(access, kind, !region.may_be_written);
  key.moment.agent = Footprint::kAnyAgent;
  (region.may_be_written ? footprint_ : inputs_).add(key, access.addresses[lane], access.bytes);
  limit_footprints(*access.warp);
}

void GlobalRaces::check(const WarpAccess<uint64_t>& access, const Runs& runs,
                        LaunchRegion& region) {
  if (region.is_heap_block) return;
  if (access.ordered) {
    const bool is_narrow =
        access.warp->block.code.instruction(access.step).scope < ir::MemoryScope::Device;
    const AccessKind read = is_narrow ? AccessKind::Read : AccessKind::StrongRead;
    const AccessKind write = is_narrow ? AccessKind::BlockAtomic : AccessKind::StrongWrite;
    record(access, runs, region, access.writes ? write : read);
  } else if (launch_.facts.acquires && access.is_uniform() &&
             observed_[access.lowest % observed_.size()] == access.lowest) {
    WarpAccess<uint64_t> strong = access;
    strong.ordered = true;
    record(strong, runs, region, access.writes ? AccessKind::StrongWrite : AccessKind::StrongRead);
  } else if (access.writes) {
    check_store(access, runs, region);
  } else {
    record(access, runs, region, AccessKind::Read);
  }
  if (std::max(inputs_.size(), footprint_.size()) > max_entries_) limit_footprints(*access.warp);
}

void GlobalRaces::check_store(const WarpAccess<uint64_t>& access, const Runs& runs,
                              LaunchRegion& region) {
  Mask again = 0;
  runs.for_each([&](uint64_t address, uint64_t bytes, Mask lanes) {
    if (!region.stored.any(address - region.begin, bytes))
      return first_stores_.push_back({&region, address, bytes});
    if (region.stored.all(address - region.begin, bytes)) {
      again |= lanes;
      return;
    }
    first_stores_.push_back({&region, address, bytes});
    for_each_lane(lanes, [&](uint32_t lane) {
      again |=
          region.stored.any(access.addresses[lane] - region.begin, access.bytes) ? 1U << lane : 0;
    });
  });
  if (const Mask first = access.lanes & ~again)
    record(access, runs.only(first), region, AccessKind::FirstWrite);
  if (const Mask changing = again != 0 ? changing_lanes(access, again) : 0)
    record(access, runs.only(changing), region, AccessKind::Write);
}

// Only now, so that a worker which finds the bytes marked also finds their value.
void GlobalRaces::stored() {
  for (const auto& [region, address, bytes] : first_stores_)
    region->stored.add(address - region->begin, bytes);
  first_stores_.clear();
}

void GlobalRaces::record(const WarpAccess<uint64_t>& access, const Runs& runs,
                         const LaunchRegion& region, AccessKind kind) {
  const bool is_input = !access.writes && !region.may_be_written;
  Footprint& footprint = is_input ? inputs_ : footprint_;
  footprint.add(key_of(access, kind, is_input), runs);
  if (!is_input && ir::is_access(access.warp->block.code.instruction(access.step).op))
    detect(access, runs, region, kind);
}

void GlobalRaces::detect(const WarpAccess<uint64_t>& access, const Runs& runs,
                         const LaunchRegion& region, AccessKind kind) {
  const Mask lanes = runs.lanes();
  const bool is_contiguous = runs.is_contiguous();
  auto use = std::ranges::find(uses_, &region, &Use::region);
  if (use == uses_.end()) {
    if (uses_.size() == kMaxUses) start_epoch();
    use = uses_.insert(uses_.end(), {&region});
  }
  use->kinds |= bit_of(kind);
  if (!use->is_detected &&
      ((use->kinds & rivals_of(kind)) != 0 ||
       (kind == AccessKind::FirstWrite && !is_contiguous && has_equal_addresses(access, runs)))) {
    use->is_detected = true;
    replay(region);
  }
  if (use->is_detected) {
    if (lanes == access.lanes) return detector_.check_global(access, host_offset(access));
    WarpAccess<uint64_t> part = access;
    part.lanes = lanes;
    return detector_.check_global(part, host_offset(access));
  }
  if (log_.size() == kMaxLogged) {
    log_.erase(log_.begin(), log_.begin() + kMaxLogged / 2);
    const auto kept = std::ranges::find(log_, false, &Logged::is_contiguous);
    const uint64_t dropped = kept != log_.end() ? kept->first : scattered_.size();
    scattered_.erase(scattered_.begin(), scattered_.begin() + static_cast<ptrdiff_t>(dropped));
    for (Logged& each : log_) each.first -= each.is_contiguous ? 0 : dropped;
  }
  log_.push_back({access, &region, clocks_.now(*access.warp), lanes,
                  is_contiguous ? access.addresses[0] : scattered_.size(), is_contiguous});
  if (!is_contiguous) scattered_.push_back(access.addresses);
}

SOFTWARP_VECTORIZED void GlobalRaces::replay(const LaunchRegion& region) {
  for (const Logged& each : log_) {
    if (each.region != &region) continue;
    const auto address_of = [&](uint32_t lane) {
      return each.is_contiguous ? each.first + uint64_t{lane} * each.info.bytes
                                : scattered_[each.first][lane];
    };
    detector_.replay_global({each.info, each.lanes, address_of}, each.moment);
  }
}

}  // namespace softwarp::engine::interpreter
