#pragma once

// The distributions whose parameters are scalars: uniform_, normal_, random_ and the like.

#include "random/grid.h"

namespace softwarp::bridge::rng {

/// Grid::unroll for uniform and normal samples that end up in this type.
inline int unroll_for(at::ScalarType type) { return type == at::kDouble ? 2 : 4; }

/// Uniform samples in (0, 1].
Sampler unit_sampler(at::ScalarType type);

/// Bytes that are 1 where a uniform float is below `bound`, and else 0.
Sampler mask_sampler(float bound);

/// Overrides their DispatchStubs. PyTorch's own code above the stubs still checks the arguments.
void override_distribution_stubs();

}  // namespace softwarp::bridge::rng
