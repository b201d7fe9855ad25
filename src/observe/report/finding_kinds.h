#pragma once

#include <algorithm>
#include <array>
#include <string_view>

namespace softwarp::observe {

struct FindingKind {
  std::string_view name;
  std::string_view description;
};

/// Every kind of finding, for suppressions and for SARIF's rules.
inline constexpr auto kFindingKinds = std::to_array<FindingKind>({
    {"out-of-bounds", "Access outside an allocation, a tensor or a variable"},
    {"use-after-free", "Access to freed memory"},
    {"misaligned", "Address that is not a multiple of the access size"},
    {"uninitialized", "Use of memory that was never written"},
    {"race", "Data race between threads of a kernel"},
    {"stream-race", "Data race between work on different streams"},
    {"host-race", "Data race between the host and queued work"},
    {"barrier", "Barrier that not all threads reach"},
    {"warp-operation", "Warp operation with a missing lane or a wrong mask"},
    {"deadlock", "Wait that cannot complete"},
    {"host-access", "Device pointer dereferenced by the host"},
    {"launch", "Launch that fails for lack of registers"},
    {"fault", "Kernel fault"},
    {"leak", "Memory still allocated at exit"},
});

/// Null if there is no such kind.
[[nodiscard]] inline const FindingKind* find_kind(std::string_view name) {
  const auto* found = std::ranges::find(kFindingKinds, name, &FindingKind::name);
  return found != kFindingKinds.end() ? found : nullptr;
}

}  // namespace softwarp::observe
