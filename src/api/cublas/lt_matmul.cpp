// cublasLtMatmul, and the query that says whether it would run.

#include <algorithm>
#include <cstdint>
#include <tuple>
#include <utility>

#include "api/common/handles.h"
#include "api/cublas/handle.h"
#include "api/cublas/lt_descriptors.h"
#include "api/cublas/precision.h"
#include "api/cublas/product.h"

namespace softwarp::api::cublas {
namespace {

using hostmath::Activation;
using hostmath::Type;

struct Argument {
  cublasLtMatrixLayout_t layout;
  const void* data = nullptr;
};

Type type_of(int64_t code) { return to_type(static_cast<cudaDataType>(code)); }

/// With `repeats`, a leading dimension of zero makes every column (or row) the same.
Operand operand(const char* name, const Argument& argument, int32_t operation, int64_t count,
                bool repeats = false) {
  const Layout layout = read(argument.layout);
  if (std::max(layout.rows, layout.columns) > INT64_MAX) {
    throw Error(Status::InvalidValue, "a size of {} is negative", name);
  }
  if (layout.batch_count != count || count < 0) {
    throw Error(Status::InvalidValue, "the batch count of {} is {}, and that of D is {}", name,
                layout.batch_count, count);
  }
  const bool by_rows = layout.order == CUBLASLT_ORDER_ROW;
  if ((!by_rows && layout.order != CUBLASLT_ORDER_COL) || layout.plane_offset != 0 ||
      layout.batch_mode > CUBLASLT_BATCH_MODE_POINTER_ARRAY) {
    throw Error(Status::NotSupported,
                "{} is tiled, planar or grouped; use CUBLASLT_ORDER_COL or _ROW", name);
  }
  auto inner = static_cast<int64_t>(layout.rows);
  auto outer = static_cast<int64_t>(layout.columns);
  if (by_rows) std::swap(inner, outer);
  const int64_t lead = repeats && layout.lead == 0 ? INT64_MAX : layout.lead;
  Operand result = by_columns(name, argument.data, type_of(layout.type), inner, outer, lead);
  result.matrix.column_step = layout.lead;
  if (by_rows) result.matrix = result.matrix.transposed();
  result.stride = layout.batch_stride;
  result.listed = layout.batch_mode == CUBLASLT_BATCH_MODE_POINTER_ARRAY;
  return apply(static_cast<cublasOperation_t>(operation), result);
}

void check_shapes(const Product& product) {
  const auto& [a, b, c, d] =
      std::tie(product.a.matrix, product.b.matrix, product.c.matrix, product.d.matrix);
  if (a.columns != b.rows || a.rows != d.rows || b.columns != d.columns || c.rows != d.rows ||
      c.columns != d.columns) {
    throw Error(Status::InvalidValue,
                "the shapes do not fit: op(A) is {} x {}, op(B) {} x {}, C {} x {} and D {} x {}",
                a.rows, a.columns, b.rows, b.columns, c.rows, c.columns, d.rows, d.columns);
  }
  if (c.type != d.type) throw Error(Status::NotSupported, "C and D must have the same type");
}

void check_supported(const MatmulSettings& settings) {
  const auto refuse_if = [](bool asked, const char* what) {
    if (asked) throw Error(Status::NotSupported, "{} not supported", what);
  };
  const auto any = [](const auto& values) {
    return std::ranges::any_of(values, [](auto value) { return value != decltype(value){}; });
  };
  refuse_if(any(settings.scale_pointers), "scale and amax pointers are");
  refuse_if(any(settings.scale_strides), "a batch stride of alpha or beta is");
  refuse_if(settings.operations[2] != CUBLAS_OP_N, "transposing C is");
  refuse_if(settings.fill_mode != CUBLAS_FILL_MODE_FULL, "a triangular fill mode is");
  refuse_if(settings.pointer_mode != CUBLASLT_POINTER_MODE_HOST &&
                settings.pointer_mode != CUBLASLT_POINTER_MODE_DEVICE,
            "a vector of alphas is");
}

void add_epilogue(Product& product, const MatmulSettings& settings) {
  switch (settings.epilogue) {
    case CUBLASLT_EPILOGUE_DEFAULT: return;
    case CUBLASLT_EPILOGUE_BIAS: break;
    case CUBLASLT_EPILOGUE_RELU:
    case CUBLASLT_EPILOGUE_RELU_BIAS: product.activation = Activation::Relu; break;
    case CUBLASLT_EPILOGUE_GELU:
    case CUBLASLT_EPILOGUE_GELU_BIAS: product.activation = Activation::Gelu; break;
    default:
      throw Error(Status::NotSupported, "epilogue {} is not supported; bias, ReLU and GELU are",
                  settings.epilogue);
  }
  const hostmath::Matrix& d = product.d.matrix;
  if (is_complex(d.type) || d.type == Type::I32) {
    throw Error(Status::NotSupported, "complex and int32 results take no epilogue");
  }
  if ((settings.epilogue & CUBLASLT_EPILOGUE_BIAS) == 0) return;
  const Type usual = d.type == Type::I8 ? Type::F32 : d.type;
  const Type type = settings.bias_type == -1 ? usual : type_of(settings.bias_type);
  if (type != usual && (type != product.a.matrix.type || type == Type::I8)) {
    throw Error(Status::NotSupported, "the bias must have the type of D or of A");
  }
  product.bias = by_columns("the bias", settings.bias, type, d.rows, d.columns, INT64_MAX);
  product.bias.matrix.column_step = 0;
  product.bias.stride = settings.bias_stride;
  product.bias.listed = product.d.listed;
}

Product describe(cublasLtMatmulDesc_t descriptor, const Argument& a, const Argument& b,
                 const Argument& c, const Argument& d) {
  const MatmulSettings settings = read(descriptor);
  const int64_t count = read(d.layout).batch_count;
  Product product{.name = "cublasLtMatmul",
                  .a = operand("A", a, settings.operations[0], count),
                  .b = operand("B", b, settings.operations[1], count),
                  .c = operand("C", c, CUBLAS_OP_N, count, true),
                  .d = operand("D", d, CUBLAS_OP_N, count),
                  .count = count,
                  .scale_type = type_of(settings.scale_type),
                  .scales_on_device = settings.pointer_mode == CUBLASLT_POINTER_MODE_DEVICE,
                  .compute = static_cast<cublasComputeType_t>(settings.compute_type)};
  check_supported(settings);
  check_shapes(product);
  if (product.scale_type != scale_type(product.compute, product.a.matrix.type,
                                       product.b.matrix.type, product.d.matrix.type)) {
    throw Error(Status::NotSupported, "scale type {} does not go with these types",
                settings.scale_type);
  }
  add_epilogue(product, settings);
  return product;
}

}  // namespace

cublasStatus_t cublasLtMatmul(cublasLtHandle_t handle, cublasLtMatmulDesc_t descriptor,
                              const void* alpha, const void* a, cublasLtMatrixLayout_t a_layout,
                              const void* b, cublasLtMatrixLayout_t b_layout, const void* beta,
                              const void* c, cublasLtMatrixLayout_t c_layout, void* d,
                              cublasLtMatrixLayout_t d_layout, const cublasLtMatmulAlgo_t* /*algo*/,
                              void* /*workspace*/, size_t /*workspace_bytes*/,
                              cudaStream_t stream) {
  check_handle(handle);
  Product product = describe(descriptor, {a_layout, a}, {b_layout, b},
                             {c_layout != nullptr ? c_layout : d_layout, c}, {d_layout, d});
  product.alpha = alpha;
  product.beta = beta;
  return submit(stream, product);
}

cublasStatus_t cublasLtMatmulAlgoGetHeuristic(cublasLtHandle_t handle,
                                              cublasLtMatmulDesc_t descriptor,
                                              cublasLtMatrixLayout_t a, cublasLtMatrixLayout_t b,
                                              cublasLtMatrixLayout_t c, cublasLtMatrixLayout_t d,
                                              cublasLtMatmulPreference_t preference, int wanted,
                                              cublasLtMatmulHeuristicResult_t* results,
                                              int* found) {
  check_handle(handle);
  out(found) = 0;
  if (wanted <= 0) throw Error(Status::InvalidValue, "requestedAlgoCount is {}", wanted);
  read(preference);
  describe(descriptor, {a}, {b}, {c != nullptr ? c : d}, {d});
  out(results) = {};
  results->state = CUBLAS_STATUS_SUCCESS;
  results->wavesCount = 1;
  *found = 1;
  return CUBLAS_STATUS_SUCCESS;
}

}  // namespace softwarp::api::cublas
