// Two counts that are independent given their predictors, to which normal effects are added.
//
// Each count's log-density is split into a quadratic about the joint mode, and a remainder r. The
// quadratics integrate exactly and leave E[r₁ r₂] under a normal law. That mean is found by the
// trapezoidal rule, whose step follows both the law's spread and the family's steepest side, so
// large counts and large variances are equally accurate. By Price's theorem its derivatives are
// means of derivatives of r₁ r₂, which stay smooth where the effects' covariance is singular.
#pragma once

#include "densities/families.hpp"

namespace complik {

/// A count and its size.
using Count = std::array<Lanes, 2>;

namespace detail {

struct Family {
  families::Taylor (*expand)(const Lanes&, const Lanes&, const Lanes&);
  Lanes (*guess)(const Lanes&, const Lanes&);
  Lanes (*step)(const Lanes&);
  /// A factor on the rule's steps, and the weight below which a node no longer counts.
  double stride, negligible;
};

/// A count's log-density about a point.
struct Expansion {
  Lanes centre, value, slope, weight;

  Expansion() = default;
  Expansion(const Family& family, const Count& y, const Lanes& x) : centre(x) {
    const families::Taylor terms = family.expand(y[0], y[1], x);
    value = terms[0], slope = terms[1], weight = -terms[2];
  }

  /// The log of the remainder at x, then its four derivatives, each over the remainder itself.
  families::Taylor remainder(const Family& family, const Count& y, const Lanes& x) const {
    const families::Taylor l = family.expand(y[0], y[1], x);
    const Lanes move = x - centre, pull = weight * move;
    const Lanes d1 = l[1] - slope + pull, d2 = l[2] + weight, second = fma(d1, d1, d2);
    const Lanes third = d1 * (second + 2.0 * d2) + l[3];
    return {l[0] - value - move * (slope - 0.5 * pull), d1, second, third,
            d1 * third + 3.0 * (d2 * second + d1 * l[3]) + l[4]};
  }
};

/// The predictors' law given the two quadratics, and the log of those quadratics' mean.
auto normal_part(const std::array<Expansion, 2>& at, const auto& eta1, const auto& eta2,
                 const auto& covariance, const auto& variance1, const auto& variance2) {
  const Lanes w1 = at[0].weight, w2 = at[1].weight;
  const auto area = variance1 * variance2 - square(covariance);
  const auto determinant = 1.0 + w1 * variance1 + w2 * variance2 + (w1 * w2) * area;
  const auto inverse = 1.0 / determinant;
  const auto s11 = (variance1 + w2 * area) * inverse, s22 = (variance2 + w1 * area) * inverse;
  const auto s12 = covariance * inverse;
  const auto back1 = at[0].centre - eta1;
  const auto back2 = at[1].centre - eta2;
  // Written with (I + ΣW)⁻¹, so that the weights of large counts cancel in no sum.
  const auto left1 = ((1.0 + w2 * variance2) * back1 - w2 * (covariance * back2)) * inverse;
  const auto left2 = ((1.0 + w1 * variance1) * back2 - w1 * (covariance * back1)) * inverse;
  const Lanes g1 = at[0].slope, g2 = at[1].slope;
  const auto move1 = g1 * s11 + g2 * s12 - left1, move2 = g1 * s12 + g2 * s22 - left2;
  const auto twice = g1 * (move1 - left1) + g2 * (move2 - left2) - log(determinant) -
                     w1 * (back1 * left1) - w2 * (back2 * left2);
  return std::tuple{(at[0].value + at[1].value) + 0.5 * twice,
                    at[0].centre + move1,
                    at[1].centre + move2,
                    s12,
                    s11,
                    s22};
}

/// Newton's method, with steps held shorter each time that they turn back.
COMPLIK_OUTLINE std::array<Expansion, 2> about_mode(const Family& family,
                                                    const std::array<Count, 2>& y,
                                                    const std::array<Lanes, 5>& x) {
  std::array<Expansion, 2> at;
  Lanes radius = 2.0, last[2] = {0.0, 0.0};
  for (int i = 0; i < 2; ++i) at[i] = {family, y[i], family.guess(y[i][0], y[i][1])};
  for (int iteration = 0; iteration < 100; ++iteration) {
    const auto [_, mean1, mean2, s12, s11, s22] = normal_part(
        at, constant(x[0]), constant(x[1]), constant(x[2]), constant(x[3]), constant(x[4]));
    const Lanes move[2] = {mean1.value - at[0].centre, mean2.value - at[1].centre};
    const Lanes length = max(abs(move[0]), abs(move[1]));
    const Lanes sharpness = 1.0 + max(at[0].weight, at[1].weight);
    if (!any(length * length * sharpness > 1e-3)) break;
    radius = radius * select(move[0] * last[0] + move[1] * last[1] < 0.0, 0.5, 1.3);
    const Lanes share = radius / max(length, radius);
    for (int i = 0; i < 2; ++i) {
      at[i] = {family, y[i], fma(share, last[i] = move[i], at[i].centre)};
    }
  }
  return at;
}

/// Adds nodes on each side of 0 until they no longer count. `node(z)` returns its own weight.
/// The result is 1, or NaN if the integrand is too wide for the step.
template <class Node>
double march(const Lanes& step, double negligible, const Node& node) {
  constexpr int kMostNodes = 600;
  Lanes middle = 0.0;
  for (const int side : {1, -1}) {
    Lanes before = middle;
    for (int k = side < 0;; ++k) {
      if (k == kMostNodes) return kNaN;
      const Lanes weight = node(side * k * step);
      if (k == 0) middle = weight;
      if (!any((weight > negligible) | (weight > before))) break;
      before = weight;
    }
  }
  return 1;
}

/// E[r₁ r₂] with its derivatives in the normal law's means, covariance and variances.
COMPLIK_OUTLINE Jet<0b11111> mean_remainder(const Family& family, const std::array<Count, 2>& y,
                                            const std::array<Expansion, 2>& at,
                                            const std::array<Lanes, 5>& law) {
  // The predictors are law[0] + own z1 and law[1] + shared z1 + rest z2.
  const Lanes own = sqrt(max(law[3], 1e-300)), shared = law[2] / own;
  const Lanes rest_squared = law[4] - shared * shared, rest = sqrt(max(rest_squared, 0.0));
  const bool two_axes = any(rest_squared > 1e-11 * law[4]);
  const auto step_for = [&](const Lanes& speed) {
    return family.stride / sqrt(fma(speed, speed, 1.3));
  };
  const Lanes longest[2] = {family.step(y[0][1]), family.step(y[1][1])};
  const Lanes outer_step = step_for(max(own / longest[0], abs(shared) / longest[1]));
  const Lanes inner_step = step_for(rest / longest[1]);
  Lanes moments[5][5], scale = kInverseRootTwoPi * outer_step;
  if (two_axes) scale = scale * kInverseRootTwoPi * inner_step;
  for (auto& row : moments) std::fill_n(row, 5, Lanes(0.0));
  double valid = 1;
  const auto outer_node = [&](const Lanes& z1) {
    families::Taylor first = at[0].remainder(family, y[0], fma(own, z1, law[0]));
    const Lanes exponent = first[0] - 0.5 * z1 * z1, middle = fma(shared, z1, law[1]);
    families::Taylor sums{0.0, 0.0, 0.0, 0.0, 0.0};
    const auto inner_node = [&](const Lanes& z2) {
      const families::Taylor second = at[1].remainder(family, y[1], fma(rest, z2, middle));
      const Lanes weight = exp(exponent + second[0] - 0.5 * z2 * z2);
      sums[0] += weight;
      unroll<4>([&](auto b) { sums[b + 1] += where(weight > 0.0, weight * second[b + 1]); });
      return weight;
    };
    if (two_axes) {
      valid *= march(inner_step, family.negligible, inner_node);
    } else {
      inner_node(0.0);
    }
    first[0] = 1.0;
    for (int a = 0; a < 5; ++a) {
      const Lanes factor = where(sums[0] > 0.0, first[a]);
      for (int b = 0; a + b < 5; ++b) moments[a][b] = fma(factor, sums[b], moments[a][b]);
    }
    return valid == 1 ? sums[0] : Lanes(0.0);
  };
  const double outer_valid = march(outer_step, family.negligible, outer_node);
  scale = scale * (outer_valid * valid);
  constexpr int kAlongFirst[] = {1, 0, 1, 2, 0}, kAlongSecond[] = {0, 1, 1, 0, 2};
  constexpr double kFactors[] = {1, 1, 1, 0.5, 0.5};
  return Jet<0b11111>::from(scale * moments[0][0], [&](auto... i) {
    return (kFactors[i] * ...) * scale * moments[(kAlongFirst[i] + ...)][(kAlongSecond[i] + ...)];
  });
}

/// The jet's variables are `x`: the two predictors, then the effects' covariance and variances.
COMPLIK_OUTLINE Jet<0b11111> log_mixture(const Family& family, const std::array<Count, 2>& y,
                                         const std::array<Lanes, 5>& x) {
  const std::array<Expansion, 2> at = about_mode(family, y, x);
  const auto [exact, mean1, mean2, s12, s11, s22] =
      normal_part(at, variable<0>(x[0]), variable<1>(x[1]), variable<2>(x[2]), variable<3>(x[3]),
                  variable<4>(x[4]));
  const auto rest = log(
      mean_remainder(family, y, at, {mean1.value, mean2.value, s12.value, s11.value, s22.value}));
  return exact + compose(rest, mean1, mean2, s12, s11, s22);
}

}  // namespace detail

template <class Family, bool kRough = false>
struct MixedPair {
  /// Four digits in place of eight take a sixth of the nodes.
  using Rough = MixedPair<Family, true>;
  static constexpr int kData = 2, kPerPair = 3;

  static auto log_density(const Count& y1, const Count& y2, const auto&... x) {
    static constexpr detail::Family kFamily{expand, Family::guess, Family::step, kRough ? 1.65 : 1,
                                            kRough ? 3e-5 : 2e-10};
    return compose(detail::log_mixture(kFamily, {y1, y2}, {x.value...}), x...);
  }

  static auto log_margin(const Count& y, const auto& eta, const auto& /*covariance*/,
                         const auto& variance, const auto& /*variance2*/) {
    const Constant zero = constant(0.0);
    return log_density(y, Count{0.0, 0.0}, eta, zero, zero, variance, zero);
  }

 private:
  static COMPLIK_OUTLINE families::Taylor expand(const Lanes& y, const Lanes& size,
                                                 const Lanes& x) {
    return Family::expand(y, size, x);
  }
};

}  // namespace complik
