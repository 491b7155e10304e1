#pragma once

#include "math/jet.hpp"

namespace complik {

/// A time with constant hazard, where y marks an event and eta includes the log of the time at
/// risk. The term y · log(time), which is free of the parameters, is for the caller to take away.
struct ExponentialTime {
  static constexpr bool kHasScale = false;
  static auto centre(const auto&) { return constant(0.0); }
  static auto log_density(const Lanes& y, const auto& eta, const auto& /*scale*/) {
    return y * eta - exp(eta);
  }
};

}  // namespace complik
