#include "collectives/peers.h"

#include <algorithm>

#include "support/thread.h"

namespace softwarp::collectives {
namespace {

using namespace std::chrono_literals;

/// How long a closed connection is tolerated. A process that ends with _exit sends no Leaving
/// message, and its last bytes may still be in flight.
constexpr auto kGracePeriod = 2s;
constexpr auto kLeaveTimeout = 5s;
constexpr const char* kDied = "has died or cannot be reached";

void check_ranks(const std::vector<RankInfo>& ranks) {
  std::map<uint64_t, int> owners;
  for (int rank = 0; rank < std::ssize(ranks); ++rank) {
    if (const auto [owner, fresh] = owners.try_emplace(ranks[rank].card, rank); !fresh) {
      throw Error(kInvalidUsage,
                  "Duplicate GPU detected: rank {} and rank {} are on the same card; give "
                  "each its own with cudaSetDevice or torch.cuda.set_device",
                  owner->second, rank);
    }
    if (ranks[rank].endpoint.loopback() != ranks[0].endpoint.loopback()) {
      throw Error(kInvalidUsage,
                  "rank 0 listens on {} and rank {} on {}; set NCCL_SOCKET_IFNAME for all",
                  ranks[0].endpoint.host(), rank, ranks[rank].endpoint.host());
    }
  }
}

}  // namespace

Peers::Peers(int rank, const std::vector<RankInfo>& ranks, Listener& listener, WaitTimer& timer) {
  check_ranks(ranks);
  // Both ranks of a pair connect, so that each notices if the other has died since the rendezvous.
  std::vector<int> missing;
  for (int peer = 0; peer < std::ssize(ranks); ++peer) {
    if (peer == rank) continue;
    try {
      links_[peer].socket = Socket::connect(ranks[peer].endpoint);
    } catch (const Error& error) {
      throw Error(error.status(), "rank {} {}: {}", peer, kDied, error.message());
    }
    links_[peer].socket.send(Tag::Handshake,
                             bytes_of_one(Handshake{ranks[peer].secret, rank, 0, 0, {}}));
    missing.push_back(peer);
  }
  // Of the two connections, the one that the higher rank opened is kept.
  while (!missing.empty()) {
    timer.check(missing);
    if (auto client = listener.accept()) {
      const int peer = client->second.rank;
      if (std::erase(missing, peer) != 0 && peer > rank)
        links_[peer].socket = std::move(client->first);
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

Peers::Ticket Peers::expect(int peer, Tag tag) {
  const std::scoped_lock lock(mutex_);
  return {peer, tag, links_.at(peer).inboxes[tag].expected++};
}

std::pair<int, std::string> Peers::receive(std::vector<Ticket>& tickets, WaitTimer& timer) {
  for (std::unique_lock lock(mutex_);; changed_.wait_for(lock, kPollInterval)) {
    std::vector<int> missing;
    for (auto ticket = tickets.begin(); ticket != tickets.end(); ++ticket) {
      const int peer = missing.emplace_back(ticket->peer);
      if (auto found = links_.at(peer).inboxes[ticket->tag].messages.extract(ticket->number)) {
        tickets.erase(ticket);
        return {peer, std::move(found.mapped())};
      }
    }
    std::ranges::sort(missing);
    timer.check(missing);
    if (leaving_) throw Error(kInvalidUsage, "the communicator has been destroyed");
    for (const int peer : missing) {
      const Link& link = links_.at(peer);
      if (link.leave_reason || link.ended)
        timer.throw_peer_gone(peer, link.leave_reason.value_or(kDied));
    }
  }
}

void Peers::wake() { changed_.notify_all(); }

void Peers::set_transferring(bool transferring) {
  const std::scoped_lock lock(mutex_);
  transferring_ = transferring;
  for (const auto& [peer, link] : links_) {
    if (!transferring && link.leave_reason && link.socket) link.socket.stop_sending();
  }
}

std::optional<Error> Peers::death() const { return death_before(Clock::now()); }

std::optional<Error> Peers::death_before(Clock::time_point time) const {
  const std::scoped_lock lock(mutex_);
  for (const auto& [peer, link] : links_) {
    if (!link.leave_reason && link.ended && *link.ended <= time) {
      return Error(kRemoteFailure, "rank {} {}", peer, kDied);
    }
  }
  return std::nullopt;
}

void Peers::leave(std::string_view leave_reason) {
  send_to_all(Tag::Leaving, leave_reason);
  std::unique_lock lock(mutex_);
  changed_.wait_for(lock, kLeaveTimeout, [&] { return !listening_; });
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
      if (!link.ended) read_messages(link, watcher);
    }
    if (const auto failure = death_before(Clock::now() - kGracePeriod)) watcher.failed(*failure);
    watcher.tick();
  }
  // No connection is open any more, so only the last one's grace period remains.
  std::unique_lock lock(mutex_);
  listening_ = false;
  changed_.notify_all();
  if (changed_.wait_for(lock, kGracePeriod, [&] { return leaving_; })) return;
  lock.unlock();
  if (const auto failure = death()) watcher.failed(*failure);
}

void Peers::read_messages(Link& link, const Watcher& watcher) {
  const bool open = link.socket.read_available();
  while (std::optional<Message> message = link.socket.next()) {
    if (message->tag == Tag::Failed) {
      watcher.failed(decode_error(message->body));
      continue;
    }
    const std::scoped_lock lock(mutex_);
    if (message->tag == Tag::Leaving) {
      link.leave_reason = std::move(message->body);
      if (!transferring_) link.socket.stop_sending();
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
