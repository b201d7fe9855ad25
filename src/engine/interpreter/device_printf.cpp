#include "engine/interpreter/device_printf.h"

#include <algorithm>
#include <bit>
#include <cstdio>
#include <cstdlib>
#include <optional>
#include <string_view>

#include "support/align.h"

namespace softwarp::engine {
namespace {

/// Rebuilds each conversion from its parsed parts, so the host's printf never sees the kernel's
/// own format (with its %n, say).
class Formatter {
 public:
  Formatter(std::string_view format, uint64_t arguments, const ReadMemory& read)
      : rest_(format), next_argument_(arguments), read_(read) {}

  Printed run() {
    while (!rest_.empty()) {
      const std::string_view start = rest_;
      if (!take("%")) {
        result_.text += rest_.front();
        rest_.remove_prefix(1);
      } else if (!convert()) {
        result_.text += start.substr(0, start.size() - rest_.size());
      }
    }
    return result_;
  }

 private:
  /// Takes the next character if it is one of `choices`.
  std::optional<char> take(std::string_view choices) {
    if (rest_.empty() || choices.find(rest_.front()) == std::string_view::npos) return std::nullopt;
    const char taken = rest_.front();
    rest_.remove_prefix(1);
    return taken;
  }

  uint64_t argument(uint32_t bytes) {
    next_argument_ = align_up(next_argument_, bytes) + bytes;
    ++result_.arguments;
    return read_(next_argument_ - bytes, bytes);
  }

  int number() {
    if (take("*"))
      return std::clamp(static_cast<int>(argument(4)), -kMaxPrintfField, kMaxPrintfField);
    int value = 0;
    while (const auto digit = take("0123456789")) {
      value = std::min(value * 10 + (*digit - '0'), kMaxPrintfField);
    }
    return value;
  }

  /// False for an unknown conversion, which is printed as it stands.
  bool convert() {
    spec_.assign(1, '%');
    while (const auto flag = take("#0- +")) spec_ += *flag;
    spec_ += "*.*";
    width_ = number();
    precision_ = take(".") ? number() : -1;
    size_t shorter = 0;
    bool wide = false;
    while (const auto size = take("hlLzjt")) {
      shorter += *size == 'h' ? 1 : 0;
      wide = *size != 'h';
    }

    if (const auto integer = take("diouxX")) {
      if (wide) {
        append("ll", *integer, static_cast<long long>(argument(8)));
      } else {
        append(std::string(std::min<size_t>(shorter, 2), 'h'), *integer,
               static_cast<int>(argument(4)));
      }
    } else if (const auto real = take("eEfFgGaA")) {
      append("", *real, std::bit_cast<double>(argument(8)));
    } else if (take("c")) {
      append("", 'c', static_cast<int>(argument(4)));
    } else if (take("p")) {
      append("", 'p', reinterpret_cast<void*>(argument(8)));
    } else if (take("s")) {
      const uint64_t address = argument(8);
      const int limit = precision_ < 0 ? kMaxPrintfField : precision_;
      append("", 's', (address == 0 ? "(null)" : read_string(address, read_, limit)).c_str());
    } else if (take("%")) {
      result_.text += '%';
    } else {
      return false;
    }
    return true;
  }

  template <class T>
  void append(const std::string& size, char conversion, T value) {
    const std::string spec = spec_ + size + conversion;
    char* text = nullptr;
    const int length = asprintf(&text, spec.c_str(), width_, precision_, value);
    if (length < 0) throw std::bad_alloc();
    result_.text.append(text, length);
    std::free(text);
  }

  std::string_view rest_;
  uint64_t next_argument_;
  const ReadMemory& read_;
  std::string spec_;
  int width_ = 0;
  int precision_ = -1;
  Printed result_;
};

}  // namespace

std::string read_string(uint64_t address, const ReadMemory& read, int limit) {
  std::string text;
  for (int i = 0; i < limit; ++i) {
    const auto c = static_cast<char>(read(address + i, 1));
    if (c == '\0') break;
    text += c;
  }
  return text;
}

Printed format_printf(uint64_t format, uint64_t arguments, const ReadMemory& read) {
  if (format == 0) return {"", ~0U};
  const std::string text = read_string(format, read);
  return Formatter(text, arguments, read).run();
}

}  // namespace softwarp::engine
