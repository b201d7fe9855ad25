#pragma once

namespace softwarp::observe {

/// Adds the listener that records the device's activity in the session's counters.
void start_recording();

}  // namespace softwarp::observe
