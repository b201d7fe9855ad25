#pragma once

#include "ptx/image/source.h"
#include "ptx/syntax/unit.h"

// Functions that a program links from NVIDIA's libcudadevrt, whose PTX does not reach the module.
namespace softwarp::ptx {

bool calls_device_runtime(const Unit& unit);

/// Weak definitions of those that synchronise a grid, which is how Numba does that.
Source device_runtime();

}  // namespace softwarp::ptx
