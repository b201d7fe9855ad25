// The curandGenerate* functions, and Sobol direction vectors.

#include <vector>

#include "api/arguments/handles.h"
#include "api/curand/generator.h"
#include "api/entry/status_codes.h"
#include "api/math/host_math.h"
#include "support/device_address.h"

namespace softwarp::api::curand {
namespace {

namespace random = hostmath::random;
using hostmath::Type;
using random::Distribution;

constexpr double kMaxLambda = 400'000;

std::unique_ptr<random::Source> make_source(const Generator& generator) {
  const bool legacy = generator.ordering == CURAND_ORDERING_PSEUDO_LEGACY;
  switch (generator.type) {
    case CURAND_RNG_PSEUDO_XORWOW: return random::make_xorwow(generator.seed);
    case CURAND_RNG_PSEUDO_MRG32K3A:
      return random::make_mrg32k3a(generator.seed, legacy ? 4096 : 81920);
    case CURAND_RNG_QUASI_SOBOL32: return random::make_sobol(32, generator.dimensions);
    case CURAND_RNG_QUASI_SOBOL64: return random::make_sobol(64, generator.dimensions);
    default: return random::make_philox(generator.seed);
  }
}

void check(const Generator& generator, const random::Request& request) {
  const bool wide = generator.type == CURAND_RNG_QUASI_SOBOL64;
  if (request.distribution == Distribution::Bits && wide != (request.type == Type::I64)) {
    throw Error(own_status(CURAND_STATUS_TYPE_ERROR), "this generator's numbers have {} bits",
                wide ? 64 : 32);
  }
  if (request.distribution == Distribution::Poisson &&
      !(request.mean > 0 && request.mean <= kMaxLambda)) {
    throw Error(Status::InvalidValue, "lambda is {}, but must be above 0 and at most {}",
                request.mean, kMaxLambda);
  }
  const bool pairs = request.is_normal() && generator.type != CURAND_RNG_PSEUDO_PHILOX4_32_10;
  const int unit = generator.is_quasi() ? generator.dimensions : pairs ? 2 : 1;
  if (request.count % unit != 0) {
    throw Error(own_status(CURAND_STATUS_LENGTH_NOT_MULTIPLE),
                "the count is {}, but must be a multiple of {}", request.count, unit);
  }
}

curandStatus_t generate(const char* name, curandGenerator_t handle, Distribution distribution,
                        Type type, void* output, size_t count, double mean = 0,
                        double deviation = 1) {
  const LockedGenerator generator(handle);
  if (count > INT64_MAX) throw Error(Status::InvalidValue, "the count {} is too large", count);
  // A host generator is the program's own code, and so faults on device memory.
  void* const target = generator->on_host ? output : host_address(output);
  const random::Request request{distribution, type,     target, static_cast<int64_t>(count),
                                mean,         deviation};
  check(*generator, request);
  if (count == 0) return CURAND_STATUS_SUCCESS;
  if (!generator->source) {
    generator->source = make_source(*generator);
    generator->position = generator->offset;
  }
  const auto work = [source = generator->source, position = generator->position, request] {
    source->fill(position, request);
  };
  if (generator->on_host) {
    if (output == nullptr) throw Error(Status::InvalidValue, "the output is null");
    work();
  } else {
    const MathStream stream(generator->stream);
    Bounds(stream.context()).check("the output", output, size_of(type), request.count, Use::Write);
    stream.submit(name, work);
  }
  // NVIDIA's Philox advances its offset by one for every four values.
  const uint64_t unit = generator->type == CURAND_RNG_PSEUDO_PHILOX4_32_10 ? 4 : 1;
  const uint64_t steps = generator->source->steps(request);
  generator->offset += (generator->position % unit + steps) / unit;
  generator->position += steps;
  return CURAND_STATUS_SUCCESS;
}

template <class Word, size_t Bits>
curandStatus_t get_direction_vectors(Word (**vectors)[Bits],  // NOLINT(*-avoid-c-arrays)
                                     curandDirectionVectorSet_t set,
                                     curandDirectionVectorSet_t plain) {
  if (set == plain + 1) {
    throw Error(Status::NotSupported,
                "scrambled Sobol sequences are not supported; use the plain ones");
  }
  if (set != plain)
    throw Error(Status::InvalidValue, "invalid set {} for {}-bit direction vectors",
                static_cast<int>(set), Bits);
  static std::vector<Word> table = [] {
    std::vector<Word> words;
    const auto all = random::sobol_directions();
    for (size_t i = 0; i < all.size(); ++i) {
      if (i % 64 < Bits) words.push_back(all[i] >> (64 - Bits));
    }
    return words;
  }();
  out(vectors, "vectors") =
      reinterpret_cast<std::remove_pointer_t<decltype(vectors)>>(table.data());
  return CURAND_STATUS_SUCCESS;
}

}  // namespace

// The starting states are made when they are first needed.
curandStatus_t curandGenerateSeeds(curandGenerator_t generator) {
  const LockedGenerator locked(generator);
  return CURAND_STATUS_SUCCESS;
}

curandStatus_t curandGenerate(curandGenerator_t generator, unsigned int* output, size_t count) {
  return generate(__func__, generator, Distribution::Bits, Type::I32, output, count);
}

curandStatus_t curandGenerateLongLong(curandGenerator_t generator, unsigned long long* output,
                                      size_t count) {
  return generate(__func__, generator, Distribution::Bits, Type::I64, output, count);
}

curandStatus_t curandGenerateUniform(curandGenerator_t generator, float* output, size_t count) {
  return generate(__func__, generator, Distribution::Uniform, Type::F32, output, count);
}

curandStatus_t curandGenerateUniformDouble(curandGenerator_t generator, double* output,
                                           size_t count) {
  return generate(__func__, generator, Distribution::Uniform, Type::F64, output, count);
}

curandStatus_t curandGenerateNormal(curandGenerator_t generator, float* output, size_t count,
                                    float mean, float deviation) {
  return generate(__func__, generator, Distribution::Normal, Type::F32, output, count, mean,
                  deviation);
}

curandStatus_t curandGenerateNormalDouble(curandGenerator_t generator, double* output, size_t count,
                                          double mean, double deviation) {
  return generate(__func__, generator, Distribution::Normal, Type::F64, output, count, mean,
                  deviation);
}

curandStatus_t curandGenerateLogNormal(curandGenerator_t generator, float* output, size_t count,
                                       float mean, float deviation) {
  return generate(__func__, generator, Distribution::LogNormal, Type::F32, output, count, mean,
                  deviation);
}

curandStatus_t curandGenerateLogNormalDouble(curandGenerator_t generator, double* output,
                                             size_t count, double mean, double deviation) {
  return generate(__func__, generator, Distribution::LogNormal, Type::F64, output, count, mean,
                  deviation);
}

curandStatus_t curandGeneratePoisson(curandGenerator_t generator, unsigned int* output,
                                     size_t count, double lambda) {
  return generate(__func__, generator, Distribution::Poisson, Type::I32, output, count, lambda);
}

curandStatus_t curandGetDirectionVectors32(curandDirectionVectors32_t** vectors,
                                           curandDirectionVectorSet_t set) {
  return get_direction_vectors(vectors, set, CURAND_DIRECTION_VECTORS_32_JOEKUO6);
}

curandStatus_t curandGetDirectionVectors64(curandDirectionVectors64_t** vectors,
                                           curandDirectionVectorSet_t set) {
  return get_direction_vectors(vectors, set, CURAND_DIRECTION_VECTORS_64_JOEKUO6);
}

}  // namespace softwarp::api::curand
