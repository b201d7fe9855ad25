#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "ptx/image/source.h"

namespace softwarp::ptx {

/// The options of ptxas that change a kernel's resource usage.
struct PtxasOptions {
  std::optional<uint32_t> max_registers;  ///< --maxrregcount
  std::optional<uint32_t> max_threads;    ///< --maxntid
  std::optional<uint32_t> optimization;   ///< --opt-level
  bool debug = false;                     ///< --device-debug
  bool fmad = true;

  /// Applies the options on a command line, and ignores the rest of it.
  void read(std::string_view command_line);
  [[nodiscard]] std::vector<std::string> arguments() const;
};

/// Notes the options of `command_line` in a comment at the end of the text. There they change no
/// line number, and last through cuLinkComplete.
void add_ptxas_options(Source& source, std::string_view command_line);

/// The options that add_ptxas_options() has recorded.
[[nodiscard]] PtxasOptions ptxas_options(const Source& source);

}  // namespace softwarp::ptx
