#include "hostmath/random/distributions.h"

#include <algorithm>

namespace softwarp::hostmath::random {

double normal_quantile(double p) {
  // Abramowitz and Stegun's 26.2.22 is within 0.003, and each of Halley's steps cubes the error.
  const double t = std::sqrt(-2 * std::log(p));
  double x = (2.30753 + 0.27061 * t) / (1 + t * (0.99229 + 0.04481 * t)) - t;
  for (int step = 0; step < 3; ++step) {
    const double excess = std::erfc(-x / std::numbers::sqrt2) / 2 - p;
    const double ratio = excess * std::sqrt(2 * std::numbers::pi) * std::exp(x * x / 2);
    x -= ratio / (1 + x * ratio / 2);
  }
  return x;
}

PoissonTable::PoissonTable(const Request& request) {
  if (request.distribution != Distribution::Poisson) return;
  const double lambda = request.mean;
  const double reach = 10 * std::sqrt(lambda) + 20;  // Less than 2^-64 lies beyond.
  first_ = static_cast<uint32_t>(std::max(lambda - reach, 0.0));
  double weight = 1;
  double sum = 0;
  for (uint32_t k = first_; k <= lambda + reach; ++k) {
    sums_.push_back(sum += weight);
    weight *= lambda / (k + 1);
  }
}

uint32_t PoissonTable::operator()(double unit) const {
  return first_ + (std::ranges::lower_bound(sums_, unit * sums_.back()) - sums_.begin());
}

}  // namespace softwarp::hostmath::random
