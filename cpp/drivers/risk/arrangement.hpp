// The copy of the covariates that a RiskData holds.
#pragma once

#include "drivers/risk/risk_data.hpp"

namespace complik {

/// Copies row i of the columns to row `positions[i]` of `out`, unless that is negative.
inline void scatter_rows(const std::vector<Column>& columns, Indices positions, double* out) {
  const Index count = std::ssize(positions), width = std::ssize(columns);
  constexpr Index kAhead = 16;
  for_each_span(count, [&, block = Matrix(kBlock + 8, width)](Span span) mutable {
    for_each_part(span, kBlock, [&](Span rows) {
      for (Index j = 0; j < width; ++j)
        columns[j].read({0, 0, rows.begin}, rows.size(), kNaN, &block(0, j));
      for (Index i = rows.begin; i < rows.end; ++i) {
        const double* soon = out + std::max(positions[std::min(i + kAhead, count - 1)], 0) * width;
        for (Index j = 0; j < width + 7; j += 8) packet::prefetch(soon + j);
        if (positions[i] < 0) continue;
        Eigen::Map<Eigen::RowVectorXd>(out + positions[i] * width, width) =
            block.row(i - rows.begin);
      }
    });
  });
}

/// Takes each stratum's mean from its rows, and returns the means. This changes no likelihood, but
/// keeps risk scores in range when strata lie far apart.
inline RowMatrix centre_strata(const RiskOrder& order, Index width, double* design) {
  RowMatrix means(order.strata(), width);
  for_each_item(order.stratum_chunks(), [&](Index stratum, Index) {
    const Span rows = order.rows_of(order.times_of(stratum));
    Eigen::Map<RowMatrix> x(design + rows.begin * width, rows.size(), width);
    auto mean = means.row(stratum);
    mean.setZero();
    for (Index i = 0; i < x.rows(); ++i) mean += x.row(i);
    mean /= static_cast<double>(x.rows());
    x.rowwise() -= mean;
  });
  return means;
}

}  // namespace complik
