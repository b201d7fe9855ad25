#include "collectives/communicator.h"

#include <algorithm>
#include <thread>

#include "collectives/step.h"
#include "device/contexts/context.h"
#include "device/streams/collective_work.h"
#include "machine/run.h"
#include "support/environment.h"
#include "support/message.h"
#include "support/thread.h"

namespace softwarp::collectives {
namespace {

using namespace std::chrono_literals;

constexpr auto kTimeToAbort = 3s;
constexpr auto kTimeToLearnCause = 1s;

/// What a rank tells the others when they split.
struct Offer {
  int32_t color;
  int32_t key;
  Seat seat;
};

/// Each run has a machine of its own, and a folder with a random name.
uint64_t identify_card(const device::Context& context) {
  return std::hash<std::string>{}(machine::Run::current().folder() +
                                  context.device().card().uuid_text());
}

/// The exception being handled.
Error current_error() {
  try {
    throw;
  } catch (const Error& error) {
    return error;
  } catch (const std::bad_alloc&) {
    return {kSystemFailure, "the host is out of memory"};
  } catch (const std::exception& error) {
    return {Status::Unknown, "{}", error.what()};
  }
}

}  // namespace

Communicator::Communicator(device::Context& context)
    : context_(context),
      seconds_(env::kNcclTimeout.get()),
      card_(identify_card(context)),
      turns_(std::make_shared<device::CommunicatorOrder>()) {}

Communicator::~Communicator() = default;

Communicator::Handle Communicator::join(device::Context& context, const UniqueId& id, int rank,
                                        int size) {
  id.check();
  auto made = std::make_shared<Communicator>(context);
  made->rank_ = rank;
  made->size_ = size;
  auto door = std::make_shared<Door>();
  const Hello hello{{}, rank, size, made->seconds_, door->seat(made->card_)};
  made->start(std::move(door),
              [id, hello](Communicator& self) { return id.meet(hello, [&] { self.check(); }); });
  return made;
}

Communicator::Handle Communicator::split(int color, int key, std::span<const int> absent) {
  const auto peers = [&] {
    const std::scoped_lock lock(mutex_);
    return peers_;
  }();
  if (!peers) check();
  auto made = std::make_shared<Communicator>(context_);
  auto door = std::make_shared<Door>();
  const Offer own{color, key, door->seat(card_)};
  std::vector<Peers::IpcHandle> tickets;
  for (int peer = 0; peer < size_; ++peer) {
    if (peer == rank_ || std::ranges::count(absent, peer) != 0) continue;
    peers->send(peer, Tag::Offer, bytes_of_one(own));
    tickets.push_back(peers->expect(peer, Tag::Offer));
  }
  if (color == kNoColor) return nullptr;

  made->start(std::move(door),
              [peers, tickets, own, old_rank = rank()](Communicator& self) mutable {
                Patience patience(
                    self.seconds_, fmt::format("rank {}", old_rank),
                    [] { return "to split the communicator"; }, [&] { self.check(); });
                std::map<std::pair<int, int>, Seat> members{{{own.key, old_rank}, own.seat}};
                while (!tickets.empty()) {
                  const auto [peer, body] = peers->receive(tickets, patience);
                  const Offer offer = values_in<Offer>(body).front();
                  if (offer.color == own.color) members[{offer.key, peer}] = offer.seat;
                }
                std::vector<Seat> seats;
                for (const auto& [order, seat] : members) {
                  if (order.second == old_rank) self.rank_ = static_cast<int>(seats.size());
                  seats.push_back(seat);
                }
                self.size_ = static_cast<int>(seats.size());
                return seats;
              });
  return made;
}

void Communicator::start(std::shared_ptr<Door> door, FindSeats find_seats) {
  auto body = [self = shared_from_this(), door = std::move(door),
               find_seats = std::move(find_seats)]() mutable {
    try {
      self->connect(*door, find_seats(*self));
    } catch (...) {
      self->fail_with_cause(current_error());
    }
    door.reset();
    const std::scoped_lock lock(self->mutex_);
    self->connecting_ = false;
    self->changed_.notify_all();
  };
  if (!start_thread("softwarp-join", std::move(body))) {
    throw Error(kSystemFailure, "cannot start a thread for a communicator");
  }
}

void Communicator::connect(Door& door, const std::vector<Seat>& seats) {
  const auto interrupt = [this] { check(); };
  Patience patience(
      seconds_, fmt::format("rank {}", rank()), [] { return "to connect"; }, interrupt);
  const auto peers = std::make_shared<Peers>(rank_, seats, door, patience);
  {
    const std::scoped_lock lock(mutex_);
    peers_ = peers;
  }
  // After a fault the context skips its work, for which the others would wait in vain.
  const auto watch_card = [self = shared_from_this()] {
    if (self->context_.fault() == CUDA_SUCCESS) return;
    self->fail(Error(Status::LaunchFailure, "the card of rank {} has failed with CUDA error {}",
                     self->rank(), static_cast<int>(self->context_.fault())),
               true);
  };
  peers->listen(
      {[self = shared_from_this()](const Error& error) { self->fail(error, false); }, watch_card});

  const auto mover = std::make_shared<Mover>(rank_, size_, seats[rank_].endpoint, seconds_);
  {
    const std::scoped_lock lock(mutex_);
    mover_ = mover;
  }
  check();
  const auto exchange = [&](Tag tag, const auto& body_for) {
    std::vector<Peers::IpcHandle> tickets;
    for (int peer = 0; peer < size_; ++peer) {
      if (peer == rank_) continue;
      peers->send(peer, tag, body_for(peer));
      tickets.push_back(peers->expect(peer, tag));
    }
    std::map<int, std::string> bodies;
    while (!tickets.empty()) bodies.insert(peers->receive(tickets, patience));
    return bodies;
  };
  const auto addresses = exchange(Tag::Address, [&](int peer) { return mover->address(peer); });
  for (const auto& [peer, address] : addresses) mover->connect(peer, address);
  exchange(Tag::Connected, [](int) { return ""; });
  agreement_ = std::make_unique<Agreement>(rank_, size_, seconds_, interrupt);
}

bool Communicator::connecting() const {
  const std::scoped_lock lock(mutex_);
  return connecting_;
}

void Communicator::await_connection() const {
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [&] { return !connecting_; });
}

std::optional<Error> Communicator::failure() const {
  const std::scoped_lock lock(mutex_);
  return failure_;
}

void Communicator::check() const {
  if (const auto error = failure()) throw Error(*error);
}

void Communicator::explain_failure() {
  if (!explained_.exchange(true)) print_message("NCCL: " + failure()->message());
}

void Communicator::run(const std::vector<Operation>& operations) {
  const auto set_busy = [&](bool busy) {
    const std::scoped_lock lock(mutex_);
    busy_ = busy;
  };
  const std::scoped_lock running(running_);
  set_busy(true);
  try {
    // As in NCCL, a group's collectives come first.
    std::vector<Operation> point_to_point;
    for (const Operation& operation : operations) {
      if (operation.point_to_point()) {
        point_to_point.push_back(operation);
      } else {
        take_step({operation});
      }
    }
    if (!point_to_point.empty()) take_step(std::move(point_to_point));
  } catch (...) {
    fail(current_error(), true);
    hold_stream();
  }
  set_busy(false);
}

void Communicator::take_step(std::vector<Operation> operations) {
  check();
  Step step(rank_, context_.device().ordinal(), std::move(operations));
  try {
    step.run(*agreement_, *peers_, *mover_);
  } catch (...) {
    fail_with_cause(current_error());
    mover_->abandon();
    peers_->set_moving(false);
    throw;
  }
}

// When a connection breaks, the news of why may be a moment behind.
void Communicator::fail_with_cause(const Error& error) {
  const auto deadline = std::chrono::steady_clock::now() + kTimeToLearnCause;
  while (peers_ && error.status() == kBrokenConnection && !failure() &&
         std::chrono::steady_clock::now() < deadline) {
    if (const auto death = peers_->death()) return fail(*death, true);
    std::this_thread::sleep_for(1ms);
  }
  fail(error, true);
}

void Communicator::fail(const Error& error, bool tell_peers) {
  std::unique_lock lock(mutex_);
  if (failure_) return;
  failure_ = error;
  const auto peers = peers_;
  const auto mover = mover_;
  lock.unlock();
  if (peers && tell_peers) peers->send_to_all(Tag::Failed, encode(error));
  if (peers) peers->wake();
  if (mover) mover->abort();
}

// On a card the stream would hang. That leaves a program that polls for errors free to abort and
// carry on, and lets no other program read the missing results.
void Communicator::hold_stream() {
  std::unique_lock lock(mutex_);
  if (interrupted_) return;
  const std::string message = failure_->message();
  lock.unlock();
  explain_failure();
  lock.lock();
  if (changed_.wait_for(lock, kTimeToAbort, [&] { return interrupted_; })) return;
  lock.unlock();
  context_.fail(
      Error(Status::LaunchFailure, "an NCCL operation failed and was not aborted: {}", message));
}

void Communicator::interrupt(std::string_view deed) {
  const Error error(kRemoteFailure, "rank {} {}", rank(), deed);
  std::unique_lock lock(mutex_);
  interrupted_ = true;
  changed_.notify_all();
  // An idle rank must leave its connections alone, since its last bytes may be on their way.
  if (!busy_ && !connecting_) {
    if (!failure_) failure_ = error;
    return;
  }
  lock.unlock();
  fail(error, true);
}

void Communicator::close(std::string_view deed) {
  await_connection();
  const std::scoped_lock running(running_);
  std::unique_lock lock(mutex_);
  if (!failure_) failure_ = Error(kMisuse, "rank {} {}", rank(), deed);
  const auto peers = std::exchange(peers_, nullptr);
  const auto mover = std::exchange(mover_, nullptr);
  lock.unlock();
  if (peers) peers->leave(deed);
}

}  // namespace softwarp::collectives
