#pragma once

#include <algorithm>
#include <cstdint>

#include "hostmath/dnn/activations.h"
#include "hostmath/dnn/rnn/recurrent.h"
#include "support/vectorized.h"

// One step of one sequence, for each kind of cell. The gates lie side by side in cuDNN's order:
// input, forget, new and output for an LSTM; reset, update and new for a GRU.
namespace softwarp::hostmath::dnn {

/// What a time step saves for its backward pass.
template <class T>
struct Token {
  T* gates;           ///< On entry W x + b; afterwards the gates' activations.
  T* cell_term;       ///< LSTM: the cell state before the step. GRU: R h + b of the new gate.
  const T* previous;  ///< The hidden state before the step.
};

/// `recurrent` holds R h, without `bias`.
template <class T>
SOFTWARP_VECTORIZED void step_forward(const Network& network, const Token<T>& token,
                                      const T* recurrent, const T* bias, T* cell, T* out) {
  const int64_t n = network.hidden;
  T* const g = token.gates;
  T* const cell_term = token.cell_term;
  const T* const previous = token.previous;
  const auto activate = [&](int64_t first, int64_t end, auto function) {
#pragma omp simd
    for (int64_t i = first * n; i < end * n; ++i) g[i] = function(g[i] + recurrent[i] + bias[i]);
  };
  const auto gate = [](T x) { return sigmoid(x); };
  const auto squash = [](T x) { return hyperbolic_tangent(x); };
  if (network.cell == Cell::Lstm) {
    activate(0, 2, gate);
    activate(2, 3, squash);
    activate(3, 4, gate);
    const auto lowest = static_cast<T>(network.lowest_cell);
    const auto highest = static_cast<T>(network.highest_cell);
#pragma omp simd
    for (int64_t i = 0; i < n; ++i) {
      cell_term[i] = cell[i];
      const T sum = g[n + i] * cell[i] + g[i] * g[2 * n + i];
      cell[i] = sum < lowest ? lowest : sum > highest ? highest : sum;
      out[i] = g[3 * n + i] * squash(cell[i]);
    }
  } else if (network.cell == Cell::Gru) {
    activate(0, 2, gate);
#pragma omp simd
    for (int64_t i = 0; i < n; ++i) {
      cell_term[i] = recurrent[2 * n + i] + bias[2 * n + i];
      g[2 * n + i] = squash(g[2 * n + i] + g[i] * cell_term[i]);
      out[i] = (1 - g[n + i]) * g[2 * n + i] + g[n + i] * previous[i];
    }
  } else {
    if (network.cell == Cell::Tanh) activate(0, 1, squash);
    if (network.cell == Cell::Relu) activate(0, 1, [](T x) { return x < 0 ? 0 : x; });
    std::copy_n(g, n, out);
  }
}

/// Replaces `dout` by the part of the previous hidden state's gradient that does not pass through
/// R, and `dcell` by the previous cell state's gradient. `drecurrent` differs from `dgates` only
/// for a GRU.
template <class T>
SOFTWARP_VECTORIZED void step_backward(const Network& network, const Token<T>& token, T* dout,
                                       T* dcell, T* dgates, T* drecurrent) {
  const int64_t n = network.hidden;
  const T* const g = token.gates;
  const T* const cell_term = token.cell_term;
  const T* const previous = token.previous;
  if (network.cell == Cell::Lstm) {
    const auto lowest = static_cast<T>(network.lowest_cell);
    const auto highest = static_cast<T>(network.highest_cell);
#pragma omp simd
    for (int64_t i = 0; i < n; ++i) {
      const T input = g[i];
      const T forget = g[n + i];
      const T fresh = g[2 * n + i];
      const T output = g[3 * n + i];
      const T sum = forget * cell_term[i] + input * fresh;
      const T cell = sum < lowest ? lowest : sum > highest ? highest : sum;
      const T squashed = hyperbolic_tangent(cell);
      const T unclipped = dcell[i] + dout[i] * output * (1 - squashed * squashed);
      const T dsum = cell < sum || cell > sum ? 0 : unclipped;
      dgates[i] = dsum * fresh * input * (1 - input);
      dgates[n + i] = dsum * cell_term[i] * forget * (1 - forget);
      dgates[2 * n + i] = dsum * input * (1 - fresh * fresh);
      dgates[3 * n + i] = dout[i] * squashed * output * (1 - output);
      dcell[i] = dsum * forget;
      dout[i] = 0;
    }
  } else if (network.cell == Cell::Gru) {
#pragma omp simd
    for (int64_t i = 0; i < n; ++i) {
      const T reset = g[i];
      const T update = g[n + i];
      const T fresh = g[2 * n + i];
      const T dfresh = dout[i] * (1 - update) * (1 - fresh * fresh);
      drecurrent[i] = dgates[i] = dfresh * cell_term[i] * reset * (1 - reset);
      drecurrent[n + i] = dgates[n + i] = dout[i] * (previous[i] - fresh) * update * (1 - update);
      dgates[2 * n + i] = dfresh;
      drecurrent[2 * n + i] = dfresh * reset;
      dout[i] *= update;
    }
  } else {
    const bool squashes = network.cell == Cell::Tanh;
#pragma omp simd
    for (int64_t i = 0; i < n; ++i) {
      dgates[i] = squashes ? dout[i] * (1 - g[i] * g[i]) : g[i] > 0 ? dout[i] : 0;
      dout[i] = 0;
    }
  }
}

}  // namespace softwarp::hostmath::dnn
