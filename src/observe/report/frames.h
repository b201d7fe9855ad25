#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

namespace softwarp::observe {

/// One place that a finding's text names. A part that the text lacks is empty or 0.
struct Frame {
  std::string_view function;
  std::string_view file;
  uint32_t line = 0;
};

/// Reads the places, innermost first, in texts such as "a.h:3, inlined at a.cu:9", "f(int) at
/// a.cu:4, called by main in app" and "a write by kernel 'f' at a.cu:3 on stream 2, launched by
/// step at train.py:12".
[[nodiscard]] std::vector<Frame> frames_in(std::string_view text);

}  // namespace softwarp::observe
