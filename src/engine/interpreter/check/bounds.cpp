#include "engine/interpreter/check/bounds.h"

#include <algorithm>

#include "support/message.h"

namespace softwarp::engine::interpreter {
namespace {

template <class Address>
bool holds(Address begin, Address size, const WarpAccess<Address>& access, uint32_t lane) {
  return size >= access.bytes && access.addresses[lane] - begin <= size - access.bytes;
}

std::string describe_place(std::string_view name, uint32_t address, uint32_t begin, uint32_t size) {
  return fmt::format("offset {} of {}, which has {} bytes", static_cast<int32_t>(address - begin),
                     name, size);
}

}  // namespace

std::string describe_shared(const Grid& grid, uint32_t address) {
  const auto& variables = grid.kernel.shared_variables;
  const uint32_t dynamic = grid.kernel.dynamic_shared_base();
  const uint32_t near = address + ir::kRedZoneBytes / 2;
  if (variables.empty() || static_cast<int32_t>(near - dynamic) >= 0) {
    return describe_place("the dynamic shared memory", address, dynamic,
                          grid.launch.dynamic_shared_bytes);
  }
  auto variable = std::ranges::upper_bound(variables, near, {}, &ir::SharedVariable::address);
  if (variable != variables.begin()) --variable;
  return describe_place(fmt::format("the shared variable '{}'", demangle(variable->name)), address,
                        variable->address, variable->bytes);
}

BoundsChecker::BoundsChecker(const BlockState& block, Findings& findings)
    : block_(block), findings_(findings), locals_(block.grid.warps_per_block) {
  const ir::Kernel& kernel = block.grid.kernel;
  for (const auto& each : kernel.shared_variables) shared_.push_back({each.address, each.bytes});
  shared_.push_back({kernel.dynamic_shared_base(), block.grid.launch.dynamic_shared_bytes});
}

Mask BoundsChecker::check_shared(const WarpAccess<uint32_t>& access) {
  const auto variable_of = [&](uint32_t lane) {
    return std::ranges::find_if(shared_, [&](const Variable& each) {
      return holds(each.address, each.bytes, access, lane);
    });
  };
  const auto first = variable_of(0);
  if (first != shared_.end() && access.within(first->address, first->bytes) &&
      access.is_aligned(access.bytes)) {
    return access.lanes;
  }
  Mask valid = 0;
  for_each_lane(access.lanes, [&](uint32_t lane) {
    const uint32_t address = access.addresses[lane];
    const bool inside = variable_of(lane) != shared_.end();
    if (inside && (address & (access.bytes - 1)) == 0) {
      valid |= 1U << lane;
    } else if (address >= ir::kReservedSharedBytes) {  // Cooperative groups use that part.
      findings_.add(inside ? kMisaligned : kOutOfBounds, *access.warp, access.step, lane, [&] {
        return Findings::Details{fmt::format("{} of shared memory is {}", access.name(),
                                             inside ? "misaligned" : "not within a variable"),
                                 describe_shared(block_.grid, address)};
      });
    }
  });
  return valid;
}

void BoundsChecker::check_local(const WarpAccess<uint32_t>& access) {
  for (const Variable& variable : locals_[access.warp->index]) {
    if ((access.lanes & ~variable.lanes) == 0 && access.within(variable.address, variable.bytes)) {
      return;
    }
    for_each_lane(access.lanes & variable.lanes, [&](uint32_t lane) {
      const uint32_t address = access.addresses[lane];
      const bool near =
          address - variable.address + ir::kRedZoneBytes < variable.bytes + 2 * ir::kRedZoneBytes;
      if (!near || holds(variable.address, variable.bytes, access, lane)) return;
      findings_.add(kOutOfBounds, *access.warp, access.step, lane, [&] {
        return Findings::Details{
            fmt::format("{} of local memory is not within a variable", access.name()),
            describe_place("a function's local memory", address, variable.address, variable.bytes)};
      });
    });
  }
}

void BoundsChecker::mark_local(const Warp& warp, const uint32_t* addresses, uint32_t bytes) {
  std::vector<Variable>& variables = locals_[warp.index];
  for (Mask rest = warp.active; rest != 0;) {
    const uint32_t address = addresses[first_lane(rest)];
    Mask same = 0;
    for_each_lane(rest,
                  [&](uint32_t lane) { same |= addresses[lane] == address ? 1U << lane : 0; });
    rest &= ~same;
    for (Variable& each : variables) each.lanes &= each.address == address ? ~same : kAllLanes;
    if (bytes != 0) variables.push_back({address, bytes, same});
  }
  std::erase_if(variables, [](const Variable& each) { return each.lanes == 0; });
}

void BoundsChecker::forget_locals() {
  for (std::vector<Variable>& variables : locals_) variables.clear();
}

}  // namespace softwarp::engine::interpreter
