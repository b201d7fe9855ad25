#include "collectives/socket.h"

#include <arpa/inet.h>
#include <ifaddrs.h>
#include <net/if.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <pthread.h>
#include <sys/socket.h>

#include <array>
#include <memory>
#include <mutex>
#include <set>

#include "support/descriptor.h"
#include "support/environment.h"

namespace softwarp::collectives {
namespace {

constexpr int kSilentSeconds = 4;

struct Header {
  Tag tag;
  uint32_t bytes;
};

struct OpenSockets {
  std::mutex mutex;
  std::set<int> numbers;
};

OpenSockets& open_sockets() {
  static OpenSockets* const all = [] {
    pthread_atfork([] { open_sockets().mutex.lock(); }, [] { open_sockets().mutex.unlock(); },
                   [] {
                     for (const int number : std::exchange(open_sockets().numbers, {}))
                       close(number);
                     open_sockets().mutex.unlock();
                   });
    return new OpenSockets;
  }();
  return *all;
}

/// NCCL's syntax: a list of prefixes, after "^" to exclude them and "=" to match whole names.
bool selects(std::string_view list, std::string_view name) {
  const bool excludes = list.starts_with('^');
  list.remove_prefix(excludes ? 1 : 0);
  const bool exact = list.starts_with('=');
  list.remove_prefix(exact ? 1 : 0);
  while (!list.empty()) {
    const std::string_view item = list.substr(0, list.find(','));
    if (!item.empty() && (exact ? name == item : name.starts_with(item))) return !excludes;
    list.remove_prefix(std::min(item.size() + 1, list.size()));
  }
  return excludes;
}

socklen_t length_of(const Endpoint& endpoint) {
  return endpoint.any.sa_family == AF_INET ? sizeof endpoint.v4 : sizeof endpoint.v6;
}

void keep_alive(int socket) {
  const auto set = [&](int level, int name, int value) {
    setsockopt(socket, level, name, &value, sizeof value);
  };
  set(IPPROTO_TCP, TCP_NODELAY, 1);
  set(SOL_SOCKET, SO_KEEPALIVE, 1);
  set(IPPROTO_TCP, TCP_KEEPIDLE, 1);
  set(IPPROTO_TCP, TCP_KEEPINTVL, 1);
  set(IPPROTO_TCP, TCP_KEEPCNT, kSilentSeconds - 1);
  set(IPPROTO_TCP, TCP_USER_TIMEOUT, kSilentSeconds * 1000);
}

}  // namespace

Endpoint Endpoint::local() {
  Endpoint found{};
  const std::string_view list = env::kNcclSocketIfname.text();
  if (list.empty()) {
    found.v4 = {AF_INET, 0, {htonl(INADDR_LOOPBACK)}, {}};
    return found;
  }
  ifaddrs* first = nullptr;
  if (getifaddrs(&first) != 0) {
    throw Error(kSystemFailure, "cannot list the network interfaces: {}", system_reason());
  }
  const std::unique_ptr<ifaddrs, void (*)(ifaddrs*)> owner(first, freeifaddrs);
  std::string names;
  for (const int family : {AF_INET, AF_INET6}) {
    for (const ifaddrs* each = first; each != nullptr; each = each->ifa_next) {
      if (each->ifa_addr == nullptr || each->ifa_addr->sa_family != family) continue;
      found.any.sa_family = family;
      std::memcpy(&found, each->ifa_addr, length_of(found));
      const bool link_local = family == AF_INET6 && IN6_IS_ADDR_LINKLOCAL(&found.v6.sin6_addr);
      if (link_local || (each->ifa_flags & IFF_UP) == 0) continue;
      if (selects(list, each->ifa_name)) return found;
      names += fmt::format(" {} ({})", each->ifa_name, found.host());
    }
  }
  throw Error(kInvalidUsage, "NCCL_SOCKET_IFNAME={} selects no interface; this host has{}", list,
              names);
}

bool Endpoint::loopback() const {
  return any.sa_family == AF_INET ? ntohl(v4.sin_addr.s_addr) >> 24 == IN_LOOPBACKNET
                                  : IN6_IS_ADDR_LOOPBACK(&v6.sin6_addr);
}

std::string Endpoint::host() const {
  std::array<char, INET6_ADDRSTRLEN> text{};
  const void* address = &v6.sin6_addr;
  if (any.sa_family == AF_INET) address = &v4.sin_addr;
  inet_ntop(any.sa_family, address, text.data(), text.size());
  return text.data();
}

std::string Endpoint::text() const { return fmt::format("{} port {}", host(), ntohs(v4.sin_port)); }

std::string encode(const Error& error) {
  return fmt::format("{} {}", static_cast<int>(error.status()), error.message());
}

Error decode_error(std::string_view body) {
  const size_t space = body.find(' ');
  const Status status{
      static_cast<int>(std::strtol(std::string(body.substr(0, space)).c_str(), nullptr, 10))};
  const bool shared = status == kInvalidUsage || status == kTimeout;
  return {shared ? status : kRemoteFailure, "{}", body.substr(space + 1)};
}

Socket::Socket(const std::function<int()>& open) {
  const std::scoped_lock lock(open_sockets().mutex);
  number_ = open();
  if (number_ >= 0) open_sockets().numbers.insert(number_);
}

Socket& Socket::operator=(Socket&& other) noexcept {
  std::swap(number_, other.number_);
  std::swap(received_, other.received_);
  return *this;
}

Socket::~Socket() {
  if (number_ < 0) return;
  const std::scoped_lock lock(open_sockets().mutex);
  if (open_sockets().numbers.erase(number_) != 0) close(number_);
}

Socket Socket::listen(const Endpoint& endpoint) {
  Socket made([&] {
    return socket(endpoint.any.sa_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
  });
  if (!made || bind(made.number_, &endpoint.any, length_of(endpoint)) != 0 ||
      ::listen(made.number_, SOMAXCONN) != 0) {
    throw Error(kSystemFailure, "cannot listen on {}: {}", endpoint.host(), system_reason());
  }
  return made;
}

Socket Socket::connect(const Endpoint& endpoint) {
  Socket made([&] { return socket(endpoint.any.sa_family, SOCK_STREAM | SOCK_CLOEXEC, 0); });
  if (made) keep_alive(made.number_);
  if (!made || ::connect(made.number_, &endpoint.any, length_of(endpoint)) != 0) {
    throw Error(kSystemFailure, "cannot connect to {}: {}", endpoint.text(), system_reason());
  }
  return made;
}

Socket Socket::accept() const {
  Socket made([&] { return accept4(number_, nullptr, nullptr, SOCK_CLOEXEC); });
  if (made) {
    keep_alive(made.number_);
  } else if (errno == EMFILE || errno == ENFILE) {
    throw Error(kSystemFailure, "cannot accept a rank's connection: {}", system_reason());
  }
  return made;
}

Endpoint Socket::endpoint() const {
  Endpoint found{};
  socklen_t length = sizeof found;
  getsockname(number_, &found.any, &length);
  return found;
}

void Socket::send(Tag tag, std::string_view body) const {
  const Header header{tag, static_cast<uint32_t>(body.size())};
  const std::string whole = std::string(bytes_of_one(header)).append(body);
  for (std::string_view rest = whole; !rest.empty();) {
    const ssize_t sent = ::send(number_, rest.data(), rest.size(), MSG_NOSIGNAL);
    if (sent < 0 && errno != EINTR) return;
    rest.remove_prefix(std::max<ssize_t>(sent, 0));
  }
}

void Socket::stop_sending() const { shutdown(number_, SHUT_WR); }

bool Socket::read_available(size_t largest) {
  std::array<char, 16384> buffer;
  const ssize_t count = recv(number_, buffer.data(), buffer.size(), MSG_DONTWAIT);
  if (count <= 0) return count < 0 && (errno == EAGAIN || errno == EINTR);
  received_.append(buffer.data(), count);
  Header header{};
  if (received_.size() >= sizeof header) std::memcpy(&header, received_.data(), sizeof header);
  return header.bytes <= largest;
}

std::optional<Message> Socket::next() {
  Header header{};
  if (received_.size() < sizeof header) return std::nullopt;
  std::memcpy(&header, received_.data(), sizeof header);
  if (received_.size() - sizeof header < header.bytes) return std::nullopt;
  Message message{header.tag, received_.substr(sizeof header, header.bytes)};
  received_.erase(0, sizeof header + header.bytes);
  return message;
}

void await_any(const std::vector<const Socket*>& sockets) {
  std::vector<pollfd> polled;
  polled.reserve(sockets.size());
  for (const Socket* socket : sockets) polled.push_back({socket->number(), POLLIN, 0});
  poll(polled.data(), polled.size(), kPollInterval.count());
}

}  // namespace softwarp::collectives
