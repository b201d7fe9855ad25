#include "api/cublas/product.h"

#include <algorithm>
#include <complex>
#include <optional>
#include <string>
#include <utility>

#include "api/cublas/handle.h"
#include "api/cublas/precision.h"
#include "device/context_state.h"
#include "device/streams/stream.h"
#include "machine/profile.h"

namespace softwarp::api::cublas {
namespace {

using device::Access;
using hostmath::Matrix;
using hostmath::size_of;

// Larger sizes and strides fit no memory. Below it, their products and sums fit a Wide.
constexpr int64_t kLargest = int64_t{1} << 56;
__extension__ using Wide = __int128;

/// Checks operands against the memory that a context's kernels may touch.
class Bounds {
 public:
  Bounds(const device::Context& context, Status failure)
      : state_(context.state()), failure_(failure) {}

  /// `count` matrices, `stride` elements apart.
  void check(const char* name, const Matrix& first, Access access, int64_t count = 1,
             int64_t stride = 0) const {
    const auto problem = find_problem(first, access, count, stride);
    if (!problem) return;
    if (count == 1 || stride == 0 || std::abs(stride / 2) > kLargest) {
      throw Error(failure_, "{} {}", name, *problem);
    }
    // The items need not share an allocation.
    for (Matrix item = first; count-- > 0; item.data += stride * size_of(first.type)) {
      check(name, item, access);
    }
  }

  void check(const Operand& operand, Access access, int64_t count) const {
    if (operand.matrix.empty()) return;
    if (operand.listed) {
      const Matrix pointers{operand.matrix.data, hostmath::Type::F64, count, 1};
      check(operand.name, pointers, Access::Read);
    } else {
      check(operand.name, operand.matrix, access, count, operand.stride);
    }
  }

 private:
  [[nodiscard]] std::optional<std::string> find_problem(const Matrix& m, Access access,
                                                        int64_t count, int64_t stride) const {
    const uint64_t address = device::to_address(m.data);
    const int64_t size = size_of(m.type);
    const auto allocation = state_->memory.space().find(address);
    if (!allocation) return fmt::format("({:#x}) is not in device memory", address);
    if (!state_->memory.can_access(*allocation, access)) {
      return fmt::format("({:#x}) is in memory that device {} may not {}", address,
                         state_->memory.device(), access == Access::Read ? "read" : "write");
    }
    if (address % size != 0)
      return fmt::format("({:#x}) is not aligned to {} bytes", address, size);
    Wide first = address;
    Wide end = first + size;
    for (const auto& [length, step] :
         {std::pair{m.rows, m.row_step}, {m.columns, m.column_step}, {count, stride}}) {
      const Wide reach =
          Wide{std::min(length - 1, kLargest)} * std::clamp(step, -kLargest, kLargest);
      (reach < 0 ? first : end) += reach * size;
    }
    if (first >= allocation->address && end <= allocation->address + allocation->size) return {};
    return fmt::format("({} x {} at {:#x}) overruns its allocation of {} bytes at {:#x}", m.rows,
                       m.columns, address, allocation->size, allocation->address);
  }

  std::shared_ptr<device::ContextState> state_;
  Status failure_;
};

Matrix item_of(const Operand& operand, int64_t index) {
  Matrix item = operand.matrix;
  if (item.data == nullptr || item.empty()) return item;
  item.data = operand.listed ? reinterpret_cast<std::byte* const*>(item.data)[index]
                             : item.data + index * operand.stride * size_of(item.type);
  return item;
}

/// A product on a stream.
struct Job {
  Product product;
  const device::Context* context;
  hostmath::Rounding rounding;
  std::complex<double> alpha = 1;
  std::complex<double> beta = 1;

  void read_scales() {
    alpha = hostmath::read_scalar(product.alpha, product.scale_type);
    beta = hostmath::read_scalar(product.beta, product.scale_type);
    // What is not read need not exist.
    if (alpha == 0.0) product.a.matrix.data = product.b.matrix.data = nullptr;
    if (beta == 0.0) product.c.matrix.data = nullptr;
  }

  void for_each_used(const auto& visit) const {
    if (alpha != 0.0) {
      visit(product.a, Access::Read);
      visit(product.b, Access::Read);
    }
    if (!product.result_on_host) visit(product.d, Access::Write);
    if (beta != 0.0) visit(product.c, Access::Read);
    visit(product.bias, Access::Read);
  }

  void check_listed_items() const {
    for_each_used([&](const Operand& operand, Access access) {
      if (!operand.listed || operand.matrix.empty()) return;
      const Bounds bounds(*context, Status::IllegalAddress);
      const std::string name = fmt::format("{}: an item of {}", product.name, operand.name);
      for (int64_t i = 0; i < product.count; ++i)
        bounds.check(name.c_str(), item_of(operand, i), access);
    });
  }

  void operator()() const {
    Job job = *this;
    if (product.scales_on_device) job.read_scales();
    job.check_listed_items();
    hostmath::multiply(product.count, [&job](int64_t i) {
      const Product& p = job.product;
      return hostmath::Gemm{item_of(p.a, i), item_of(p.b, i),    item_of(p.c, i),
                            item_of(p.d, i), item_of(p.bias, i), job.alpha,
                            job.beta,        job.rounding,       p.activation};
    });
  }
};

void check_scale(const Product& product, const char* name, const void* scale,
                 const device::Context& context) {
  if (scale == nullptr) throw Error(Status::InvalidValue, "{} is null", name);
  if (product.scales_on_device) {
    const Operand cell = by_columns(name, scale, product.scale_type, 1, 1, 1);
    Bounds(context, Status::InvalidValue).check(cell, Access::Read, 1);
  } else if (const auto found = context.state()->memory.space().find(device::to_address(scale));
             found && found->kind == device::MemoryKind::Device) {
    throw Error(Status::InvalidValue, "{} is in device memory, but the pointer mode is host", name);
  }
}

}  // namespace

Operand by_columns(const char* name, const void* data, hostmath::Type type, int64_t rows,
                   int64_t columns, int64_t lead) {
  if (lead < std::max<int64_t>(rows, 1)) {
    throw Error(Status::InvalidValue, "the leading dimension of {} is {}, but must be at least {}",
                name, lead, std::max<int64_t>(rows, 1));
  }
  return {name, {static_cast<std::byte*>(const_cast<void*>(data)), type, rows, columns, 1, lead}};
}

Operand apply(cublasOperation_t operation, Operand operand) {
  if (operation == CUBLAS_OP_N) return operand;
  if (operation != CUBLAS_OP_T && operation != CUBLAS_OP_C) {
    throw Error(Status::InvalidValue, "the operation on {} is {}, not CUBLAS_OP_N, _T or _C",
                operand.name, static_cast<int>(operation));
  }
  operand.matrix = operand.matrix.transposed();
  operand.matrix.conjugated = operation == CUBLAS_OP_C && is_complex(operand.matrix.type);
  return operand;
}

cublasStatus_t submit(cudaStream_t stream, const Product& product) {
  const auto queue = find_stream(stream);
  if (product.count == 0 || product.d.matrix.empty()) return CUBLAS_STATUS_SUCCESS;
  const device::Context& context = queue->context();
  check_scale(product, "alpha", product.alpha, context);
  check_scale(product, "beta", product.beta, context);

  const unsigned sm = context.device().profile().sm();
  Job job{product, &context, factor_rounding(product.compute, product.a.matrix.type, sm)};
  if (!product.scales_on_device) job.read_scales();
  const Bounds bounds(context, Status::InvalidValue);
  job.for_each_used(
      [&](const Operand& operand, Access access) { bounds.check(operand, access, product.count); });

  if (product.result_on_host) {
    queue->run(device::LibraryCall{product.name, job});
  } else {
    queue->submit(device::LibraryCall{product.name, job});
  }
  return CUBLAS_STATUS_SUCCESS;
}

}  // namespace softwarp::api::cublas
