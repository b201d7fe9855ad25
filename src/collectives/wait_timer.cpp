#include "collectives/wait_timer.h"

#include "collectives/failure.h"
#include "support/message.h"

namespace softwarp::collectives {
namespace {

constexpr double kWarnAfterSeconds = 60;
constexpr size_t kMaxRanksNamed = 16;

std::string ranks_text(const std::vector<int>& ranks) {
  std::string text = ranks.size() == 1 ? "rank" : "ranks";
  for (size_t i = 0; i < ranks.size(); ++i) {
    if (i == kMaxRanksNamed) return text + fmt::format(" and {} more", ranks.size() - i);
    text += fmt::format("{} {}", i == 0 ? "" : ",", ranks[i]);
  }
  return text;
}

}  // namespace

WaitTimer::WaitTimer(double seconds, std::string waiter, std::function<std::string()> activity,
                     std::function<void()> interrupt)
    : seconds_(seconds),
      waiter_(std::move(waiter)),
      activity_(std::move(activity)),
      interrupt_(std::move(interrupt)) {}

void WaitTimer::check(const std::vector<int>& missing) {
  if (interrupt_) interrupt_();
  const std::chrono::duration<double> waited = std::chrono::steady_clock::now() - start_;
  const auto text = [&](double seconds) {
    return fmt::format("{} has waited {} s for {} {}", waiter_, seconds, ranks_text(missing),
                       activity_());
  };
  if (waited.count() >= seconds_) {
    throw Error(kTimeout, "{}; SOFTWARP_NCCL_TIMEOUT sets this limit", text(seconds_));
  }
  if (waited.count() >= kWarnAfterSeconds && !std::exchange(warned_, true)) {
    print_message(fmt::format("NCCL: {}, and still waits", text(kWarnAfterSeconds)));
  }
}

void WaitTimer::throw_peer_gone(int rank, std::string_view reason) const {
  throw Error(kRemoteFailure, "rank {} {}, and {} waits for it {}", rank, reason, waiter_,
              activity_());
}

}  // namespace softwarp::collectives
