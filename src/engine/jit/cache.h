#pragma once

#include <cstdint>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>

namespace softwarp::engine::jit {

/// BLAKE2b-256 of the parts and their lengths, as 64 hexadecimal digits.
std::string digest(std::initializer_list<std::string_view> parts);

/// Compiled code on disk, one file for each key, shared by all of a user's processes.
///
/// Its contents get run, so a folder or file that another user owns or may write is never read.
class Cache {
 public:
  /// Touches nothing. With a capacity of 0 it never does.
  Cache(std::string folder, uint64_t capacity);
  /// From SOFTWARP_CACHE_DIR and SOFTWARP_CACHE_SIZE. Throws Error if either is wrong.
  static Cache from_environment();

  [[nodiscard]] bool is_enabled() const { return capacity_ != 0; }

  /// Nothing, if the entry is missing, damaged or of another format. `key` is a digest().
  [[nodiscard]] std::optional<std::string> find(const std::string& key) const;
  /// Then removes the entries used longest ago, down to the capacity. Throws Error.
  void store(const std::string& key, std::string_view code) const;

 private:
  std::string folder_;
  uint64_t capacity_;
};

}  // namespace softwarp::engine::jit
