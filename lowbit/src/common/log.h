#pragma once

// Log lines on standard error.

#include <sstream>
#include <string>

namespace lowbit {

enum class LogLevel { Off, Warning, Info, Debug };

/// From LOWBIT_LOG_LEVEL, which is read once.
LogLevel log_level();

void write_log(const std::string& line);

template <class... Parts>
void log(LogLevel level, const Parts&... parts) {
  if (level > log_level()) return;
  std::ostringstream line;
  (line << ... << parts);
  write_log(line.str());
}

}  // namespace lowbit
