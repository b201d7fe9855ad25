#pragma once

#include <condition_variable>
#include <deque>
#include <map>
#include <memory>
#include <mutex>

#include "collectives/rendezvous.h"
#include "collectives/wait_timer.h"

namespace softwarp::collectives {

/// One rank's control connections to all others, and the thread that reads them. Gloo alone cannot
/// tell which rank is missing or dead, and is unusable after an interrupted wait. Thread-safe.
class Peers : public std::enable_shared_from_this<Peers> {
 public:
  /// Identifies one expected message. Each peer's messages of one tag are numbered in order of
  /// arrival.
  struct Ticket {
    int peer;
    Tag tag;
    uint64_t number;
  };

  /// Called on the listening thread.
  struct Watcher {
    std::function<void(const Error&)> failed;
    std::function<void()> tick;
  };

  /// Returns when all are connected.
  Peers(int rank, const std::vector<RankInfo>& ranks, Listener& listener, WaitTimer& timer);
  /// Starts the thread, which lasts until leave().
  void listen(Watcher watcher);

  void send(int peer, Tag tag, std::string_view body = {});
  void send_to_all(Tag tag, std::string_view body = {});
  [[nodiscard]] Ticket expect(int peer, Tag tag);
  /// Waits for any of the messages, takes its ticket off the list, and returns its sender and body.
  std::pair<int, std::string> receive(std::vector<Ticket>& tickets, WaitTimer& timer);
  /// Makes a waiting receive() check its timer now.
  void wake();

  /// During a transfer, a peer's leave is not acknowledged, since its last bytes may still be in
  /// flight.
  void set_transferring(bool transferring);
  /// The error to report if a peer has died.
  [[nodiscard]] std::optional<Error> death() const;
  /// Tells the peers, and closes the connections. `leave_reason` follows the rank in their
  /// messages, as in "rank 1 has exited".
  void leave(std::string_view leave_reason);

 private:
  using Clock = std::chrono::steady_clock;

  struct Inbox {
    std::map<uint64_t, std::string> messages;
    uint64_t arrived = 0;
    uint64_t expected = 0;
  };

  struct Link {
    std::mutex sending;
    Socket socket;
    std::map<Tag, Inbox> inboxes;
    std::optional<std::string> leave_reason;
    std::optional<Clock::time_point> ended;
  };

  void serve(const Watcher& watcher);
  void read_messages(Link& link, const Watcher& watcher);
  [[nodiscard]] std::optional<Error> death_before(Clock::time_point time) const;

  mutable std::mutex mutex_;
  std::condition_variable changed_;
  std::map<int, Link> links_;  ///< By rank. The keys never change.
  bool transferring_ = false;
  bool listening_ = false;
  bool leaving_ = false;
};

}  // namespace softwarp::collectives
