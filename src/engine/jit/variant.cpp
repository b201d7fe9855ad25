#include "engine/jit/variant.h"

#include <utility>

#include "engine/jit/cache.h"

namespace softwarp::engine::jit {
namespace {

// The time in slower code after which a kernel is compiled: a fixed part, and a part for each
// instruction. It is about a third of what compiling costs.
constexpr uint64_t kHotNanoseconds = 20'000'000;
constexpr uint64_t kHotNanosecondsPerInstruction = 60'000;

constexpr std::chrono::seconds kLongestWait{10};

}  // namespace

Source::Source(const ir::Kernel& lowered)
    : kernel(lowered), reads(ir::count_reads(kernel.blocks, kernel.registers.size())) {
  Request request{kernel, {}};
  addresses = take_out_addresses(request.kernel);
  digest = jit::digest({encode(std::move(request))});
}

Variant::Variant(const Source& source, Options options, uint32_t threshold_scale)
    : source_(source),
      options_(std::move(options)),
      threshold_(threshold_scale * (kHotNanoseconds + kHotNanosecondsPerInstruction *
                                                          source.kernel.instruction_count())),
      is_settled_(!options_.shuffles) {
  if (is_settled()) compilation_.emplace(source.kernel.name, source.digest + encode(options_));
}

void Variant::settle(bool resumable) {
  std::call_once(settled_, [&] {
    // Resumable code has other regions, and so another order of warps.
    compilation_.emplace(source_.kernel.name,
                         source_.digest + encode(options_) + (resumable ? '1' : '0'));
    start(resumable, false);
    compilation_->wait();
    is_settled_ = true;
  });
}

void Variant::start(bool resumable, bool in_background) {
  const auto make_request = [&] {
    Request request{source_.kernel, options_, resumable};
    take_out_addresses(request.kernel);
    return request;
  };
  compilation_->start(make_request, in_background);
}

void Variant::add_time(uint64_t nanoseconds, bool in_long_loop) {
  if (in_long_loop) has_long_loop_ = true;
  if (time_.fetch_add(nanoseconds, std::memory_order_relaxed) + nanoseconds < threshold_) return;
  if (options_.shuffles) return settle(has_long_loop_);
  start(has_long_loop_, true);
}

void Variant::compile_now() {
  if (entry() != nullptr) return;
  if (options_.shuffles) return settle(false);
  start(false, false);
  compilation_->wait();
}

void Variant::finish_interrupted() {
  if (options_.shuffles) return;
  const std::optional<bool> resumable = compilation_->interrupted();
  if (!resumable) return;
  std::call_once(resumed_, [&] {
    start(*resumable, false);
    compilation_->wait(kLongestWait);
  });
}

const Handover& Variant::handover() {
  std::call_once(planned_, [this] {
    CodeInfo info{};
    entry()(nullptr, &info);
    handover_ =
        std::make_unique<Handover>(source_.kernel, options_.assumptions, info.resumable != 0);
  });
  return *handover_;
}

}  // namespace softwarp::engine::jit
