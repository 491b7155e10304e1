// The log of the gamma function, and the continued fractions of the incomplete gamma and beta
// functions. Variable 0 of a fraction's jet is its argument, and variable 1 is a shape.
#pragma once

#include "math/jet.hpp"

namespace complik {
namespace detail {

COMPLIK_OUTLINE Jet<1> log_gamma(const Lanes& x) {
  // Stirling's series is exact to rounding from 10 on, and smaller arguments are raised to there.
  const Mask small = x < 10.0;
  Jet<1> rising{1.0, {0.0}, {0.0}};
  for (double k = 0; k < 10; ++k) rising = rising * variable<0>(k + where(small, x));
  const auto z = variable<0>(x + where(small, 10.0));
  const auto inverse = 1.0 / z, step = square(inverse);
  Jet<1> series{1.0 / 156, {0.0}, {0.0}};
  for (const double term :
       {-691.0 / 360360, 1.0 / 1188, -1.0 / 1680, 1.0 / 1260, -1.0 / 360, 1.0 / 12}) {
    series = term + step * series;
  }
  constexpr double kLogRootTwoPi = 0.91893853320467274;
  return kLogRootTwoPi + (-0.5 + z) * log(z) - z + inverse * series -
         select(small, log(rising), constant(0.0));
}

/// b₀ + a₁ / (b₁ + a₂ / (b₂ + ...)), where `terms(n)` gives aₙ and bₙ. It is NaN if too slow.
///
/// Steed's method adds up changes that fall to 0. A whole shape ends the value's fraction early
/// but not its derivative's, so both are watched.
template <unsigned V>
Jet<V> continued_fraction(const auto& first, const auto& terms) {
  constexpr double kMostTerms = 1e5;
  const auto [a1, b1] = terms(1.0);
  Jet<V> ratio = widened<V>(1.0 / b1), change = a1 * ratio, total = first + change;
  for (double n = 2;; ++n) {
    const Mask moving = abs(change.value) + abs(change.d(by<1>)) > 1e-16 * abs(total.value);
    if (!any(moving) || n > kMostTerms) return where(moving, kNaN) + total;
    const auto [a, b] = terms(n);
    const Jet<V> carried = a * ratio;
    ratio = 1.0 / (b + carried);
    change = -(carried * ratio) * change;
    total = total + change;
  }
}

}  // namespace detail

template <unsigned V, bool C>
COMPLIK_INLINE auto log_gamma(const Jet<V, C>& x) {
  return compose(detail::log_gamma(x.value), x);
}

/// xᵃ exp(-x) over the integral of tᵃ⁻¹ exp(-t) above x where `upper`, and otherwise below it.
/// That is quick for the side away from a + 1.
template <unsigned Shape>
COMPLIK_OUTLINE Jet<1 | Shape> gamma_fraction(const Mask& upper, const Variable<0>& x,
                                              const Jet<Shape, false>& a) {
  const auto first = select(upper, 1.0 + x - a, a - x);
  return detail::continued_fraction<1 | Shape>(first, [&](double n) {
    return std::pair(n * select(upper, -n + a, x), select(upper, 2 * n, n) + first);
  });
}

/// xᵃ (1 - x)ᵇ / a over the integral of tᵃ⁻¹ (1 - t)ᵇ⁻¹ below x. That is quick for x below
/// (a + 1) / (a + b + 2).
COMPLIK_OUTLINE Jet<0b11> beta_fraction(const Variable<0>& x, const Variable<1>& a,
                                        const Variable<1>& b) {
  return detail::continued_fraction<0b11>(constant(1.0), [&](double n) {
    const double m = std::floor(n / 2);
    const Jet<0b10> above = n == 2 * m ? widened<0b10>(m * (-m + b)) : -(m + a) * (m + a + b);
    return std::pair(above / ((n - 1 + a) * (n + a)) * x, constant(1.0));
  });
}

}  // namespace complik
