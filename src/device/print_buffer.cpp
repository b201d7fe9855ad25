#include "device/print_buffer.h"

#include <cstdio>

namespace softwarp::device {

void PrintBuffer::append(std::string_view text, size_t capacity) {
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
