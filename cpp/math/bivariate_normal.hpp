// Bivariate normal probabilities of orthants and rectangles, with no quadrature and no branch.
//
// After whitening, the orthant Z1 <= h, Z2 <= k is a wedge whose apex is at some distance R from
// the origin. The ray from the origin through the apex splits it in two (Owen 1956):
//
//   P = [h > 0 and k > 0] - sign(h) W(|h|, -b_h) - sign(k) W(|k|, -b_k),
//
// where b_h = (k - ρh) / √(1 - ρ²), h² + b_h² = R², and W(x, b) is the mass between that ray and
// an edge at the angle α = atan(x / b) to it. With Q(x) = Φ(-x), two reflections,
//
//   W(x, -b) = Q(x) - W(x, b)   and   W(x, b) = Q(x) Q(b) - W(b, x),
//
// bring α into [0, π/4]. There, with τ = tan(α / 2) and a constant c,
//
//   W = exp(-R² / 2) τ F(t, u) / (R + c)²,   t = (R - c) / (R + c),   u = 2 τ² / tan²(π/8) - 1,
//
// and F is smooth on all of [-1, 1]², so one polynomial gives it to rounding. Every Gaussian factor
// is explicit, so the largest can be taken out of the sum. Terms cancel only as ρ nears -1, which
// costs a factor 1 / √(1 - ρ²) in relative accuracy.
#pragma once

#include "math/normal.hpp"

namespace complik {

/// A probability and its derivatives in (h, k, ρ), all divided by exp(log_scale).
struct ScaledProbability {
  Lanes log_scale;
  Lanes whole, part;  // The probability is their sum. `whole` is 0 or 1.
  std::array<Lanes, 3> first;
  std::array<Lanes, 6> second;  // In a jet's order: hh, kh, kk, ρh, ρk, ρρ.
};

/// Limits are held to this size, so that squares are finite. Infinity then acts as it should.
inline constexpr double kFarLimit = 1e40;

COMPLIK_OUTLINE ScaledProbability orthant(const Lanes& given_h, const Lanes& given_k,
                                          const Lanes& rho) {
  // At h = k = 0 the apex would have no direction, so limits keep a little way from 0.
  const auto tidy = [](const Lanes& z) {
    return flip_sign(min(max(abs(z), 1e-100), kFarLimit), z);
  };
  const Lanes z[2] = {tidy(given_h), tidy(given_k)};
  const Lanes inverse_sigma = 1.0 / sqrt(max((1.0 - rho) * (1.0 + rho), 1e-100));
  // Splitting ρ into its nearest whole number and a remainder keeps k - ρh exact near ρ = ±1.
  const Lanes nearest = where(abs(rho) > 0.5, flip_sign(1.0, rho)), remainder = nearest - rho;
  Lanes b[2], tau[2], u[2], exponent[2];
  unroll<2>(
      [&](auto i) { b[i] = fma(remainder, z[i], z[1 - i] - nearest * z[i]) * inverse_sigma; });
  const Lanes squared_radius = fma(z[0], z[0], b[0] * b[0]), radius = sqrt(squared_radius);
  const Lanes inverse = 1.0 / (radius + coefficients::kWedgePivot);
  const Lanes t = (radius - coefficients::kWedgePivot) * inverse;

  const Mask holds_origin = (z[0] > 0.0) & (z[1] > 0.0);
  Lanes log_scale = -0.5 * squared_radius;
  unroll<2>([&](auto i) {
    constexpr double kTwiceCotangentSquared = 2 * (3 + 2 * std::numbers::sqrt2);
    tau[i] = min(abs(z[i]), abs(b[i])) / (radius + max(abs(z[i]), abs(b[i])));
    u[i] = fma(kTwiceCotangentSquared * tau[i], tau[i], -1.0);
    exponent[i] = select(b[i] > 0.0, -0.5 * z[i] * z[i], -kInfinity);
  });
  const Lanes corner_exponent = log_scale;
  log_scale = unless(holds_origin, max(log_scale, max(exponent[0], exponent[1])));
  const Lanes corner = exp(corner_exponent - log_scale);

  constexpr int kRows = std::tuple_size_v<decltype(coefficients::kWedge)>;
  Lanes f[2];
  unroll<kRows>([&](auto step) {
    const Lanes row = polynomial(t, std::get<kRows - 1 - step>(coefficients::kWedge));
    unroll<2>([&](auto i) { f[i] = step == 0 ? row : fma(f[i], u[i], row); });
  });

  constexpr double kInverseTwoPi = std::numbers::inv_pi / 2;
  ScaledProbability p;
  p.log_scale = log_scale;
  p.whole = where(holds_origin, 1.0);
  Lanes edges = 0.0, corners = 0.0;
  unroll<2>([&](auto i) {
    const Lanes mills_z = mills_ratio(abs(z[i]));
    const Lanes mills_b = kInverseTwoPi * mills_ratio(abs(b[i]));
    const Lanes narrow = tau[i] * f[i] * (inverse * inverse);
    const Lanes wedge = select(abs(z[i]) > abs(b[i]), mills_z * mills_b - narrow, narrow);
    const Lanes edge = kInverseRootTwoPi * exp(exponent[i] - log_scale);
    const Lanes sign = select(b[i] > 0.0, -1.0, 1.0);
    edges += flip_sign(edge * mills_z, z[i]);
    corners += flip_sign(sign * wedge, z[i]);
    p.first[i] = fma(sign * corner, mills_b, edge);  // φ(z) Φ(b).
  });
  p.part = -fma(corner, corners, edges);

  const Lanes density = p.first[2] = kInverseTwoPi * corner * inverse_sigma;
  const Lanes slope = density * inverse_sigma;
  p.second = {-fma(z[0], p.first[0], rho * density),
              density,
              -fma(z[1], p.first[1], rho * density),
              -slope * b[1],
              -slope * b[0],
              slope * inverse_sigma * fma(b[0], b[1], rho)};
  return p;
}

/// Turns a scaled probability's derivatives, held in `jet`, into those of its log.
template <unsigned V>
COMPLIK_INLINE Jet<V> to_log(const Jet<V>& jet, const Lanes& log_value) {
  const Lanes inverse = 1.0 / jet.value;
  const auto first = [&](auto i) { return jet.d(i) * inverse; };
  const auto second = [&](auto i, auto j) { return jet.d(i, j) * inverse - first(i) * first(j); };
  return Jet<V>::from(log_value, Rule{first, second});
}

/// log P(Z1 <= h, Z2 <= k), for standard normals with correlation |ρ| < 1.
template <class H, class K, class Rho>
COMPLIK_INLINE auto log_bivariate_normal_cdf(const H& h, const K& k, const Rho& rho) {
  const ScaledProbability p = orthant(h.value, k.value, rho.value);
  const Jet<0b111> scaled{p.whole + p.part, p.first, p.second};
  return compose(to_log(scaled, p.log_scale + log_of_sum(p.whole, p.part)), h, k, rho);
}

/// log P(low1 < Z1 <= high1, low2 < Z2 <= high2). Limits may be infinite. The jet's variables are
/// the arguments, ready for `compose`.
COMPLIK_OUTLINE Jet<0b11111> log_rectangle(const Lanes& low1, const Lanes& high1, const Lanes& low2,
                                           const Lanes& high2, const Lanes& rho) {
  const Lanes low[2] = {low1, low2}, high[2] = {high1, high2};
  // Each axis is turned so that the rectangle's most likely point is also that of the orthant round
  // it. The other three orthants are then no larger, however far out the rectangle lies.
  Lanes mode[2] = {0.0, 0.0};
  for (int step = 0; step < 4; ++step) {
    const int i = step % 2;
    mode[i] = min(max(rho * mode[1 - i], low[i]), high[i]);
  }
  Mask turned[2];
  Lanes sign[2], limits[2][2];
  for (int i = 0; i < 2; ++i) {
    const Lanes centre = rho * mode[1 - i];
    turned[i] = centre - low[i] < high[i] - centre;
    sign[i] = select(turned[i], -1.0, 1.0);
    limits[i][0] = select(turned[i], -low[i], high[i]);
    limits[i][1] = select(turned[i], -high[i], low[i]);
  }
  // The variables are the near and the far limit of each turned axis, and then the turned ρ.
  using Sum = Jet<0b11111>;
  Sum sum = Sum::from(0.0, [](auto...) { return Zero{}; });
  Lanes log_scale = 0.0, whole = 0.0, part = 0.0;
  for (int corner = 0; corner < 4; ++corner) {
    const int far1 = corner % 2, far2 = corner / 2;
    const ScaledProbability p = orthant(limits[0][far1], limits[1][far2], sign[0] * sign[1] * rho);
    if (corner == 0) log_scale = p.log_scale;
    const Lanes factor = (far1 == far2 ? 1.0 : -1.0) * exp(min(p.log_scale - log_scale, 0.0));
    whole = fma(factor, p.whole, whole);
    part = fma(factor, p.part, part);
    const int at[3] = {far1, 2 + far2, 4};
    for (int i = 0, entry = 0; i < 3; ++i) {
      sum.first[at[i]] += factor * p.first[i];
      for (int j = 0; j <= i; ++j)
        sum.second[Sum::slot(at[i], at[j])] += factor * p.second[entry++];
    }
  }
  sum.value = whole + part;
  // Turn back: on a turned axis the near limit is minus the low one, and otherwise the high one.
  const auto limit = [&](int i, const auto& if_turned, const auto& otherwise) {
    return select(turned[i], -1.0 * if_turned, otherwise);
  };
  const auto l1 = variable<0>(low1);
  const auto h1 = variable<1>(high1);
  const auto l2 = variable<2>(low2);
  const auto h2 = variable<3>(high2);
  return compose(to_log(sum, log_scale + log_of_sum(whole, part)), limit(0, l1, h1),
                 limit(0, h1, l1), limit(1, l2, h2), limit(1, h2, l2),
                 sign[0] * sign[1] * variable<4>(rho));
}

}  // namespace complik
