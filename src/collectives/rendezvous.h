#pragma once

#include <array>
#include <cstdint>
#include <list>
#include <utility>

#include "collectives/socket.h"

// The rendezvous, through which ranks that share an ncclUniqueId learn each other's addresses.
namespace softwarp::collectives {

inline constexpr int kMaxRanks = 1024;

using Secret = std::array<uint8_t, 16>;
[[nodiscard]] Secret new_secret();

/// A rank's address, the secret that a connection to it must present, and its card.
struct RankInfo {
  Endpoint endpoint;
  Secret secret;
  uint32_t reserved;
  uint64_t card;  ///< The same for ranks on the same card, and for no others.
};

/// The first message on any connection.
struct Handshake {
  Secret secret;
  int32_t rank;  ///< Negative to cancel a rendezvous.
  int32_t size;
  double seconds;
  RankInfo info;
};

/// A listening socket that accepts connections whose Handshake has its secret, and drops all
/// others.
class Listener {
 public:
  Listener();

  [[nodiscard]] RankInfo info(uint64_t card) const {
    return {socket_.endpoint(), secret_, 0, card};
  }
  /// Waits for kPollInterval at most.
  [[nodiscard]] std::optional<std::pair<Socket, Handshake>> accept();

 private:
  Socket socket_;
  Secret secret_;
  std::list<Socket> unverified_;
};

/// What an ncclUniqueId holds.
struct UniqueId {
  std::array<char, 8> magic;
  uint32_t version;  ///< Of the wire protocol.
  uint32_t reserved;
  RankInfo host;

  /// Starts a server thread for a new id. It ends when all ranks have joined, or on a failure.
  [[nodiscard]] static UniqueId make();
  /// Throws Error(InvalidValue) unless the id comes from make(), with the same protocol version.
  void check() const;

  /// Waits for all ranks to join, and returns them in order. `interrupt` throws to end the wait.
  [[nodiscard]] std::vector<RankInfo> join(Handshake handshake,
                                           const std::function<void()>& interrupt) const;
  /// Ends the thread of an id that will not be used.
  void cancel() const;
};

}  // namespace softwarp::collectives
