#include "engine/jit/request.h"

#include <cstring>
#include <type_traits>
#include <unordered_map>

#include "ir/passes/passes.h"
#include "support/error.h"

namespace softwarp::engine::jit {
namespace {

/// Passes each field to `Transport`, which reads or writes it.
template <class Transport>
struct Archive : Transport {
  template <class... Fields>
  void operator()(Fields&... fields) {
    (field(fields), ...);
  }

  template <class T>
    requires std::is_scalar_v<T>
  void field(T& value) {
    this->bytes(&value, sizeof(value));
  }

  template <class T>
  void field(std::vector<T>& items) {
    auto count = static_cast<uint32_t>(items.size());
    field(count);
    this->expect(count);
    items.resize(count);
    for (T& item : items) field(item);
  }

  void field(ir::Value& value) { (*this)(value.bits, value.type, value.is_register); }
  void field(ir::Block& block) { (*this)(block.instructions, block.successors, block.cases); }

  void field(ir::Instruction& i) {
    (*this)(i.op, i.operands, i.results, i.immediate, i.rounding, i.flush, i.space, i.element_bytes,
            i.ordered, i.combine);
  }

  void field(ir::Registers& registers) {
    std::vector<ir::Type> types(registers.size());
    for (size_t i = 0; i < types.size(); ++i) types[i] = registers[i].type;
    field(types);
    while (registers.size() < types.size()) registers.add(types[registers.size()]);
  }

  void field(ir::Parameter& known) { (*this)(known.offset, known.bytes, known.value); }

  void field(Options& options) {
    ir::Assumptions& a = options.assumptions;
    (*this)(a.block.x, a.block.y, a.block.z, a.small_grid, a.parameter_bytes, a.shared_bytes,
            a.parameters, a.cooperative, options.vector_bits, options.cpu, options.shuffles);
  }

  void field(Request& request) {
    ir::Kernel& kernel = request.kernel;
    (*this)(request.options, request.resumable, kernel.registers, kernel.blocks, kernel.entry,
            kernel.static_shared_bytes, kernel.local_bytes, kernel.unbounded_stack);
  }
};

struct Writer {
  void expect(size_t /*bytes*/) {}
  void bytes(const void* data, size_t size) { text.append(static_cast<const char*>(data), size); }

  std::string text;
};

struct Reader {
  void expect(size_t bytes) const {
    if (bytes > rest.size())
      throw Error(Status::InvalidValue, "the compiler's request is truncated");
  }
  void bytes(void* data, size_t size) {
    expect(size);
    std::memcpy(data, rest.data(), size);
    rest.remove_prefix(size);
  }

  std::string_view rest;
};

}  // namespace

std::vector<uint64_t> take_out_addresses(ir::Kernel& kernel) {
  std::vector<uint64_t> addresses;
  std::unordered_map<uint64_t, uint64_t> places;
  for (ir::Block& block : kernel.blocks) {
    for (ir::Instruction& instruction : block.instructions) {
      for (ir::Value& operand : instruction.operands) {
        if (operand.is_register || !ir::may_be_host_address(operand.bits)) continue;
        const auto [entry, is_new] = places.try_emplace(operand.bits, addresses.size());
        if (is_new) addresses.push_back(operand.bits);
        operand.bits = ir::kLowestHostAddress + entry->second;
      }
    }
  }
  return addresses;
}

std::string encode(Request request) {
  Archive<Writer> archive;
  archive(request);
  return std::move(archive.text);
}

std::string encode(Options options) {
  Archive<Writer> archive;
  archive(options);
  return std::move(archive.text);
}

Request decode(std::string_view bytes) {
  Archive<Reader> archive{{bytes}};
  Request request;
  archive(request);
  ir::verify(request.kernel);
  return request;
}

}  // namespace softwarp::engine::jit
