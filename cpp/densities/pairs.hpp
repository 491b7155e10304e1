// Densities of two responses. Each sees the two sites' predictors and then the parameters that all
// pairs share. `log_margin` is one response's own density, given the same shared parameters.
#pragma once

#include "densities/normal.hpp"
#include "math/bivariate_normal.hpp"

namespace complik {

/// Two normal responses with a common variance.
struct NormalPair {
  static constexpr int kShared = 2;

  static auto log_difference(const Lanes& y1, const Lanes& y2, const auto& eta1, const auto& eta2,
                             const auto& rho, const auto& variance) {
    return log_normal_density(y1 - y2, eta1 - eta2, 2.0 * variance * (1.0 - rho));
  }

  static auto log_density(const Lanes& y1, const Lanes& y2, const auto& eta1, const auto& eta2,
                          const auto& rho, const auto& variance) {
    // The sum and the difference are independent, and the change to them has Jacobian 2.
    return std::numbers::ln2 +
           log_normal_density(y1 + y2, eta1 + eta2, 2.0 * variance * (1.0 + rho)) +
           log_difference(y1, y2, eta1, eta2, rho, variance);
  }

  static auto log_margin(const Lanes& y, const auto& eta, const auto& /*rho*/,
                         const auto& variance) {
    return log_normal_density(y, eta, variance);
  }
};

/// A density with its last shared parameter held at 1.
template <class Density>
struct UnitScale {
  static constexpr int kShared = Density::kShared - 1;
  static auto log_density(const auto&... x) { return Density::log_density(x..., constant(1.0)); }
  static auto log_difference(const auto&... x) {
    return Density::log_difference(x..., constant(1.0));
  }
  static auto log_margin(const auto&... x) { return Density::log_margin(x..., constant(1.0)); }
};

/// Two binary responses, each the sign of its predictor plus a standard normal.
struct ProbitPair {
  static constexpr int kShared = 1;

  static auto log_density(const Lanes& y1, const Lanes& y2, const auto& eta1, const auto& eta2,
                          const auto& rho) {
    // Reflect each cell to a lower orthant: subtracting probabilities would lose the tails.
    const Lanes sign1 = y1 + y1 - 1.0, sign2 = y2 + y2 - 1.0;
    return log_bivariate_normal_cdf(sign1 * eta1, sign2 * eta2, sign1 * sign2 * rho);
  }

  static auto log_margin(const Lanes& y, const auto& eta, const auto& /*rho*/) {
    return log_normal_cdf((y + y - 1.0) * eta);
  }
};

}  // namespace complik
