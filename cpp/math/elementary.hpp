// Exponentials and logarithms of lanes, good to a few units in the last place.
#pragma once

#include <numbers>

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

inline constexpr auto kExpSeries = [] {
  std::array<double, 13> c{1};
  for (std::size_t i = 1; i < c.size(); ++i) c[i] = c[i - 1] / static_cast<double>(i);
  return c;
}();

/// log((1 + z) / (1 - z)) from `Terms` terms of its series.
template <std::size_t Terms>
COMPLIK_INLINE Lanes twice_atanh(const Lanes& z) {
  static constexpr auto kSeries = [] {
    std::array<double, Terms> c{};
    for (std::size_t i = 0; i < Terms; ++i) c[i] = 2 / static_cast<double>(2 * i + 1);
    return c;
  }();
  return z * polynomial(z * z, kSeries);
}

}  // namespace detail

/// exp(x) for x <= 709. Results too small for a normal double are 0.
COMPLIK_INLINE Lanes exp(const Lanes& x) {
  // Adding this rounds to a whole number n, and leaves the exponent field of 2ⁿ in the low bits.
  constexpr double kRounder = 0x1.8p52 + 1023;
  const Lanes rounded = fma(x, std::numbers::log2e, kRounder);
  const Lanes n = rounded - kRounder;
  const Lanes rest = fma(n, -detail::kLog2Low, fma(n, -detail::kLog2High, x));
  return unless(x < -708.0, polynomial(rest, detail::kExpSeries) * shift_bits<52>(rounded));
}

/// log(x) for a normal, finite x; -inf at 0 and NaN below.
COMPLIK_INLINE Lanes log(const Lanes& x) {
  // x = 2ⁿ m with m within a factor √2 of 1.
  const Lanes power = bit_and(x * std::numbers::sqrt2, kInfinity);
  const Lanes n = bit_or(shift_bits<-52>(power), 0x1p52) - (0x1p52 + 1023);
  const Lanes of_mantissa = detail::twice_atanh<10>((x - power) / (x + power));
  const Lanes result = fma(n, detail::kLog2High, fma(n, detail::kLog2Low, of_mantissa));
  return select(x > 0.0, result, select(x == 0.0, -kInfinity, kNaN));
}

/// log(1 + x) for x in [0, 1].
COMPLIK_INLINE Lanes log1p_unit(const Lanes& x) { return detail::twice_atanh<16>(x / (x + 2.0)); }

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
