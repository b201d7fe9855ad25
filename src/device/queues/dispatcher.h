#pragma once

#include <chrono>
#include <memory>

#include "device/queues/queue.h"

// Under --shuffle, streams' steps are held back until the program waits for them. They then take
// turns, one at a time, in an order that follows from the seed and from the program's calls alone.
// docs/guides/shuffle.md has the rules.
namespace softwarp::device::dispatcher {

/// In place of queuing the step. Returns its place in the queue.
Marker hold(std::shared_ptr<Queue> queue, Queue::Step step);

/// The program is about to wait for the marker.
void demand(const Marker& marker);

/// The program has asked whether the marker is reached, and it is not. Returns true if this has
/// become a demand, because the program keeps asking.
[[nodiscard]] bool note_query(const Marker& marker);

/// Some queue has finished a step.
void step_finished();

/// The step that `queue` is running may be waiting for other work, so others may start beside it
/// after `grace`.
void end_turn(const Queue& queue, std::chrono::milliseconds grace);

}  // namespace softwarp::device::dispatcher
