// The log probability of two sites' haplotypes, as the recombination rate between them varies.
#pragma once

#include "math/jet.hpp"

namespace complik {

struct LinkageCurve {
  static constexpr Index kTerms = 9;
  static constexpr double kKnee = 500;

  double theta;

  /// The part that no series can follow. All four haplotypes need a recombination, or a second
  /// mutation on any of several branches.
  auto break_term(const Variable<0>& rate) const { return log((8 * theta + rate) / (20.0 + rate)); }

  /// `terms` are a polynomial's coefficients, from the highest.
  auto operator()(const Variable<0>& rate, const std::array<Lanes, kTerms>& terms,
                  const Mask& needs_break) const {
    // This goes from -1 to 1 as the rate goes from 0 to infinity.
    const auto x =
        -1.0 + 2 / std::log1p(kKnee) * log((kKnee + (kKnee + 1) * rate) / (kKnee + rate));
    auto series = terms[1] + terms[0] * x;
    for (Index k = 2; k < kTerms; ++k) series = terms[k] + series * x;
    return series + select(needs_break, break_term(rate), constant(0.0));
  }
};

}  // namespace complik
