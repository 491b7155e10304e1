// Ranks of times. NumPy's vectorised sort of plain integers is several times faster than any
// argsort, so each time is cut short and packed with its position, and the sort is finished here.
#pragma once

#include <cmath>
#include <span>

#include "drivers/parallel.hpp"

namespace complik {

/// The gap within which times are tied. Their whole span keeps close timestamps apart.
inline double tie_tolerance(double time, double span) {
  return std::max(1e-8 * std::min(std::abs(time), span), 4e-15 * std::abs(time));
}

struct TimeKeys {
  std::span<const double> times;
  std::int64_t position_mask = std::bit_ceil(times.size() + 1) - 1;

  /// Makes the bits of doubles sort as they do. It is its own inverse.
  static std::int64_t untwist(std::int64_t bits) { return bits ^ (bits >> 63 & INT64_MAX); }

  void pack(std::int64_t* keys) const {
    for_each_span(std::ssize(times), [&](Span span) {
      for (Index i = span.begin; i < span.end; ++i) {
        keys[i] = (untwist(std::bit_cast<std::int64_t>(times[i] + 0.0)) & ~position_mask) | i;
      }
    });
  }

  /// Numbers the distinct times from 0. With `timefix`, those equal but for rounding are one.
  void rank(const std::int64_t* sorted, bool timefix, std::int32_t* ranks) const {
    const Index count = std::ssize(times);
    const auto lowest = [&](Index i) {
      return std::bit_cast<double>(untwist(sorted[i] & ~position_mask));
    };
    const auto highest = [&](Index i) {
      return std::bit_cast<double>(untwist(sorted[i] | position_mask));
    };
    const Eigen::Map<const Eigen::ArrayXd> all(times.data(), count);
    const auto apart = [&, span = count > 0 ? all.maxCoeff() - all.minCoeff() : 0](double a,
                                                                                   double b) {
      return b - a > (timefix ? tie_tolerance(a, span) : 0);
    };
    std::vector<std::pair<double, std::int32_t>> close;
    std::int32_t next = 0;
    for (Index begin = 0, end = 1; begin < count; begin = end++) {
      // Most neighbours are told apart by their keys alone.
      while (end < count && !apart(highest(end - 1), lowest(end))) ++end;
      if (end == begin + 1) {
        ranks[sorted[begin] & position_mask] = next++;
        continue;
      }
      close.clear();
      for (Index i = begin; i < end; ++i) {
        close.emplace_back(times[sorted[i] & position_mask], sorted[i] & position_mask);
      }
      if (!std::ranges::is_sorted(close)) std::ranges::sort(close);
      for (std::size_t i = 0; i < close.size(); ++i) {
        ranks[close[i].second] = next;
        next += i + 1 == close.size() || apart(close[i].first, close[i + 1].first);
      }
    }
  }
};

}  // namespace complik
