#include "api/cublas/batched_gemm.h"

#include <utility>

#include "api/cublas/precision.h"
#include "device/streams/work.h"

namespace softwarp::api::cublas {

void BatchedGemm::declare(Call& call) {
  call.set_batch(count);
  call.read(a, alpha);
  call.read(b, alpha);
  const bool is_in_place = c.matrix == d.matrix && c.stride == d.stride;
  is_in_place && !beta.on_device() && *beta != 0.0 ? call.update(d) : call.write(d);
  if (!is_in_place) call.read(c, beta);
  call.read(bias);
}

hostmath::Gemm BatchedGemm::item(int64_t index) const {
  return {a.item(index),
          b.item(index),
          c.item(index),
          d.item(index),
          bias.item(index),
          *alpha,
          *beta,
          rounding,
          activation,
          accumulation ? &accumulation : nullptr};
}

void BatchedGemm::operator()() const {
  hostmath::multiply(count, [this](int64_t index) { return item(index); });
}

void BatchedGemm::submit_counted(Call& call, Call::Work work) const {
  const Matrix& left = a.matrix;
  const bool tf32 = left.type == Type::F32 && rounding == hostmath::Rounding::TF32;
  call.submit(std::move(work), {.type = tf32 ? "tf32" : name_of(left.type),
                                .m = left.rows,
                                .n = b.matrix.columns,
                                .k = left.columns * (left.type == Type::E2M1x2 ? 2 : 1),
                                .count = count,
                                .complex = is_complex(left.type)});
}

}  // namespace softwarp::api::cublas
