#pragma once

// The adaptation of grid_sample's backward pass.

#include "common/operator.h"

namespace softwarp::bridge {

/// The gradients of `grid_sample`. For 16-bit floats a card rounds each pixel coordinate to that
/// type, which can move a sample into another cell.
void grid_sample_backward(const Operator& op, Values& values);

}  // namespace softwarp::bridge
