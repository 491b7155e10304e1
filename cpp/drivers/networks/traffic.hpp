// Passes over a table of link counts, times by links, in which NaN is missing. Pairs of links come
// in the order of the rows of an upper triangle.
#pragma once

#include "densities/pairs.hpp"
#include "drivers/parallel.hpp"
#include "math/sparse.hpp"

namespace complik {

struct LinkCounts {
  Eigen::Map<const RowMatrix> values;
  /// Each time's weight.
  const double* factors;

  Index times() const { return values.rows(); }
  Index links() const { return values.cols(); }
  Index pairs() const { return links() * (links() - 1) / 2; }

  /// Copies these times to the first rows of `out`, and marks the rest of it missing.
  void read(Span times, Matrix& out) const {
    out.topRows(times.size()) = values.middleRows(times.begin, times.size());
    out.bottomRows(out.rows() - times.size()).setConstant(kNaN);
  }

  /// Cuts the times into blocks of this length. A chunk's total has `held` numbers for each pair.
  Chunks blocks(Index length, Index held) const {
    return {ceil_div(times(), length), ceil_div(1 << 16, length * (links() + pairs())),
            std::clamp<Index>((1 << 22) / (held * pairs() + 1), 2, 64)};
  }
};

/// For each link with itself, and then for each pair: the weighted sums of 1, a, b, a², b² and ab
/// over the times that have both, where a and b are the counts less their `centres`.
inline Matrix sum_link_products(const LinkCounts& counts, const Vector& centres) {
  const Index links = counts.links();
  const auto body = [&, block = Matrix(kBlock, links)](Index item, Matrix& total) mutable {
    const Span times{item * kBlock, std::min((item + 1) * kBlock, counts.times())};
    counts.read(times, block);
    block.rowwise() -= centres.transpose();
    const auto add = [&](Index i, Index k, Index place) {
      std::array<Lanes, 6> sums;
      sums.fill(0.0);
      for_each_lanes({0, times.size()}, [&](Index t) {
        const Lanes first = Lanes::load(&block(t, i)), second = Lanes::load(&block(t, k));
        const Mask seen = is_number(first + second);
        const Lanes a = where(seen, first), b = where(seen, second);
        const Lanes w = where(seen, load_within(counts.factors, times.begin + t, times.end, 0));
        sums[0] += w, sums[1] += w * a, sums[2] += w * b;
        sums[3] += w * a * a, sums[4] += w * b * b, sums[5] += w * a * b;
      });
      for (Index j = 0; j < 6; ++j) total(j, place) += sum(sums[j]);
    };
    for (Index i = 0, place = links; i < links; ++i) {
      add(i, i, i);
      for (Index k = i + 1; k < links; ++k) add(i, k, place++);
    }
  };
  return sum_items(counts.blocks(kBlock, 6), Matrix::Zero(6, links + counts.pairs()).eval(), body);
}

/// Writes each time's gradient of the pairs' normal log-densities, with counts in this `unit`.
///
/// `law` holds the links' means, their variances and the pairs' covariances, and the rows of
/// `moves` are the derivatives of those in the parameters.
inline void write_traffic_scores(const LinkCounts& counts, double unit, const Vector& law,
                                 const SparseRows& moves, Eigen::Map<Matrix> scores) {
  const Index links = counts.links();
  const auto body = [&, block = Matrix(kLanes, links), pulls = std::vector<Lanes>(2 * links),
                     found = std::vector<Lanes>(moves.cols())](Index item, Index) mutable {
    const Span times{item * kLanes, std::min((item + 1) * kLanes, counts.times())};
    counts.read(times, block);
    block *= 1 / unit;
    std::ranges::fill(pulls, 0.0);
    std::ranges::fill(found, 0.0);
    const auto pass_on = [&](Index row, const Lanes& pull) {
      for (SparseRows::InnerIterator it(moves, row); it; ++it) found[it.col()] += it.value() * pull;
    };
    // One turn of a flattened loop, so that the unused derivatives are never computed.
    for_each_lanes({0, 1}, [&](Index) {
      for (Index i = 0, row = 2 * links; i < links; ++i) {
        for (Index k = i + 1; k < links; ++k, ++row) {
          const Lanes a = Lanes::load(&block(0, i)), b = Lanes::load(&block(0, k));
          const auto term = NormalPair::log_density(
              a, b, variable<0>(law[i]), variable<1>(law[k]), variable<4>(law[row]),
              variable<2>(law[links + i]), variable<3>(law[links + k]));
          const Mask seen = is_number(a + b);
          const std::array places{i, k, links + i, links + k};
          unroll<4>([&](auto j) { pulls[places[j]] += where(seen, term.d(j)); });
          pass_on(row, where(seen, term.d(by<4>)));
        }
      }
    });
    for (Index row = 0; row < 2 * links; ++row) pass_on(row, pulls[row]);
    const Lanes weights = load_within(counts.factors, times.begin, times.end, 0);
    for (Index j = 0; j < scores.cols(); ++j) {
      scores.col(j).segment(times.begin, times.size()) =
          array(weights * found[j]).head(times.size());
    }
  };
  for_each_item(counts.blocks(kLanes, 0), body);
}

}  // namespace complik
