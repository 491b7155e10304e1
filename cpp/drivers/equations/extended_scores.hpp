// The equations of quadratic inference functions: for each cluster and each known matrix M, the
// vector Xᵀ diag(slope) M residual.
#pragma once

#include <span>

#include "drivers/derivatives.hpp"
#include "drivers/parallel.hpp"
#include "math/row_products.hpp"

namespace complik {

/// As `complik._objectives.extended_scores` numbers them.
enum class Basis : std::int64_t { kIdentity, kOnes, kBeside, kCorners, kGiven };

struct ExtendedScores {
  /// A row for each observation.
  Eigen::Map<const RowMatrix> x;
  Index width;
  std::span<const std::int64_t> starts;
  std::span<const Basis> bases;
  /// For `kGiven`: a matrix over the occasions, and each row's occasion.
  Eigen::Map<const RowMatrix> given;
  const std::int64_t* occasions;
  /// By row: the slope and the residual; their first derivatives in the predictor; their second.
  Eigen::Map<const RowMatrix> rows;

  enum : Index { kSlope, kResidual, kSlopeOnce, kResidualOnce, kSlopeTwice, kResidualTwice };

  Index clusters() const { return std::ssize(starts) - 1; }
  Index equations() const { return std::ssize(bases) * width; }
  Chunks chunks() const {
    return {clusters(), std::max<Index>(kSpanRows * clusters() / starts.back(), 1)};
  }

  /// Multiplies the first `size` rows of `in` by the matrix of the cluster that has this `first`
  /// row.
  void multiply(Basis basis, Index first, Index size, const RowMatrix& in, RowMatrix& out) const {
    const Index columns = in.cols();
    const auto add = [&](Index to, Index from, double factor) {
      add_row(factor, &in(from, 0), columns, &out(to, 0));
    };
    std::fill_n(out.data(), size * columns, 0.0);
    for (Index i = 0; i < size; ++i) {
      switch (basis) {
        case Basis::kIdentity:
          add(i, i, 1);
          break;
        case Basis::kOnes:
          add(0, i, 1);
          break;
        case Basis::kBeside:
          if (i > 0) add(i, i - 1, 1), add(i - 1, i, 1);
          break;
        case Basis::kCorners:
          if (i == 0 || i == size - 1) add(i, i, 1);
          break;
        case Basis::kGiven:
          for (Index j = 0; j < size; ++j) {
            add(i, j, given(occasions[first + i], occasions[first + j]));
          }
      }
    }
    for (Index i = 1; i < size && basis == Basis::kOnes; ++i) {
      std::copy_n(out.data(), columns, &out(i, 0));
    }
  }
};

namespace detail {

/// One cluster's rows before and after a basis multiplies them. Their first columns are the
/// residuals' derivatives in the coefficients; then come the residual, and a spare column.
struct MixedRows {
  RowMatrix in, out;

  void load(const ExtendedScores& data, Span cluster) {
    const Index p = data.width;
    if (cluster.size() > in.rows()) out = in = RowMatrix::Zero(cluster.size(), padded_width(p + 2));
    for (Index i = 0, row = cluster.begin; row < cluster.end; ++i, ++row) {
      const double once = data.rows(data.kResidualOnce, row);
      for (Index j = 0; j < p; ++j) in(i, j) = once * data.x(row, j);
      in(i, p) = data.rows(data.kResidual, row);
    }
  }
};

}  // namespace detail

/// Writes, for each cluster and equation, its derivatives in the coefficients and then its value.
inline void write_extended_scores(const ExtendedScores& data, double* results) {
  const Index p = data.width;
  for_each_item(data.chunks(), [&, mixed = detail::MixedRows(),
                                sums = RowMatrix(p, padded_width(p + 2))](Index c, Index) mutable {
    const Span cluster{data.starts[c], data.starts[c + 1]};
    mixed.load(data, cluster);
    double* to = results + c * data.equations() * (p + 1);
    for (const Basis basis : data.bases) {
      data.multiply(basis, cluster.begin, cluster.size(), mixed.in, mixed.out);
      sums.setZero();
      for (Index i = 0, row = cluster.begin; row < cluster.end; ++i, ++row) {
        double* own = &mixed.out(i, 0);
        const double slope = data.rows(data.kSlope, row), *x = data.x.row(row).data();
        const double bend = data.rows(data.kSlopeOnce, row) * own[p];
        for (Index j = 0; j < p; ++j) own[j] = slope * own[j] + bend * x[j];
        own[p] *= slope;
        for (Index j = 0; j < p; ++j) add_row(x[j], own, p + 1, &sums(j, 0));
      }
      for (Index j = 0; j < p; ++j) to = std::copy_n(&sums(j, 0), p + 1, to);
    }
  });
}

/// The Hessian of Σ weight · tiltᵀ equations over the clusters.
inline Matrix bend_extended_scores(const ExtendedScores& data, const double* tilt,
                                   const double* weights) {
  const Index p = data.width;
  const auto body = [&, mixed = detail::MixedRows(), leans = Vector()](Index c,
                                                                       RowMatrix& half) mutable {
    const Span cluster{data.starts[c], data.starts[c + 1]};
    mixed.load(data, cluster);
    if (cluster.size() > leans.size()) leans.resize(cluster.size());
    for (Index b = 0; b < std::ssize(data.bases); ++b) {
      for (Index i = 0, row = cluster.begin; row < cluster.end; ++i, ++row) {
        leans[i] = weights[c] * data.x.row(row).dot(Vector::Map(tilt + b * p, p));
        mixed.in(i, p + 1) = leans[i] * data.rows(data.kSlope, row);
      }
      data.multiply(data.bases[b], cluster.begin, cluster.size(), mixed.in, mixed.out);
      for (Index i = 0, row = cluster.begin; row < cluster.end; ++i, ++row) {
        double* own = &mixed.out(i, 0);
        const double* x = data.x.row(row).data();
        const double across = leans[i] * data.rows(data.kSlopeOnce, row);
        const double direct = (leans[i] * data.rows(data.kSlopeTwice, row) * own[p] +
                               data.rows(data.kResidualTwice, row) * own[p + 1]) /
                              2;
        for (Index j = 0; j < p; ++j) own[j] = across * own[j] + direct * x[j];
        for (Index j = 0; j < p; ++j) add_row(x[j], own, p, &half(j, 0));
      }
    }
  };
  const RowMatrix zero = RowMatrix::Zero(p, padded_width(p + 2));
  const Matrix half = sum_items(data.chunks(), zero, body).leftCols(p);
  return half + half.transpose();
}

}  // namespace complik
