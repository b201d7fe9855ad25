#include "collectives/peers.h"

#include <algorithm>

#include "support/thread.h"

namespace softwarp::collectives {
namespace {

using namespace std::chrono_literals;

/// A process that ends with _exit says no goodbye, and its last bytes may still be on their way.
constexpr auto kGrace = 2s;
constexpr auto kLongestGoodbye = 5s;
constexpr const char* kDied = "has died or cannot be reached";

void check_seats(const std::vector<Seat>& seats) {
  std::map<uint64_t, int> owners;
  for (int rank = 0; rank < std::ssize(seats); ++rank) {
    if (const auto [owner, fresh] = owners.try_emplace(seats[rank].card, rank); !fresh) {
      throw Error(kMisuse,
                  "Duplicate GPU detected: rank {} and rank {} are on the same card; give "
                  "each its own with cudaSetDevice or torch.cuda.set_device",
                  owner->second, rank);
    }
    if (seats[rank].endpoint.loopback() != seats[0].endpoint.loopback()) {
      throw Error(kMisuse, "rank 0 listens on {} and rank {} on {}; set NCCL_SOCKET_IFNAME for all",
                  seats[0].endpoint.host(), rank, seats[rank].endpoint.host());
    }
  }
}

}  // namespace

Peers::Peers(int rank, const std::vector<Seat>& seats, Door& door, Patience& patience) {
  check_seats(seats);
  // Both ends call, so that each learns of a rank that has died since it took its seat.
  std::vector<int> missing;
  for (int peer = 0; peer < std::ssize(seats); ++peer) {
    if (peer == rank) continue;
    try {
      links_[peer].socket = Socket::connect(seats[peer].endpoint);
    } catch (const Error& error) {
      throw Error(error.status(), "rank {} {}: {}", peer, kDied, error.message());
    }
    links_[peer].socket.send(Tag::Hello, bytes_of_one(Hello{seats[peer].secret, rank, 0, 0, {}}));
    missing.push_back(peer);
  }
  // Of the two connections, the higher rank's stays.
  while (!missing.empty()) {
    patience.check(missing);
    if (auto guest = door.admit()) {
      const int peer = guest->second.rank;
      if (std::erase(missing, peer) != 0 && peer > rank)
        links_[peer].socket = std::move(guest->first);
    }
  }
}

void Peers::listen(Watcher watcher) {
  const std::scoped_lock lock(mutex_);
  listening_ = start_thread(
      "softwarp-peers",
      [self = shared_from_this(), watcher = std::move(watcher)] { self->serve(watcher); });
  if (!listening_) throw Error(kSystemFailure, "cannot start a thread for a communicator");
}

void Peers::send(int peer, Tag tag, std::string_view body) {
  Link& link = links_.at(peer);
  const std::scoped_lock lock(link.sending);
  if (link.socket) link.socket.send(tag, body);
}

void Peers::send_to_all(Tag tag, std::string_view body) {
  for (const auto& [peer, link] : links_) send(peer, tag, body);
}

Peers::IpcHandle Peers::expect(int peer, Tag tag) {
  const std::scoped_lock lock(mutex_);
  return {peer, tag, links_.at(peer).inboxes[tag].expected++};
}

std::pair<int, std::string> Peers::receive(std::vector<IpcHandle>& tickets, Patience& patience) {
  for (std::unique_lock lock(mutex_);; changed_.wait_for(lock, kTick)) {
    std::vector<int> missing;
    for (auto ticket = tickets.begin(); ticket != tickets.end(); ++ticket) {
      const int peer = missing.emplace_back(ticket->peer);
      if (auto found = links_.at(peer).inboxes[ticket->tag].messages.extract(ticket->number)) {
        tickets.erase(ticket);
        return {peer, std::move(found.mapped())};
      }
    }
    std::ranges::sort(missing);
    patience.check(missing);
    if (leaving_) throw Error(kMisuse, "the communicator has been destroyed");
    for (const int peer : missing) {
      const Link& link = links_.at(peer);
      if (link.farewell || link.ended) patience.give_up_on(peer, link.farewell.value_or(kDied));
    }
  }
}

void Peers::wake() { changed_.notify_all(); }

void Peers::set_moving(bool moving) {
  const std::scoped_lock lock(mutex_);
  moving_ = moving;
  for (const auto& [peer, link] : links_) {
    if (!moving && link.farewell && link.socket) link.socket.stop_sending();
  }
}

std::optional<Error> Peers::death() const { return death_before(Clock::now()); }

std::optional<Error> Peers::death_before(Clock::time_point time) const {
  const std::scoped_lock lock(mutex_);
  for (const auto& [peer, link] : links_) {
    if (!link.farewell && link.ended && *link.ended <= time) {
      return Error(kRemoteFailure, "rank {} {}", peer, kDied);
    }
  }
  return std::nullopt;
}

void Peers::leave(std::string_view farewell) {
  send_to_all(Tag::Leaving, farewell);
  std::unique_lock lock(mutex_);
  changed_.wait_for(lock, kLongestGoodbye, [&] { return !listening_; });
  leaving_ = true;
  changed_.notify_all();
  changed_.wait(lock, [&] { return !listening_; });
  for (auto& [peer, link] : links_) {
    const std::scoped_lock sending(link.sending);
    link.socket = Socket();
  }
}

void Peers::serve(const Watcher& watcher) {
  for (;;) {
    std::vector<const Socket*> open;
    {
      const std::scoped_lock lock(mutex_);
      for (const auto& [peer, link] : links_) {
        if (!link.ended) open.push_back(&link.socket);
      }
      if (leaving_ || open.empty()) break;
    }
    await_any(open);
    for (auto& [peer, link] : links_) {
      if (!link.ended) take_in(link, watcher);
    }
    if (const auto failure = death_before(Clock::now() - kGrace)) watcher.failed(*failure);
    watcher.tick();
  }
  // With no peer left, there is only the last one's grace to wait for.
  std::unique_lock lock(mutex_);
  listening_ = false;
  changed_.notify_all();
  if (changed_.wait_for(lock, kGrace, [&] { return leaving_; })) return;
  lock.unlock();
  if (const auto failure = death()) watcher.failed(*failure);
}

void Peers::take_in(Link& link, const Watcher& watcher) {
  const bool open = link.socket.pump();
  while (std::optional<Message> message = link.socket.next()) {
    if (message->tag == Tag::Failed) {
      watcher.failed(decode_error(message->body));
      continue;
    }
    const std::scoped_lock lock(mutex_);
    if (message->tag == Tag::Leaving) {
      link.farewell = std::move(message->body);
      if (!moving_) link.socket.stop_sending();
    } else {
      Inbox& inbox = link.inboxes[message->tag];
      inbox.messages[inbox.arrived++] = std::move(message->body);
    }
    changed_.notify_all();
  }
  if (open) return;
  const std::scoped_lock lock(mutex_);
  link.ended = Clock::now();
  changed_.notify_all();
}

}  // namespace softwarp::collectives
