#include "engine/interpreter/check/launch_checker.h"

#include <bit>
#include <cstring>

namespace softwarp::engine::interpreter {

LaunchChecker::LaunchChecker(const KernelFacts& kernel, const Code& code, const Grid& grid)
    : facts(kernel), operation(current_operation), grid_(grid) {
  operation->polls = code.may_wait() && facts.acquires;
  operation->signals = facts.releases || facts.may_signal_host;
  const std::vector<std::byte>& parameters = grid.launch.parameters;
  for (const uint32_t offset : facts.pointer_offsets) {
    uint64_t pointer = 0;
    if (offset + sizeof pointer <= parameters.size())
      std::memcpy(&pointer, &parameters[offset], sizeof pointer);
    if (find_exactly(pointer).is_tensor) to_tensors_ |= Origins{1} << pointers_.size();
    pointers_.push_back(pointer);
  }
}

LaunchChecker::~LaunchChecker() {
  for (const auto& [end, region] : regions_)
    inspector->used(region->first_address, *region->first_source, *operation);
}

ExactRegion LaunchChecker::find_exactly(uint64_t address) const {
  const Region reachable = grid_.find_region(address);
  if (reachable.begin == reachable.end) return {};
  return inspector->find_exactly(address, reachable, *operation);
}

std::shared_ptr<LaunchRegion> LaunchChecker::find(uint64_t address, const std::string* source) {
  const std::scoped_lock lock(mutex_);
  const auto known = regions_.upper_bound(address);
  if (known != regions_.end() && known->second->holds(address)) return known->second;
  auto region = std::make_shared<LaunchRegion>(find_exactly(address));
  if (!region->holds(address)) return nullptr;
  for (size_t i = 0; i < pointers_.size(); ++i) {
    if (region->holds(pointers_[i]) || pointers_[i] == region->end)
      region->pointed_by |= Origins{1} << i;
  }
  region->may_be_written =
      region->pointed_by == 0 || (facts.written & (region->pointed_by | kAnyOrigin)) != 0;
  region->first_address = address;
  region->first_source = source;
  if (!region->is_heap_block) regions_.emplace(region->end, region);
  return region;
}

uint64_t LaunchChecker::tensor_behind(Origins origins) const {
  if ((origins & kAnyOrigin) != 0 || (origins & to_tensors_) == 0) return 0;
  return pointers_[std::countr_zero(origins & to_tensors_)];
}

}  // namespace softwarp::engine::interpreter
