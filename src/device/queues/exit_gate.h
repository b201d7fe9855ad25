#pragma once

namespace softwarp::device {

/// Held during a library call. When the process exits with work in flight, the gate closes and
/// waits for its holders, so that no stream is inside a library such as OpenBLAS while that
/// library's destructors run. Nothing else is waited for: a kernel may never end.
class ExitGate {
 public:
  ExitGate();
  ExitGate(const ExitGate&) = delete;
  ExitGate& operator=(const ExitGate&) = delete;
  ~ExitGate();

  /// For a destructor that runs after the gate has closed, and still waits for a stream's work.
  static void reopen();
};

}  // namespace softwarp::device
