#include "collectives/rendezvous.h"

#include <sys/random.h>

#include <algorithm>
#include <map>
#include <memory>

#include "collectives/patience.h"
#include "support/descriptor.h"
#include "support/environment.h"
#include "support/thread.h"

namespace softwarp::collectives {
namespace {

constexpr std::array<char, 8> kMagic{'s', 'o', 'f', 't', 'w', 'a', 'r', 'p'};
constexpr uint32_t kVersion = 1;

/// Takes the same time wherever they differ.
bool same(const Secret& a, const Secret& b) {
  unsigned difference = 0;
  for (size_t i = 0; i < a.size(); ++i) difference |= a[i] ^ b[i];
  return difference == 0;
}

using Guest = std::pair<Socket, Hello>;

class Meeting {
 public:
  explicit Meeting(std::shared_ptr<Door> door) : door_(std::move(door)) {}

  void hold() {
    try {
      if (!gather()) return;
      std::vector<Seat> seats(guests_.size());
      for (const auto& [socket, hello] : guests_) seats[hello.rank] = hello.seat;
      tell_all(Tag::Seats, bytes_of<Seat>(seats));
    } catch (const Error& error) {
      tell_all(Tag::Failed, encode(error));
    }
  }

 private:
  /// False if it is dismissed.
  bool gather() {
    std::optional<Patience> patience;
    for (;;) {
      if (std::optional<Guest> guest = door_->admit()) {
        if (guest->second.rank < 0) return false;
        seat(std::move(*guest));
      }
      if (guests_.empty()) continue;
      const Hello& first = guests_.front().second;
      if (missing_.empty()) return true;
      if (!patience) {
        patience.emplace(first.seconds, fmt::format("rank {}", first.rank), [size = first.size] {
          return fmt::format("to join a communicator of {} ranks", size);
        });
      }
      patience->check(missing_);
      for (auto& [socket, hello] : guests_) {
        if (socket.pump()) continue;
        throw Error(kRemoteFailure, "rank {} died or gave up before all ranks had joined",
                    hello.rank);
      }
    }
  }

  void seat(Guest guest) {
    const Hello& hello = guests_.emplace_back(std::move(guest)).second;
    const Hello& first = guests_.front().second;
    if (guests_.size() == 1) {
      for (int rank = 0; rank < std::min(hello.size, kMostRanks); ++rank) missing_.push_back(rank);
    }
    if (hello.size != first.size) {
      // The message must not depend on which of the two came first.
      const auto [low, high] = std::ranges::minmax(first, hello, {}, &Hello::rank);
      throw Error(kMisuse, "rank {} joins a communicator of {} ranks, but rank {} one of {}",
                  low.rank, low.size, high.rank, high.size);
    }
    if (std::erase(missing_, hello.rank) == 0) {
      throw Error(kMisuse, "two members of the communicator say that they are rank {}", hello.rank);
    }
  }

  void tell_all(Tag tag, std::string_view body) {
    door_.reset();
    for (const auto& [socket, hello] : guests_) socket.send(tag, body);
  }

  std::shared_ptr<Door> door_;
  std::list<Guest> guests_;
  std::vector<int> missing_;
};

Error unreachable(const Seat& host, std::string_view reason) {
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

Door::Door() : listener_(Socket::listen(Endpoint::local())), secret_(new_secret()) {}

std::optional<Guest> Door::admit() {
  std::vector<const Socket*> sockets{&listener_};
  for (const Socket& stranger : strangers_) sockets.push_back(&stranger);
  await_any(sockets);
  if (Socket socket = listener_.accept()) strangers_.push_back(std::move(socket));
  if (strangers_.size() > kMostRanks) strangers_.pop_front();
  for (auto each = strangers_.begin(); each != strangers_.end();) {
    const bool open = each->pump(sizeof(Hello));
    const std::optional<Message> message = each->next();
    if (open && !message) {
      ++each;
      continue;
    }
    Socket socket = std::move(*each);
    each = strangers_.erase(each);
    if (!message || message->tag != Tag::Hello || message->body.size() != sizeof(Hello)) continue;
    const Hello hello = values_in<Hello>(message->body).front();
    if (same(hello.secret, secret_)) return Guest(std::move(socket), hello);
  }
  return std::nullopt;
}

UniqueId UniqueId::make() {
  if (!env::kNcclCommId.text().empty()) {
    throw Error(Status::NotSupported,
                "NCCL_COMM_ID is not supported, since an id must be random; unset it, and hand one "
                "rank's id to the others");
  }
  auto door = std::make_shared<Door>();
  const UniqueId id{kMagic, kVersion, 0, door->seat(0)};
  const auto meeting = std::make_shared<Meeting>(std::move(door));
  if (!start_thread("softwarp-meet", [meeting] { meeting->hold(); })) {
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

std::vector<Seat> UniqueId::meet(Hello hello, const std::function<void()>& interrupt) const {
  Socket socket;
  try {
    socket = Socket::connect(host.endpoint);
  } catch (const Error& error) {
    throw unreachable(host, error.message());
  }
  hello.secret = host.secret;
  socket.send(Tag::Hello, bytes_of_one(hello));
  for (;; await_any({&socket})) {
    interrupt();
    const bool open = socket.pump();
    if (const std::optional<Message> reply = socket.next()) {
      if (reply->tag == Tag::Failed) throw decode_error(reply->body);
      std::vector<Seat> seats = values_in<Seat>(reply->body);
      if (std::ssize(seats) == hello.size) return seats;
    }
    if (!open) {
      throw unreachable(host,
                        fmt::format("the rendezvous at {} has ended, or does not know this id",
                                    host.endpoint.text()));
    }
  }
}

void UniqueId::dismiss() const {
  try {
    Socket::connect(host.endpoint).send(Tag::Hello, bytes_of_one(Hello{host.secret, -1, 0, 0, {}}));
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): it has ended already.
  }
}

}  // namespace softwarp::collectives
