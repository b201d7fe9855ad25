#pragma once

#include <mutex>
#include <set>
#include <utility>

namespace softwarp::device {

class ContextMemory;

/// Which contexts have enabled access to which. A link has one direction. Thread-safe.
class PeerLinks {
 public:
  /// False if it was there already.
  bool add(const ContextMemory* from, const ContextMemory* to) {
    const std::scoped_lock lock(mutex_);
    return links_.emplace(from, to).second;
  }

  /// False if it was not there.
  bool remove(const ContextMemory* from, const ContextMemory* to) {
    const std::scoped_lock lock(mutex_);
    return links_.erase({from, to}) != 0;
  }

  void remove_all(const ContextMemory* end) {
    const std::scoped_lock lock(mutex_);
    std::erase_if(links_,
                  [&](const Link& link) { return link.first == end || link.second == end; });
  }

  [[nodiscard]] bool contains(const ContextMemory* from, const ContextMemory* to) const {
    const std::scoped_lock lock(mutex_);
    return links_.contains({from, to});
  }

 private:
  using Link = std::pair<const ContextMemory*, const ContextMemory*>;

  mutable std::mutex mutex_;
  std::set<Link> links_;
};

}  // namespace softwarp::device
