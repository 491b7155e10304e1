// Exponentials and logarithms of lanes, good to a few units in the last place.
#pragma once

#include <numbers>

#include "math/coefficients.hpp"
#include "math/lanes.hpp"

namespace complik {

/// c[0] + c[1] x + c[2] x² + ...
template <std::size_t N>
COMPLIK_INLINE Lanes polynomial(const Lanes& x, const std::array<double, N>& c) {
  // The even and the odd terms form two chains, each half as long as Horner's one.
  const Lanes square = x * x;
  Lanes chains[2] = {c[(N - 1) / 2 * 2], c[N / 2 * 2 - 1]};
  unroll<N - 2>([&](auto step) {
    constexpr std::size_t kTerm = N - 3 - decltype(step)::value;
    chains[kTerm % 2] = fma(chains[kTerm % 2], square, c[kTerm]);
  });
  return fma(chains[1], x, chains[0]);
}

namespace detail {

// log 2, split so that whole multiples of the first part are exact.
inline constexpr double kLog2High = 0x1.62e42feep-1;
inline constexpr double kLog2Low = 0x1.a39ef35793c76p-33;

}  // namespace detail

/// exp(x) for x <= 709. Results too small for a normal double are 0.
COMPLIK_INLINE Lanes exp(const Lanes& x) {
  // Adding this rounds to a whole number n, and leaves the exponent field of 2ⁿ in the low bits.
  constexpr double kRounder = 0x1.8p52 + 1023;
  const Lanes rounded = fma(x, std::numbers::log2e, kRounder);
  const Lanes n = rounded - kRounder;
  const Lanes rest = fma(n, -detail::kLog2Low, fma(n, -detail::kLog2High, x));
  return unless(x < -708.0, polynomial(rest, coefficients::kExp) * shift_bits<52>(rounded));
}

/// log(x) for a normal, finite x; -inf at 0 and NaN below.
COMPLIK_INLINE Lanes log(const Lanes& x) {
  // x = 2ⁿ m with m within a factor √2 of 1.
  const Lanes power = bit_and(x * std::numbers::sqrt2, kInfinity);
  const Lanes n = bit_or(shift_bits<-52>(power), 0x1p52) - (0x1p52 + 1023);
  const Lanes z = (x - power) / (x + power);
  const Lanes of_mantissa = z * polynomial(z * z, coefficients::kAtanhNear);
  const Lanes result = fma(n, detail::kLog2High, fma(n, detail::kLog2Low, of_mantissa));
  return select(x > 0.0, result, select(x == 0.0, -kInfinity, kNaN));
}

/// log(1 + x) for x in [0, 1].
COMPLIK_INLINE Lanes log1p_unit(const Lanes& x) {
  const Lanes z = x / (x + 2.0);
  return z * polynomial(z * z, coefficients::kAtanhFar);
}

/// The logistic function at x and at -x, each accurate where it is tiny.
struct Logistic {
  Lanes tail, upper, lower;

  COMPLIK_INLINE explicit Logistic(const Lanes& x) : tail(exp(-abs(x))) {
    const Lanes large = 1.0 / (1.0 + tail);
    const Lanes small = tail * large;
    const Mask negative = x < 0.0;
    upper = select(negative, small, large);
    lower = select(negative, large, small);
  }
};

}  // namespace complik
