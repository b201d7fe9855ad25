// RNN layers. A pass first multiplies the inputs of all time steps by the input weights in one
// GEMM. Sequences are independent, so each worker then takes some of them through all time steps,
// with no synchronisation between steps.

#include "hostmath/dnn/rnn/recurrent.h"

#include <algorithm>

#include "hostmath/base/parallel.h"
#include "hostmath/blas/gemm.h"
#include "hostmath/dnn/normalization.h"
#include "hostmath/dnn/rnn/cells.h"
#include "hostmath/dnn/rnn/packed_batch.h"
#include "hostmath/dnn/rnn/saved_activations.h"

namespace softwarp::hostmath::dnn {
namespace {

Tensor transposed(const Tensor& t) {
  return {t.data, t.type, 2, {t.size[1], t.size[0]}, {t.stride[1], t.stride[0]}};
}

/// c = a b + beta c
void multiply(const Tensor& a, const Tensor& b, double beta, const Tensor& c, Rounding rounding) {
  const auto matrix = [](const Tensor& t) {
    return Matrix{t.data, t.type, t.size[0], t.size[1], t.stride[0], t.stride[1]};
  };
  if (c.count() == 0) return;
  hostmath::multiply({.a = matrix(a),
                      .b = matrix(b),
                      .c = matrix(c),
                      .d = matrix(c),
                      .beta = beta,
                      .rounding = rounding});
}

/// Whether only the GEMMs' operands are rounded. The weights are then rounded once for a pass, not
/// at every time step.
bool rounds_factors_only(const Network& n) {
  return n.rounding != Rounding::None && n.rounding != Rounding::F16Accumulate;
}

template <class T>
T* row(const Tensor& matrix, int64_t number) {
  return matrix.as<T>() + number * matrix.stride[0];
}

/// A row-major matrix in scratch memory.
struct ScratchMatrix {
  Scratch memory;
  Tensor tensor;

  ScratchMatrix(Type type, int64_t rows, int64_t columns)
      : memory(rows * columns * size_of(type)),
        tensor(Tensor::of(memory.get(), type, {rows, columns})) {}
};

/// One pass's parameters. Absent ones have null data.
struct Parameters {
  Tensor input;
  Tensor recurrent;
  Tensor projection;
  Tensor input_bias;
  Tensor recurrent_bias;
  std::vector<ScratchMatrix> buffers = {};

  static Parameters of(const Network& n, std::byte* memory, int64_t pass) {
    const auto at = [&](int64_t offset, int64_t rows, int64_t columns) {
      return Tensor::of(offset < 0 ? nullptr : memory + offset * size_of(n.type), n.type,
                        {rows, columns});
    };
    const Network::Parameters offsets = n.parameters(pass);
    const int64_t gates = n.gates() * n.hidden;
    return {at(offsets.input, gates, n.inputs_of(pass / n.directions)),
            at(offsets.recurrent, gates, n.outputs), at(offsets.projection, n.outputs, n.hidden),
            at(offsets.input_bias, 1, gates), at(offsets.recurrent_bias, 1, gates)};
  }

  /// Converted to `type`, with zeros for a missing bias.
  static Parameters widened(const Network& n, std::byte* memory, int64_t pass, Type type) {
    Parameters p = of(n, memory, pass);
    for (Tensor* each : {&p.input, &p.recurrent, &p.projection, &p.input_bias, &p.recurrent_bias}) {
      const bool is_bias = each == &p.input_bias || each == &p.recurrent_bias;
      const bool rounds = !is_bias && rounds_factors_only(n);
      if (each->data != nullptr ? each->type == type && !rounds : !is_bias) continue;
      const Tensor copy = p.buffers.emplace_back(type, each->size[0], each->size[1]).tensor;
      if (rounds) {
        copy_rounded(*each, copy, n.rounding);
      } else {
        each->data != nullptr ? apply(*each, {copy}) : fill(0, {copy});
      }
      *each = copy;
    }
    return p;
  }
};

/// One direction of one layer, forwards or backwards.
template <class T>
class Sweep {
 public:
  Sweep(const Network& network, const Memory& memory, const PackedBatch& packing,
        const SavedActivations& saved, int64_t pass)
      : n_(network),
        packing_(packing),
        pass_(pass),
        record_(saved.pass(pass)),
        p_(Parameters::widened(network, memory.parameters, pass, kTypeOf<T>)),
        hidden_(kTypeOf<T>, packing.batch(), network.outputs),
        cell_(kTypeOf<T>, packing.batch(), network.hidden) {}

  /// `y` has columns for both directions.
  void forward(const Tensor& x, const States& first, const Tensor& y, const States& last) {
    if (p_.input.data == nullptr) {
      for (int64_t g = 0; g < n_.gates(); ++g) apply(x, {gate(record_.gates, g)});
    } else {
      apply_weights(x, transposed(p_.input), 0, record_.gates);
    }
    apply(p_.input_bias, Target{record_.gates}.blend(1, 1));
    const ScratchMatrix terms(kTypeOf<T>, packing_.batch(), record_.gates.size[1]);
    sweep(first, last, is_reversed(), [&](const auto& of_batch, const auto& of_tokens) {
      const Tensor state = of_batch(hidden_.tensor);
      const Tensor recurrent = of_batch(terms.tensor);
      const Tensor out = n_.projects() ? of_tokens(record_.unprojected) : state;
      copy_rows(state, of_tokens(record_.previous));
      apply_weights(state, transposed(p_.recurrent), 0, recurrent);
      for (int64_t i = 0; i < state.size[0]; ++i) {
        step_forward(n_, token(of_tokens, i), row<T>(recurrent, i), p_.recurrent_bias.as<T>(),
                     row<T>(of_batch(cell_.tensor), i), row<T>(out, i));
      }
      if (n_.projects()) apply_weights(out, transposed(p_.projection), 0, state);
      copy_rows(state, of_tokens(own_columns(y)));
    });
  }

  /// The second direction adds to `dx`.
  void backward(const Tensor& dy, const States& dlast, const Tensor& dx, const States& dfirst) {
    const ScratchMatrix unprojected(kTypeOf<T>, packing_.batch(), n_.hidden);
    sweep(dlast, dfirst, !is_reversed(), [&](const auto& of_batch, const auto& of_tokens) {
      const Tensor state = of_batch(hidden_.tensor);
      const Tensor dout = n_.projects() ? of_batch(unprojected.tensor) : state;
      const Tensor drecurrent = of_tokens(record_.drecurrent);
      apply(of_tokens(own_columns(dy)), Target{state}.blend(1, 1), false);
      if (n_.projects()) {
        copy_rows(state, of_tokens(record_.dprojected));
        apply_weights(state, p_.projection, 0, dout);
      }
      for (int64_t i = 0; i < state.size[0]; ++i) {
        step_backward(n_, token(of_tokens, i), row<T>(dout, i), row<T>(of_batch(cell_.tensor), i),
                      row<T>(of_tokens(record_.dgates), i), row<T>(drecurrent, i));
      }
      apply_weights(drecurrent, p_.recurrent, n_.cell == Cell::Gru ? 1 : 0, state);
    });
    if (p_.input.data != nullptr) return apply_weights(record_.dgates, p_.input, is_reversed(), dx);
    for (int64_t g = 0; g < n_.gates(); ++g) {
      apply(gate(record_.dgates, g), Target{dx}.blend(1, g > 0 || is_reversed()));
    }
  }

 private:
  /// c = a weights + beta c
  void apply_weights(const Tensor& a, const Tensor& weights, double beta, const Tensor& c) const {
    if (!rounds_factors_only(n_)) return multiply(a, weights, beta, c, n_.rounding);
    const ScratchMatrix rounded(Type::F32, a.size[0], a.size[1]);
    copy_rounded(a, rounded.tensor, n_.rounding);
    multiply(rounded.tensor, weights, beta, c, Rounding::None);
  }

  [[nodiscard]] bool is_reversed() const { return pass_ % n_.directions == 1; }

  [[nodiscard]] Tensor gate(const Tensor& all, int64_t number) const {
    return all.slice(1, number * n_.hidden, (number + 1) * n_.hidden);
  }

  [[nodiscard]] Tensor own_columns(const Tensor& both) const {
    const int64_t first = is_reversed() ? n_.outputs : 0;
    return both.slice(1, first, first + n_.outputs);
  }

  [[nodiscard]] Token<T> token(const auto& of_tokens, int64_t i) const {
    return {row<T>(of_tokens(record_.gates), i), row<T>(of_tokens(record_.cell_terms), i),
            row<T>(of_tokens(record_.previous), i)};
  }

  static void copy_rows(const Tensor& from, const Tensor& to) {
    for (int64_t i = 0; i < from.size[0]; ++i)
      std::copy_n(row<T>(from, i), from.size[1], row<T>(to, i));
  }

  /// Runs all time steps, from the states `before` to `after`. `step` receives two functions. They
  /// slice a matrix that has a row for each sequence, or for each token, to the rows of this step
  /// and this thread.
  void sweep(const States& before, const States& after, bool backwards, const auto& step) {
    packing_.load_state(before.hidden, pass_, hidden_.tensor);
    packing_.load_state(before.cell, pass_, cell_.tensor);
    // With fewer sequences for each thread, reading the weights takes longer than the arithmetic.
    constexpr int64_t kMinSequences = 8;
    const int64_t batch = packing_.batch();
    const int threads = threads_for(static_cast<double>(packing_.tokens()) * p_.recurrent.count());
    const int64_t shares = batch >= threads * kMinSequences ? threads : 1;
    parallel_for(shares, [&](int64_t share) {
      for (int64_t i = 0; i < packing_.times(); ++i) {
        const int64_t time = backwards ? packing_.times() - 1 - i : i;
        const int64_t first = batch * share / shares;
        const int64_t end = std::min(batch * (share + 1) / shares, packing_.running(time));
        const auto rows_from = [&](int64_t start) {
          return [=](const Tensor& all) { return all.slice(0, start + first, start + end); };
        };
        if (first < end) step(rows_from(0), rows_from(packing_.first_token(time)));
      }
    });
    packing_.store_state(hidden_.tensor, after.hidden, pass_);
    packing_.store_state(cell_.tensor, after.cell, pass_);
  }

  const Network& n_;
  const PackedBatch& packing_;
  int64_t pass_;
  SavedActivations::Pass record_;
  Parameters p_;
  ScratchMatrix hidden_;  // This and cell_ hold gradients in a backward pass.
  ScratchMatrix cell_;
};

void drop_out_input(const Network& network, const SavedActivations& saved, int64_t layer,
                    const Tensor& values) {
  if (layer == 0 || network.dropout == 0) return;
  drop_out(network.dropout, random_bits(saved.key(), layer), values, {values});
}

}  // namespace

Network::Parameters Network::parameters(int64_t pass) const {
  const int64_t rows = gates() * hidden;
  const int64_t first_input = skips_input ? 0 : rows * inputs;
  const int64_t other_input = rows * inputs_of(1);
  const int64_t rest = rows * outputs + (projects() ? outputs * hidden : 0);
  const auto start_of = [&](int64_t p) {
    const int64_t in_first_layer = std::min(p, directions);
    return in_first_layer * first_input + (p - in_first_layer) * other_input + p * rest;
  };
  const int64_t recurrent = start_of(pass + 1) - rest;
  const int64_t input_bias = has_input_bias ? rows : 0;
  const int64_t biases = start_of(passes()) + pass * (input_bias + (has_recurrent_bias ? rows : 0));
  return {skips_input && pass < directions ? -1 : start_of(pass), recurrent,
          projects() ? recurrent + rows * outputs : -1, has_input_bias ? biases : -1,
          has_recurrent_bias ? biases + input_bias : -1};
}

int64_t Network::parameter_count() const {
  const Parameters last = parameters(passes() - 1);
  const int64_t rows = gates() * hidden;
  if (const int64_t bias = std::max(last.input_bias, last.recurrent_bias); bias >= 0) {
    return bias + rows;
  }
  return projects() ? last.projection + outputs * hidden : last.recurrent + rows * outputs;
}

int64_t Network::workspace_bytes(int64_t tokens, bool training) const {
  const SavedActivations saved(*this, tokens, false);
  return training ? 2 * saved.input_bytes() : saved.bytes();
}

int64_t Network::reserve_bytes(int64_t tokens) const {
  return SavedActivations(*this, tokens, true).bytes();
}

void run_forward(const Network& network, const Memory& memory, const Sequences& x,
                 const States& first, const Sequences& y, const States& last) {
  const PackedBatch packing(x.lengths);
  const bool training = memory.reserve != nullptr;
  const SavedActivations saved(network, packing.tokens(), training,
                               training ? memory.reserve : memory.workspace);
  if (training && network.dropout > 0) saved.key() = network.generator->next_key();
  packing.pack(x, saved.input(0));
  for (int64_t pass = 0; pass < network.passes(); ++pass) {
    const int64_t layer = pass / network.directions;
    if (training && pass % network.directions == 0) {
      drop_out_input(network, saved, layer, saved.input(layer));
    }
    with_precision(network.type, [&]<class T>(T) {
      Sweep<T>(network, memory, packing, saved, pass)
          .forward(saved.input(layer), first, saved.input(layer + 1), last);
    });
  }
  packing.unpack(saved.input(network.layers), y);
}

void run_backward(const Network& network, const Memory& memory, const Sequences& dy,
                  const States& dlast, const Sequences& dx, const States& dfirst) {
  const PackedBatch packing(dy.lengths);
  const SavedActivations saved(network, packing.tokens(), true, memory.reserve);
  const auto gradient = [&](int64_t layer) {
    return saved.input(layer).row_major(memory.workspace + layer % 2 * saved.input_bytes(),
                                        saved.type());
  };
  packing.pack(dy, gradient(network.layers));
  for (int64_t layer = network.layers - 1; layer >= 0; --layer) {
    for (int64_t direction = 0; direction < network.directions; ++direction) {
      with_precision(network.type, [&]<class T>(T) {
        Sweep<T>(network, memory, packing, saved, layer * network.directions + direction)
            .backward(gradient(layer + 1), dlast, gradient(layer), dfirst);
      });
    }
    drop_out_input(network, saved, layer, gradient(layer));
  }
  packing.unpack(gradient(0), dx);
}

void add_parameter_gradients(const Network& network, const Memory& memory, int64_t tokens) {
  if (tokens == 0) return;
  const SavedActivations saved(network, tokens, true, memory.reserve);
  const auto add_product = [&](const Tensor& gradients, const Tensor& values, const Tensor& sum) {
    if (sum.data != nullptr) multiply(transposed(gradients), values, 1, sum, network.rounding);
  };
  const auto add_rows = [](const Tensor& gradients, const Tensor& sum) {
    if (sum.data != nullptr) sum_to(gradients, Target{sum}.blend(1, 1));
  };
  for (int64_t pass = 0; pass < network.passes(); ++pass) {
    const SavedActivations::Pass record = saved.pass(pass);
    const Parameters p = Parameters::of(network, memory.parameters, pass);
    add_product(record.dgates, saved.input(pass / network.directions), p.input);
    add_product(record.drecurrent, record.previous, p.recurrent);
    add_product(record.dprojected, record.unprojected, p.projection);
    add_rows(record.dgates, p.input_bias);
    add_rows(record.drecurrent, p.recurrent_bias);
  }
}

}  // namespace softwarp::hostmath::dnn
