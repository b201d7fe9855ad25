// The mesh, on Gloo's TCP transport and algorithms.
#include "collectives/mesh.h"

#include <gloo/allgather.h>
#include <gloo/allreduce.h>
#include <gloo/alltoall.h>
#include <gloo/broadcast.h>
#include <gloo/gather.h>
#include <gloo/reduce.h>
#include <gloo/scatter.h>
#include <gloo/transport/tcp/device.h>
#include <gloo/types.h>

#include <clocale>
#include <csignal>
#include <stdexcept>

#include "collectives/gloo/transport.h"

namespace softwarp::collectives {
namespace {

using Buffer = Transport::Buffer;

constexpr uint8_t kPointToPointPrefix = 0x40;  ///< Gloo's algorithms count up from 1.

class GlooContext final : public gloo::Context {
 public:
  explicit GlooContext(const std::shared_ptr<Transport>& transport)
      : gloo::Context(transport->rank, transport->size) {
    transportContext_ = transport;
    setTimeout(transport->getTimeout());
  }
};

template <class Options>
void set_reduction(Options& options, const Transfer& transfer) {
  const auto set = [&]<class T>(T /*zero*/) {
    options.setOutput(reinterpret_cast<T*>(transfer.out), transfer.bytes / sizeof(T));
  };
  switch (transfer.element_size) {
    case 1: set(uint8_t{}); break;
    case 2: set(uint16_t{}); break;
    case 4: set(uint32_t{}); break;
    default: set(uint64_t{}); break;
  }
  options.setReduceFunction(transfer.combine);
}

class GlooMesh final : public Mesh {
 public:
  const char* open(int rank, int size, const char* host, double seconds) noexcept override {
    return attempt([&] {
      const std::chrono::milliseconds timeout(static_cast<int64_t>(seconds * 1000) + 1);
      const auto device = gloo::transport::tcp::CreateDevice(host);
      transport_ = std::make_shared<Transport>(device->createContext(rank, size), timeout);
      ranks_ = std::make_shared<GlooContext>(transport_);
      addresses_.resize(size);
      for (int peer = 0; peer < size; ++peer) {
        if (peer != rank) addresses_[peer] = transport_->createPair(peer)->address().bytes();
      }
    });
  }

  std::string_view address(int peer) noexcept override {
    return {addresses_[peer].data(), addresses_[peer].size()};
  }

  const char* connect(int peer, std::string_view address) noexcept override {
    return attempt([&] { transport_->getPair(peer)->connect({address.begin(), address.end()}); });
  }

  const char* run(const Transfer& transfer) noexcept override {
    return attempt([&] { start(transfer); });
  }

  const char* finish() noexcept override {
    return attempt([&] {
      for (const auto& buffer : receives_) buffer->waitRecv();
      for (const auto& buffer : sends_) buffer->waitSend();
      receives_.clear();
      sends_.clear();
    });
  }

  void abort() noexcept override {
    uselocale(LC_GLOBAL_LOCALE);
    if (transport_) transport_->abort();
  }

 private:
  template <class Action>
  const char* attempt(const Action& action) noexcept {
    uselocale(LC_GLOBAL_LOCALE);  // As open_isolated_library() requires.
    // Gloo writes without MSG_NOSIGNAL. The calling thread is never the program's.
    sigset_t pipe;
    sigemptyset(&pipe);
    sigaddset(&pipe, SIGPIPE);
    pthread_sigmask(SIG_BLOCK, &pipe, nullptr);
    try {
      action();
      return nullptr;
    } catch (const std::exception& error) {
      reason_ = error.what();
    }
    abort();
    receives_.clear();
    sends_.clear();
    return reason_.c_str();
  }

  void start(const Transfer& transfer) {
    auto* const in = const_cast<std::byte*>(transfer.in);  // Gloo only reads it.
    std::byte* const out = transfer.out;
    const size_t bytes = transfer.bytes;
    const size_t all = bytes * ranks_->size;
    const bool root = transfer.peer == ranks_->rank;
    const uint64_t slot = gloo::Slot::build(kPointToPointPrefix, 0);
    switch (transfer.kind) {
      case Kind::AllReduce: {
        gloo::AllreduceOptions options(ranks_);
        set_reduction(options, transfer);
        return gloo::allreduce(options);
      }
      case Kind::Reduce: {
        gloo::ReduceOptions options(ranks_);
        set_reduction(options, transfer);
        options.setRoot(transfer.peer);
        return gloo::reduce(options);
      }
      case Kind::Broadcast: {
        gloo::BroadcastOptions options(ranks_);
        options.setOutput(out, bytes);
        options.setRoot(transfer.peer);
        return gloo::broadcast(options);
      }
      case Kind::AllGather: {
        gloo::AllgatherOptions options(ranks_);
        options.setOutput(out, all);
        return gloo::allgather(options);
      }
      case Kind::AllToAll: {
        gloo::AlltoallOptions options(ranks_);
        options.setInput(in, all);
        options.setOutput(out, all);
        return gloo::alltoall(options);
      }
      case Kind::Gather: {
        gloo::GatherOptions options(ranks_);
        options.setInput(in, bytes);
        if (root) options.setOutput(out, all);
        options.setRoot(transfer.peer);
        return gloo::gather(options);
      }
      case Kind::Scatter: {
        gloo::ScatterOptions options(ranks_);
        std::vector<std::byte*> shares;
        for (size_t at = 0; root && at < all; at += bytes) shares.push_back(in + at);
        if (root) options.setInputs(shares, bytes);
        options.setOutput(out, bytes);
        options.setRoot(transfer.peer);
        return gloo::scatter(options);
      }
      case Kind::Send:
        return sends_.emplace_back(ranks_->createUnboundBuffer(in, bytes))
            ->send(transfer.peer, slot);
      case Kind::Receive:
        return receives_.emplace_back(ranks_->createUnboundBuffer(out, bytes))
            ->recv(transfer.peer, slot);
      case Kind::ReduceScatter: throw std::logic_error("Gloo has no reduce-scatter");
    }
  }

  std::shared_ptr<Transport> transport_;
  std::shared_ptr<gloo::Context> ranks_;
  std::vector<std::vector<char>> addresses_;
  std::vector<std::unique_ptr<Buffer>> sends_;
  std::vector<std::unique_ptr<Buffer>> receives_;
  std::string reason_;
};

}  // namespace
}  // namespace softwarp::collectives

softwarp::collectives::Mesh* softwarp_new_mesh() {
  return new (std::nothrow) softwarp::collectives::GlooMesh;
}
