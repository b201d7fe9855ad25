#include "observe/check/findings_log.h"

#include <fmt/core.h>

#include <optional>

#include "observe/report/collect.h"
#include "observe/session.h"
#include "support/message.h"

namespace softwarp::observe {
namespace {

constexpr size_t kMostPrinted = 100;
/// Past this many keys, a finding is made again each time it happens.
constexpr size_t kMostRemembered = 4096;

}  // namespace

void FindingsLog::add(const std::string& key, uint64_t count, const std::function<Finding()>& make,
                      std::string_view other_name) {
  const std::string whole_key = fmt::format("{}\n{}", key, other_name);
  const std::scoped_lock lock(mutex_);
  std::optional<Finding> finding;
  Seen seen;
  if (const auto known = seen_.find(whole_key); known != seen_.end()) {
    seen = known->second;
  } else {
    finding = make();
    seen = {finding->severity == "warning"};
    if (seen_.size() < kMostRemembered) seen_.emplace(whole_key, seen);
    print(*finding);
  }
  if (Counters* counters = session_counters()) {
    add_finding(*counters, whole_key, seen.is_warning, count,
                [&] { return finding ? *finding : make(); });
  }
}

void FindingsLog::print(const Finding& finding) {
  if (printed_ > kMostPrinted) return;
  if (++printed_ > kMostPrinted) return print_message("further findings are only counted");
  for (const std::string& line : describe(finding)) print_message(line);
}

}  // namespace softwarp::observe
