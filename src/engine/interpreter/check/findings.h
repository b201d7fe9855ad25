#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <utility>

#include "engine/interpreter/warp.h"
#include "engine/launch/inspector.h"

namespace softwarp::engine::interpreter {

/// Passes a block's findings on to the inspector: the first of each kind at an instruction at once,
/// and the count of repeats on destruction.
class Findings {
 public:
  struct Details {
    std::string message;
    std::string variable{};
    uint64_t address = 0;
  };

  Findings() = default;
  Findings(const Findings&) = delete;
  Findings& operator=(const Findings&) = delete;
  ~Findings() {
    for (const auto& [key, entry] : entries_) {
      if (entry.repeats != 0) inspector->found(entry.finding, entry.repeats);
    }
  }

  /// `kind` is a string literal. `describe` returns Details, and is called for the first alone.
  template <class Describe>
  void add(std::string_view kind, const Warp& warp, const Step* step, uint32_t lane,
           Describe describe) {
    const auto [place, is_new] = entries_.try_emplace({step, kind});
    if (!is_new) {
      ++place->second.repeats;
      return;
    }
    Details details = describe();
    place->second.finding = {kind, std::move(details.message), location(warp, step, lane),
                             std::move(details.variable), details.address};
    inspector->found(place->second.finding, 1);
  }

  [[nodiscard]] bool has(const Step* step, std::string_view kind) const {
    return entries_.contains({step, kind});
  }

  static ThreadLocation location(const Warp& warp, const Step* step, uint32_t lane) {
    return {warp.block.grid.kernel.name, warp.block.code.source(step), warp.block.position,
            warp.thread_position(lane)};
  }

  /// "thread (1,0,0)"
  static std::string thread(const BlockState& block, uint32_t number) {
    const Dim3 place = block.grid.launch.block.position(number);
    return fmt::format("thread ({},{},{})", place.x, place.y, place.z);
  }

 private:
  struct Entry {
    Finding finding;
    uint64_t repeats = 0;
  };

  std::map<std::pair<const Step*, std::string_view>, Entry> entries_;
};

}  // namespace softwarp::engine::interpreter
