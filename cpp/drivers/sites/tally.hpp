// Without covariates, binary sites differ only in their own value and in how many 1s and 0s they
// see. One pass counts each such pattern, and each pair of patterns that are neighbours.
#pragma once

#include "drivers/sites/grid.hpp"

namespace complik {

using Counts = Eigen::Matrix<std::int64_t, Eigen::Dynamic, Eigen::Dynamic>;

/// A pattern is numbered in mixed radix, lowest digit first: the response, then for each direction
/// the neighbouring 1s and the neighbouring 0s. The number after the last stands for "no term".
inline Index pattern_count(const Grid& grid) {
  Index count = 2;
  for (const auto& steps : grid.steps) count *= (std::ssize(steps) + 1) * (std::ssize(steps) + 1);
  return count;
}

/// Entry (t, s) counts the sites of pattern s that are one forward step before a site of pattern t.
inline Counts tally_patterns(const Grid& grid, const Column& response) {
  const Index none = pattern_count(grid);
  const auto body = [&](const GridTile& tile, Fields& fields, Counts& counts) {
    fields.reserve(tile.size(), 4);
    double *y = fields[0], *digits = fields[1], *nearby = fields[2], *pattern = fields[3];
    tile.load(response, kOutside, kOutside, y);
    const Span cells = tile.cells(1);
    double place = 2;
    for (Index k = 0; k < grid.directions(); ++k) {
      const double radix = static_cast<double>(grid.steps[k].size() + 1);
      for_each_lanes(tile.cells(0), [=](Index i) {
        const Lanes value = Lanes::load(y + i);
        unless(value == kOutside, fma(value, place * (1 - radix), place * radix)).store(digits + i);
      });
      tile.sum_neighbors(k, digits, cells, nearby + cells.begin);
      const double* so_far = k == 0 ? y : pattern;
      for_each_lanes(cells, [=](Index i) {
        const double last = static_cast<double>(none);  // NaN and kOutside both end up here.
        const Lanes number = Lanes::load(so_far + i) + Lanes::load(nearby + i);
        select(number < last, number, last).store(pattern + i);
      });
      place *= radix * radix;
    }
    std::vector<std::int32_t> numbers(tile.size());
    std::copy(pattern + cells.begin, pattern + cells.end, numbers.begin() + cells.begin);
    std::int64_t* table = counts.data();
    const Index length = tile.line_length(), width = none + 1;
    for (const auto& steps : grid.steps) {
      for (const Triple& step : steps) {
        const Index offset = tile.offset(step);
        if (offset < 0) continue;
        tile.for_each_own_line([&](Index first, Index) {
          const std::int32_t* line = numbers.data() + first;
          for (Index i = 0; i < length; ++i) ++table[line[i] * width + line[i + offset]];
        });
      }
    }
  };
  constexpr Index kMostTables = 16;
  return grid.sum_tiles(2, 1, Counts::Zero(none + 1, none + 1).eval(), body, kMostTables);
}

}  // namespace complik
