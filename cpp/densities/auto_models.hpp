// Besag's auto-models. Given all the others, a site has the density `log_density` with predictor
//
//   eta = mu + dependence · Σ w (y - centre(mu)),  summed over its neighbours, where mu = Xβ.
#pragma once

#include "densities/normal.hpp"

namespace complik {

struct AutoNormal {
  static constexpr bool kHasScale = true;
  static auto centre(const auto& mu) { return mu; }
  static auto log_density(const Lanes& y, const auto& eta, const auto& variance) {
    return log_normal_density(y, eta, variance);
  }
};

struct BernoulliLogit {
  static constexpr bool kHasScale = false;
  static auto log_density(const Lanes& y, const auto& eta, const auto& /*scale*/) {
    return log_logistic((y + y - 1.0) * eta);
  }
};

struct TraditionalAutoLogistic : BernoulliLogit {
  static auto centre(const auto&) { return constant(0.0); }
};

struct SymmetricAutoLogistic : BernoulliLogit {
  static auto centre(const auto&) { return constant(0.5); }
};

struct CenteredAutoLogistic : BernoulliLogit {
  static auto centre(const auto& mu) { return logistic(mu); }
};

}  // namespace complik
