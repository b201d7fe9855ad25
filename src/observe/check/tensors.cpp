#include "observe/check/tensors.h"

#include <algorithm>
#include <iterator>

#include "support/align.h"

namespace softwarp::observe {
namespace {

/// Both allocators round sizes up to a multiple of this.
constexpr uint64_t kBlockBytes = 512;
constexpr size_t kMaxReplaced = 1 << 16;

uint64_t block_end(const TrackedAllocation& tensor) {
  return tensor.address + align_up(tensor.size, kBlockBytes);
}

}  // namespace

void Tensors::add(const Tensor& tensor) {
  const std::scoped_lock lock(mutex_);
  const uint64_t end = block_end(*tensor);
  auto old = latest_.upper_bound(tensor->address);
  if (old != latest_.begin() && block_end(*std::prev(old)->second) > tensor->address) --old;
  Tensor tail;
  while (old != latest_.end() && old->first < end) {
    const Tensor& each = old->second;
    each->died = std::min(each->died, tensor->born);
    if (!held_.empty() && *held_.begin() < each->died) replaced_.push_back(each);
    tail = block_end(*each) > end ? each : nullptr;
    old = old->first < tensor->address ? std::next(old) : latest_.erase(old);
  }
  if (tail) latest_.emplace(end, tail);
  latest_[tensor->address] = tensor;
  if (replaced_.size() <= kMaxReplaced) return;
  forgotten_until_ = std::max(forgotten_until_, replaced_.front()->died);
  replaced_.pop_front();
}

void Tensors::free(uint64_t address, uint64_t time) {
  const std::scoped_lock lock(mutex_);
  const auto found = latest_.find(address);
  if (found == latest_.end() || found->second->address != address) return;
  found->second->died = std::min(found->second->died, time);
  if (held_.empty()) found->second->written.reset();
}

void Tensors::forget(uint64_t address, uint64_t bytes) {
  const std::scoped_lock lock(mutex_);
  latest_.erase(latest_.lower_bound(address), latest_.lower_bound(address + bytes));
}

void Tensors::mark_written(uint64_t address, uint64_t bytes) {
  const std::scoped_lock lock(mutex_);
  for (auto each = latest_.lower_bound(address); each != latest_.end(); ++each) {
    const TrackedAllocation& tensor = *each->second;
    if (tensor.address + tensor.size > address + bytes) break;
    if (tensor.written) tensor.written->add(0, tensor.size);
  }
}

void Tensors::set_site(const Tensor& tensor, const CallSite& site) {
  const std::scoped_lock lock(mutex_);
  tensor->made_at = site;
}

void Tensors::hold(uint64_t time) {
  const std::scoped_lock lock(mutex_);
  held_.insert(time);
}

void Tensors::release(uint64_t time) {
  const std::scoped_lock lock(mutex_);
  held_.erase(time);
  while (!replaced_.empty() && (held_.empty() || replaced_.front()->died < *held_.begin()))
    replaced_.pop_front();
}

std::optional<TrackedAllocation> Tensors::find(uint64_t address, uint64_t time) const {
  const std::scoped_lock lock(mutex_);
  const auto held = [&](const Tensor& tensor) {
    return tensor->address <= address && address < block_end(*tensor) && tensor->born < time;
  };
  const auto after = latest_.upper_bound(address);
  if (after != latest_.begin() && held(std::prev(after)->second)) return *std::prev(after)->second;
  const auto replaced = std::find_if(replaced_.rbegin(), replaced_.rend(), held);
  return replaced != replaced_.rend() ? std::optional(**replaced) : std::nullopt;
}

bool Tensors::has_forgotten(uint64_t time) const {
  const std::scoped_lock lock(mutex_);
  return time < forgotten_until_;
}

}  // namespace softwarp::observe
