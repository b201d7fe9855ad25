#include "device/contexts/print_buffer.h"

#include <cstdio>
#include <set>

#include "device/base/process_state.h"

namespace softwarp::device {
namespace {

/// The buffers that have ever held text. Like their contexts, they last as long as the process.
struct UsedBuffers {
  std::mutex mutex;
  std::set<PrintBuffer*> buffers;
};

[[gnu::destructor]] void flush_at_exit() {
  if (forked()) return;
  auto& used = global<UsedBuffers>();
  const std::scoped_lock lock(used.mutex);
  for (PrintBuffer* buffer : used.buffers) buffer->flush();
}

}  // namespace

void PrintBuffer::append(std::string_view text, size_t capacity) {
  if (empty_) {
    auto& used = global<UsedBuffers>();
    const std::scoped_lock lock(used.mutex);
    used.buffers.insert(this);
  }
  std::unique_lock lock(mutex_);
  text_ += text;
  empty_ = false;
  if (text_.size() <= capacity) return;
  lock.unlock();
  flush();
}

void PrintBuffer::flush() {
  if (empty_) return;
  const std::scoped_lock lock(mutex_);
  std::fwrite(text_.data(), 1, text_.size(), stdout);
  std::fflush(stdout);
  text_.clear();
  empty_ = true;
}

}  // namespace softwarp::device
