#pragma once

#include <gloo/transport/context.h>

#include <atomic>
#include <memory>
#include <mutex>
#include <set>
#include <stdexcept>

namespace softwarp::collectives {

/// Wraps a Gloo transport so that abort() ends every wait. When a connection breaks, Gloo itself
/// wakes threads that wait for a transfer yet to begin, but not those that wait for a partial one.
class Transport final : public gloo::transport::Context {
 public:
  using Buffer = gloo::transport::UnboundBuffer;
  using Pair = std::unique_ptr<gloo::transport::Pair>;

  Transport(std::shared_ptr<Context> inner, std::chrono::milliseconds timeout)
      : Context(inner->rank, inner->size), inner_(std::move(inner)) {
    setTimeout(timeout);
    inner_->setTimeout(timeout);
  }

  Pair& getPair(int peer) override { return inner_->getPair(peer); }
  Pair& createPair(int peer) override { return inner_->createPair(peer); }
  std::unique_ptr<Buffer> createUnboundBuffer(void* address, size_t bytes) override {
    return std::make_unique<TrackedBuffer>(*this, address, bytes);
  }

  void abort() noexcept {
    if (aborted_.exchange(true)) return;
    try {
      // A wait that times out fails every connection, which no other public call does.
      inner_->createUnboundBuffer(nullptr, 0)->waitRecv(std::chrono::milliseconds(1));
    } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): it always throws.
    }
    const std::scoped_lock lock(mutex_);
    for (Buffer* buffer : buffers_) {
      buffer->abortWaitRecv();
      buffer->abortWaitSend();
    }
  }

 private:
  class TrackedBuffer final : public Buffer {
   public:
    TrackedBuffer(Transport& owner, void* address, size_t bytes)
        : Buffer(address, bytes),
          owner_(owner),
          inner_(owner.inner_->createUnboundBuffer(address, bytes)) {
      const std::scoped_lock lock(owner_.mutex_);
      owner_.buffers_.insert(inner_.get());
    }
    ~TrackedBuffer() override {
      const std::scoped_lock lock(owner_.mutex_);
      owner_.buffers_.erase(inner_.get());
    }

    bool waitRecv(int* peer, std::chrono::milliseconds timeout) override {
      return completed(!owner_.aborted_ && inner_->waitRecv(peer, timeout));
    }
    bool waitSend(int* peer, std::chrono::milliseconds timeout) override {
      return completed(!owner_.aborted_ && inner_->waitSend(peer, timeout));
    }
    void abortWaitRecv() override { inner_->abortWaitRecv(); }
    void abortWaitSend() override { inner_->abortWaitSend(); }
    void send(int peer, uint64_t slot, size_t offset, size_t bytes) override {
      inner_->send(peer, slot, offset, bytes);
    }
    void recv(int peer, uint64_t slot, size_t offset, size_t bytes) override {
      inner_->recv(peer, slot, offset, bytes);
    }
    void recv(std::vector<int> peers, uint64_t slot, size_t offset, size_t bytes) override {
      inner_->recv(std::move(peers), slot, offset, bytes);
    }

   private:
    // Gloo's algorithms ignore what a wait returns.
    static bool completed(bool done) {
      if (!done) throw std::runtime_error("the transfer was aborted");
      return true;
    }

    Transport& owner_;
    std::unique_ptr<Buffer> inner_;
  };

  std::shared_ptr<Context> inner_;
  std::atomic<bool> aborted_{false};
  std::mutex mutex_;
  std::set<Buffer*> buffers_;
};

}  // namespace softwarp::collectives
