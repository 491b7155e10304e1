// Pairs of segregating sites: their haplotypes' counts, and the sum of their log probabilities.
#pragma once

#include <span>

#include "densities/linkage.hpp"
#include "drivers/derivatives.hpp"
#include "drivers/parallel.hpp"

namespace complik {

/// Writes, for each pair, the total of `adds(a, b)` over the rows that hold a at its first site
/// and b at its second. `bits` has, for each site and value, two words that mark those rows.
inline void tally_site_pairs(const std::uint64_t* bits, const Eigen::MatrixX<std::int64_t>& adds,
                             std::span<const std::int32_t> first, const std::int32_t* second,
                             std::int64_t* keys) {
  const Index values = adds.rows();
  for_each_span(first.size(), [&](Span span) {
    for (Index i = span.begin; i < span.end; ++i) {
      const std::uint64_t *left = bits + 2 * values * first[i],
                          *right = bits + 2 * values * second[i];
      std::int64_t key = 0;
      for (Index a = 0; a < values; ++a) {
        for (Index b = 0; b < values; ++b) {
          key += adds(a, b) * (std::popcount(left[2 * a] & right[2 * b]) +
                               std::popcount(left[2 * a + 1] & right[2 * b + 1]));
        }
      }
      keys[i] = key;
    }
  });
}

inline constexpr Index kLinkageWidth = LinkageCurve::kTerms + 1;

/// `series` has a row for each kind of pair: its powers' coefficients from the highest, and then 1
/// if it needs a break. Each pair's slope is written to `slopes`, if that is given.
inline Derivatives sum_linkage(const LinkageCurve curve, const double* series,
                               std::span<const std::int64_t> kinds, const double* distances,
                               const double* weights, double rho, double* slopes) {
  return sum_spans(kinds.size(), Derivatives(1), [&](Span span, Derivatives& total) {
    Lanes value = 0.0, slope = 0.0, bend = 0.0;
    for_each_lanes(span, [&](Index i) {
      const Index count = std::min(kLanes, span.end - i);
      double gathered[kLinkageWidth + 1][kLanes];
      for (Index lane = 0; lane < kLanes; ++lane) {
        const double* row = series + kLinkageWidth * kinds[i + std::min(lane, count - 1)];
        for (Index k = 0; k < kLinkageWidth; ++k) gathered[k][lane] = row[k];
        gathered[kLinkageWidth][lane] = lane >= count ? 0 : weights ? weights[i + lane] : 1;
      }
      std::array<Lanes, LinkageCurve::kTerms> terms;
      for (Index k = 0; k < std::ssize(terms); ++k) terms[k] = Lanes::load(gathered[k]);
      const Lanes distance = load_within(distances, i, span.end, 1);
      const Lanes weight = Lanes::load(gathered[kLinkageWidth]);
      const auto found =
          curve(variable<0>(rho * distance), terms, Lanes::load(gathered[terms.size()]) > 0.0);
      const Mask counts = weight > 0.0;
      const Lanes own = where(counts, weight * distance * found.first[0]);
      value += where(counts, weight * found.value), slope += own;
      bend += where(counts, weight * distance * distance * found.second[0]);
      if (slopes != nullptr) std::copy_n(array(own).data(), count, slopes + i);
    });
    total.value += sum(value), total.gradient[0] += sum(slope), total.hessian(0, 0) += sum(bend);
  });
}

}  // namespace complik
