#include "device/streams/work.h"

#include <algorithm>
#include <atomic>
#include <chrono>
#include <thread>
#include <type_traits>

#include "device/contexts/context.h"
#include "device/queues/exit_gate.h"
#include "device/queues/queue.h"
#include "support/device_address.h"

namespace softwarp::device {
namespace {

constexpr unsigned kConditionMask = 3;

template <class Word>
std::atomic_ref<Word> word_at(CUdeviceptr address) {
  return std::atomic_ref<Word>(*static_cast<Word*>(host_pointer(address)));
}

template <class Word>
bool holds(unsigned condition, Word seen, Word value) {
  switch (condition) {
    case CU_STREAM_WAIT_VALUE_GEQ: return static_cast<std::make_signed_t<Word>>(seen - value) >= 0;
    case CU_STREAM_WAIT_VALUE_EQ: return seen == value;
    case CU_STREAM_WAIT_VALUE_AND: return (seen & value) != 0;
    default: return ~(seen | value) != 0;
  }
}

// Any thread, kernel or process may store to the word, so there is nothing to do but poll.
template <class Word>
void wait_for(const Context& context, CUdeviceptr address, Word value, unsigned condition) {
  using std::chrono::microseconds;
  microseconds pause(1);
  while (!holds(condition, word_at<Word>(address).load(), value)) {
    context.check();
    expect_to_block();
    std::this_thread::sleep_for(pause);
    pause = std::min(pause * 2, microseconds(500));
  }
}

void check_word(const Context& context, CUdeviceptr address, uint64_t size, Access access) {
  if (address % size != 0 || !context.memory().can_access(address, size, access)) {
    throw Error(Status::InvalidValue, "{:#x} is not an aligned {}-byte word of device memory",
                address, size);
  }
}

void check_flags(unsigned flags, unsigned known) {
  require((flags & ~known) == 0, "unknown bits in the memory operation's flags {:#x}", flags);
}

}  // namespace

void LibraryCall::run() const {
  const ExitGate gate;
  body();
}

void StreamMemOps::check() const {
  for (const CUstreamBatchMemOpParams& step : operations) {
    switch (step.operation) {
      case CU_STREAM_MEM_OP_WAIT_VALUE_32:
      case CU_STREAM_MEM_OP_WAIT_VALUE_64:
        check_flags(step.waitValue.flags, kConditionMask | CU_STREAM_WAIT_VALUE_FLUSH);
        check_word(*context, step.waitValue.address,
                   step.operation == CU_STREAM_MEM_OP_WAIT_VALUE_32 ? 4 : 8, Access::Read);
        break;
      case CU_STREAM_MEM_OP_WRITE_VALUE_32:
      case CU_STREAM_MEM_OP_WRITE_VALUE_64:
        check_flags(step.writeValue.flags, CU_STREAM_WRITE_VALUE_NO_MEMORY_BARRIER);
        check_word(*context, step.writeValue.address,
                   step.operation == CU_STREAM_MEM_OP_WRITE_VALUE_32 ? 4 : 8, Access::Write);
        break;
      case CU_STREAM_MEM_OP_BARRIER:
      case CU_STREAM_MEM_OP_FLUSH_REMOTE_WRITES: break;
      case CU_STREAM_MEM_OP_ATOMIC_REDUCTION:
        throw Error(Status::NotSupported,
                    "CU_STREAM_MEM_OP_ATOMIC_REDUCTION is not supported; use a kernel");
      default:
        throw Error(Status::InvalidValue, "invalid memory operation type {}",
                    static_cast<int>(step.operation));
    }
  }
}

void StreamMemOps::run() const {
  for (const CUstreamBatchMemOpParams& step : operations) {
    const auto& wait = step.waitValue;
    const auto& write = step.writeValue;
    switch (step.operation) {
      case CU_STREAM_MEM_OP_WAIT_VALUE_32:
        wait_for(*context, wait.address, wait.value, wait.flags & kConditionMask);
        break;
      case CU_STREAM_MEM_OP_WAIT_VALUE_64:
        wait_for(*context, wait.address, wait.value64, wait.flags & kConditionMask);
        break;
      case CU_STREAM_MEM_OP_WRITE_VALUE_32: word_at<uint32_t>(write.address) = write.value; break;
      case CU_STREAM_MEM_OP_WRITE_VALUE_64: word_at<uint64_t>(write.address) = write.value64; break;
      default: break;  // A barrier or a flush: the accesses above are sequentially consistent.
    }
  }
}

}  // namespace softwarp::device
