#pragma once

#include <condition_variable>
#include <deque>
#include <map>
#include <memory>
#include <mutex>

#include "collectives/patience.h"
#include "collectives/rendezvous.h"

namespace softwarp::collectives {

/// One rank's connections to all others, and the thread that listens to them. Gloo alone could not
/// say which rank is missing or dead, and breaks for good when a wait ends early. Thread-safe.
class Peers : public std::enable_shared_from_this<Peers> {
 public:
  /// Stands for one future message: each peer's messages of a tag are numbered as they come.
  struct IpcHandle {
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
  Peers(int rank, const std::vector<Seat>& seats, Door& door, Patience& patience);
  /// Starts the thread, which lasts until leave().
  void listen(Watcher watcher);

  void send(int peer, Tag tag, std::string_view body = {});
  void send_to_all(Tag tag, std::string_view body = {});
  [[nodiscard]] IpcHandle expect(int peer, Tag tag);
  /// Waits for any of the messages, takes its ticket off the list, and returns its sender and body.
  std::pair<int, std::string> receive(std::vector<IpcHandle>& tickets, Patience& patience);
  /// Makes a receive() consult its patience now.
  void wake();

  /// While data moves, a peer that leaves is held back, since its last bytes may be on their way.
  void set_moving(bool moving);
  /// The failure that a peer's death amounts to, if one has died.
  [[nodiscard]] std::optional<Error> death() const;
  /// Says goodbye and closes the connections. `farewell` completes "rank 1 ...".
  void leave(std::string_view farewell);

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
    std::optional<std::string> farewell;
    std::optional<Clock::time_point> ended;
  };

  void serve(const Watcher& watcher);
  void take_in(Link& link, const Watcher& watcher);
  [[nodiscard]] std::optional<Error> death_before(Clock::time_point time) const;

  mutable std::mutex mutex_;
  std::condition_variable changed_;
  std::map<int, Link> links_;  ///< By rank. The keys never change.
  bool moving_ = false;
  bool listening_ = false;
  bool leaving_ = false;
};

}  // namespace softwarp::collectives
