#include "collectives/matcher.h"

#include <algorithm>

namespace softwarp::collectives {
namespace {

size_t channel_of(const Signature& signature, bool ours) {
  if (!signature.point_to_point()) return 0;
  return (signature.kind == Kind::Send) == ours ? 1 : 2;
}

template <class T>
const T* first_in(const std::array<std::deque<T>, 3>& channels) {
  for (const std::deque<T>& channel : channels) {
    if (!channel.empty()) return &channel.front();
  }
  return nullptr;
}

}  // namespace

Matcher::Matcher(int rank, int size, double seconds, std::function<void()> interrupt)
    : rank_(rank), seconds_(seconds), interrupt_(std::move(interrupt)), announced_(size) {}

void Matcher::throw_mismatch(int rank, const Signature& ours, int peer, const Signature& theirs) {
  if (peer < rank) throw_mismatch(peer, theirs, rank, ours);
  const bool crossed = ours.point_to_point() && ours.kind == theirs.kind;
  throw Error(kInvalidUsage, "the ranks disagree: rank {} is in {}, but rank {} is in {}{}", rank,
              ours.text(), peer, theirs.text(),
              crossed ? "; each waits for the other, so put both directions in one group" : "");
}

void Matcher::step(Peers& peers, std::span<const Operation> operations, const OnMatch& on_match) {
  std::map<int, Channels<const Operation*>> open;
  std::map<int, std::vector<Signature>> announcements;
  for (const Operation& operation : operations) {
    const int first = operation.point_to_point() ? operation.peer : 0;
    const int end = operation.point_to_point() ? first + 1 : static_cast<int>(announced_.size());
    for (int peer = first; peer < end; ++peer) {
      if (peer == rank_) continue;
      open[peer][channel_of(operation, true)].push_back(&operation);
      announcements[peer].push_back(operation);
    }
  }
  for (const auto& [peer, list] : announcements)
    peers.send(peer, Tag::Step, bytes_of<Signature>(list));

  bool all_have_data = operations.front().has_data;
  std::vector<Peers::Ticket> tickets;
  const auto match = [&](int peer) {
    for (size_t channel = 0; channel < 3; ++channel) {
      auto& ours = open[peer][channel];
      auto& theirs = announced_[peer][channel];
      for (; !ours.empty() && !theirs.empty(); ours.pop_front(), theirs.pop_front()) {
        const Operation& operation = *ours.front();
        if (!operation.matches(theirs.front()))
          throw_mismatch(rank_, operation, peer, theirs.front());
        const bool has_data = operation.has_data && theirs.front().has_data;
        all_have_data &= has_data;
        if (operation.point_to_point()) on_match(operation, has_data);
      }
    }
    const Operation* const* ours = first_in(open[peer]);
    if (ours == nullptr) return;
    if (const Signature* theirs = first_in(announced_[peer]))
      throw_mismatch(rank_, **ours, peer, *theirs);
    tickets.push_back(peers.expect(peer, Tag::Step));
  };

  for (const auto& [peer, list] : announcements) match(peer);
  const auto activity = [&] { return "in " + (*first_in(open[tickets.front().peer]))->text(); };
  WaitTimer timer(seconds_, fmt::format("rank {}", rank_), activity, interrupt_);
  while (!tickets.empty()) {
    const auto [peer, body] = peers.receive(tickets, timer);
    for (const Signature& theirs : values_in<Signature>(body)) {
      announced_[peer][channel_of(theirs, false)].push_back(theirs);
    }
    match(peer);
  }
  if (!operations.front().point_to_point()) on_match(operations.front(), all_have_data);
}

}  // namespace softwarp::collectives
