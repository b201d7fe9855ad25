#include "random/operators.h"

#include <ATen/native/UnaryOps.h>

#include <utility>

#include "random/distributions.h"

namespace softwarp::bridge::rng {

RandomOperator find_random_operator(std::string_view base_name) {
  static constexpr std::pair<std::string_view, RandomOperator> kOperators[] = {
      {"aten::native_dropout", native_dropout},
      {"aten::native_dropout_backward", masked_scale},
      {"aten::_fused_dropout", fused_dropout},
      {"aten::_masked_scale", masked_scale},
      {"aten::rrelu_with_noise", rrelu},
      {"aten::randperm", randperm},
      {"aten::poisson", poisson},
      {"aten::_standard_gamma", gamma},
      {"aten::_sample_dirichlet", dirichlet},
      {"aten::binomial", binomial},
      {"aten::_fill_mem_eff_dropout_mask", fill_attention_uniforms},
      {"softwarp::reserve_random", reserve_for_attention},
  };
  for (const auto& [name, found] : kOperators) {
    if (name == base_name) return found;
  }
  TORCH_CHECK(false, "softwarp: ", base_name, " is not one of the bridge's random operators");
}

}  // namespace softwarp::bridge::rng

extern "C" [[gnu::visibility("default")]] void softwarp_override_random_stubs() {
  using namespace softwarp::bridge::rng;
  override_distribution_stubs();
  at::native::bernoulli_tensor_stub.set_cuda_dispatch_ptr(bernoulli_of_tensor);
  at::native::multinomial_with_replacement_stub.set_cuda_dispatch_ptr(multinomial_with_replacement);
}
