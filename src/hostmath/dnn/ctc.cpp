// The forward-backward algorithm of Graves et al. (2006), on logarithms in double.

#include "hostmath/dnn/ctc.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <vector>

#include "hostmath/base/parallel.h"
#include "hostmath/dnn/pointwise.h"

namespace softwarp::hostmath::dnn {
namespace {

constexpr double kLogZero = -std::numeric_limits<double>::infinity();

double add_logarithms(double a, double b, double c = kLogZero) {
  const double top = std::max({a, b, c});
  if (top == kLogZero) return a + b + c;
  return top + std::log(std::exp(a - top) + std::exp(b - top) + std::exp(c - top));
}

/// One sample. Its states are its labels, with a blank before, between and after them.
class Alignment {
 public:
  /// `scores` holds log-probabilities, by time and class.
  Alignment(std::span<const int32_t> labels, double* scores, int64_t times, int64_t classes)
      : labels_(labels),
        scores_(scores),
        times_(times),
        classes_(classes),
        states_(2 * std::ssize(labels) + 1),
        alpha_((times + 1) * states_, kLogZero) {
    std::fill_n(alpha_.begin(), std::min<int64_t>(states_, 2), 0.0);
    for (int64_t t = 0; t < times; ++t) {
      const auto leaving = [&](int64_t s) {
        return s < 0 ? kLogZero : alpha_[t * states_ + s] + score(t, s);
      };
      for (int64_t s = 0; s < states_; ++s) {
        alpha_[(t + 1) * states_ + s] =
            add_logarithms(leaving(s), leaving(s - 1), can_skip_to(s) ? leaving(s - 2) : kLogZero);
      }
    }
  }

  /// Valid paths end in one of the last two states, which is the sum that the last state's alpha
  /// holds one step after the end.
  [[nodiscard]] double log_likelihood() const { return alpha_.back(); }

  /// Replaces the scores by the gradient, for logits or else for unnormalised probabilities.
  void differentiate(bool for_logits) {
    std::vector<double> beta(states_ + 2, kLogZero);  // Excludes the state's own score.
    std::fill_n(beta.begin() + std::max<int64_t>(states_ - 2, 0), std::min<int64_t>(states_, 2),
                0.0);
    std::vector<double> occupancy(classes_);
    for (int64_t t = times_ - 1; t >= 0; --t) {
      std::ranges::fill(occupancy, 0.0);
      for (int64_t s = 0; s < states_; ++s) {
        const double others = alpha_[t * states_ + s] + beta[s] - log_likelihood();
        occupancy[class_of(s)] += std::exp(for_logits ? others + score(t, s) : others);
        beta[s] += score(t, s);
      }
      for (int64_t s = 0; s < states_; ++s) {
        beta[s] = add_logarithms(beta[s], beta[s + 1], can_skip_to(s + 2) ? beta[s + 2] : kLogZero);
      }
      double* const row = scores_ + t * classes_;
      for (int64_t k = 0; k < classes_; ++k)
        row[k] = (for_logits ? std::exp(row[k]) : 1) - occupancy[k];
    }
  }

 private:
  [[nodiscard]] int64_t class_of(int64_t state) const {
    return state % 2 == 0 ? 0 : labels_[state / 2];
  }

  [[nodiscard]] double score(int64_t time, int64_t state) const {
    return scores_[time * classes_ + class_of(state)];
  }

  [[nodiscard]] bool can_skip_to(int64_t state) const {
    return state >= 2 && state < states_ && class_of(state) != class_of(state - 2);
  }

  std::span<const int32_t> labels_;
  double* scores_;
  int64_t times_;
  int64_t classes_;
  int64_t states_;
  std::vector<double> alpha_;  // By time and state. Excludes the state's own score.
};

void take_logarithms(std::span<double> row, bool softmax) {
  if (!softmax) {
    for (double& each : row) each = std::log(each);
    return;
  }
  const double top = std::ranges::max(row);
  double sum = 0;
  for (const double each : row) sum += std::exp(each - top);
  const double total = top + std::log(sum);
  for (double& each : row) each -= total;
}

void score_sample(const Ctc& ctc, int64_t sample, std::span<const int32_t> labels, int64_t times) {
  const int64_t classes = ctc.scores.size[2];
  const Staged<double> scores(ctc.scores.slice(1, sample, sample + 1));
  int64_t needed = std::ssize(labels);
  for (size_t i = 1; i < labels.size(); ++i) needed += labels[i] == labels[i - 1] ? 1 : 0;
  const bool possible = needed <= times;
  const bool writes = ctc.gradients.data != nullptr && (possible || ctc.zeroes_impossible);

  double cost = 0;
  if (possible) {
    for (int64_t t = 0; t < times; ++t) {
      take_logarithms({scores.data() + t * classes, static_cast<size_t>(classes)}, ctc.softmax);
    }
    Alignment alignment(labels, scores.data(), times, classes);
    cost = -alignment.log_likelihood();
    if (writes) alignment.differentiate(ctc.softmax);
  }
  apply(Tensor::of(&cost, Type::F64, {1}), {ctc.costs.slice(0, sample, sample + 1)}, false);
  if (!writes) return;
  double* const end = scores.data() + scores.tensor.count();
  std::fill(scores.data() + (possible ? times * classes : 0), end, 0.0);
  apply(scores.tensor, {ctc.gradients.slice(1, sample, sample + 1)}, false);
}

}  // namespace

void ctc_loss(const Ctc& ctc, std::span<const int32_t> labels,
              std::span<const int32_t> label_lengths, std::span<const int32_t> input_lengths) {
  std::vector<size_t> starts{0};
  for (const int32_t length : label_lengths) starts.push_back(starts.back() + length);
  parallel_for(std::ssize(label_lengths), [&](int64_t i) {
    score_sample(ctc, i, labels.subspan(starts[i], label_lengths[i]), input_lengths[i]);
  });
}

}  // namespace softwarp::hostmath::dnn
