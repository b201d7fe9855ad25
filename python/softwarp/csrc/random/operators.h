#pragma once

// The random operators that the bridge replaces whole. They give a card's numbers for a seed.
// bridge/routes.py lists their names.

#include "random/launch.h"

namespace softwarp::bridge::rng {

/// Takes the place of an operator's CUDA kernel. Its tensors are on the thread's current card.
using RandomOperator = Values (*)(const Call& call);

/// For an Operator::base_name(). It throws if there is none.
RandomOperator find_random_operator(std::string_view base_name);

Values native_dropout(const Call& call);
Values fused_dropout(const Call& call);
Values masked_scale(const Call& call);
Values rrelu(const Call& call);
Values randperm(const Call& call);
Values poisson(const Call& call);
Values gamma(const Call& call);
Values dirichlet(const Call& call);
Values binomial(const Call& call);
Values reserve_for_attention(const Call& call);
Values fill_attention_uniforms(const Call& call);

// These override DispatchStubs, below PyTorch's own checks.
void bernoulli_of_tensor(const at::TensorBase& self, const at::TensorBase& probabilities,
                         OptionalGenerator generator);
void multinomial_with_replacement(Tensor& result, const Tensor& weights, int64_t samples,
                                  OptionalGenerator generator);

}  // namespace softwarp::bridge::rng
