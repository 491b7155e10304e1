#pragma once

#include "math/jet.hpp"

namespace complik {

/// A pair's density over the product of its margins', which are a `MarginKernel`'s to add.
struct DependenceAlone {
  static constexpr int kPerPair = 1;
  static Constant log_margin(const auto&...) { return constant(0.0); }
};

}  // namespace complik
