#include "draw.h"

#include <ATen/CPUGeneratorImpl.h>
#include <ATen/TensorIterator.h>
#include <ATen/core/PhiloxRNGEngine.h>
#include <ATen/cuda/CUDAGeneratorImpl.h>

#include <algorithm>
#include <mutex>

namespace softwarp::bridge {

std::optional<Draw> take_draw(const Operator& op, Arguments arguments, c10::Device device) {
  const std::optional<int> index = op.schema().argumentIndexWithName("generator");
  if (!index) return std::nullopt;
  auto* const generator = at::get_generator_or_default<at::CUDAGeneratorImpl>(
      arguments[*index].toOptional<at::Generator>(),
      at::cuda::detail::getDefaultCUDAGenerator(device.index()));
  const std::scoped_lock lock(generator->mutex_);
  // Each offset names a whole Philox subsequence, so the smallest step is enough.
  return Draw{static_cast<size_t>(*index), generator->philox_cuda_state(4)};
}

at::Generator cpu_generator(const at::PhiloxCudaState& state) {
  const uint64_t seed = state.captured_ ? *state.seed_.ptr : state.seed_.val;
  const uint64_t offset =
      state.captured_ ? *state.offset_.ptr + state.offset_intragraph_ : state.offset_.val;
  at::mt19937 engine;
  at::mt19937_data_pod data = engine.data();
  std::generate(data.state_.begin(), data.state_.end(), at::Philox4_32(seed, offset));
  engine.set_data(data);
  at::Generator generator = at::detail::createCPUGenerator();
  generator.get<at::CPUGeneratorImpl>()->set_engine(engine);
  return generator;
}

const at::Tensor& draw_mask(const at::Tensor& mask, double probability,
                            const at::Generator& generator) {
  constexpr uint64_t kGolden = 0x9e3779b97f4a7c15;
  const uint64_t key = generator.get<at::CPUGeneratorImpl>()->random64();
  const auto bound = static_cast<uint64_t>(probability * 0x1p53);
  at::TensorIterator whole = at::TensorIterator::borrowing_nullary_op(mask);
  const auto fill = [&]<class T>(const T* start) {
    whole.for_each([=](char** data, const int64_t* /*steps*/, int64_t count) {
      T* const out = reinterpret_cast<T*>(data[0]);
      uint64_t state = key + (out - start) * kGolden;
      for (int64_t i = 0; i < count; ++i) {  // SplitMix64
        uint64_t bits = state += kGolden;
        bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
        bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
        out[i] = static_cast<T>(static_cast<int>((bits ^ bits >> 31) >> 11 < bound));
      }
    });
  };
  if (mask.scalar_type() == at::kFloat) {
    fill(mask.data_ptr<float>());
  } else {
    fill(static_cast<uint8_t*>(mask.data_ptr()));
  }
  return mask;
}

}  // namespace softwarp::bridge
