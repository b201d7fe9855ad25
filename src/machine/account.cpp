#include "machine/account.h"

#include <algorithm>

#include "machine/ledger_file.h"
#include "support/clock.h"

namespace softwarp::machine {

namespace {

constexpr uint64_t kReapPeriodNs = 10'000'000;

}  // namespace

Account::Account(Ledger& ledger, uint32_t card)
    : ledger_(ledger), file_(*ledger.file_), card_(card) {}

ClientEntry& Account::entry() {
  if (entry_ == nullptr) {
    file_.reap(card_);
    entry_ = &file_.add_client(card_, liveness_);
  }
  return *entry_;
}

bool Account::charge_locked(uint64_t bytes) {
  ClientEntry& client = entry();
  CardEntry& card = file_.card(card_);
  // Reaping dead processes costs system calls. It is done periodically, and whenever their memory
  // could cause a new peak or an out-of-memory error.
  if (card.used != client.used && (bytes > card.peak - card.used || now_ns() > card.next_reap_ns)) {
    file_.reap(card_);
    card.next_reap_ns = now_ns() + kReapPeriodNs;
  }
  if (bytes > card.total - card.used) return false;
  file_.set_used(client, client.used + bytes);
  return true;
}

bool Account::charge(uint64_t bytes) {
  if (bytes == 0) return true;
  const std::scoped_lock lock(file_);
  return charge_locked(bytes);
}

void Account::refund(uint64_t bytes) {
  if (bytes == 0) return;
  const std::scoped_lock lock(file_);
  file_.set_used(entry(), entry().used - bytes);
}

void Account::share(uint64_t object, uint64_t bytes) {
  const std::scoped_lock lock(file_);
  file_.add_hold({object, bytes, file_.index_of(entry()), true});
}

bool Account::hold(uint64_t object, uint64_t bytes) {
  const std::scoped_lock lock(file_);
  const uint32_t client = file_.index_of(entry());
  const bool first = std::ranges::count(file_.holds(), object, &HoldEntry::object) == 0;
  HoldEntry& hold = file_.add_hold({object, bytes, client, false});
  if (!first) return true;
  hold.charged = charge_locked(bytes);
  if (!hold.charged) file_.drop(hold);
  return hold.charged;
}

void Account::drop(uint64_t object) {
  const std::scoped_lock lock(file_);
  const uint32_t client = file_.index_of(entry());
  const auto hold = std::ranges::find_if(file_.holds(), [&](const HoldEntry& each) {
    return each.object == object && each.client == client;
  });
  if (hold != file_.holds().end()) file_.drop(*hold);
}

void Account::add_context() {
  const std::scoped_lock lock(file_);
  ++entry().contexts;
}

void Account::remove_context() {
  const std::scoped_lock lock(file_);
  --entry().contexts;
}

void Account::begin(Activity activity) {
  const auto which = static_cast<size_t>(activity);
  if (entry_ == nullptr) {
    const std::scoped_lock lock(file_);
    entry();
  }
  const std::scoped_lock lock(running_[which].mutex);
  if (running_[which].count++ == 0) entry_.load()->busy[which].start(now_ns());
}

void Account::end(Activity activity) {
  const auto which = static_cast<size_t>(activity);
  const std::scoped_lock lock(running_[which].mutex);
  if (--running_[which].count != 0) return;
  const uint64_t now = now_ns();
  file_.card(card_).busy[which].add(entry_.load()->busy[which].stop(now), now);
}

}  // namespace softwarp::machine
