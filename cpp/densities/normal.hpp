#pragma once

#include "math/jet.hpp"

namespace complik {

template <class Mean, class Variance>
auto log_normal_density(const Lanes& y, const Mean& mean, const Variance& variance) {
  return -0.5 * (log(2 * std::numbers::pi * variance) + square(y - mean) / variance);
}

}  // namespace complik
