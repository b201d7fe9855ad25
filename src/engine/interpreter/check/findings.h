#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <utility>

#include "engine/interpreter/check/launch_checker.h"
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
    uint64_t pointer = 0;
    std::string other{};
    std::string missing{};
  };

  explicit Findings(LaunchChecker& launch) : launch_(launch) {}
  Findings(const Findings&) = delete;
  Findings& operator=(const Findings&) = delete;
  ~Findings() {
    for (const auto& [key, entry] : entries_) {
      if (entry.repeats == 0 || (entry.is_held && launch_.has_bad_access)) continue;
      inspector->found(entry.finding, entry.repeats, *launch_.operation);
    }
  }

  /// `kind` is a string literal. `describe` returns Details, and is called for the first alone.
  /// `may_be_a_symptom` holds the finding back to the end, and drops it if the launch has a race or
  /// an overrun, since those leave memory unwritten too.
  template <class Describe>
  void add(std::string_view kind, const Warp& warp, const Step* step, uint32_t lane,
           Describe describe, bool may_be_a_symptom = false) {
    const auto [place, is_new] = entries_.try_emplace({step, kind});
    if (!is_new) {
      ++place->second.repeats;
      return;
    }
    Details details = describe();
    place->second.finding = {kind,
                             std::move(details.message),
                             location(warp, step, lane),
                             std::move(details.variable),
                             details.address,
                             details.pointer,
                             std::move(details.other),
                             std::move(details.missing)};
    if (kind == "race" || kind == "out-of-bounds") launch_.has_bad_access = true;
    place->second.is_held = may_be_a_symptom;
    place->second.repeats = may_be_a_symptom ? 1 : 0;
    if (!may_be_a_symptom) inspector->found(place->second.finding, 1, *launch_.operation);
  }

  [[nodiscard]] bool has(const Step* step, std::string_view kind) const {
    return entries_.contains({step, kind});
  }

  static ThreadLocation location(const Warp& warp, const Step* step, uint32_t lane) {
    return {warp.block.grid.kernel.name, warp.block.code.source(step), warp.block.position,
            warp.thread_position(lane)};
  }

  /// "thread (1,0,0)"
  static std::string thread(const Warp& warp, uint32_t lane) {
    const Dim3 place = warp.thread_position(lane);
    return fmt::format("thread ({},{},{})", place.x, place.y, place.z);
  }

 private:
  struct Entry {
    Finding finding;
    uint64_t repeats = 0;
    bool is_held = false;
  };

  LaunchChecker& launch_;
  std::map<std::pair<const Step*, std::string_view>, Entry> entries_;
};

}  // namespace softwarp::engine::interpreter
