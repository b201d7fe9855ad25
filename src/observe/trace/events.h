#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "observe/trace/line.h"

// This process's events, in the Trace Event Format. The pass-through library has a copy of this
// folder's code, so it uses neither fmt nor the layers above.
namespace softwarp::observe::trace {

/// From now on events go to the trace at `path`, which is absolute and exists.
void record_to(const std::string& path);
[[nodiscard]] bool recording();

/// Flushes the buffered events, and writes later ones unbuffered. For the end of the process.
void stop_spooling();

/// The calling thread's id, which is also its track: its row in a trace viewer.
[[nodiscard]] uint64_t thread_track();

/// The track of a stream, which `name` describes.
[[nodiscard]] uint64_t stream_track(int device, uint64_t stream, std::string_view name);

struct Span {
  uint64_t track = 0;
  uint64_t begin_ns = 0;
  uint64_t end_ns = 0;
};

/// An event while its arguments are written to it, as `"name":value` with commas between.
class Event : public Line {
 public:
  /// `name` is written as it is, so any text but an identifier must go through escape_json().
  Event(std::string_view category, std::string_view name, const Span& span);
  void record();

 private:
  uint64_t end_ns_;
};

struct Gemm {
  std::string_view type;
  int64_t m = 0;
  int64_t n = 0;
  int64_t k = 0;
  int64_t batch = 1;
  bool complex = false;
};

void record_gemm(std::string_view function, const Gemm& gemm, const Span& span);

}  // namespace softwarp::observe::trace
