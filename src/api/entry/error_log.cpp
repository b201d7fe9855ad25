#include "api/entry/error_log.h"

#include <algorithm>
#include <string_view>
#include <utility>

#include "api/entry/guard.h"
#include "device/contexts/process.h"
#include "support/error.h"

namespace softwarp::api {
namespace {

constexpr std::string_view kGap = "(earlier messages are left out)\n";

/// So that a full log and the line before it fit a buffer of kCapacity, with a NUL.
constexpr size_t kMaxTextBytes = ErrorLog::kCapacity - kGap.size() - 1;

}  // namespace

ErrorLog& ErrorLog::get() {
  if (device::forked()) {  // Quiet: PyTorch reads the log while it reports another error.
    throw Error(Status::NotInitialized, "a forked child has no error log").quiet();
  }
  return device::global<ErrorLog>();
}

void ErrorLog::add(std::string line) {
  line.resize(std::min(line.size(), kMaxTextBytes - 1));
  const std::scoped_lock lock(mutex_);
  bytes_ += lines_.emplace_back(line + '\n').size();
  ++end_;
  for (; bytes_ > kMaxTextBytes; lines_.pop_front()) bytes_ -= lines_.front().size();

  if (in_listener_) return;
  // A copy, because a listener may come or go meanwhile.
  const auto listeners = listeners_;
  const entry::FlagScope inside(&in_listener_);
  for (const auto& [handle, listener] : listeners) {
    if (listeners_.contains(handle)) listener(line);
  }
}

void* ErrorLog::listen(Listener listener) {
  const std::scoped_lock lock(mutex_);
  return listeners_.emplace(device::new_handle(), std::move(listener)).first->first;
}

bool ErrorLog::stop_listening(void* handle) {
  const std::scoped_lock lock(mutex_);
  return listeners_.erase(handle) != 0;
}

uint32_t ErrorLog::end() {
  const std::scoped_lock lock(mutex_);
  return end_;
}

std::string ErrorLog::read(uint32_t& position, size_t capacity) {
  const std::scoped_lock lock(mutex_);
  require(position <= end_, "the iterator ({}) is past the end of the log ({})", position, end_);
  const size_t wanted = end_ - position;
  size_t count = std::min(wanted, lines_.size());
  size_t bytes = 0;
  for (size_t back = 1; back <= count; ++back) bytes += lines_[lines_.size() - back].size();

  std::string text(count < wanted || bytes > capacity ? kGap : "");
  for (; count > 0 && text.size() + bytes > capacity; --count) {
    bytes -= lines_[lines_.size() - count].size();
  }
  require(count != 0 || wanted == 0, "the buffer is too small for the newest message");
  for (; count > 0; --count) text += lines_[lines_.size() - count];
  position = end_;
  return text;
}

}  // namespace softwarp::api
