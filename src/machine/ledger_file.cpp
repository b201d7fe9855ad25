#include "machine/ledger_file.h"

#include <fcntl.h>
#include <sys/mman.h>

#include <algorithm>
#include <cstdlib>
#include <memory>

#include "support/clock.h"
#include "support/error.h"

namespace softwarp::machine {
namespace {

/// Part of the file's name, so that processes with different layouts never share a file.
constexpr int kVersion = 1;

std::string name_for(const std::vector<Card>& cards) {
  std::string identity;
  for (const Card& card : cards) {
    identity += fmt::format("{}/{},", card.profile.name, card.profile.memory_bytes);
  }
  return fmt::format("ledger{}-{:016x}", kVersion, std::hash<std::string>{}(identity));
}

[[noreturn]] void fail(const std::string& path) {
  throw Error(Status::OutOfMemory, "cannot keep the run's shared state in {}: {}", path,
              system_reason());
}

}  // namespace

LedgerFile::LedgerFile(const std::string& folder, const std::vector<Card>& cards)
    : path_(folder + "/" + name_for(cards)) {
  if (access(path_.c_str(), F_OK) != 0) create(cards);
  if (layout_ == nullptr) map(reopen());
}

LedgerFile::~LedgerFile() { munmap(layout_, sizeof(Layout)); }

Descriptor LedgerFile::reopen() const {
  return Descriptor(open(path_.c_str(), O_RDWR | O_CLOEXEC));
}

/// Initialises a temporary file and links it into place. If another process wins that race, its
/// file is used instead.
void LedgerFile::create(const std::vector<Card>& cards) {
  std::string temporary = path_ + ".XXXXXX";
  const Descriptor file(mkostemp(temporary.data(), O_CLOEXEC));
  if (!file || ftruncate(file.get(), sizeof(Layout)) != 0) fail(path_);
  map(file);
  commit(file, layout_, layout_->cards.data() + cards.size());
  pthread_mutexattr_t attributes;
  pthread_mutexattr_init(&attributes);
  pthread_mutexattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED);
  pthread_mutexattr_setrobust(&attributes, PTHREAD_MUTEX_ROBUST);
  pthread_mutex_init(&layout_->mutex, &attributes);
  layout_->start_ns = now_ns();
  for (const Card& each : cards) card(each.index).total = each.profile.memory_bytes;
  if (link(temporary.c_str(), path_.c_str()) != 0) {
    munmap(std::exchange(layout_, nullptr), sizeof(Layout));
  }
  unlink(temporary.c_str());
}

void LedgerFile::map(const Descriptor& file) {
  if (!file) fail(path_);
  void* start = mmap(nullptr, sizeof(Layout), PROT_READ | PROT_WRITE, MAP_SHARED, file.get(), 0);
  if (start == MAP_FAILED) fail(path_);
  madvise(start, sizeof(Layout), MADV_DONTDUMP);
  layout_ = static_cast<Layout*>(start);
}

/// The file is sparse, and touching a hole in a full file system would raise SIGBUS.
void LedgerFile::commit(const Descriptor& file, const void* begin, const void* end) const {
  const auto offset = [&](const void* place) {
    return static_cast<const char*>(place) - reinterpret_cast<const char*>(layout_);
  };
  if (fallocate(file.get(), 0, offset(begin), offset(end) - offset(begin)) != 0 &&
      errno == ENOSPC) {
    fail(path_);
  }
}

void LedgerFile::lock() {
  if (pthread_mutex_lock(&layout_->mutex) != EOWNERDEAD) return;
  // The previous owner died, perhaps in the middle of an update, so the sums are rebuilt.
  for (const ClientEntry& client : clients()) card(client.card).used = 0;
  for (const ClientEntry& client : clients()) card(client.card).used += client.used;
  pthread_mutex_consistent(&layout_->mutex);
}

void LedgerFile::unlock() { pthread_mutex_unlock(&layout_->mutex); }

std::span<ClientEntry> LedgerFile::clients() const {
  return {layout_->clients.data(), layout_->client_count};
}

std::span<HoldEntry> LedgerFile::holds() const {
  return {layout_->holds.data(), layout_->hold_count};
}

uint32_t LedgerFile::index_of(const ClientEntry& client) const {
  return &client - layout_->clients.data();
}

ClientEntry& LedgerFile::add_client(uint32_t card, std::optional<LivenessLock>& liveness) {
  const Descriptor file = reopen();
  if (!file) fail(path_);
  for (uint32_t index = 0; index < kMaxClients; ++index) {
    ClientEntry& client = layout_->clients[index];
    if (index == layout_->client_count) {
      commit(file, &client, &client + 1);
      ++layout_->client_count;
    }
    if (client.pid != 0) continue;
    liveness = LivenessLock::take(file, index, LivenessLock::Kind::Exclusive);
    if (!liveness) continue;
    std::construct_at(&client);
    client.card = card;
    client.pid = getpid();
    return client;
  }
  throw Error(Status::OutOfMemory,
              "a run supports at most {} pairs of a process and a card that it uses", kMaxClients);
}

HoldEntry& LedgerFile::add_hold(const HoldEntry& hold) {
  const auto free = std::ranges::find(holds(), 0U, &HoldEntry::object);
  if (free != holds().end()) return *free = hold;
  if (layout_->hold_count == kMaxHolds) {
    throw Error(Status::OutOfMemory, "a run supports at most {} exports and imports of memory",
                kMaxHolds);
  }
  HoldEntry& entry = layout_->holds[layout_->hold_count];
  commit(reopen(), &entry, &entry + 1);
  ++layout_->hold_count;
  return entry = hold;
}

void LedgerFile::set_used(ClientEntry& client, uint64_t used) {
  CardEntry& entry = card(client.card);
  entry.used += used - client.used;
  client.used = used;
  client.peak = std::max(client.peak, used);
  entry.peak = std::max(entry.peak, entry.used);
  entry.history.add(now_ns() - start_ns(), entry.used);
}

void LedgerFile::drop(HoldEntry& hold) {
  const HoldEntry dropped = std::exchange(hold, {});
  if (!dropped.charged) return;
  ClientEntry& holder = clients()[dropped.client];
  set_used(holder, holder.used - std::min(holder.used, dropped.bytes));
  const auto next_holder = std::ranges::find(holds(), dropped.object, &HoldEntry::object);
  if (next_holder == holds().end()) return;
  next_holder->charged = true;
  set_used(clients()[next_holder->client],
           clients()[next_holder->client].used + next_holder->bytes);
}

void LedgerFile::reap(uint32_t card) {
  Descriptor file;
  for (ClientEntry& client : clients()) {
    if (client.pid == 0 || client.card != card) continue;
    if (!file) file = reopen();
    if (LivenessLock::is_held(file, index_of(client))) continue;
    for (HoldEntry& hold : holds()) {
      if (hold.object != 0 && hold.client == index_of(client)) drop(hold);
    }
    if (client.used != 0) set_used(client, 0);
    client.pid = 0;
  }
}

}  // namespace softwarp::machine
