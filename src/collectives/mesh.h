#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

// The interface between the core library and Gloo.
namespace softwarp::collectives {

enum class Kind : uint8_t {
  AllReduce,
  Reduce,
  ReduceScatter,
  Broadcast,
  AllGather,
  AllToAll,
  Gather,
  Scatter,
  Send,
  Receive,
};

/// result[i] = a[i] op b[i] for `count` elements. `result` may be `a`.
using Combine = void (*)(void* result, const void* a, const void* b, size_t count);

/// One Gloo call. Gloo has no ReduceScatter. Reductions, Broadcast and AllGather work in place, on
/// `out`.
struct Transfer {
  Kind kind;
  const std::byte* in = nullptr;
  std::byte* out = nullptr;
  size_t bytes = 0;  ///< Of one rank's share.
  int peer = 0;      ///< Or the root.
  size_t element_size = 1;
  Combine combine = nullptr;
};

/// One rank's data connections to all others. It is implemented in libmesh.so, which has its own
/// C++ runtime, so no exception may leave it: a call returns null, or an error message. After a
/// failure every call fails, and no buffer is touched again. Only abort() may be called from a
/// second thread.
class Mesh {
 public:
  Mesh() = default;
  Mesh(const Mesh&) = delete;
  Mesh& operator=(const Mesh&) = delete;
  virtual ~Mesh() = default;

  /// Listens for each peer at the numeric address `host`. `seconds` limits every later wait.
  virtual const char* open(int rank, int size, const char* host, double seconds) noexcept = 0;
  /// What the peer must pass to its connect().
  virtual std::string_view address(int peer) noexcept = 0;
  virtual const char* connect(int peer, std::string_view address) noexcept = 0;

  /// All ranks must make matching calls. Send and Receive are asynchronous; the rest block.
  virtual const char* run(const Transfer& transfer) noexcept = 0;
  /// Waits for the sends and receives that have begun.
  virtual const char* finish() noexcept = 0;
  /// Closes the connections and ends every wait.
  virtual void abort() noexcept = 0;
};

}  // namespace softwarp::collectives

/// What libmesh.so exports. Null if the host has no memory left.
extern "C" [[gnu::visibility("default")]] softwarp::collectives::Mesh* softwarp_new_mesh();
