// The pseudo-likelihood of a whole layout: the site loop, run over every tile.
#pragma once

#include "drivers/sites/site_loop.hpp"

namespace complik {

template <class Model, class Layout>
struct SiteSum {
  const Layout& layout;
  const SiteData& data;
  const Vector& theta;

  /// A `stride` above 1 sums a regular sample of the tiles.
  Derivatives evaluate(bool differentiate, Index stride) const {
    if (!differentiate)
      return run(1, 0, stride, [](auto& loop, auto& sums) { loop.add_value(sums); });
    using Loop = SiteLoop<Model, Layout>;
    return run(Loop::kDerivativesRim, Loop::kCentreBends ? 1 : 0, stride,
               [](auto& loop, auto& sums) { loop.add_derivatives(sums); });
  }

  /// The variance of the score. A site's score has mean zero given all other sites, so only
  /// neighbours' scores are correlated.
  Matrix local_variability() const {
    const auto add = [](auto& loop, auto& sums) {
      loop.find_scores();
      loop.add_local_products(sums);
    };
    return symmetric_from_lower(run(2, theta.size(), 1, add).hessian);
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
  Derivatives run(int rim, Index spare_fields, Index stride, const Task& task) const {
    const auto body = [&]<class Tile>(const Tile& tile, Fields& fields, Derivatives& sums) {
      SiteLoop<Model, Tile> loop(tile, layout.directions(), data, theta, fields, spare_fields);
      task(loop, sums);
    };
    return layout.sum_tiles(rim, stride, Derivatives(theta.size()), body);
  }
};

}  // namespace complik
