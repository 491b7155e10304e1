// The standard normal law, accurate in the log far into its tails.
#pragma once

#include "math/jet.hpp"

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

}  // namespace complik
