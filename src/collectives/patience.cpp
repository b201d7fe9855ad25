#include "collectives/patience.h"

#include "collectives/failure.h"
#include "support/message.h"

namespace softwarp::collectives {
namespace {

constexpr double kLongWait = 60;
constexpr size_t kMostNamed = 16;

std::string ranks_text(const std::vector<int>& ranks) {
  std::string text = ranks.size() == 1 ? "rank" : "ranks";
  for (size_t i = 0; i < ranks.size(); ++i) {
    if (i == kMostNamed) return text + fmt::format(" and {} more", ranks.size() - i);
    text += fmt::format("{} {}", i == 0 ? "" : ",", ranks[i]);
  }
  return text;
}

}  // namespace

Patience::Patience(double seconds, std::string waiter, std::function<std::string()> occasion,
                   std::function<void()> interrupt)
    : seconds_(seconds),
      waiter_(std::move(waiter)),
      occasion_(std::move(occasion)),
      interrupt_(std::move(interrupt)) {}

void Patience::check(const std::vector<int>& missing) {
  if (interrupt_) interrupt_();
  const std::chrono::duration<double> waited = std::chrono::steady_clock::now() - start_;
  const auto text = [&](double seconds) {
    return fmt::format("{} has waited {} s for {} {}", waiter_, seconds, ranks_text(missing),
                       occasion_());
  };
  if (waited.count() >= seconds_) {
    throw Error(kTimeout, "{}; SOFTWARP_NCCL_TIMEOUT sets this limit", text(seconds_));
  }
  if (waited.count() >= kLongWait && !std::exchange(warned_, true)) {
    print_message(fmt::format("NCCL: {}, and still waits", text(kLongWait)));
  }
}

void Patience::give_up_on(int rank, std::string_view fate) const {
  throw Error(kRemoteFailure, "rank {} {}, and {} waits for it {}", rank, fate, waiter_,
              occasion_());
}

}  // namespace softwarp::collectives
