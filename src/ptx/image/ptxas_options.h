#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "ptx/image/source.h"

namespace softwarp::ptx {

/// Those options of ptxas that change what a kernel takes of a card.
struct PtxasOptions {
  std::optional<uint32_t> max_registers;  ///< --maxrregcount
  std::optional<uint32_t> max_threads;    ///< --maxntid
  std::optional<uint32_t> optimization;   ///< --opt-level
  bool debug = false;                     ///< --device-debug
  bool fmad = true;

  /// Takes over what a command line sets, and passes over the rest of it.
  void read(std::string_view command_line);
  [[nodiscard]] std::vector<std::string> arguments() const;
};

/// Notes the options of `command_line` in a comment at the end of the text. There they change no
/// line number, and last through cuLinkComplete.
void add_ptxas_options(Source& source, std::string_view command_line);

/// What has been noted so.
[[nodiscard]] PtxasOptions ptxas_options(const Source& source);

}  // namespace softwarp::ptx
