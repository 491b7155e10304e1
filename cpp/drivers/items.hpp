// Passes over rows of ordinal answers. All items' levels are numbered in one series, and the last
// number is no answer. In a table of two levels, the last column belongs to the first's margin.
#pragma once

#include "drivers/parallel.hpp"
#include "math/sparse.hpp"

namespace complik {

struct Answers {
  Eigen::Map<const Eigen::Matrix<std::int64_t, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>>
      levels;
  /// The number that stands for no answer.
  Index none;
  /// By row: the weight of each pair, and of each margin.
  const double *pair_weights, *margin_weights;

  Index rows() const { return levels.rows(); }
  Index items() const { return levels.cols(); }
};

/// The weighted count of each level of an item with each level of a later one.
inline RowMatrix tabulate_answers(const Answers& answers) {
  const Index none = answers.none;
  RowMatrix counts = RowMatrix::Zero(none + 1, none + 1);
  // Each item has rows of the table to itself.
  const Chunks chunks{answers.items(), ceil_div(1 << 16, answers.levels.size())};
  for_each_item(chunks, [&](Index i, Index) {
    for (Index t = 0; t < answers.rows(); ++t) {
      const std::int64_t* row = answers.levels.row(t).data();
      if (row[i] == none) continue;
      double* own = &counts(row[i], 0);
      const double weight = answers.pair_weights[t];
      for (Index k = i + 1; k < answers.items(); ++k) own[row[k]] += row[k] == none ? 0 : weight;
      own[none] += answers.margin_weights[t];
    }
  });
  return counts;
}

/// What a row's gradient is made from.
struct CellSlopes {
  /// For each two levels: the slopes in the first's two limits, the second's, and the correlation.
  Eigen::Map<const RowMatrix> by_cell;
  /// The cut below each level, and then the cut above each. Those from `cuts` on are infinite.
  const std::int64_t* limits;
  Index cuts;
  /// The derivatives of each pair's correlation in the parameters after the cuts.
  const SparseRows& jacobian;
};

/// Adds each row's gradient to its row of `scores`.
inline void add_answer_scores(const Answers& answers, const CellSlopes& slopes,
                              Eigen::Map<Matrix> scores) {
  const Index none = answers.none, items = answers.items();
  const auto body = [&, levels = Eigen::MatrixXi(kBlock, items), pulls = Matrix(2 * kBlock, items),
                     in_rho = Vector(kBlock)](Index item, Index) mutable {
    const Index first = item * kBlock, size = std::min(kBlock, answers.rows() - first);
    const auto cell = [&](Index a, Index b) { return slopes.by_cell.row(a * (none + 1) + b); };
    levels.topRows(size) = answers.levels.middleRows(first, size).cast<int>();
    pulls.setZero();
    for (Index i = 0, pair = 0; i < items; ++i) {
      for (Index k = i + 1; k < items; ++k, ++pair) {
        for (Index t = 0; t < size; ++t) {
          const auto own = cell(levels(t, k) == none ? none : levels(t, i), levels(t, k));
          pulls.block<2, 1>(2 * t, i) += own.segment<2>(0).transpose();
          pulls.block<2, 1>(2 * t, k) += own.segment<2>(2).transpose();
          in_rho[t] = own[4] * answers.pair_weights[first + t];
        }
        for (SparseRows::InnerIterator it(slopes.jacobian, pair); it; ++it) {
          scores.col(slopes.cuts + it.col()).segment(first, size) += it.value() * in_rho.head(size);
        }
      }
      for (Index t = 0, row = first; t < size; ++t, ++row) {
        for (Index side = 0, level = levels(t, i); side < 2; ++side) {
          const Index cut = slopes.limits[side * (none + 1) + level];
          if (cut >= slopes.cuts) continue;
          scores(row, cut) += answers.pair_weights[row] * pulls(2 * t + side, i) +
                              answers.margin_weights[row] * cell(level, none)[side];
        }
      }
    }
  };
  for_each_item(Chunks{ceil_div(answers.rows(), kBlock), ceil_div(256, items * items)}, body);
}

}  // namespace complik
