// Checks a cublasLtMatmul's descriptors against the rules of the cuBLAS manual.
#include "api/cublas/lt_plan.h"

#include <algorithm>
#include <tuple>

#include "support/refusal.h"

namespace softwarp::api::cublas {
namespace {

using hostmath::Activation;
using hostmath::BlockScales;
using Aux = hostmath::FusedGemm::Aux;
using Gradient = hostmath::FusedGemm::Gradient;
using Kind = BlockScales::Kind;

/// For a limit of Softwarp's own, which counts as a refusal (see support/refusal.h).
void refuse_unless(bool supported, const char* rule) {
  if (!supported) throw Error(Status::NotSupported, "{}", rule);
}

/// For a rule that NVIDIA's manual states too. A card fails as well, so it is not a refusal.
void require_as_on_card(bool supported, const char* rule) {
  if (!supported) throw CardLimit(Status::NotSupported, "{}", rule);
}

void check_shapes(const BatchedGemm& gemm) {
  const auto& [a, b, c, d] = std::tie(gemm.a.matrix, gemm.b.matrix, gemm.c.matrix, gemm.d.matrix);
  if (a.columns != b.rows || a.rows != d.rows || b.columns != d.columns || c.rows != d.rows ||
      c.columns != d.columns) {
    throw Error(Status::InvalidValue,
                "the shapes do not fit: op(A) is {} x {}, op(B) {} x {}, C {} x {} and D {} x {}",
                a.rows, a.columns, b.rows, b.columns, c.rows, c.columns, d.rows, d.columns);
  }
}

void check_settings(const MatmulSettings& s, Type result) {
  refuse_unless(s.scalar_strides == std::array<int64_t, 2>{},
                "a batch stride of alpha or beta is not supported");
  refuse_unless(s.operations[2] == CUBLAS_OP_N, "transposing C is not supported");
  refuse_unless(s.fill_mode == CUBLAS_FILL_MODE_FULL, "a triangular fill mode is not supported");
  if (static_cast<unsigned>(s.pointer_mode) > CUBLASLT_POINTER_MODE_ALPHA_DEVICE_VECTOR_BETA_HOST) {
    throw Error(Status::InvalidValue, "invalid pointer mode {}", s.pointer_mode);
  }
  refuse_unless(s.pointer_mode <= CUBLASLT_POINTER_MODE_DEVICE || !is_complex(result),
                "a vector of alphas needs a real type");
  refuse_unless(s.alpha_vector_stride == 0 ||
                    s.pointer_mode == CUBLASLT_POINTER_MODE_ALPHA_DEVICE_VECTOR_BETA_HOST,
                "only ALPHA_DEVICE_VECTOR_BETA_HOST takes a batch stride of the alphas");
}

bool has_pointer_array(const BatchedGemm& p) {
  return p.a.is_pointer_array || p.b.is_pointer_array || p.c.is_pointer_array ||
         p.d.is_pointer_array;
}

struct Epilogue {
  uint32_t code;
  Activation activation;
  Aux aux = Aux::None;
  Gradient gradient = Gradient::None;
};

// The forward epilogues (no gradient, and no auxiliary input) may be combined with
// CUBLASLT_EPILOGUE_BIAS. Code 0 is not valid alone: its row stands for the bias with no
// activation.
constexpr std::array<Epilogue, 12> kEpilogues = {{
    {0, Activation::None},
    {CUBLASLT_EPILOGUE_RELU, Activation::Relu},
    {CUBLASLT_EPILOGUE_GELU, Activation::Gelu},
    {CUBLASLT_EPILOGUE_RELU_AUX, Activation::Relu, Aux::Write},
    {CUBLASLT_EPILOGUE_GELU_AUX, Activation::Gelu, Aux::Write},
    {CUBLASLT_EPILOGUE_DRELU, Activation::Relu, Aux::Read},
    {CUBLASLT_EPILOGUE_DGELU, Activation::Gelu, Aux::Read},
    {CUBLASLT_EPILOGUE_DRELU_BGRAD, Activation::Relu, Aux::Read, Gradient::OfOutput},
    {CUBLASLT_EPILOGUE_DGELU_BGRAD, Activation::Gelu, Aux::Read, Gradient::OfOutput},
    {CUBLASLT_EPILOGUE_BGRADA, Activation::None, Aux::None, Gradient::OfA},
    {CUBLASLT_EPILOGUE_BGRADB, Activation::None, Aux::None, Gradient::OfB},
    {CUBLASLT_EPILOGUE_DEFAULT, Activation::None},
}};

const Epilogue& find_epilogue(uint32_t code) {
  for (const Epilogue& each : kEpilogues) {
    const bool takes_bias = each.aux != Aux::Read && each.gradient == Gradient::None &&
                            each.code != CUBLASLT_EPILOGUE_DEFAULT;
    if (code == each.code ? code != 0
                          : takes_bias && code == (each.code | CUBLASLT_EPILOGUE_BIAS)) {
      return each;
    }
  }
  throw Error(Status::InvalidValue, "invalid epilogue {}", code);
}

/// The bias, or its gradient.
Operand bias_vector(const Plan& plan, const char* name, int64_t length) {
  const MatmulSettings& s = plan.settings;
  const GemmTypes t = plan.types();
  Type usual = t.d == Type::I8 ? Type::F32 : t.c;
  if (is_narrow(t.a) && usual == Type::F32) usual = Type::BF16;
  const Type type = s.bias_type == -1 ? usual : to_type(s.bias_type);
  if (type != usual && (type != t.a || size_of(type) == 1)) {
    throw CardLimit(Status::NotSupported, "{} is {}, but must be {}", name, name_of(type),
                    name_of(usual));
  }
  Operand result = vector(name, {s.bias, type}, length);
  result.stride = s.bias_stride;
  return result;
}

/// What the forward pass saves for the backward one: GELU's input, or one bit per element for ReLU.
/// The leading dimension and the stride of that bit mask are given in bits.
Operand aux_matrix(const Plan& plan) {
  const MatmulSettings& s = plan.settings;
  const Matrix& d = plan.gemm.d.matrix;
  const bool is_mask = plan.gemm.activation == Activation::Relu;
  const int64_t unit = is_mask ? 128 : 8;
  if (s.aux_ld < d.rows || s.aux_ld % unit != 0 || s.aux_stride % unit != 0) {
    throw Error(Status::InvalidValue,
                "the auxiliary matrix needs a leading dimension of at least {}, and that and its "
                "batch stride in multiples of {}",
                d.rows, unit);
  }
  const Type type = is_mask ? Type::I8 : s.aux_type == -1 ? d.type : to_type(s.aux_type);
  if (!is_mask && ((type != d.type && type != plan.types().c) || type == Type::E2M1x2)) {
    throw Error(Status::InvalidValue, "the auxiliary matrix cannot be {}", name_of(type));
  }
  const int64_t packed = is_mask ? 8 : 1;
  Operand result =
      matrix("the auxiliary matrix", {s.aux, type}, hostmath::divide_up(d.rows, packed), d.columns,
             std::max<int64_t>(s.aux_ld / packed, 1));
  result.stride = s.aux_stride / packed;
  return result;
}

void add_epilogue(Plan& plan, bool by_rows) {
  const uint32_t code = plan.settings.epilogue;
  const Epilogue& epilogue = find_epilogue(code);
  if (code == CUBLASLT_EPILOGUE_DEFAULT) return;
  BatchedGemm& gemm = plan.gemm;
  const Matrix& d = gemm.d.matrix;
  refuse_unless(!is_complex(d.type) && d.type != Type::I32,
                "complex and int32 results take no epilogue");
  require_as_on_card(!by_rows, "as on a card, an epilogue needs D in CUBLASLT_ORDER_COL");
  require_as_on_card(!has_pointer_array(gemm), "as on a card, arrays of pointers take no epilogue");
  gemm.activation = epilogue.activation;
  plan.fused.aux_use = epilogue.aux;
  plan.fused.gradient = epilogue.gradient;
  if (epilogue.aux != Aux::None) plan.aux = aux_matrix(plan);
  if (epilogue.gradient != Gradient::None) {
    const int64_t length = epilogue.gradient == Gradient::OfB ? d.columns : d.rows;
    plan.bias_gradient = bias_vector(plan, "the bias gradient", length);
  } else if ((code & CUBLASLT_EPILOGUE_BIAS) != 0) {
    gemm.bias = bias_vector(plan, "the bias", d.rows);
    gemm.bias.matrix.columns = d.columns;
  }
}

/// From the manual's overview of scaling modes.
Kind scale_kind(int32_t mode, Type type, unsigned sm) {
  const auto offered = [&](Kind kind, bool on_card, const char* cards) {
    if (!on_card) {
      throw CardLimit(Status::NotSupported,
                      "scale mode {} needs compute capability {}, and this card has {}.{}; choose "
                      "another with --gpu",
                      mode, cards, sm / 10, sm % 10);
    }
    require_as_on_card((kind == Kind::Nvfp4) == (type == Type::E2M1x2),
                       "fp4, and only fp4, takes the scale mode VEC16_UE4M3");
    return kind;
  };
  switch (mode) {
    case CUBLASLT_MATMUL_MATRIX_SCALE_SCALAR_32F: return offered(Kind::PerTensor, true, "");
    case CUBLASLT_MATMUL_MATRIX_SCALE_VEC16_UE4M3: return offered(Kind::Nvfp4, sm >= 100, "10.0");
    case CUBLASLT_MATMUL_MATRIX_SCALE_VEC32_UE8M0: return offered(Kind::Mx, sm >= 100, "10.0");
    case CUBLASLT_MATMUL_MATRIX_SCALE_OUTER_VEC_32F:
      return offered(Kind::PerVector, sm == 90, "9.0");
    case CUBLASLT_MATMUL_MATRIX_SCALE_VEC128_32F: return offered(Kind::Vector128, sm == 90, "9.0");
    case CUBLASLT_MATMUL_MATRIX_SCALE_BLK128x128_32F:
      return offered(Kind::Block128x128, sm == 90, "9.0");
    default: throw Error(Status::NotSupported, "scale mode {} is not supported", mode);
  }
}

BlockScales block_scales(const Plan& plan, ScaledMatrix which, Type type, int64_t length,
                         int64_t lines, unsigned sm) {
  return {scale_kind(plan.settings.scale_modes.at(which), type, sm),
          Data(plan.settings.scales.at(which), type).address, length, lines};
}

void add_scales(Plan& plan, unsigned sm) {
  const MatmulSettings& s = plan.settings;
  const GemmTypes t = plan.types();
  const Matrix& d = plan.gemm.d.matrix;
  const int64_t k = plan.gemm.a.matrix.columns;
  hostmath::FusedGemm& f = plan.fused;
  f.a_scales = block_scales(plan, kA, t.a, k, d.rows, sm);
  f.b_scales = block_scales(plan, kB, t.b, k, d.columns, sm);
  const Kind a = f.a_scales.kind;
  const Kind b = f.b_scales.kind;
  const bool mixed = std::minmax(a, b) == std::minmax(Kind::Vector128, Kind::Block128x128);
  require_as_on_card(mixed || (a == b && a != Kind::Block128x128),
                     "the scale modes of A and B are incompatible");
  refuse_unless(s.scale_modes[kC] == 0 && s.scale_modes[kD] == 0 && s.scale_modes[kAux] == 0,
                "C, D and the auxiliary matrix take one scale each");
  refuse_unless(a == Kind::PerTensor || !has_pointer_array(plan.gemm),
                "arrays of pointers take one scale for each matrix");
  refuse_unless(a == Kind::PerTensor || a >= Kind::Mx || !is_narrow(t.d),
                "with these scale modes, D must be fp16, bf16 or fp32");
  require_as_on_card(!(mixed || a == Kind::Vector128) || d.columns % 4 == 0,
                     "with scales for 128 elements, m and n must be multiples of 4");

  // Mx and Nvfp4, the last two kinds, can also quantize D, and then write its scales.
  const bool quantized = a >= Kind::Mx && is_narrow(t.d);
  if (quantized) {
    f.d_scales = block_scales(plan, kDOut, t.d, d.rows, d.columns, sm);
    refuse_unless(f.d_scales.kind == a, "a narrow D needs D_OUT_SCALE_MODE to be that of A and B");
    refuse_unless(d.row_stride == 1, "a block-scaled D must be in CUBLASLT_ORDER_COL");
  }
  const auto allow = [&](ScaledMatrix which, bool allowed, const char* name) {
    if (s.scales.at(which) != nullptr && !allowed) {
      throw Error(Status::InvalidValue, "{} is set, but does not apply to these data types", name);
    }
  };
  allow(kD, is_narrow(t.d) && a != Kind::Mx, "the scale of D");
  allow(kDOut, quantized, "the output scale of D");
}

void check_no_scales(const MatmulSettings& s) {
  if (s.scales != decltype(s.scales){} || s.d_amax != nullptr || s.aux_amax != nullptr) {
    throw Error(Status::InvalidValue, "scales and amax are only for fp8 or fp4 inputs");
  }
}

/// Tensor cores load 16 bytes at a time. Also converts the sizes of an fp4 matrix from values to
/// bytes.
void align_to_tensor_cores(Operand& operand, bool by_rows) {
  Matrix& m = operand.matrix;
  int64_t& length = by_rows ? m.columns : m.rows;
  int64_t& ld = by_rows ? m.row_stride : m.column_stride;
  const int64_t per_byte = m.type == Type::E2M1x2 ? 2 : 1;
  const int64_t unit = 16 * per_byte / size_of(m.type);
  if (length % unit != 0 || ld % unit != 0 || operand.stride % unit != 0 ||
      (!operand.is_pointer_array && reinterpret_cast<uintptr_t>(m.data) % 16 != 0)) {
    throw CardLimit(
        Status::NotSupported,
        "with fp8 or fp4, the address of {}, its contiguous size, leading dimension and "
        "batch stride must be multiples of 16 bytes",
        operand.name);
  }
  for (int64_t* size : {&length, &ld, &operand.stride}) *size /= per_byte;
}

void check_narrow_layouts(BatchedGemm& p, unsigned sm) {
  const auto by_rows = [](const Operand& each) { return each.matrix.row_stride != 1; };
  const bool any_order = sm >= 100 && sm < 120 && p.a.matrix.type != Type::E2M1x2;
  require_as_on_card(any_order || (p.a.matrix.column_stride == 1 && p.b.matrix.row_stride == 1),
                     "with these types on this card, A must be transposed and B not, so that both "
                     "are contiguous along k");
  for (Operand* each : {&p.a, &p.b, &p.c, &p.d}) {
    align_to_tensor_cores(*each, by_rows(*each) && each->matrix.column_stride == 1);
  }
}

}  // namespace

Plan make_plan(unsigned sm, cublasLtMatmulDesc_t descriptor, const LtMatrix& a, const LtMatrix& b,
               LtMatrix c, const LtMatrix& d) {
  Plan plan{read(descriptor)};
  const MatmulSettings& s = plan.settings;
  const Layout result = read(d.layout);
  const int64_t count = result.batch_count;
  if (c.layout == nullptr) c.layout = d.layout;
  plan.gemm = {.a = lt_operand("A", a.layout, a.data, s.operations[0], count),
               .b = lt_operand("B", b.layout, b.data, s.operations[1], count),
               .c = lt_operand("C", c.layout, c.data, CUBLAS_OP_N, count, true),
               .d = lt_operand("D", d.layout, d.data, CUBLAS_OP_N, count),
               .count = count};
  const GemmTypes types = plan.types();
  check_settings(s, types.d);
  check_shapes(plan.gemm);
  const auto compute = static_cast<cublasComputeType_t>(s.compute_type);
  plan.scale = scale_type(compute, types, sm);
  if (plan.scale != to_type(s.scale_type)) {
    throw CardLimit(Status::NotSupported, "alpha and beta must be {}", name_of(plan.scale));
  }
  plan.gemm.rounding = input_rounding(compute, types.a, sm);
  add_epilogue(plan, result.order == CUBLASLT_ORDER_ROW);
  if (is_narrow(types.a)) {
    add_scales(plan, sm);
    check_narrow_layouts(plan.gemm, sm);
  } else {
    check_no_scales(s);
  }
  return plan;
}

}  // namespace softwarp::api::cublas
