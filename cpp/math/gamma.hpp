// The pieces of the gamma and beta laws, in forms that keep their digits for huge shapes.
// Variable 0 of a fraction's jet is its argument, and variable 1 is a shape.
#pragma once

#include "math/quotients.hpp"

namespace complik {
namespace detail {

/// x log x - x - log Γ(x).
COMPLIK_OUTLINE Jet<1> stirling_gap(const Lanes& x) {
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
  const auto own = variable<0>(x);
  return -kLogRootTwoPi + 0.5 * log(z) - inverse * series +
         select(small, 10.0 + own * log(own) - z * log(z) + log(rising), constant(0.0));
}

/// b₀ + a₁ / (b₁ + a₂ / (b₂ + ...)), where `terms(n)` gives aₙ and bₙ. It is NaN if too slow.
///
/// Steed's method adds up changes that fall to 0. A whole shape ends the value's fraction early
/// but not its derivative's, so both are watched.
template <unsigned V>
Jet<V> continued_fraction(const auto& first, const auto& terms) {
  constexpr double kMostTerms = 3e5;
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

/// log(xᵃ exp(-x) / Γ(a)), given log(x / a).
COMPLIK_OUTLINE Jet<0b11> log_gamma_flux(const Jet<0b11>& a, const Jet<0b11>& log_ratio) {
  return compose(detail::stirling_gap(a.value), a) - a * (expm1(log_ratio) - log_ratio);
}

/// log(xᵃ (1 - x)ᵇ / B(a, b)), given the log odds of x.
COMPLIK_OUTLINE Jet<0b11> log_beta_flux(const Jet<0b11>& a, const Jet<0b11>& b,
                                        const Jet<0b11>& odds) {
  const Jet<0b11> balance = log(a / b), both = a + b;
  return log_gamma_flux(a, log_logistic(odds) - log_logistic(balance)) +
         log_gamma_flux(b, log_logistic(-odds) - log_logistic(-balance)) -
         compose(detail::stirling_gap(both.value), both);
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

/// xᵃ (1 - x)ᵇ over the integral of tᵃ⁻¹ (1 - t)ᵇ⁻¹ below x, given its log odds. That is quick for
/// x below (a + 1) / (a + b + 2). The usual fraction's terms are taken two at a time, since near x
/// = 1 they nearly cancel.
COMPLIK_OUTLINE Jet<0b11> beta_fraction(const Variable<0>& odds, const Variable<1>& a,
                                        const Variable<1>& b) {
  const Jet<1> x = logistic(odds), rest = logistic(-odds);
  const Jet<0b11> lead = 1.0 + a * rest - b * x;
  return detail::continued_fraction<0b11>(a / (1.0 + a) * lead, [&](double n) {
    const auto inverse = 1.0 / (2 * n - 1 + a);
    const auto share = n * (-n + b) * inverse;
    return std::pair(share * inverse * (n - 1 + a) * (n - 1 + a + b) * square(x),
                     n + share * x + (n + a) / (2 * n + 1 + a) * (lead + n * (1.0 + rest)));
  });
}

}  // namespace complik
