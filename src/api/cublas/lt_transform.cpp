#include "api/cublas/call.h"
#include "api/cublas/handle.h"
#include "api/cublas/lt_descriptors.h"
#include "api/cublas/precision.h"
#include "hostmath/base/elementwise.h"

namespace softwarp::api::cublas {
namespace {

void check_type(Type type, Type scale) {
  const bool complex = is_complex(type) || is_complex(scale);
  if (is_narrow(type) || type == Type::CI8 || (complex && type != scale)) {
    throw Error(Status::NotSupported, "a transform with scale type {} does not support {} matrices",
                name_of(scale), name_of(type));
  }
}

/// A matrix and its factor. It is absent if it has neither data nor a layout.
struct Term {
  Operand operand = {};
  Scalar factor = Number(0);
};

Term declare_term(Call& call, Operand operand, const char* factor_name, Data factor,
                  const Matrix& sum) {
  const Matrix& m = operand.matrix;
  check_type(m.type, factor.type);
  if (m.rows != sum.rows || m.columns != sum.columns) {
    throw Error(Status::InvalidValue, "op({}) is {} x {}, but C is {} x {}", operand.name, m.rows,
                m.columns, sum.rows, sum.columns);
  }
  const Scalar scalar = call.scalar(factor_name, factor);
  call.read(operand, scalar);
  return {operand, scalar};
}

}  // namespace

cublasStatus_t cublasLtMatrixTransform(cublasLtHandle_t handle,
                                       cublasLtMatrixTransformDesc_t descriptor, const void* alpha,
                                       const void* a, cublasLtMatrixLayout_t a_layout,
                                       const void* beta, const void* b,
                                       cublasLtMatrixLayout_t b_layout, void* c,
                                       cublasLtMatrixLayout_t c_layout, cudaStream_t stream) {
  check_handle(handle);
  const TransformSettings settings = read(descriptor);
  if (static_cast<unsigned>(settings.pointer_mode) > CUBLASLT_POINTER_MODE_DEVICE) {
    throw Error(Status::NotSupported,
                "a transform needs a scalar pointer mode, CUBLASLT_POINTER_MODE_HOST or _DEVICE");
  }
  Call call(stream, "cublasLtMatrixTransform", settings.pointer_mode != CUBLASLT_POINTER_MODE_HOST);
  call.set_batch(read(c_layout).batch_count);
  const Operand sum = lt_operand("C", c_layout, c, CUBLAS_OP_N, call.batch());
  const Type scale = to_type(settings.scale_type);

  check_type(sum.matrix.type, scale);
  Term first;
  Term second;
  if (a != nullptr || a_layout != nullptr) {
    first = declare_term(call, lt_operand("A", a_layout, a, settings.operations[0], call.batch()),
                         "alpha", {alpha, scale}, sum.matrix);
  }
  if (b != nullptr || b_layout != nullptr) {
    second = declare_term(call, lt_operand("B", b_layout, b, settings.operations[1], call.batch()),
                          "beta", {beta, scale}, sum.matrix);
  }
  call.write(sum);
  call.submit_items(0, [=](int64_t i) {
    hostmath::add(accumulator_type(scale), *first.factor, first.operand.item(i), *second.factor,
                  second.operand.item(i), sum.item(i));
  });
  return CUBLAS_STATUS_SUCCESS;
}

}  // namespace softwarp::api::cublas
