// Normal and probit densities of two responses. A pair density takes the two responses, the two
// sites' predictors and then `kPerPair` further variables, such as a correlation. `log_margin` is
// the first response's own density, given the same further variables.
//
// A density may also state `kData` responses and `kPerSite` predictors for a site in place of one,
// `kUsesTable` to be built from the link's table, and a cheaper `Rough` twin for simulated scores.
#pragma once

#include "densities/normal.hpp"
#include "math/bivariate_normal.hpp"

namespace complik {

struct NormalPair {
  static constexpr int kPerPair = 3;

  static auto log_difference(const Lanes& y1, const Lanes& y2, const auto& eta1, const auto& eta2,
                             const auto& covariance, const auto& variance1, const auto& variance2) {
    return log_normal_density(y1 - y2, eta1 - eta2, variance1 + variance2 - 2.0 * covariance);
  }

  static auto log_density(const Lanes& y1, const Lanes& y2, const auto& eta1, const auto& eta2,
                          const auto& covariance, const auto& variance1, const auto& variance2) {
    const auto e1 = y1 - eta1;
    const auto e2 = y2 - eta2;
    const auto determinant = variance1 * variance2 - square(covariance);
    const auto form = variance2 * square(e1) + variance1 * square(e2) - 2.0 * covariance * e1 * e2;
    constexpr double kTwoPi = 2 * std::numbers::pi;
    // Two negative variances would give a positive determinant too.
    const Lanes factor = flip_sign(kTwoPi * kTwoPi, variance1.value);
    return -0.5 * (log(factor * determinant) + form / determinant);
  }

  static auto log_margin(const Lanes& y, const auto& eta, const auto& /*covariance*/,
                         const auto& variance, const auto& /*variance2*/) {
    return log_normal_density(y, eta, variance);
  }
};

/// Two binary responses, each the sign of its predictor plus a standard normal.
struct ProbitPair {
  static constexpr int kPerPair = 1;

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

/// Probit responses whose predictors have normal effects added (Renard and others 2004).
struct MixedProbitPair {
  static constexpr int kPerPair = 3;

  static auto log_density(const Lanes& y1, const Lanes& y2, const auto& eta1, const auto& eta2,
                          const auto& covariance, const auto& variance1, const auto& variance2) {
    const auto shrink1 = 1.0 / sqrt(1.0 + variance1);
    const auto shrink2 = 1.0 / sqrt(1.0 + variance2);
    return ProbitPair::log_density(y1, y2, eta1 * shrink1, eta2 * shrink2,
                                   covariance * (shrink1 * shrink2));
  }

  static auto log_margin(const Lanes& y, const auto& eta, const auto& covariance,
                         const auto& variance, const auto& /*variance2*/) {
    return ProbitPair::log_margin(y, eta / sqrt(1.0 + variance), covariance);
  }
};

/// The density of a pair's difference, for families that state one.
template <class Density>
struct Difference : Density {
  static auto log_density(const auto&... arguments) {
    return Density::log_difference(arguments...);
  }
};

}  // namespace complik
