#pragma once

namespace softwarp::observe {

/// Under --shuffle, has fresh device memory poisoned from now on.
void start_poisoning();

}  // namespace softwarp::observe
