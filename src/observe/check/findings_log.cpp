#include "observe/check/findings_log.h"

#include <fmt/format.h>

#include <utility>

#include "observe/report/collect.h"
#include "observe/session.h"
#include "observe/test_journal.h"
#include "support/message.h"

namespace softwarp::observe {
namespace {

constexpr size_t kMostPrinted = 100;
/// Past this many keys, a finding is made again each time it happens.
constexpr size_t kMostRemembered = 4096;

std::string text_of(const Finding& finding) {
  std::vector<std::string> lines = describe(finding);
  for (std::string& line : lines) line = printable(line);
  return fmt::format("{}", fmt::join(lines, "\n"));
}

}  // namespace

void FindingsLog::add(const std::string& key, uint64_t count, const std::function<Finding()>& make,
                      std::string_view other_name) {
  const std::string whole_key = fmt::format("{}\n{}", key, other_name);
  const std::scoped_lock lock(mutex_);
  std::optional<Finding> made;
  const auto finding = [&]() -> const Finding& { return made ? *made : made.emplace(make()); };

  Seen unremembered;
  Seen* seen = &unremembered;
  if (const auto known = seen_.find(whole_key); known != seen_.end()) {
    seen = &known->second;
  } else {
    unremembered = {finding().kind, finding().severity == "warning",
                    session_suppressions().match(finding(), other_name)};
    if (seen_.size() < kMostRemembered) seen = &(seen_[whole_key] = unremembered);
  }

  std::optional<std::string> suppression = seen->suppression;
  if (!suppression && !seen->is_warning) {
    // Asked first: once the test has its entry, it may end.
    if (test_journal::expects(seen->kind)) suppression = "expected by a test: " + seen->kind;
    test_journal::add(seen->kind, whole_key, [&] { return text_of(finding()); });
  }
  Counters* counters = session_counters();
  if (suppression) {
    if (counters != nullptr) add_suppressed(*counters, whole_key, *suppression, count);
    return;
  }
  if (printed_ <= kMostPrinted && !std::exchange(seen->printed, true)) print(finding());
  if (counters != nullptr) add_finding(*counters, whole_key, seen->is_warning, count, finding);
}

void FindingsLog::print(const Finding& finding) {
  if (++printed_ > kMostPrinted) return print_message("further findings are only counted");
  for (const std::string& line : describe(finding)) print_message(line);
}

}  // namespace softwarp::observe
