#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cstddef>
#include <utility>

#include "ir/tensor_map.h"
#include "ptx/instructions/access.h"
#include "ptx/instructions/operations.h"
#include "ptx/instructions/rules.h"

// PTX ISA, "cp.async.bulk", "cp.async.bulk.tensor", their reductions, and "tensormap".

namespace softwarp::ptx {
namespace {

using ir::TensorMap;
using ir::TensorMode;

constexpr std::string_view kSpaces = "global shared::cta shared::cluster";
constexpr std::string_view kRanks = "1d 2d 3d 4d 5d";
constexpr uint32_t kMapBytes = 128;

/// What the two kinds of copy have in common.
struct Direction {
  Direction(Instruction& in, bool reduces) : to(in.take_one(kSpaces)), from(in.take_one(kSpaces)) {
    form.uses_mbarrier = to != "global";
    form.reduces = reduces;
    form.multicast = form.uses_mbarrier && in.take("multicast::cluster");
    in.take_one(form.uses_mbarrier ? kCompletesBytes : "bulk_group");
    if (from == to || from == "shared::cluster") in.refuse();
    form.masks_bytes = !form.uses_mbarrier && !reduces && !in.has("tensor") && in.take("cp_mask");
    // With .cp_mask the cache policy is not the last operand.
    if (!form.masks_bytes) take_cache_hints(in);
  }

  /// Appends the mbarrier and the mask, which are at these indices if the form has them.
  void add_signal(Instruction& in, size_t mbarrier, size_t mask, ir::Instruction& copy) const {
    const Term none = in.builder.word(0);
    copy.operands.push_back(
        (form.uses_mbarrier ? read_cluster_address(in, mbarrier, to) : none).value);
    copy.operands.push_back(
        (form.multicast || form.masks_bytes ? in.read(mask, kU16) : none).value);
  }

  std::string_view to;
  std::string_view from;
  ir::BulkForm form;
};

void copy_bytes(Instruction& in, bool reduces) {
  Direction direction(in, reduces);
  ir::BulkForm& form = direction.form;
  const auto generic = [&](size_t index, std::string_view space) {
    const Address address = space == "global" ? in.read_address(index, ir::Space::Global)
                                              : to_generic(read_cluster_address(in, index, space));
    return address.sum().value;
  };
  ir::Instruction copy{.op = Op::BulkCopy};
  if (reduces) {
    const Update update = Update::take(in);
    if (update.type.is_pair()) in.refuse();
    form.is_bf16 = update.type.kind == Type::Kind::BFloat;
    copy.combine = update.op;
    copy.element_bytes = update.type.bytes();
  }
  copy.operands = {generic(0, direction.to), generic(1, direction.from), in.read(2, kU32).value};
  copy.immediate = form.immediate();
  const bool has_policy = form.masks_bytes && in.take("L2::cache_hint");
  if (has_policy) in.read(3, kU64);
  direction.add_signal(in, 3, form.uses_mbarrier || has_policy ? 4 : 3, copy);
  in.builder.emit(std::move(copy));
}

/// Takes the dimensions and the .load_mode. Only a load has an mbarrier.
void take_tensor_mode(Instruction& in, ir::BulkForm& form) {
  const bool loads = form.uses_mbarrier;
  form.rank = in.take_one(kRanks)[0] - '0';
  if (in.take("tile")) return;
  if (in.take(loads ? "tile::gather4" : "tile::scatter4")) {
    form.mode = TensorMode::FourRows;
  } else if (in.take(loads ? "im2col" : "im2col_no_offs")) {
    form.mode = TensorMode::Im2col;
  } else if (loads && in.take("im2col::w")) {
    form.mode = TensorMode::Im2colWide;
  } else if (loads && in.take("im2col::w::128")) {
    form.mode = TensorMode::Im2colWide128;
  }
}

/// The address of the map, and the coordinates, in "[map, {x, y}]" at `index`. Then any im2colInfo,
/// which is at `info`.
Terms read_tensor(Instruction& in, ir::BulkForm form, size_t index, size_t info) {
  const Operand& tensor = in.operand(index);
  if (tensor.kind != Operand::Kind::List || tensor.items.size() != 2 ||
      tensor.items[1].items.size() != form.coordinates()) {
    in.reject(tensor.position,
              fmt::format("expected a tensor map and {} coordinates", form.coordinates()));
  }
  Terms values{in.read(tensor.items[0], kU64)};
  for (const Operand& coordinate : tensor.items[1].items)
    values.push_back(in.read(coordinate, kS32));
  if (form.im2col_operands() == 0) return values;
  for (const Term value : in.read_vector(info, kU16, form.im2col_operands())) {
    values.push_back(value & 0xffff);
  }
  return values;
}

Op take_tensor_reduction(Instruction& in) {
  constexpr std::array<std::pair<std::string_view, Op>, 7> kOps{{{"add", Op::Add},
                                                                 {"min", Op::MinU},
                                                                 {"max", Op::MaxU},
                                                                 {"inc", Op::WrappingIncrement},
                                                                 {"dec", Op::WrappingDecrement},
                                                                 {"and", Op::And},
                                                                 {"or", Op::Or}}};
  for (const auto& [name, op] : kOps) {
    if (in.take(name)) return op;
  }
  in.take_one("xor");
  return Op::Xor;
}

void copy_tensor(Instruction& in, bool reduces) {
  Direction direction(in, reduces);
  ir::BulkForm& form = direction.form;
  if (form.uses_mbarrier && (reduces || direction.from != "global")) in.refuse();
  take_tensor_mode(in, form);
  form.paired = in.take_any("cta_group::1 cta_group::2") == "cta_group::2";
  ir::Instruction copy{.op = Op::TensorCopy, .immediate = form.immediate()};
  if (reduces) copy.combine = take_tensor_reduction(in);
  const Terms tensor = read_tensor(in, form, form.uses_mbarrier ? 1 : 0, 3);
  const Term shared = form.uses_mbarrier ? read_cluster_address(in, 0, direction.to)
                                         : read_cluster_address(in, 1, direction.from);
  copy.operands = {tensor[0].value, shared.value};
  direction.add_signal(in, 2, form.im2col_operands() == 0 ? 3 : 4, copy);
  for (size_t i = 1; i < tensor.size(); ++i) copy.operands.push_back(tensor[i].value);
  in.builder.emit(std::move(copy));
}

/// Caches are not modelled.
void prefetch(Instruction& in) {
  in.take_one("L2");
  in.take_one("global");
  take_cache_hints(in);
  if (in.take("tensor")) {
    ir::BulkForm load{.uses_mbarrier = true};
    take_tensor_mode(in, load);
    read_tensor(in, load, 0, 1);
  } else {
    in.read_address(0, ir::Space::Global);
    in.read(1, kU32);
  }
}

void replace_field(Instruction& in) {
  struct Field {
    std::string_view name;
    size_t offset;
    uint32_t bytes;
    size_t count = 0;  ///< If it is an array.
  };
  constexpr size_t kRank = TensorMap::kMaxRank;
  static constexpr auto kFields = std::to_array<Field>({
      {"global_address", offsetof(TensorMap, address), 8},
      {"global_stride", offsetof(TensorMap, strides), 8, kRank - 1},
      {"global_dim", offsetof(TensorMap, sizes), 4, kRank},
      {"box_dim", offsetof(TensorMap, box), 4, kRank},
      {"element_stride", offsetof(TensorMap, steps), 1, kRank},
      {"rank", offsetof(TensorMap, last_dimension), 4},
      {"elemtype", offsetof(TensorMap, type), 4},
      {"swizzle_mode", offsetof(TensorMap, swizzle), 4},
      {"swizzle_atomicity", offsetof(TensorMap, atom), 4},
      {"interleave_layout", offsetof(TensorMap, interleave), 1},
      {"fill_mode", offsetof(TensorMap, fills_with_nan), 1},
  });
  in.take_one("tile");
  in.take_one("b1024");
  const auto* field =
      std::ranges::find_if(kFields, [&](const Field& f) { return in.take(f.name); });
  if (field == kFields.end()) in.refuse();
  const Type type = in.take_type(field->bytes == 8 ? "b64" : "b32");
  Address address = in.read_address(0, in.take_space());
  const uint64_t index = field->count != 0 ? in.read_constant(1) : 0;
  const Term value = in.read(field->count != 0 ? 2 : 1, type);
  if (index >= kRank) in.reject(in.position(), "a tensor has at most 5 dimensions");
  if (index != 0 && index == field->count) return;  // No dimension has a fifth stride.
  address.offset += static_cast<int64_t>(field->offset + index * field->bytes);
  ir::Instruction store = access_at(Op::Store, address, field->bytes);
  store.operands.push_back(value.value);
  in.builder.emit(std::move(store));
}

void tensor_map(Instruction& in) {
  if (in.take("replace")) return replace_field(in);
  for (const auto* word :
       {"cp_fenceproxy", "global", "shared::cta", "tensormap::generic", "release"}) {
    in.take_one(word);
  }
  in.take_one("cta cluster gpu sys");
  converge(in);
  const Address to = in.read_address(0, ir::Space::Global);
  const Address from = in.read_address(1, ir::Space::Shared);
  if (in.read_constant(2) != kMapBytes) in.reject(in.position(), "a tensor map has 128 bytes");
  const Term offset = in.builder.special(ir::SpecialRegister::Lane) * 4;
  in.builder.store(to.space, to.base + resize(offset, to.base.type()), to.offset,
                   in.builder.load(from.space, from.base + offset, from.offset, ir::Type::B32));
}

}  // namespace

void bulk_copy(Instruction& in, bool reduces) {
  if (in.take("commit_group")) return in.builder.emit({.op = Op::BulkCommit});
  if (in.take("wait_group")) {
    in.take("read");
    return in.builder.emit(
        {.op = Op::BulkWait, .immediate = static_cast<uint32_t>(in.read_constant(0))});
  }
  if (in.take("prefetch")) return prefetch(in);
  if (in.take("tensor")) return copy_tensor(in, reduces);
  copy_bytes(in, reduces);
}

Rules bulk_rules() { return {{"tensormap", tensor_map}}; }

}  // namespace softwarp::ptx
