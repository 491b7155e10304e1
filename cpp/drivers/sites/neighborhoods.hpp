// Passes over a layout that involve no model.
#pragma once

#include "drivers/sites/fields.hpp"

namespace complik {

/// Numbers of sites in the study area.
struct Census {
  double sites = 0, islands = 0;

  Census zero() const { return {}; }
  Census& operator+=(const Census& other) {
    sites += other.sites;
    islands += other.islands;
    return *this;
  }
};

template <class Layout>
Census take_census(const Layout& layout, const Column& response) {
  return layout.sum_tiles(1, 1, Census{}, [&](const auto& tile, Fields& fields, Census& total) {
    fields.reserve(tile.size(), 3);
    double *own = fields[0], *inside = fields[1], *degree = fields[2];
    tile.mark_own(own);
    tile.load(response, kOutside, kOutside, inside);
    tile.for_each_span(0, [=](Span span) {
      for_each_lanes(span, [=](Index i) {
        unless(Lanes::load(inside + i) == kOutside, 1.0).store(inside + i);
      });
    });
    tile.add_spans(1, total, [&](Span span, Census& sums) {
      tile.sum_adjacent(inside, span, degree + span.begin);
      Lanes sites = 0.0, islands = 0.0;
      for (Index i = span.begin; i < span.end; i += kLanes) {
        const Lanes counts = Lanes::load(own + i) * Lanes::load(inside + i);
        sites += counts;
        islands += where(Lanes::load(degree + i) == 0.0, counts);
      }
      sums += {sum(sites), sum(islands)};
    });
  });
}

/// Σ dependence · w · values over each site's neighbours. Hidden cells count as 0.
template <class Layout>
void couple(const Layout& layout, const Vector& dependence, const Column& values, double* out) {
  layout.sum_tiles(1, 1, 0, [&](const auto& tile, Fields& fields, int&) {
    fields.reserve(tile.size(), 2);
    tile.load(values, 0, 0, fields[0]);
    tile.for_each_span(1, [&](Span span) {
      Eigen::Matrix<double, kBlock, 1> nearby;
      for_each_part(span, kBlock, [&](Span cells) {
        auto total = fields.block(1, 1, cells);
        total.setZero();
        for (Index k = 0; k < layout.directions(); ++k) {
          tile.sum_neighbors(k, fields[0], cells, nearby.data());
          total += dependence[k] * nearby.head(total.rows());
        }
      });
    });
    tile.store(fields[1], out);
  });
}

}  // namespace complik
