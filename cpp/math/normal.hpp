// The standard normal law, accurate in the log far into its tails.
#pragma once

#include "math/quotients.hpp"

namespace complik {

inline constexpr double kInverseRootTwoPi = std::numbers::inv_sqrtpi / std::numbers::sqrt2;

/// Mills' ratio Φ(-x) / φ(x), for x >= 0.
COMPLIK_INLINE Lanes mills_ratio(const Lanes& x) {
  const Lanes held = min(x, 1e25);  // Its tenth power must be finite.
  return polynomial(held, coefficients::kMillsAbove) / polynomial(held, coefficients::kMillsBelow);
}

/// log(whole + part), where `whole` is 0 or 1. A part lost in rounding the sum is put back.
COMPLIK_INLINE Lanes log_of_sum(const Lanes& whole, const Lanes& part) {
  const Lanes total = whole + part;
  return log(total) + (part - (total - whole));
}

template <unsigned V, bool C>
COMPLIK_INLINE auto log_normal_cdf(const Jet<V, C>& jet) {
  const Lanes x = jet.value, exponent = -0.5 * x * x;
  const Mask positive = x > 0.0;
  // Below 0 the factor exp(exponent) is kept apart, so that it cannot underflow.
  const Lanes density = kInverseRootTwoPi * exp(where(positive, exponent));
  const Lanes tail = density * mills_ratio(abs(x));
  const Lanes whole = where(positive, 1.0), part = select(positive, -tail, tail);
  const Lanes slope = density / (whole + part);
  return compose(log_of_sum(whole, part) + unless(positive, exponent), slope, -slope * (x + slope),
                 jet);
}

/// log P(low < Z <= high).
auto log_normal_interval(const auto& low, const auto& high) {
  const Mask turned = low.value + high.value > 0.0;  // The nearer tail is the accurate one.
  const auto outer = log_normal_cdf(select(turned, -low, high));
  return outer + log(-expm1(log_normal_cdf(select(turned, -high, low)) - outer));
}

/// The inverse of `log_normal_cdf`, with its two derivatives.
COMPLIK_OUTLINE Jet<1> normal_quantile_of_log(const Lanes& log_p) {
  const Mask positive = log_p > -std::numbers::ln2;
  const Lanes log_tail = select(positive, log(-expm1(variable<0>(log_p)).value), log_p);
  // Hastings' approximation has three digits, and each of Halley's steps triples them.
  const Lanes t = sqrt(-2.0 * log_tail), held = min(t, 1e25);
  Lanes x = max(t - polynomial(held, std::array{2.515517, 0.802853, 0.010328}) /
                        polynomial(held, std::array{1.0, 1.432788, 0.189269, 0.001308}),
                0.0);
  for (int i = 0; i < 2; ++i) {
    const Lanes ratio = mills_ratio(x);
    const Lanes excess = log(kInverseRootTwoPi * ratio) - 0.5 * x * x - log_tail;
    x += excess * ratio / (1.0 + 0.5 * excess * (1.0 - x * ratio));
  }
  const Lanes z = select(positive, x, -x), slope = mills_ratio(x) * exp(log_p - log_tail);
  return {z, {slope}, {slope * (1.0 + z * slope)}};
}

}  // namespace complik
