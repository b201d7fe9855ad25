#pragma once

namespace softwarp::device {

/// Whether this is a dry run. Streams then skip kernels and library calls by themselves, so API
/// code needs to ask only where it reads device memory or gives the host a result during the call.
/// Such a result is zero, and is announced with `notify(&Listener::read_back)`.
[[nodiscard]] bool dry_run();

}  // namespace softwarp::device
