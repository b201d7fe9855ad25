#include "observe/report/trace_owner.h"

#include <filesystem>

#include "observe/report/output.h"
#include "observe/trace/file.h"
#include "support/descriptor.h"
#include "support/environment.h"
#include "support/error.h"
#include "support/message.h"

namespace softwarp::observe {

std::string check_trace_path(std::string_view path) {
  namespace fs = std::filesystem;
  if (path.empty()) throw Error(Status::InvalidValue, "the path is empty");
  check_writable(fs::absolute(path));
  if (fs::exists(path) && !fs::is_regular_file(path)) {
    throw Error(Status::InvalidValue,
                "{} is not a plain file; to watch calls as they happen, set SOFTWARP_LOG=calls",
                path);
  }
  return fs::weakly_canonical(fs::absolute(path));
}

bool begin_trace(const std::string& path) {
  if (path == env::kTraceBegun.text()) return false;
  if (!trace::create_trace(path)) {
    throw Error(Status::InvalidValue, "cannot write {}: {}", path, system_reason());
  }
  env::kTraceBegun.set(path.c_str());
  return true;
}

bool end_trace(const std::string& path) {
  if (!trace::recover_events(path)) {
    print_message(fmt::format("cannot finish the trace {}: {}", path, system_reason()));
    return false;
  }
  if (!env::kQuiet.is_on()) {
    for (const std::string& line : summarize_trace(path)) print_message(line);
  }
  return true;
}

}  // namespace softwarp::observe
