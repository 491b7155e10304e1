// The pseudo-likelihood of a whole layout: the site loop, run over every tile.
#pragma once

#include "drivers/sites/site_loop.hpp"

namespace complik {

/// How much to compute. Each level includes the one before.
enum class Detail { kValue, kDerivatives, kVariability };

template <class Model, class Layout>
struct SiteSum {
  const Layout& layout;
  const SiteData& data;
  const Vector& theta;

  /// A `stride` above 1 sums a regular sample of the tiles.
  SiteTotals evaluate(Detail detail, Index stride) const {
    if (detail == Detail::kValue) {
      return run(1, 0, stride, [](auto& loop, auto& sums) { loop.add_value(sums); });
    }
    const bool scores = detail == Detail::kVariability;
    const int rim = scores || SiteLoop<Model, Layout>::kCentreBends ? 2 : 1;
    return run(rim, scores ? theta.size() : 0, stride, [=](auto& loop, auto& sums) {
      loop.add_derivatives(sums, scores);
      if (scores) loop.add_local_products(sums);
    });
  }

  void scores(double* out) const {
    run(1, theta.size(), 1, [&](auto& loop, auto&) {
      loop.find_scores();
      loop.store_scores(volume(layout.shape), out);
    });
  }

  void predictors(double* out) const {
    run(1, 1, 1, [&](auto& loop, auto&) { loop.store_predictors(out); });
  }

 private:
  template <class Task>
  SiteTotals run(int rim, Index spare_fields, Index stride, const Task& task) const {
    const auto body = [&]<class Tile>(const Tile& tile, Fields& fields, SiteTotals& sums) {
      SiteLoop<Model, Tile> loop(tile, layout.directions(), data, theta, fields, spare_fields);
      task(loop, sums);
    };
    return layout.sum_tiles(rim, stride, SiteTotals(theta.size()), body);
  }
};

}  // namespace complik
