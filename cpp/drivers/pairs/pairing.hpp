// Which pairs there are, cut into patches. A patch is a few hundred sites with the pairs among
// them, so that what a thread gathers and scatters stays in its cache.
#pragma once

#include <cmath>
#include <span>

#include "drivers/parallel.hpp"

namespace complik {

/// The sites of unit u are starts[u], ..., starts[u + 1] - 1. No pair joins two units.
struct Units {
  std::span<const std::int64_t> starts;

  Index count() const { return std::ssize(starts) - 1; }
  Index sites() const { return starts.back(); }
  Span span(Index unit) const { return {starts[unit], starts[unit + 1]}; }
  Index of(Index site) const {
    return std::upper_bound(starts.begin(), starts.end(), site) - starts.begin() - 1;
  }
};

/// Every pair within each unit. Small units share a patch, and a large one is cut into square
/// tiles. No pair is ever stored.
class AllPairs {
 public:
  explicit AllPairs(const Units& units) : units_(units) {
    for (Index u = 0; u < units.count(); ++u) {
      const Span unit = units.span(u);
      if (unit.size() > kSide) {
        const Index side = ceil_div(unit.size(), kSide);
        groups_.push_back({unit, count_});
        count_ += side * (side + 1) / 2;
      } else if (groups_.empty() || unit.end - groups_.back().sites.begin > kSide) {
        groups_.push_back({unit, count_++});
      } else {
        groups_.back().sites.end = unit.end;
      }
    }
  }

  Index patch_count() const { return count_; }

  /// Lists a patch's sites in order and calls `begin()`, then `pair(a, b, weight)` with positions
  /// in that list.
  template <class Begin, class Pair>
  void walk(Index patch, std::vector<Index>& sites, const Begin& begin, const Pair& pair) const {
    const Group& group = *(std::ranges::upper_bound(groups_, patch, {}, &Group::first_patch) - 1);
    // Tiles are numbered along the rows of a lower triangle.
    const Index tile = patch - group.first_patch, side = ceil_div(group.sites.size(), kSide);
    const auto row = static_cast<Index>((std::sqrt(8.0 * static_cast<double>(tile) + 1) - 1) / 2);
    const Index column = tile - row * (row + 1) / 2;
    const auto add_sites = [&](Index part) {
      const Span span = nth_part(part, side, group.sites.size());
      for (Index s = span.begin; s < span.end; ++s) sites.push_back(group.sites.begin + s);
      return std::ssize(sites);
    };
    sites.clear();
    const Index left = add_sites(column), all = row == column ? left : add_sites(row);
    begin();
    if (all == 0) return;
    for (Index a = 0, unit = units_.of(sites[0]); a < left; ++a) {
      while (sites[a] >= units_.span(unit).end) ++unit;
      const Index end = side > 1 ? all : units_.span(unit).end - sites[0];
      for (Index b = row == column ? a + 1 : left; b < end; ++b) pair(a, b, 1.0);
    }
  }

 private:
  static constexpr Index kSide = 256;
  struct Group {
    Span sites;
    Index first_patch;
  };

  const Units& units_;
  std::vector<Group> groups_;
  Index count_ = 0;
};

/// Pairs from a list, which is fastest when pairs that share sites lie close together in it.
struct ListedPairs {
  std::span<const std::int64_t> first, second;
  std::span<const double> weights;

  static constexpr Index kPairs = 2048;
  Index patch_count() const { return ceil_div(std::ssize(first), kPairs); }

  template <class Begin, class Pair>
  void walk(Index patch, std::vector<Index>& sites, const Begin& begin, const Pair& pair) const {
    const Span pairs{patch * kPairs, std::min((patch + 1) * kPairs, std::ssize(first))};
    Index low = first[pairs.begin], high = low;
    for (Index i = pairs.begin; i < pairs.end; ++i) {
      low = std::min<Index>({low, first[i], second[i]});
      high = std::max<Index>({high, first[i], second[i]});
    }
    // A short run of sites is taken whole. Otherwise those that the pairs touch are picked out.
    const bool whole = high - low < 2 * kPairs;
    sites.clear();
    if (whole) {
      for (Index s = low; s <= high; ++s) sites.push_back(s);
    } else {
      sites.assign(first.begin() + pairs.begin, first.begin() + pairs.end);
      sites.insert(sites.end(), second.begin() + pairs.begin, second.begin() + pairs.end);
      std::ranges::sort(sites);
      sites.erase(std::unique(sites.begin(), sites.end()), sites.end());
    }
    begin();
    const auto position = [&](Index site) -> Index {
      return whole ? site - low : std::ranges::lower_bound(sites, site) - sites.begin();
    };
    for (Index i = pairs.begin; i < pairs.end; ++i) {
      pair(position(first[i]), position(second[i]), weights[i]);
    }
  }
};

}  // namespace complik
