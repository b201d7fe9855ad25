#include "engine/jit/cache.h"

#include <dirent.h>
#include <fcntl.h>
#include <sodium.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <memory>
#include <random>
#include <tuple>
#include <vector>

#include "support/align.h"
#include "support/cache_folder.h"
#include "support/descriptor.h"
#include "support/environment.h"
#include "support/error.h"

namespace softwarp::engine::jit {
namespace {

// An entry is KEY.code: this line, the digest of key and code, and the code.
constexpr std::string_view kFormat = "softwarp code 1\n";
constexpr std::string_view kSuffix = ".code";
constexpr size_t kDigits = 64;
constexpr uint64_t kDiskBlock = 4096;

std::filesystem::path choose_folder() {
  if (const auto chosen = env::kCacheDir.text(); !chosen.empty()) return chosen;
  if (const std::string root = cache_folder(); !root.empty()) return root + "/kernels";
  throw Error(Status::NotFound, "HOME names no folder; set SOFTWARP_CACHE_DIR");
}

bool is_private(const Descriptor& file) {
  const auto status = file.status();
  return status && status->st_uid == geteuid() && (status->st_mode & (S_IWGRP | S_IWOTH)) == 0;
}

/// Entries are reached through this descriptor, so the folder that is checked is the one used.
Descriptor open_folder(const std::string& path) {
  return Descriptor(open(path.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
}

void make_folders(const std::filesystem::path& path) {
  std::filesystem::path prefix;
  for (const auto& part : path) mkdir((prefix /= part).c_str(), S_IRWXU);
}

/// Also true of a file that is being written, or whose writer died.
bool is_entry(std::string_view name) {
  return name.find_first_not_of("0123456789abcdef") == kDigits &&
         name.substr(kDigits).starts_with(kSuffix);
}

void trim(const Descriptor& folder, uint64_t capacity) {
  const int copy = fcntl(folder.get(), F_DUPFD_CLOEXEC, 0);
  const std::unique_ptr<DIR, int (*)(DIR*)> listing(fdopendir(copy), closedir);
  if (!listing) {
    close(copy);
    return;
  }
  std::vector<std::tuple<time_t, long, uint64_t, std::string>> entries;
  uint64_t total = 0;
  while (const dirent* item = readdir(listing.get())) {
    struct stat status{};
    if (!is_entry(item->d_name) || fstatat(copy, item->d_name, &status, AT_SYMLINK_NOFOLLOW) != 0) {
      continue;
    }
    const uint64_t size = align_up(static_cast<uint64_t>(status.st_size), kDiskBlock);
    entries.emplace_back(status.st_mtim.tv_sec, status.st_mtim.tv_nsec, size, item->d_name);
    total += size;
  }
  if (total <= capacity) return;
  std::ranges::sort(entries);
  for (const auto& [seconds, nanoseconds, size, name] : entries) {
    unlinkat(copy, name.c_str(), 0);
    total -= size;
    if (total <= capacity) return;
  }
}

/// An entry's time of modification is that of its last use. The kernel's own stamp is too coarse
/// to order uses.
void mark_used(const Descriptor& entry) {
  std::array<timespec, 2> times{};
  clock_gettime(CLOCK_REALTIME, times.data());
  times[1] = times[0];
  futimens(entry.get(), times.data());
}

}  // namespace

std::string digest(std::initializer_list<std::string_view> parts) {
  std::array<unsigned char, kDigits / 2> sum{};
  crypto_generichash_blake2b_state state;
  crypto_generichash_blake2b_init(&state, nullptr, 0, sum.size());
  const auto add = [&](const void* bytes, size_t size) {
    crypto_generichash_blake2b_update(&state, static_cast<const unsigned char*>(bytes), size);
  };
  for (const std::string_view part : parts) {
    const uint64_t size = part.size();
    add(&size, sizeof(size));
    add(part.data(), part.size());
  }
  crypto_generichash_blake2b_final(&state, sum.data(), sum.size());
  std::array<char, kDigits + 1> digits{};
  return sodium_bin2hex(digits.data(), digits.size(), sum.data(), sum.size());
}

Cache::Cache(std::string folder, uint64_t capacity)
    : folder_(std::move(folder)), capacity_(capacity) {}

Cache Cache::from_environment() {
  const uint64_t capacity = env::kCacheSize.get();
  if (capacity == 0) return {"", 0};
  std::error_code ignored;
  return {std::filesystem::absolute(choose_folder(), ignored), capacity};
}

std::optional<std::string> Cache::find(const std::string& key) const {
  if (capacity_ == 0) return std::nullopt;
  const Descriptor folder = open_folder(folder_);
  if (!folder) return std::nullopt;
  const Descriptor entry(openat(folder.get(), (key + std::string(kSuffix)).c_str(),
                                O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK));
  if (!entry || !is_private(folder) || !is_private(entry)) return std::nullopt;

  const auto contents = entry.read(capacity_);
  constexpr size_t kHeader = kFormat.size() + kDigits;
  if (!contents || contents->size() < kHeader || !contents->starts_with(kFormat)) {
    return std::nullopt;
  }
  std::string code = contents->substr(kHeader);
  if (contents->compare(kFormat.size(), kDigits, digest({key, code})) != 0) return std::nullopt;
  mark_used(entry);
  return code;
}

void Cache::store(const std::string& key, std::string_view code) const {
  if (align_up(uint64_t{kFormat.size() + kDigits + code.size()}, kDiskBlock) > capacity_) return;
  const auto refuse = [&](const std::string& cause) {
    return Error(Status::NotPermitted, "cannot use {}: {}; set SOFTWARP_CACHE_DIR", folder_, cause);
  };
  make_folders(folder_);
  const Descriptor folder = open_folder(folder_);
  if (!folder) throw refuse(system_reason());
  if (!is_private(folder)) throw refuse("other users can write to it");

  // Readers see a whole entry or none. The digest covers what a power cut may leave.
  const int at = folder.get();
  const std::string name = key + std::string(kSuffix);
  const std::string draft = fmt::format("{}.{:08x}", name, std::random_device()());
  const Descriptor entry(openat(at, draft.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
  if (!entry) throw refuse(system_reason());
  if (!entry.write(fmt::format("{}{}{}", kFormat, digest({key, code}), code)) ||
      renameat(at, draft.c_str(), at, name.c_str()) != 0) {
    const int cause = errno;
    // A draft that is gone was trimmed by another writer.
    if (unlinkat(at, draft.c_str(), 0) == 0) throw refuse(system_reason(cause));
  }
  mark_used(entry);
  trim(folder, capacity_);
}

}  // namespace softwarp::engine::jit
