#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <mutex>
#include <unordered_map>
#include <vector>

#include "device/base/process_state.h"
#include "support/error.h"

// The opaque handles that programs hold, and the objects behind them.
namespace softwarp::device {

/// A handle value that is never reused, and is not a valid address: a stale handle, or one of
/// another type, can therefore never name a live object. It is even, which PyTorch needs of a
/// stream.
inline void* new_handle() {
  static std::atomic<uint64_t> next{uint64_t{0x0150} << 48};
  // NOLINTNEXTLINE(performance-no-int-to-ptr): opaque, and never dereferenced.
  return reinterpret_cast<void*>(next.fetch_add(16, std::memory_order_relaxed));
}

[[noreturn]] inline void throw_invalid_handle(Status status, const char* kind, const void* handle) {
  if (handle == nullptr) throw Error(status, "the {} handle is null", kind);
  throw Error(status, "invalid {} handle {}: it was never created, or has been destroyed", kind,
              handle);
}

/// The live objects of one type, by the handle that the program holds. Thread-safe.
template <class T>
class HandleTable {
 public:
  void insert(const void* handle, std::shared_ptr<T> object) {
    const std::scoped_lock lock(mutex_);
    objects_[handle] = std::move(object);
  }

  /// Stores the object under a new handle.
  [[nodiscard]] void* add(std::shared_ptr<T> object) {
    void* handle = new_handle();
    insert(handle, std::move(object));
    return handle;
  }

  /// The object, or null.
  [[nodiscard]] std::shared_ptr<T> find(const void* handle) const {
    const std::scoped_lock lock(mutex_);
    const auto found = objects_.find(handle);
    return found == objects_.end() ? nullptr : found->second;
  }

  /// The object. The error for any other handle names the type by T::kHandleKind.
  [[nodiscard]] std::shared_ptr<T> get(const void* handle,
                                       Status missing = Status::InvalidHandle) const {
    auto object = find(handle);
    if (!object) throw_invalid_handle(missing, T::kHandleKind, handle);
    return object;
  }

  /// Returns the object, or null. It is released outside the table's lock.
  std::shared_ptr<T> erase(const void* handle) {
    const std::scoped_lock lock(mutex_);
    auto entry = objects_.extract(handle);
    return entry ? std::move(entry.mapped()) : nullptr;
  }

  /// Like erase(), for a handle that must be live.
  std::shared_ptr<T> take(const void* handle, Status missing = Status::InvalidHandle) {
    auto object = erase(handle);
    if (!object) throw_invalid_handle(missing, T::kHandleKind, handle);
    return object;
  }

  /// Returns the objects that matched.
  template <class Predicate>
  std::vector<std::shared_ptr<T>> erase_if(Predicate matches) {
    std::vector<std::shared_ptr<T>> erased;
    const std::scoped_lock lock(mutex_);
    std::erase_if(objects_, [&](const auto& entry) {
      if (!matches(*entry.second)) return false;
      erased.push_back(entry.second);
      return true;
    });
    return erased;
  }

 private:
  mutable std::mutex mutex_;
  std::unordered_map<const void*, std::shared_ptr<T>> objects_;
};

/// The process's live objects of type T.
template <class T>
HandleTable<T>& handles() {
  return global<HandleTable<T>>();
}

}  // namespace softwarp::device
