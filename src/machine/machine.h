#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "machine/profile.h"

// The virtual machine's cards. A SPEC is the value of --gpu: profiles with optional counts.
namespace softwarp::machine {

inline constexpr std::string_view kDefaultSpec = "a100:8";
inline constexpr size_t kMaxCards = 64;

/// The driver branch that goes with the CUDA version of the headers.
inline constexpr std::string_view kDriverVersion = "620.00.00";
inline constexpr int kCudaVersion = 13050;

struct PciAddress {
  uint32_t domain = 0;
  uint32_t bus = 0;
  uint32_t device = 0;

  /// Reads "domain:bus:device.function", "domain:bus:device" or "bus:device.function".
  [[nodiscard]] static std::optional<PciAddress> parse(std::string_view text);
  /// "0000:07:00.0".
  [[nodiscard]] std::string text() const;
  /// "00000000:07:00.0", as NVML writes it.
  [[nodiscard]] std::string long_text() const { return "0000" + text(); }

  bool operator==(const PciAddress&) const = default;
};

/// One card. Its identity follows from the SPEC alone, so all processes of a run agree on it.
struct Card {
  Profile profile;
  uint32_t index = 0;  ///< In the machine, as NVML counts: CUDA_VISIBLE_DEVICES has no effect.
  std::array<uint8_t, 16> uuid{};
  PciAddress pci;

  /// "GPU-xxxxxxxx-xxxx-xxxx-xxxx-xxxxxxxxxxxx".
  [[nodiscard]] std::string uuid_text() const;
};

/// Whether kernels on one card can be given access to the memory of the other.
[[nodiscard]] bool can_access_peer(const Card& card, const Card& peer);

/// Whether they are peers through the machine's one NVLink switch, and not through PCIe.
[[nodiscard]] bool joined_by_nvlink(const Card& card, const Card& peer);

/// SOFTWARP_GPU, or else what FakeGPU's variables ask for, or else the default. Not validated.
[[nodiscard]] std::string spec_from_environment();

/// The cards of a SPEC such as "a100", "t4:2,a100:4" or "./mine.yaml:2". A wrong SPEC throws.
[[nodiscard]] std::vector<Card> parse_spec(std::string_view spec);

/// Those of `cards` that this value of CUDA_VISIBLE_DEVICES selects, in its order.
[[nodiscard]] std::vector<Card> select_visible(const std::vector<Card>& cards,
                                               std::string_view selection);

/// The cards of this process.
struct Machine {
  std::vector<Card> cards;    ///< All of them, by index: NVML's view.
  std::vector<Card> visible;  ///< By CUDA device ordinal. May be empty.

  /// From spec_from_environment() and CUDA_VISIBLE_DEVICES. A wrong SPEC or profile throws.
  [[nodiscard]] static Machine from_environment();
};

}  // namespace softwarp::machine
