#include "checking/operands.h"

#include <algorithm>
#include <bit>
#include <initializer_list>
#include <string_view>

#include "common/library.h"

namespace softwarp::bridge {
namespace {

using OperandUse = OperandList::Use;

bool has_any(std::string_view name, std::initializer_list<std::string_view> parts) {
  return std::ranges::any_of(
      parts, [&](std::string_view part) { return name.find(part) != std::string_view::npos; });
}

/// How an operator that is not element-wise uses its first tensor. Its others may be workspaces or
/// saved values that it has no use for in this mode.
OperandUse use_of_input(std::string_view name) {
  if (has_any(name, {"cat", "stack", "copy", "clone", "flip", "roll", "repeat", "pad", "_like",
                     "scatter", "put", "index_add", "index_fill", "fill", "zero", "where",
                     "nan_to_num", "resize", "set"})) {
    return OperandUse::Move;
  }
  const bool selects = has_any(name, {"index", "gather", "take", "embedding", "masked", "tri",
                                      "linalg", "cholesky", "attention", "softwarp::", "unfold",
                                      "addmm", "addmv", "addbmm", "addr", "_loss", "grouped"});
  // With beta = 0 the add* operators ignore their first argument.
  if (selects) return name.starts_with("aten::add") ? OperandUse::Move : OperandUse::Select;
  return name.starts_with("aten::baddbmm") ? OperandUse::Move : OperandUse::Read;
}

}  // namespace

void OperandList::add(const char* name, const at::Tensor& tensor, Use use) {
  if (!is_checked() || !tensor.is_cuda() || !is_plain(tensor) || tensor._is_zerotensor()) return;
  const int64_t size = tensor.element_size();
  const int64_t address =
      std::bit_cast<int64_t>(tensor.storage().data()) + tensor.storage_offset() * size;
  names_.push_back(name);
  words_.insert(words_.end(), {static_cast<int64_t>(use), address, size, tensor.dim()});
  for (int64_t axis = tensor.dim(); axis-- != 0;)
    words_.insert(words_.end(), {tensor.size(axis), tensor.stride(axis) * size});
}

void OperandList::add_result(const c10::Storage& storage) {
  if (!is_checked() || storage.nbytes() == 0) return;
  names_.push_back("the result");
  words_.insert(words_.end(),
                {static_cast<int64_t>(Use::Write), std::bit_cast<int64_t>(storage.data()),
                 static_cast<int64_t>(storage.nbytes()), 0});
}

void OperandList::add_arguments(const Operator& op, Arguments arguments) {
  if (!is_checked()) return;
  const std::string_view name = op.base_name();
  if (name == "aten::copy" && op.writes(0) && is_plain_tensor(arguments[0]) &&
      is_plain_tensor(arguments[1])) {
    const at::Tensor& target = arguments[0].toTensor();
    const at::Tensor& source = arguments[1].toTensor();
    const bool is_alike = source.sizes() == target.sizes() && target.is_cuda();
    add("src", source, is_alike ? Use::CopyFrom : Use::Move);
    return add("self", target, Use::Write);
  }
  const Use first = use_of_input(name);
  const bool is_elementwise = op.handle.hasTag(at::Tag::pointwise) || has_any(name, {"_foreach_"});
  bool is_first = true;
  for (size_t i = 0; i < arguments.size(); ++i) {
    const c10::Argument& argument = op.schema().arguments()[i];
    Use use = is_first || is_elementwise ? first : Use::Move;
    if (op.writes(i)) use = use == Use::Read && !argument.is_out() ? Use::Update : Use::Write;
    for_each_tensor(arguments[i], [&](const at::Tensor& tensor) {
      add(argument.name().c_str(), tensor, use);
      is_first = false;
    });
  }
}

void OperandList::check(const char* name, void* stream) const {
  if (!names_.empty()) check_operator(name, stream, names_.size(), names_.data(), words_.data());
}

}  // namespace softwarp::bridge
