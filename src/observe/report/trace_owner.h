#pragma once

#include <string>
#include <string_view>
#include <vector>

// Creates and finishes a trace. Only one process of a run does so.
namespace softwarp::observe {

/// The absolute path, with links followed. Throws Error unless a trace can be written there.
[[nodiscard]] std::string check_trace_path(std::string_view path);

/// Empties the trace and returns true, unless an ancestor has already done so. Throws Error.
bool begin_trace(const std::string& path);

/// Adds what crashed processes left, and prints the summary. False, after a message, on failure.
bool end_trace(const std::string& path);

/// The costliest calls, kernels and GEMM shapes, as lines for a terminal.
[[nodiscard]] std::vector<std::string> summarize_trace(const std::string& path);

}  // namespace softwarp::observe
