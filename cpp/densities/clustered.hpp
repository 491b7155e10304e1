// Pairs of ordered categories, of binary responses with an odds ratio, and of frail counts.
#pragma once

#include "densities/dependence.hpp"
#include "math/bivariate_normal.hpp"
#include "math/quotients.hpp"

namespace complik {

/// Two correlated standard normals, each known to lie between its site's two variables.
struct OrdinalPair {
  static constexpr int kData = 0, kPerSite = 2, kPerPair = 1;

  static auto log_density(const auto& low1, const auto& high1, const auto& low2, const auto& high2,
                          const auto& rho) {
    const Mask ordered = (low1.value < high1.value) & (low2.value < high2.value);
    return select(ordered, 0.0, kNaN) +
           compose(log_rectangle(low1.value, high1.value, low2.value, high2.value, rho.value), low1,
                   high1, low2, high2, rho);
  }

  static auto log_margin(const auto& low, const auto& high, const auto& /*rho*/) {
    return log_normal_interval(low, high);
  }
};

/// Logistic margins, and Plackett's cell for a log odds ratio.
struct OddsRatioPair {
  static constexpr int kPerPair = 1;

  static auto log_density(const Lanes& y1, const Lanes& y2, const auto& eta1, const auto& eta2,
                          const auto& log_ratio) {
    // Each cell is reflected to that of two successes: subtraction would lose the small ones.
    const Lanes sign1 = y1 + y1 - 1.0, sign2 = y2 + y2 - 1.0;
    const auto p1 = logistic(sign1 * eta1), q1 = logistic(-sign1 * eta1);
    const auto p2 = logistic(sign2 * eta2), q2 = logistic(-sign2 * eta2);
    const auto ratio = exp(sign1 * sign2 * log_ratio), excess = -1.0 + ratio;
    const auto middle = q1 - p2 + (p1 + p2) * ratio, product = ratio * p1 * p2;
    const auto root =
        sqrt(select(excess.value < 0.0, square(middle) - 4.0 * excess * product,
                    1.0 + 2.0 * excess * (p1 * q2 + p2 * q1) + square(excess * (p1 - p2))));
    const Mask plain = middle.value > 0.0;
    return log(select(plain, 2.0 * product, root - middle) /
               select(plain, root + middle, -2.0 * excess));
  }

  static auto log_margin(const Lanes& y, const auto& eta, const auto& /*log_ratio*/) {
    return log_logistic((y + y - 1.0) * eta);
  }
};

/// Poisson counts whose gamma frailties have shape ν and correlation r, over their negative
/// binomial margins. A site's variables are the log of its mean over ν, and ν.
struct FrailtyPair : DependenceAlone {
  static constexpr int kPerSite = 2;

  static auto log_density(const Lanes& j, const Lanes& k, const auto& x1, const auto& nu,
                          const auto& x2, const auto& /*nu*/, const auto& r) {
    const auto rest1 = logistic(-x1);
    const auto rest2 = logistic(-x2);
    const auto side1 = (1.0 - r) + r * rest1;
    const auto side2 = (1.0 - r) + r * rest2;
    const auto z = r * rest1 * rest2 / (side1 * side2);
    const auto shared = r * logistic(x1) * logistic(x2);
    const auto log_apart = select(shared.value < 0.5, -shared * log_quotient(-shared),
                                  log(side1 + r * logistic(x1) * rest2));
    return j * log(side2) + k * log(side1) - ((j + k) + nu) * log_apart +
           compose(log_series(j, k, z.value, nu.value), z, nu);
  }

 private:
  /// The log of ₂F₁(-j, -k; ν; z), whose terms are all positive.
  static COMPLIK_OUTLINE Jet<0b11> log_series(const Lanes& j, const Lanes& k, const Lanes& z,
                                              const Lanes& nu) {
    Jet<0b11> term = Jet<0b11>::from(1.0, [](auto...) { return Zero{}; }), total = term;
    Lanes log_scale = 0.0;
    for (double i = 0;
         any((min(j, k) > i) & ((term.value > 1e-20 * total.value) | (Lanes(i) < 2.0))); ++i) {
      const Lanes ways = max(j - i, 0.0) * max(k - i, 0.0) * (1 / (i + 1));
      term = term * ((ways * variable<0>(z)) / (i + variable<1>(nu)));
      total = total + term;
      if (const Mask large = total.value > 1e100; any(large)) {
        const Lanes factor = select(large, 1e-100, 1.0);
        term = factor * term, total = factor * total;
        log_scale += where(large, 100 * std::numbers::ln10);
      }
    }
    return to_log(total, log_scale + log(total.value));
  }
};

}  // namespace complik
