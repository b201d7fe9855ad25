#include "observe/report/chart.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "observe/report/format.h"

namespace softwarp::observe {
namespace {

constexpr double kWidth = 960;
constexpr double kHeight = 280;
constexpr double kLeft = 72;
constexpr double kRight = kWidth - 24;
constexpr double kTop = 24;
constexpr double kBottom = kHeight - 28;

/// The step of 1, 2 or 5 times a power of ten that divides `range` into at most `most` parts.
double round_step(double range, double most) {
  const double power = std::pow(10, std::floor(std::log10(range / most)));
  for (const double factor : {1, 2, 5}) {
    if (range / (factor * power) <= most) return factor * power;
  }
  return 10 * power;
}

struct Scale {
  double seconds;
  double bytes;

  [[nodiscard]] double x(double time) const {
    return kLeft + std::clamp(time / seconds, 0.0, 1.0) * (kRight - kLeft);
  }
  [[nodiscard]] double y(double used) const {
    return kBottom - std::min(used / bytes, 1.0) * (kBottom - kTop);
  }
  [[nodiscard]] double y(uint64_t used) const { return y(static_cast<double>(used)); }
};

std::string level(const char* style, double y) {
  return fmt::format(R"(<line class="{}" x1="{}" x2="{}" y1="{:.1f}" y2="{:.1f}"/>)", style, kLeft,
                     kRight, y, y);
}

std::string label(const char* style, double x, double y, const char* anchor,
                  std::string_view text) {
  return fmt::format(R"(<text class="{}" x="{:.1f}" y="{:.1f}" text-anchor="{}">{}</text>)", style,
                     x, y, anchor, text);
}

std::string axes(const Scale& scale) {
  constexpr std::array kUnits{"B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
  const int power = static_cast<int>(std::log2(scale.bytes)) / 10;
  const double unit = std::pow(1024, power);
  std::string svg;
  const double rise = round_step(scale.bytes / unit, 6);
  for (int i = 0; i * rise * unit <= scale.bytes; ++i) {
    const double y = scale.y(i * rise * unit);
    svg += level("grid", y) + label("bytes", kLeft - 8, y + 4, "end",
                                    fmt::format("{:g} {}", i * rise, kUnits.at(power)));
  }
  const double run = round_step(scale.seconds, 10);
  for (int i = 0; i * run <= scale.seconds; ++i) {
    svg += label("time", scale.x(i * run), kBottom + 20, "middle", fmt::format("{:g} s", i * run));
  }
  return svg;
}

}  // namespace

std::string memory_chart(const DeviceReport& device, double seconds) {
  // Against the whole card, unless that would flatten the line.
  const bool whole_card = device.used_memory_peak >= device.total_memory / 4;
  const auto peak = static_cast<double>(device.used_memory_peak);
  const double top = whole_card ? static_cast<double>(device.total_memory) : peak * 1.1;
  const Scale scale{std::clamp(seconds, 1e-3, 1e12), std::max(top, 10.0)};

  std::string svg = fmt::format(
      R"(<svg viewBox="0 0 {} {}" role="img" aria-label="Memory of GPU {} over time">{})", kWidth,
      kHeight, device.index, axes(scale));
  svg += fmt::format(R"(<path class="memory" d="M{} {})", kLeft, kBottom);
  double peak_x = -1;
  for (const auto& [time, highest, last] : device.memory_over_time) {
    svg += fmt::format("H{:.1f}V{:.1f}V{:.1f}", scale.x(time), scale.y(highest), scale.y(last));
    if (peak_x < 0 && highest == device.used_memory_peak) peak_x = scale.x(time);
  }
  svg += fmt::format(R"(H{}V{}Z"/>)", kRight, kBottom);

  const bool peak_on_right = peak_x > kWidth / 2;
  if (whole_card) {
    svg += level("capacity", kTop) + label("capacity", peak_on_right ? kLeft : kRight, kTop - 8,
                                           peak_on_right ? "start" : "end",
                                           "capacity " + bytes_text(device.total_memory));
  }
  if (peak_x >= 0) {
    svg += label("peak", peak_x, scale.y(peak) - 8, peak_on_right ? "end" : "start",
                 "peak " + bytes_text(device.used_memory_peak));
  }
  return svg + "</svg>\n";
}

}  // namespace softwarp::observe
