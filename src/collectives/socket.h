#pragma once

#include <netinet/in.h>

#include <chrono>
#include <cstdint>
#include <cstring>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "collectives/failure.h"

// The control connections, over which ranks find each other and announce their operations. They
// never carry the program's data.
namespace softwarp::collectives {

/// How often a wait checks for timeouts and interrupts.
inline constexpr std::chrono::milliseconds kPollInterval{100};

struct Endpoint {
  union {
    sockaddr_in6 v6;
    sockaddr_in v4;
    sockaddr any;
  };

  /// Loopback, or the interface that NCCL_SOCKET_IFNAME selects, with no port yet.
  [[nodiscard]] static Endpoint local();

  [[nodiscard]] bool loopback() const;
  [[nodiscard]] std::string host() const;
  [[nodiscard]] std::string text() const;
};

enum class Tag : uint32_t {
  Handshake,
  Roster,
  Address,
  Connected,
  SplitRequest,
  Step,
  Failed,
  Leaving
};

struct Message {
  Tag tag;
  std::string body;
};

template <class T>
std::string_view bytes_of(std::span<const T> values) {
  return {reinterpret_cast<const char*>(values.data()), values.size_bytes()};
}

template <class T>
std::string_view bytes_of_one(const T& value) {
  return bytes_of(std::span(&value, 1));
}

template <class T>
std::vector<T> values_in(std::string_view bytes) {
  if (bytes.empty() || bytes.size() % sizeof(T) != 0) {
    throw Error(kRemoteFailure, "another rank sent a malformed message");
  }
  std::vector<T> values(bytes.size() / sizeof(T));
  std::memcpy(values.data(), bytes.data(), bytes.size());
  return values;
}

/// The body of a Failed message.
[[nodiscard]] std::string encode(const Error& error);
[[nodiscard]] Error decode_error(std::string_view body);

/// A TCP socket that carries messages. It is closed in a forked child, which would otherwise hide
/// this process's death, and it breaks when the other host has been silent for 4 s.
class Socket {
 public:
  static constexpr size_t kMaxMessageBytes = 16 << 20;

  Socket() = default;
  Socket(Socket&& other) noexcept { *this = std::move(other); }
  Socket& operator=(Socket&& other) noexcept;
  ~Socket();

  /// These two throw Error(kSystemFailure).
  [[nodiscard]] static Socket listen(const Endpoint& endpoint);
  [[nodiscard]] static Socket connect(const Endpoint& endpoint);
  /// Does not block. The result is empty if no connection is pending.
  [[nodiscard]] Socket accept() const;

  explicit operator bool() const { return number_ >= 0; }
  [[nodiscard]] int number() const { return number_; }
  [[nodiscard]] Endpoint endpoint() const;

  /// A broken connection is reported by read_available(), not here.
  void send(Tag tag, std::string_view body = {}) const;
  /// Tells the other end that nothing more will come.
  void stop_sending() const;
  /// Buffers what has arrived, without blocking. Returns false once the connection has ended, or a
  /// message exceeds `largest` bytes.
  [[nodiscard]] bool read_available(size_t largest = kMaxMessageBytes);
  [[nodiscard]] std::optional<Message> next();

 private:
  explicit Socket(const std::function<int()>& open);

  int number_ = -1;
  std::string received_;
};

/// Waits until one of the sockets is readable, or for kPollInterval.
void await_any(const std::vector<const Socket*>& sockets);

}  // namespace softwarp::collectives
