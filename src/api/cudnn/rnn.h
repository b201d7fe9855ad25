#pragma once

#include <cstdint>

#include "api/cudnn/tensors.h"
#include "hostmath/dnn/rnn/recurrent.h"

namespace softwarp::api::cudnn {

/// What an RNN descriptor holds.
struct RnnSettings {
  dnn::Network network;  ///< Without dropout, which each call looks up.
  cudnnDropoutDescriptor_t dropout;
  cudnnDataType_t type;
  uint32_t flags;
  cudnnRNNAlgo_t algorithm;
  cudnnRNNBiasMode_t bias;
  cudnnDataType_t precision;
  cudnnMathType_t math;
  cudnnRNNClipMode_t clip = CUDNN_RNN_CLIP_NONE;
  double lowest = 0;
  double highest = 0;

  static const RnnSettings& of(cudnnRNNDescriptor_t descriptor) {
    return value_of<RnnSettings>(descriptor, "the RNN descriptor");
  }

  [[nodiscard]] int64_t weight_bytes() const {
    return network.parameter_count() * size_of(network.type);
  }
};

/// What an RNN data descriptor holds.
struct RnnData {
  dnn::Sequences sequences;  ///< Without data pointers.
  cudnnDataType_t type;
  cudnnRNNDataLayout_t layout;
  int max_length;
};

}  // namespace softwarp::api::cudnn
