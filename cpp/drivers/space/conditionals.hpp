// A Gaussian field at a point, given its neighbours. That is kriging; and taken point by point in
// some order, it is Vecchia's (1988) factor of the whole field.
#pragma once

#include "drivers/curve.hpp"
#include "drivers/space/tree.hpp"

namespace complik {

/// A row of `count` neighbours and of their weights for each target. A neighbour of -1 is absent.
template <class Weight>
struct Conditionals {
  Index count;
  const std::int32_t* neighbors;
  Weight *weights, *variances;
};

/// The field has variance 1, and each point is seen with its own `noise` variance. Coordinates are
/// in units of the range. One small Cholesky factorisation runs in each lane.
inline void condition(const Points& points, const double* noise, const Points& targets,
                      const Curve& curve, double sphere, const Conditionals<double>& out) {
  const Index m = out.count, entries = (m + 1) * (m + 2) / 2;
  const auto body = [&, matrix = LongVector<double>(entries * kLanes),
                     places = std::vector<std::array<Lanes, 5>>(m + 1)](
                        Index b, Index) mutable COMPLIK_FLATTEN {
    const Batch batch{0, {b * kLanes, std::min((b + 1) * kLanes, targets.size())}};
    // The lower triangle, by rows, with the target last.
    const auto at = [&](Index i, Index j) { return &matrix[(i * (i + 1) / 2 + j) * kLanes]; };
    enum { kPresent = 3, kNoise };
    for (Index i = 0; i < m; ++i) {
      const auto point = [&](Index t) { return std::max(out.neighbors[t * m + i], 0); };
      for (Index k = 0; k < points.axes; ++k) {
        places[i][k] = batch.lanes([&](Index t) { return points(point(t), k); });
      }
      places[i][kPresent] = batch.lanes([&](Index t) { return out.neighbors[t * m + i] >= 0; });
      places[i][kNoise] = batch.lanes([&](Index t) { return noise[point(t)]; });
    }
    for (int k = 0; k < 3; ++k) places[m][k] = batch.lanes([&](Index t) { return targets(t, k); });
    places[m][kPresent] = 1.0, places[m][kNoise] = 0.0;
    for (Index i = 0; i <= m; ++i) {
      for (Index j = 0; j < i; ++j) {
        Lanes square = 0.0;
        for (Index k = 0; k < points.axes; ++k) {
          square += (places[i][k] - places[j][k]) * (places[i][k] - places[j][k]);
        }
        square.store(at(i, j));
      }
      chords_to_arcs(sphere, i * kLanes, at(i, 0));
      curve.values(curve, at(i, 0), i * kLanes, at(i, 0));
      Lanes left = 1.0 + places[i][kNoise];
      for (Index j = 0; j < i; ++j) {
        Lanes entry = Lanes::load(at(i, j)) * places[i][kPresent] * places[j][kPresent],
              taken = 0.0;
        const double *own = at(i, 0), *other = at(j, 0);
        for (Index k = 0; k < j * kLanes; k += kLanes) {
          taken = fma(Lanes::load(own + k), Lanes::load(other + k), taken);
        }
        entry = (entry - taken) * Lanes::load(at(j, j));
        entry.store(at(i, j));
        left = left - entry * entry;
      }
      // The diagonal is kept inverted. A neighbour that the others determine adds nothing.
      (i < m ? where(left > 1e-11, 1.0 / sqrt(max(left, 1e-11))) : max(left, 0.0)).store(at(i, i));
    }
    for (Index i = m - 1; i >= 0; --i) {
      const Lanes weight = Lanes::load(at(m, i)) * Lanes::load(at(i, i));
      weight.store(at(m, i));
      for (Index j = 0; j < i; ++j) {
        (Lanes::load(at(m, j)) - weight * Lanes::load(at(i, j))).store(at(m, j));
      }
    }
    for (Index lane = 0, t = batch.span.begin; t < batch.span.end; ++lane, ++t) {
      for (Index i = 0; i < m; ++i) out.weights[t * m + i] = at(m, i)[lane];
      out.variances[t] = at(m, m)[lane];
    }
  };
  for_each_item(Chunks{ceil_div(targets.size(), kLanes), 8}, body);
}

}  // namespace complik
