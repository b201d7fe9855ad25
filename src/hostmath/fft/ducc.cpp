// The only file that includes DUCC, which is slow to compile.

#include "hostmath/fft/ducc.h"

#include <ducc0/fft/fft.h>
#include <ducc0/fft/fftnd_impl.h>

#include <complex>

namespace softwarp::hostmath::fft {
namespace {

template <class Element>
ducc0::vfmav<Element> view(const dnn::Tensor& side) {
  const int rank = side.rank - 1;
  ducc0::fmav_info::stride_t strides;
  for (int d = 0; d < rank; ++d) strides.push_back(side.stride[d] / side.size[rank]);
  return {side.as<Element>(), {side.size.begin(), side.size.begin() + rank}, strides};
}

template <class T>
void transform_as(const Transform& transform, size_t axis) {
  using Complex = std::complex<T>;
  const auto& [in, out, forward] = transform;
  if (is_real(in)) return ducc0::r2c<T>(view<T>(in), view<Complex>(out), axis, forward, 1);
  if (is_real(out)) return ducc0::c2r<T>(view<Complex>(in), view<T>(out), axis, forward, 1);
  ducc0::c2c<T>(view<Complex>(in), view<Complex>(out), {axis}, forward, 1);
}

}  // namespace

void transform_lines(const Transform& transform, int dimension) {
  if (transform.in.type == Type::F64) return transform_as<double>(transform, dimension);
  transform_as<float>(transform, dimension);
}

}  // namespace softwarp::hostmath::fft
