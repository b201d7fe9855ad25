#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "observe/report/report.h"

// Formatting that the summary, the dry run's verdict and the HTML page share.
namespace softwarp::observe {

/// "512 bytes", "1.50 GiB".
[[nodiscard]] std::string bytes_text(uint64_t bytes);
/// "2.15 GFLOP".
[[nodiscard]] std::string flops_text(double flops);
/// "1 copy", "3 copies", "2 launches".
[[nodiscard]] std::string pluralize(uint64_t count, std::string_view noun);

/// "was killed by signal 9 (SIGKILL)".
[[nodiscard]] std::string ending_text(const Ending& ending);
/// The last failed allocation whose retry did not succeed: the one that stops a program. May be
/// null.
[[nodiscard]] const FailedRequest* last_failure(const DeviceReport& device);
/// "cudaMalloc asked for 20.00 GiB on GPU 0, with 70.00 GiB of 80.00 GiB in use".
[[nodiscard]] std::string failure_text(const FailedRequest& request, const DeviceReport& device);

}  // namespace softwarp::observe
