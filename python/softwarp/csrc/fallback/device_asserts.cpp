#include "fallback/device_asserts.h"

#include <map>
#include <string>
#include <string_view>

namespace softwarp::bridge {

bool may_be_assert(const Operator& op, const c10::Error& error) {
  // Each operator, and text that the message must contain. That excludes shape mismatches which
  // depend on a mask's values: the CUDA operator detects those on the host.
  static const std::map<std::string_view, std::string_view> asserting = {
      {"aten::index", "out of bounds"},
      {"aten::index_put", "out of bounds"},
      {"aten::_index_put_impl", "out of bounds"},
      {"aten::index_select", ""},
      {"aten::index_add", ""},
      {"aten::index_copy", ""},
      {"aten::index_fill", ""},
      {"aten::index_reduce", ""},
      {"aten::gather", ""},
      {"aten::scatter", ""},
      {"aten::scatter_add", ""},
      {"aten::scatter_reduce", ""},
      {"aten::take", ""},
      {"aten::put", ""},
      {"aten::masked_scatter", ""},
      {"aten::repeat_interleave", "allocated size"},
      {"aten::embedding_renorm", ""},
      {"aten::_embedding_bag", ""},
      {"aten::_embedding_bag_forward_only", ""},
      {"aten::max_unpool2d", ""},
      {"aten::max_unpool3d", ""},
      {"aten::nll_loss_forward", ""},
      {"aten::nll_loss_backward", ""},
      {"aten::nll_loss2d_forward", ""},
      {"aten::nll_loss2d_backward", ""},
      {"aten::multi_margin_loss", ""},
      {"aten::binary_cross_entropy", ""},
      {"aten::_assert_async", ""},
      {"aten::_validate_compressed_sparse_indices", ""},
  };
  const auto found = asserting.find(op.base_name());
  return found != asserting.end() && error.msg().find(found->second) != std::string::npos;
}

}  // namespace softwarp::bridge
