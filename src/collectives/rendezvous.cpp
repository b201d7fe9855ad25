#include "collectives/rendezvous.h"

#include <sys/random.h>

#include <algorithm>
#include <map>
#include <memory>

#include "collectives/wait_timer.h"
#include "support/descriptor.h"
#include "support/environment.h"
#include "support/thread.h"

namespace softwarp::collectives {
namespace {

constexpr std::array<char, 8> kMagic{'s', 'o', 'f', 't', 'w', 'a', 'r', 'p'};
constexpr uint32_t kVersion = 1;

/// A constant-time comparison.
bool same(const Secret& a, const Secret& b) {
  unsigned difference = 0;
  for (size_t i = 0; i < a.size(); ++i) difference |= a[i] ^ b[i];
  return difference == 0;
}

using Connection = std::pair<Socket, Handshake>;

class RendezvousServer {
 public:
  explicit RendezvousServer(std::shared_ptr<Listener> listener) : listener_(std::move(listener)) {}

  void run() {
    try {
      if (!gather()) return;
      std::vector<RankInfo> ranks(clients_.size());
      for (const auto& [socket, handshake] : clients_) ranks[handshake.rank] = handshake.info;
      reply_to_all(Tag::Roster, bytes_of<RankInfo>(ranks));
    } catch (const Error& error) {
      reply_to_all(Tag::Failed, encode(error));
    }
  }

 private:
  /// Accepts all ranks. Returns false if the rendezvous is cancelled.
  bool gather() {
    std::optional<WaitTimer> timer;
    for (;;) {
      if (std::optional<Connection> client = listener_->accept()) {
        if (client->second.rank < 0) return false;
        add(std::move(*client));
      }
      if (clients_.empty()) continue;
      const Handshake& first = clients_.front().second;
      if (missing_.empty()) return true;
      if (!timer) {
        timer.emplace(first.seconds, fmt::format("rank {}", first.rank), [size = first.size] {
          return fmt::format("to join a communicator of {} ranks", size);
        });
      }
      timer->check(missing_);
      for (auto& [socket, handshake] : clients_) {
        if (socket.read_available()) continue;
        throw Error(kRemoteFailure, "rank {} died or gave up before all ranks had joined",
                    handshake.rank);
      }
    }
  }

  void add(Connection client) {
    const Handshake& handshake = clients_.emplace_back(std::move(client)).second;
    const Handshake& first = clients_.front().second;
    if (clients_.size() == 1) {
      for (int rank = 0; rank < std::min(handshake.size, kMaxRanks); ++rank)
        missing_.push_back(rank);
    }
    if (handshake.size != first.size) {
      // The message must not depend on which of the two came first.
      const auto [low, high] = std::ranges::minmax(first, handshake, {}, &Handshake::rank);
      throw Error(kInvalidUsage, "rank {} joins a communicator of {} ranks, but rank {} one of {}",
                  low.rank, low.size, high.rank, high.size);
    }
    if (std::erase(missing_, handshake.rank) == 0) {
      throw Error(kInvalidUsage, "two members of the communicator say that they are rank {}",
                  handshake.rank);
    }
  }

  void reply_to_all(Tag tag, std::string_view body) {
    listener_.reset();
    for (const auto& [socket, handshake] : clients_) socket.send(tag, body);
  }

  std::shared_ptr<Listener> listener_;
  std::list<Connection> clients_;
  std::vector<int> missing_;
};

Error unreachable(const RankInfo& host, std::string_view reason) {
  return {kSystemFailure,
          "{}; an id serves one communicator, and only while the process that made it lives{}",
          reason,
          host.endpoint.loopback() ? "; between hosts, set NCCL_SOCKET_IFNAME on each" : ""};
}

}  // namespace

Secret new_secret() {
  Secret secret{};
  if (getrandom(secret.data(), secret.size(), 0) != std::ssize(secret)) {
    throw Error(kSystemFailure, "cannot draw a random id: {}", system_reason());
  }
  return secret;
}

Listener::Listener() : socket_(Socket::listen(Endpoint::local())), secret_(new_secret()) {}

std::optional<Connection> Listener::accept() {
  std::vector<const Socket*> sockets{&socket_};
  for (const Socket& socket : unverified_) sockets.push_back(&socket);
  await_any(sockets);
  if (Socket socket = socket_.accept()) unverified_.push_back(std::move(socket));
  if (unverified_.size() > kMaxRanks) unverified_.pop_front();
  for (auto each = unverified_.begin(); each != unverified_.end();) {
    const bool open = each->read_available(sizeof(Handshake));
    const std::optional<Message> message = each->next();
    if (open && !message) {
      ++each;
      continue;
    }
    Socket socket = std::move(*each);
    each = unverified_.erase(each);
    if (!message || message->tag != Tag::Handshake || message->body.size() != sizeof(Handshake))
      continue;
    const Handshake handshake = values_in<Handshake>(message->body).front();
    if (same(handshake.secret, secret_)) return Connection(std::move(socket), handshake);
  }
  return std::nullopt;
}

UniqueId UniqueId::make() {
  if (!env::kNcclCommId.text().empty()) {
    throw Error(Status::NotSupported,
                "NCCL_COMM_ID is not supported, since an id must be random; unset it, and hand one "
                "rank's id to the others");
  }
  auto listener = std::make_shared<Listener>();
  const UniqueId id{kMagic, kVersion, 0, listener->info(0)};
  const auto server = std::make_shared<RendezvousServer>(std::move(listener));
  if (!start_thread("softwarp-meet", [server] { server->run(); })) {
    throw Error(kSystemFailure, "cannot start a thread for the rendezvous");
  }
  return id;
}

void UniqueId::check() const {
  if (magic != kMagic) {
    throw Error(Status::InvalidValue,
                "the id is not from Softwarp's ncclGetUniqueId; all ranks must run on Softwarp");
  }
  if (version != kVersion) {
    throw Error(Status::InvalidValue,
                "the id has version {}, and this Softwarp has {}; use one release for all ranks",
                version, kVersion);
  }
}

std::vector<RankInfo> UniqueId::join(Handshake handshake,
                                     const std::function<void()>& interrupt) const {
  Socket socket;
  try {
    socket = Socket::connect(host.endpoint);
  } catch (const Error& error) {
    throw unreachable(host, error.message());
  }
  handshake.secret = host.secret;
  socket.send(Tag::Handshake, bytes_of_one(handshake));
  for (;; await_any({&socket})) {
    interrupt();
    const bool open = socket.read_available();
    if (const std::optional<Message> reply = socket.next()) {
      if (reply->tag == Tag::Failed) throw decode_error(reply->body);
      std::vector<RankInfo> ranks = values_in<RankInfo>(reply->body);
      if (std::ssize(ranks) == handshake.size) return ranks;
    }
    if (!open) {
      throw unreachable(host,
                        fmt::format("the rendezvous at {} has ended, or does not know this id",
                                    host.endpoint.text()));
    }
  }
}

void UniqueId::cancel() const {
  try {
    Socket::connect(host.endpoint)
        .send(Tag::Handshake, bytes_of_one(Handshake{host.secret, -1, 0, 0, {}}));
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): it has ended already.
  }
}

}  // namespace softwarp::collectives
